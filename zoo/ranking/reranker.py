"""An ensemble of small MLPs that scores a fact from its features, trained with cross-validation."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from kbzoo.src.zoo.batching import GONE
from kbzoo.src.zoo.graph import Facts
from kbzoo.src.zoo.keyset import key
from kbzoo.src.zoo.models.scorer import Tensor
from kbzoo.src.zoo.ranking.trees import Trees
from kbzoo.src.zoo.runtime import set_xla_flags

MEMBERS = 4
HIDDEN = 32
BATCH_SIZE = 128  # groups of candidates
LEARNING_RATE = 0.012
PASSES = 20
MIN_STEPS = 100
MAX_GROUPS = 128_000  # that all steps see together. Where that binds, more and smaller steps do better.
WORTH_COMPILING = 200  # steps
PRECISION = 5.0  # of the Gaussian prior on the weights, whose pull fades as the examples grow in number


class Examples(NamedTuple):
    """Groups of C candidate facts, of which those that were hidden from the features are the positives.

    A group is either a query's shortlist, in which the hidden answer should come first, or a handful of
    unrelated candidates, each of which should get its chance of being hidden.
    """

    features: np.ndarray  # [n, C, F]
    relation: np.ndarray  # [n, C]
    label: np.ndarray  # [n, C]: 1, 0, or −1 for a place to ignore
    is_shortlist: np.ndarray  # [n]
    pair: np.ndarray  # [n, C]: the `pair_hash`, which names the member that is not trained on the fact


def pair_hash(facts: Facts) -> tf.Tensor:
    """A number that is the same for all facts between two entities."""
    low, high = tf.minimum(facts.subject, facts.object), tf.maximum(facts.subject, facts.object)
    return tf.cast(key(low, high) % 1_000_003 * 7919 % 65_521, tf.int32)


class Reranker(keras.Model):
    """From `[..., F]` features and `[...]` relations to the log-odds that each fact is a hidden one.

    Each member adds a linear term and a hidden layer to a fixed weighted sum, the prior. So an unfitted
    reranker gives that sum. A relation shifts the hidden units and the output, starting from no shift.
    If there are `trees`, they count for as much as all the members.
    """

    def __init__(
        self, names: Sequence[str], relation_count: int, priors: Mapping[str, float], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.feature_names = list(names)
        self.trees: Trees | None = None
        width = len(names)
        self.mean = self.add_weight((width,), "zeros", trainable=False, name="mean")
        self.scale = self.add_weight((width,), "ones", trainable=False, name="scale")
        self.prior = self.add_weight((width, 1), "zeros", trainable=False, name="prior")
        self.prior.assign(np.array([[priors.get(name, 0.0)] for name in names], np.float32))
        self.shifts = self.add_weight((relation_count, MEMBERS * HIDDEN), "zeros", name="shifts")
        self.offsets = self.add_weight((relation_count, MEMBERS), "zeros", name="offsets")
        self.hidden = layers.Dense(MEMBERS * HIDDEN, kernel_initializer="lecun_normal")
        self.combine = self.add_weight((MEMBERS, HIDDEN), "zeros", name="combine")
        self.linear = layers.Dense(MEMBERS, kernel_initializer="zeros")
        self.hidden.build((None, width))
        self.linear.build((None, width))
        self.built = True

    def members(self, features: Tensor, relation: Tensor) -> Tensor:
        """`[B, MEMBERS]` outputs for `[B, F]` features. A feature that is NaN counts as average."""
        centred = ops.where(ops.isnan(features), 0.0, features - self.mean)
        scaled = centred * self.scale
        hidden = ops.relu(self.hidden.call(scaled) + tf.gather(tf.identity(self.shifts), relation))
        # One product with a block for each member is faster to serve than a product for each.
        blocks = ops.reshape(
            self.combine[..., None] * np.eye(MEMBERS, dtype=np.float32)[:, None], (-1, MEMBERS)
        )
        learned = ops.matmul(hidden, blocks) + self.linear.call(scaled)
        return learned + tf.gather(tf.identity(self.offsets), relation) + ops.matmul(centred, self.prior)

    def call(self, features: Tensor, relation: Tensor) -> Tensor:
        output = ops.mean(self.members(features, relation), axis=-1)
        return (output + self.trees(features)) / 2 if self.trees else output

    def take_from(self, other: Reranker, relations: np.ndarray) -> None:
        """Copy another's weights. `relations` gives each relation's row there, or −1 for a new one."""
        self.trees = other.trees
        for own, theirs in zip(self.weights, other.get_weights(), strict=True):
            by_relation = own is self.shifts or own is self.offsets
            own.assign(theirs[relations] * (relations >= 0)[:, None] if by_relation else theirs)


def fit_reranker(
    reranker: Reranker,
    examples: Examples,
    seed: int,
    effort: float = 1.0,
    trust: float = 1.0,
    deadline: float = math.inf,
) -> np.ndarray:
    """Train it, and return the `[n, C]` scores from the member that never saw each fact, or each list's answer.

    Args:
        effort: the share of `MAX_GROUPS` that it may see.
        trust: the share of what the members add to the prior that is kept.
        deadline: on the monotonic clock. The rate falls sooner if the steps would outlast it.
    """
    set_xla_flags()
    count, size, width = examples.features.shape
    _standardise(reranker, examples)

    def take(rows: np.ndarray) -> Examples:
        return Examples(*(tf.constant(part[rows]) for part in examples))

    def outputs(batch: Examples) -> tf.Tensor:
        flat = tf.reshape(tf.cast(batch.features, tf.float32), [-1, width])
        return tf.reshape(reranker.members(flat, tf.reshape(batch.relation, [-1])), [-1, size, MEMBERS])

    def loss(batch: Examples) -> tf.Tensor:
        label = tf.cast(batch.label, tf.float32)[..., None]
        unseen = (batch.pair % MEMBERS)[..., None] == tf.range(MEMBERS)
        scores = tf.where((label < 0) | unseen, GONE, outputs(batch))
        listwise = tf.reduce_logsumexp(scores, axis=1)
        pointwise = tf.reduce_sum(tf.nn.softplus(scores), axis=1)
        losses = tf.where(batch.is_shortlist[:, None], listwise, pointwise)
        losses -= tf.reduce_sum(tf.where((label > 0) & ~unseen, scores, 0.0), axis=1)
        lacks_answer = batch.is_shortlist[:, None] & tf.reduce_any((label > 0) & unseen, axis=1)
        penalty = sum(tf.nn.l2_loss(w) for w in reranker.trainable_weights if w.name != "bias")
        return tf.reduce_sum(tf.where(lacks_answer, 0.0, losses)) / batch_size + PRECISION / count * penalty

    seen = min(PASSES * count, effort * MAX_GROUPS)
    batch_size = int(
        np.clip(seen // MIN_STEPS if seen == PASSES * count else (seen / 32) ** 0.5, 16, BATCH_SIZE)
    )
    steps = int(max(seen / batch_size, MIN_STEPS))
    optimizer = keras.optimizers.Adam(LEARNING_RATE, beta_2=0.99)
    optimizer.build(reranker.trainable_weights)

    @tf.function(autograph=False, jit_compile=steps >= WORTH_COMPILING)
    def step(batch: Examples, progress: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            total = loss(batch)
        gradients = tape.gradient(total, [weight.value for weight in reranker.trainable_weights])
        optimizer.learning_rate = LEARNING_RATE * (1 - progress)
        optimizer.apply(list(map(tf.convert_to_tensor, gradients)))

    started, progress = time.monotonic(), 0.0
    for done, rows in enumerate(np.random.default_rng(seed).integers(0, count, (steps, batch_size)), 1):
        step(take(rows), tf.constant(progress))
        by_clock = (time.monotonic() - started) / max(deadline - started, 1e-3)
        if (progress := max(done / steps, min(by_clock, done / MIN_STEPS))) >= 1:
            break
    for weight in (reranker.combine, reranker.linear.kernel, reranker.offsets):
        weight.assign(trust * weight)

    def by_unseen(rows: np.ndarray) -> tf.Tensor:
        batch = take(rows)
        of_answer = tf.reduce_max(tf.where(batch.label > 0, batch.pair, 0), axis=1, keepdims=True)
        member = tf.where(batch.is_shortlist[:, None], of_answer, batch.pair) % MEMBERS
        return tf.gather(outputs(batch), member, axis=2, batch_dims=2)

    return np.concatenate([by_unseen(rows) for rows in np.array_split(np.arange(count), count // 256 + 1)])


def _standardise(reranker: Reranker, examples: Examples) -> None:
    """Scale the features, and start from the share of the unrelated candidates that are positive."""
    step = len(examples.label) // 2000 + 1
    label = examples.label[::step]
    sample = np.ma.masked_invalid(examples.features[::step][label >= 0].astype(np.float32))
    mean = sample.mean(axis=0).filled(0)
    reranker.mean.assign(mean.astype(np.float32))
    reranker.scale.assign(1 / np.maximum(sample.std(axis=0).filled(1), 0.5).astype(np.float32))
    odds = np.exp(np.minimum((sample - mean).filled(0) @ reranker.prior.numpy(), 8)).mean()
    reranker.linear.bias.assign(
        np.full(MEMBERS, np.log(((label > 0).sum() + 1) / len(sample) / odds), np.float32)
    )
