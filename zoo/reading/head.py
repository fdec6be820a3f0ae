"""The network that scores an instance for each relation."""

from typing import NamedTuple

import keras
import numpy as np
from keras import ops

from kbzoo.src.zoo.models.path_encoders import ConvEncoder
from kbzoo.src.zoo.models.scorer import Tensor
from kbzoo.src.zoo.reading.classes import CLASS_COLUMNS, CLASS_VALUES
from kbzoo.src.zoo.reading.pooling import END_SLOTS, PAIR_SLOTS

END_UNITS, HIDDEN_UNITS = 192, 256
CLASS_UNITS, PATH_UNITS = 32, 64


class Inputs(NamedTuple):
    vectors: Tensor  # [B, SLOTS, dimensions]; there are no dimensions without an encoder
    classes: Tensor  # [B, CLASS_COLUMNS]
    path: Tensor  # [B, PATH_LENGTH]


class Head(keras.Model):
    """Gives `[B, 2, relations]` logits: from the earlier mention to the later one, and back.

    Both ends pass through one layer and both directions through one output, so what is learned from
    "Quill was born in Oslo" also serves "Oslo-born Quill".

    Args:
        relations: how many there are.
        words: the size of the paths' vocabulary.
        dimensions: the width of a pooled vector.
        seed: for the starting weights.
    """

    def __init__(self, relations: int, words: int, dimensions: int, seed: int = 0) -> None:
        super().__init__()
        keras.utils.set_random_seed(seed)
        self.dimensions = dimensions
        spread = keras.initializers.RandomNormal(stddev=0.2)
        self.classes = self.add_weight((CLASS_COLUMNS * CLASS_VALUES, CLASS_UNITS), spread)
        self.paths = ConvEncoder(words + 2, PATH_UNITS, word_dimension=32)
        plain = CLASS_UNITS + PATH_UNITS
        self.end = _dense(END_SLOTS * dimensions, END_UNITS, activation="relu")
        self.context = _dense(PAIR_SLOTS * dimensions + plain, END_UNITS, activation="relu")
        self.roles = _dense(2 * END_UNITS, HIDDEN_UNITS)
        self.product = _dense(END_UNITS, HIDDEN_UNITS)
        self.directions = _dense(plain + END_UNITS, 2 * HIDDEN_UNITS)
        rare = keras.initializers.Constant(-5.0)
        self.relations = _dense(HIDDEN_UNITS, relations, kernel_initializer="zeros", bias_initializer=rare)
        self.built = True

    def call(self, inputs: Inputs, dropout: Tensor = 1.0) -> Tensor:
        """`dropout`, `[B, 1, HIDDEN_UNITS]`, multiplies the hidden layer."""
        cells = ops.cast(inputs.classes, "int32") + CLASS_VALUES * ops.arange(CLASS_COLUMNS)
        context = [ops.sum(ops.take(self.classes, cells, axis=0), axis=1), 2 * self.paths.call(inputs.path)]
        width = END_SLOTS * self.dimensions
        vectors = ops.reshape(inputs.vectors, (-1, 2 * width + PAIR_SLOTS * self.dimensions))
        first, second = self.end(vectors[:, :width]), self.end(vectors[:, width : 2 * width])
        roles = [self.roles(ops.concatenate(ends, axis=1)) for ends in ([first, second], [second, first])]
        hidden = ops.stack(roles, axis=1) + self.product(first * second)[:, None]
        context.append(self.context(ops.concatenate([vectors[:, 2 * width :], *context], axis=1)))
        hidden += ops.reshape(self.directions(ops.concatenate(context, axis=1)), (-1, 2, HIDDEN_UNITS))
        logits = self.relations(ops.reshape(ops.relu(hidden) * dropout, (-1, HIDDEN_UNITS)))
        return ops.reshape(logits, (-1, 2, self.relations.units))


def _dense(inputs: int, units: int, **options: object) -> keras.layers.Dense:
    layer = keras.layers.Dense(units, **options)
    layer.build((None, inputs))
    return layer


def with_outputs(weights: list[np.ndarray], rows: np.ndarray) -> list[np.ndarray]:
    """The `weights` of a network that ends in a dense layer, with these `rows` as its logits. −1 is always low."""
    *others, kernel, bias = weights
    return [*others, kernel[:, rows] * (rows >= 0), np.where(rows >= 0, bias[rows], np.float32(-20))]
