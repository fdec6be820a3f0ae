"""Training a head further, together with its own copy of the encoder."""

from collections.abc import Iterator

import keras
import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.zoo.models.scorer import Tensor
from kbzoo.src.zoo.reading.encoder import TunableEncoder
from kbzoo.src.zoo.reading.examples import LabelledInstances
from kbzoo.src.zoo.reading.features import Features
from kbzoo.src.zoo.reading.head import HIDDEN_UNITS, Head, Inputs
from kbzoo.src.zoo.reading.instances import Chunk
from kbzoo.src.zoo.reading.pooling import pool
from kbzoo.src.zoo.reading.states import Projection, Windows
from kbzoo.src.zoo.reading.training import DROPOUT, Lessons, Targets, bag_loss, schedule

ENCODER_RATE, HEAD_RATE = 1e-4, 3e-4
BATCH_PIECES = 700  # about; a batch is whole passages, or up to `MAX_BATCH` examples of one
MAX_BATCH = 256
MIN_LABELLED = 200  # fewer examples would only be learned by heart


class FineTuner:
    """Holds one encoder, which starts from the pretrained weights for each head.

    Args:
        encoder: the copy to change.
        projection: stays as it is, between the encoder and the head.
        head: the network that `tune` goes on training.
        examples: what it learned from.
        chunks: `examples.by_chunk(...)`.
        paths: the text's dependency paths.
    """

    def __init__(
        self,
        encoder: TunableEncoder,
        projection: Projection,
        head: Head,
        examples: LabelledInstances,
        chunks: list[Chunk],
        paths: pl.Series,
    ) -> None:
        self._encoder = encoder
        self._projection = projection
        self._head = head
        self._windows = [Windows.of(encoder, chunk.sentences) for chunk in chunks]
        self._poolings = [
            pool(chunk, w.pieces, paths) for chunk, w in zip(chunks, self._windows, strict=True)
        ]
        self._origins = np.cumsum([0, *(len(chunk.instances) for chunk in chunks)])
        self._passages = examples.table["passage"].to_numpy()
        self.variables = encoder.variables(max(projection.layers))
        self._optimizers = [keras.optimizers.Adam(beta_2=0.99, global_clipnorm=1.0) for _ in range(2)]
        self._optimizers[0].build(self.variables)
        self._optimizers[1].build(head.trainable_variables)
        state = [*self.variables, *(v for optimizer in self._optimizers for v in optimizer.variables)]
        self._start = [(variable, variable.numpy()) for variable in state]
        self._step = tf.function(self._take_step, autograph=False, reduce_retracing=True)

    def tune(self, features: Features, lessons: Lessons, epochs: int) -> None:
        """Go on from the head as it is, and from the pretrained encoder."""
        for variable, value in self._start:
            variable.assign(value)
        if lessons.labelled < MIN_LABELLED:
            return
        batches = [batch for _ in range(epochs) for batch in self._batches(lessons)]
        for rate, (chunk, rows) in zip(schedule(len(batches)), batches, strict=True):
            pooling = self._poolings[chunk].of(rows - self._origins[chunk])
            ids, pieces = self._windows[chunk].around(pooling.weights.indices)
            if ids:
                packed = self._encoder.pack(ids)
                inputs = Inputs(pooling.rows, features.classes[rows], features.path[rows])
                weights = pooling.weights[:, pieces].toarray()
                self._step(*packed, weights, inputs, lessons.targets(rows), np.array(rate))

    def _batches(self, lessons: Lessons) -> Iterator[tuple[int, np.ndarray]]:
        """An epoch of chunks' numbers and rows of the examples. A batch's passages are drawn from one chunk."""
        rows = lessons.epoch()
        rows = rows[
            np.argsort(lessons.rng.random(self._passages.max() + 1)[self._passages[rows]], kind="stable")
        ]
        chunks = np.searchsorted(self._origins, rows, "right") - 1
        batches = []
        for chunk in np.unique(chunks):
            own = rows[chunks == chunk]
            passage = np.cumsum(np.diff(self._passages[own], prepend=self._passages[own[0]]) != 0)
            count = max(len(self._windows[chunk].pieces.ids) // BATCH_PIECES, 1)
            for batch in np.split(own, np.flatnonzero(np.diff(passage * count // (passage[-1] + 1))) + 1):
                batches += [(chunk, part) for part in np.array_split(batch, -(-len(batch) // MAX_BATCH))]
        return (batches[index] for index in lessons.rng.permutation(len(batches)))

    def _take_step(
        self,
        ids: Tensor,
        positions: Tensor,
        cells: Tensor,
        weights: Tensor,
        inputs: Inputs,
        targets: Targets,
        rate: Tensor,
    ) -> None:
        with tf.GradientTape() as tape:
            states = tf.gather(self._encoder.call(ids, positions, self._projection.layers), cells)
            vectors = tf.gather(
                weights @ (states @ self._projection.matrix + self._projection.offset), inputs.vectors
            )
            dropout = tf.nn.dropout(tf.ones((tf.shape(vectors)[0], 1, HIDDEN_UNITS)), DROPOUT)
            logits = self._head.call(inputs._replace(vectors=tf.nn.dropout(vectors, DROPOUT)), dropout)
            loss = tf.reduce_mean(bag_loss(logits, targets))
        gradients = tape.gradient(loss, [self.variables, self._head.trainable_variables])
        for optimizer, part, highest in zip(
            self._optimizers, gradients, (ENCODER_RATE, HEAD_RATE), strict=True
        ):
            optimizer.learning_rate = rate * highest
            optimizer.apply([tf.convert_to_tensor(gradient) for gradient in part])
