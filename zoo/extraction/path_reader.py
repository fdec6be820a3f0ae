"""A Conv1D network that reads from a dependency path's words which relations it states."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import scipy.sparse
import tensorflow as tf

from kbzoo.src.zoo.models.optimizer import RowAdagrad
from kbzoo.src.zoo.models.path_encoders import ConvEncoder
from kbzoo.src.zoo.models.scorer import Tensor
from kbzoo.src.zoo.path_vocabulary import UNKNOWN
from kbzoo.src.zoo.runtime import set_xla_flags

BATCH_SIZES, STEPS = (96, 256), (150, 2000)  # the least and the most
PASSES = 4  # More would learn by heart that the pairs whose facts are missing have no relation.
WORD_DROPOUT = 0.1
WIDTH = 64


class PathReader(keras.Model):
    """From `[B, L]` tokens to one logit for each directed relation. All low means no relation."""

    def __init__(self, word_count: int, relation_count: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.encoder = ConvEncoder(word_count + 2, WIDTH, word_dimension=32)
        rare = keras.initializers.Constant(-np.log(8.0 * relation_count))
        self.relations = keras.layers.Dense(2 * relation_count, bias_initializer=rare)
        self.relations.build((None, WIDTH))
        self.built = True

    def call(self, tokens: Tensor, training: bool = False) -> Tensor:
        return self.relations(self.encoder.call(tokens, training))

    def probabilities(self, tokens: np.ndarray) -> Iterator[np.ndarray]:
        """`[paths, directed relations]`, a slice of the paths at a time."""
        for part in np.array_split(tokens, len(tokens) // 4096 + 1):
            yield tf.sigmoid(self.call(tf.constant(part))).numpy()


class PathReaderTraining:
    """Trains one reader several times over, on other labels each time, and traces its step only once."""

    def __init__(self, reader: PathReader, tokens: np.ndarray, pairs: np.ndarray, seed: int) -> None:
        """`tokens` and `pairs` give each path's words, and the number of entity pairs that it joins."""
        set_xla_flags()
        self.reader, self.tokens, self.pairs, self.seed = reader, tokens, pairs, seed
        self.optimizer = RowAdagrad(0.1, dense_share=0.5)
        self.optimizer.build(reader.trainable_weights)
        self.initial = [(v, v.numpy()) for v in (*reader.weights, *self.optimizer.variables)]

    @tf.function(autograph=False)
    def _step(self, tokens: Tensor, labels: Tensor) -> None:
        with tf.GradientTape() as tape:
            losses = tf.nn.sigmoid_cross_entropy_with_logits(labels, self.reader.call(tokens, True))
            loss = tf.reduce_sum(losses) / tokens.shape[0]
        weights = self.reader.trainable_weights
        self.optimizer.apply(tape.gradient(loss, [weight.value for weight in weights]), weights)

    def run(self, shares: scipy.sparse.csr_array, resume: bool) -> None:
        """Learn the `shares` of each path's pairs that have each relation, briefly if it is to `resume`."""
        examples = PASSES * self.pairs.sum()
        size = int(np.clip(examples / STEPS[0], *BATCH_SIZES))
        steps = int(np.clip(examples / size, *STEPS))
        if resume:
            steps //= 3
        else:
            for variable, value in self.initial:
                variable.assign(value)
        rng = np.random.default_rng(self.seed + resume)
        for paths in rng.choice(len(self.pairs), (steps, size), p=self.pairs / self.pairs.sum()):
            tokens = self.tokens[paths]
            tokens[(rng.random(tokens.shape) < WORD_DROPOUT) & (tokens > 0)] = UNKNOWN
            self._step(tokens, shares[paths].toarray())
