"""Teaching a head from a KB that is true where it speaks and silent about the rest."""

from collections.abc import Iterator
from typing import NamedTuple

import keras
import numpy as np
import polars as pl
import tensorflow as tf
from scipy import sparse

from kbzoo.src.zoo.models.scorer import Tensor
from kbzoo.src.zoo.reading.examples import FALSE, TRUE, LabelledInstances
from kbzoo.src.zoo.reading.features import Features
from kbzoo.src.zoo.reading.head import HIDDEN_UNITS, Head, Inputs

MAX_EPOCHS = 12
LABELLED_PER_EPOCH = (
    500  # a head gets an epoch for so many labelled examples, since it learns few by heart sooner
)
SMALL_BATCH, LARGE_BATCH = 64, 256
WORTH_COMPILING = 20_000  # examples; for fewer, XLA takes longer than it saves
MIN_STEPS = 100
UNLABELLED_PER_LABELLED = 2.5  # in an epoch
LEARNING_RATE, WEIGHT_DECAY, DROPOUT = 3e-3, 0.3, 0.25
COMPLETENESS = (0.2, 0.7)  # the range of the assumed chance that a stated fact is in the KB
RELATED = 0.1  # the assumed share of pairs that the text relates, which places a KB in that range
PATHS_RATE = 1e-2  # without an encoder, whose states need no learning
TAIL = 0.05
FEW = 5  # facts in the text, up to which a relation's name teaches too


class Targets(NamedTuple):
    labels: Tensor  # [B, 2 * relations]
    bags: Tensor  # [B]: equal for instances of one pair
    is_swapped: Tensor  # [B]: differs between instances that name a pair in opposite orders
    completeness: Tensor  # [B, 1]


def bag_loss(logits: Tensor, targets: Targets) -> Tensor:
    """The negative log-likelihood of the labels, for each instance.

    A fact needs only one of its pair's instances to state it, so their odds add up. An unlabelled fact is
    either not stated or one that the KB lacks, so a confident proposal costs little. A `TAIL` of the
    loss of a false fact is added, or a head that overshot would find no slope to come back by.
    """

    def aligned(values: Tensor) -> Tensor:
        values = tf.reshape(tf.cast(values, tf.float32), (-1, *logits.shape[1:]))
        values = tf.where(targets.is_swapped[:, None, None], values[:, ::-1], values)
        return tf.reshape(values, (-1, 2 * logits.shape[2]))

    same = tf.cast(targets.bags[:, None] == targets.bags, tf.float32)
    odds = same @ tf.exp(tf.clip_by_value(aligned(logits), -30.0, 30.0))
    labels = aligned(targets.labels)
    unknown = TAIL * tf.math.log1p(odds) - tf.math.log((1 + (1 - targets.completeness) * odds) / (1 + odds))
    losses = tf.where(
        labels == TRUE, tf.math.log1p(1 / odds), tf.where(labels == FALSE, tf.math.log1p(odds), unknown)
    )
    return tf.reduce_sum(losses, axis=1) / tf.reduce_sum(same, axis=1)


class Lessons:
    """The examples of all folds but one, and the order in which a head meets them.

    Nothing here depends on a label of the `fold` that is left out.
    """

    def __init__(self, examples: LabelledInstances, fold: int, rng: np.random.Generator) -> None:
        self.rng = rng
        is_taught = (examples.table["fold"] != fold).to_numpy()
        self._labels = _with_guesses(examples, is_taught)
        is_labelled = np.diff(self._labels.indptr) > 0
        self._is_swapped = (examples.table["subject"] > examples.table["object"]).to_numpy()
        self.rows = np.flatnonzero(is_taught & (is_labelled | examples.table["is_sampled"].to_numpy()))
        self._bags = np.zeros(len(examples.table), np.int32)
        self._bags[self.rows] = examples.table["pair"].gather(self.rows).rank("dense")
        self._is_labelled = is_labelled[self.rows]
        self.labelled = int(self._is_labelled.sum())
        self._share = min(UNLABELLED_PER_LABELLED * self.labelled / max(len(self.rows) - self.labelled, 1), 1)
        known = np.mean(np.diff(examples.labels.indptr)[self.rows] > 0) if len(self.rows) else 0
        self._completeness = np.clip(known / RELATED, *COMPLETENESS)
        self.epoch_size = round(self.labelled + self._share * (len(self.rows) - self.labelled))

    def epoch(self) -> np.ndarray:
        """The labelled pairs and a fresh sample of the others, shuffled, with a pair's instances together."""
        bags = self._bags[self.rows]
        places, draws = self.rng.random((2, len(self.rows) + 1))[:, bags]
        chosen = self._is_labelled | (draws < self._share)
        return self.rows[chosen][np.argsort(places[chosen], kind="stable")]

    def batches(self, size: int) -> Iterator[np.ndarray]:
        """Rows of the examples, without end."""
        waiting = self.epoch()
        while True:
            while len(waiting) < size:
                waiting = np.concatenate([waiting, self.epoch()])
            yield waiting[:size]
            waiting = waiting[size:]

    def targets(self, rows: np.ndarray) -> Targets:
        labels = self._labels[rows].toarray()
        # However sparse the KB, it is likely to have the other facts of a pair that it has one for.
        completeness = np.where(labels.any(axis=1, keepdims=True), COMPLETENESS[1], self._completeness)
        return Targets(labels, self._bags[rows], self._is_swapped[rows], completeness.astype(np.float32))


def _with_guesses(examples: LabelledInstances, is_taught: np.ndarray) -> sparse.csr_array:
    """The labels, and on unlabelled pairs the guesses for each relation that has `FEW` facts to teach with."""
    relations = examples.labels.shape[1] // 2
    row, column = (examples.labels == TRUE).nonzero()
    facts = pl.DataFrame({"pair": examples.table["pair"].gather(row), "relation": column % relations})
    is_rare = np.bincount(facts.filter(is_taught[row]).unique()["relation"], minlength=relations) <= FEW
    is_unlabelled = np.diff(examples.labels.indptr) == 0
    guesses = examples.guesses.multiply(is_unlabelled[:, None]).multiply(np.tile(is_rare, 2))
    return sparse.csr_array(examples.labels + guesses)


def schedule(steps: int) -> np.ndarray:
    """Each step's share of the highest learning rate: up for a tenth of the steps, then down to nothing."""
    done = (np.arange(steps, dtype=np.float32) + 0.5) / steps
    return np.minimum(done / 0.1, (1 - done) / 0.9)


class HeadTrainer:
    """Trains one head again and again from the same start, so that its step is compiled once."""

    def __init__(self, head: Head, seed: int) -> None:
        self._head = head
        self._rate = LEARNING_RATE if head.dimensions else PATHS_RATE
        self._optimizer = keras.optimizers.AdamW(LEARNING_RATE, WEIGHT_DECAY, beta_2=0.99)
        self._optimizer.exclude_from_weight_decay(var_names=["bias"])
        self._optimizer.build(head.trainable_variables)
        self._start = [
            (variable, variable.numpy()) for variable in (*head.variables, *self._optimizer.variables)
        ]
        self._step = tf.function(self._take_step, autograph=False)
        self._compiled = tf.function(self._take_step, jit_compile=True, autograph=False)
        # Compiled random numbers would take longer than the rest of a step, so masks are cut from this.
        kept = np.random.default_rng(seed).random(2**21, np.float32) > DROPOUT
        self._noise = kept / np.float32(1 - DROPOUT)

    def train(self, features: Features, lessons: Lessons, most: int) -> None:
        """Start afresh and learn from at most `most` of the `lessons`' examples, repeats included."""
        for variable, value in self._start:
            variable.assign(value)
        if not lessons.labelled:
            return
        total = min(int(min(lessons.labelled / LABELLED_PER_EPOCH, MAX_EPOCHS) * lessons.epoch_size), most)
        size, step = (LARGE_BATCH, self._compiled) if total > WORTH_COMPILING else (SMALL_BATCH, self._step)
        for rate, rows in zip(schedule(max(total // size, MIN_STEPS)), lessons.batches(size), strict=False):
            inputs = features.batch(rows)
            inputs.vectors[:] *= self._mask(inputs.vectors.shape, lessons.rng)
            dropout = self._mask((size, 1, HIDDEN_UNITS), lessons.rng)
            step(inputs, dropout, lessons.targets(rows), np.array(rate * self._rate, np.float32))

    def _mask(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        size = int(np.prod(shape))
        return self._noise[rng.integers(len(self._noise) - size) :][:size].reshape(shape)

    def _take_step(self, inputs: Inputs, dropout: Tensor, targets: Targets, rate: Tensor) -> None:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(bag_loss(self._head.call(inputs, dropout), targets))
        gradients = tape.gradient(loss, self._head.trainable_variables)
        self._optimizer.learning_rate = rate
        self._optimizer.apply([tf.convert_to_tensor(gradient) for gradient in gradients])
