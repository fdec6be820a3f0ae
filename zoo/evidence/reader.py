"""Which relations a path states, learned from the training facts between the pairs that it connects."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from kbzoo.src.zoo.data import TrainingData
from kbzoo.src.zoo.facts import KnownRelations, directed
from kbzoo.src.zoo.models.optimizer import RowAdagrad
from kbzoo.src.zoo.models.path_encoders import ConvEncoder
from kbzoo.src.zoo.models.scorer import Tensor
from kbzoo.src.zoo.path_vocabulary import UNKNOWN
from kbzoo.src.zoo.stream import stream

BATCH, SLICE = 256, 4096
PASSES = 4  # few: a held-out fact's pair counts as unrelated here, and must not be learned by heart
WORD_DROPOUT = 0.1


class PathReader(keras.Model):
    """`[B, L]` tokens to one logit per directed relation. All low means "no relation"."""

    def __init__(self, word_count: int, relation_count: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.encoder = ConvEncoder(word_count + 2, 64, word_dimension=32)
        self.relations = keras.layers.Dense(2 * relation_count)
        self.relations.build((None, 64))
        self.built = True

    def call(self, tokens: Tensor, training: bool = False) -> Tensor:
        return self.relations(self.encoder.call(tokens, training))

    def probabilities(self, tokens: np.ndarray) -> Iterator[np.ndarray]:
        """`[paths, directed relations]`, a slice at a time."""
        for start in range(0, len(tokens), SLICE):
            yield tf.sigmoid(self.call(tf.constant(tokens[start : start + SLICE]))).numpy()


def fit_reader(data: TrainingData, seed: int) -> PathReader:
    keras.utils.set_random_seed(seed)
    width = 2 * data.relation_count
    known = KnownRelations(directed(data.train, data.relation_count), data.entity_count)
    text, tokens = tf.constant(data.text), tf.constant(data.tokens)

    def batch(step: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        rows = tf.random.stateless_uniform([BATCH], tf.stack([step, seed]), 0, len(data.text), tf.int32)
        subject, path, object = tf.unstack(tf.gather(text, rows), axis=1)
        cells = known.cells(subject, object)
        words = tf.gather(tokens, path)
        dropped = tf.random.stateless_uniform(tf.shape(words), tf.stack([seed, step])) < WORD_DROPOUT
        labels = tf.scatter_nd(cells, tf.ones(tf.shape(cells)[:1]), [BATCH, width])
        return tf.where(dropped & (words > 0), UNKNOWN, words), labels

    def loss(labels: Tensor, logits: Tensor) -> Tensor:
        return tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(labels, logits), axis=1)

    reader = PathReader(len(data.words), data.relation_count)
    reader.relations.bias.assign(np.full(width, -np.log(4.0 * width), np.float32))
    reader.compile(RowAdagrad(0.1, dense_share=0.5), loss, jit_compile=False)
    steps = int(np.clip(PASSES * len(data.text) / BATCH, 150, 4000))
    reader.fit(stream(batch, 0, steps), shuffle=False, verbose=0)
    return reader
