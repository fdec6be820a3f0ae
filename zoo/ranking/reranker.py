"""An ensemble of small MLPs that scores a fact from its features, trained with cross-validation."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from kbzoo.src.zoo.batching import GONE, in_batches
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
STEPS = (100, 1500)  # the fewest and the most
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
        self.combine = layers.EinsumDense("bmh,mh->bm", MEMBERS, kernel_initializer="zeros")
        self.linear = layers.Dense(MEMBERS, kernel_initializer="zeros")
        self.hidden.build((None, width))
        self.combine.build((None, MEMBERS, HIDDEN))
        self.linear.build((None, width))
        self.built = True

    def members(self, features: Tensor, relation: Tensor) -> Tensor:
        """`[B, MEMBERS]` outputs for `[B, F]` features. A feature that is NaN counts as average."""
        centred = ops.where(ops.isnan(features), 0.0, features - self.mean)
        scaled = centred * self.scale
        hidden = ops.relu(self.hidden.call(scaled) + tf.gather(tf.identity(self.shifts), relation))
        learned = self.combine.call(ops.reshape(hidden, (-1, MEMBERS, HIDDEN))) + self.linear.call(scaled)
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
    reranker: Reranker, examples: Examples, seed: int, effort: float = 1.0, trust: float = 1.0
) -> np.ndarray:
    """Train it, and return the `[n, C]` scores from the member that never saw each fact, or each list's answer.

    Args:
        effort: the share of the most steps that it may take.
        trust: the share of what the members add to the prior that is kept.
    """
    set_xla_flags()
    count, size, width = examples.features.shape
    _standardise(reranker, examples)
    tensors = Examples(*map(tf.constant, examples))

    def take(rows: tf.Tensor) -> Examples:
        return Examples(*(tf.gather(part, rows) for part in tensors))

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

    batch_size = int(np.clip(PASSES * count // STEPS[0], 16, BATCH_SIZE))
    steps = int(np.clip(PASSES * count / batch_size, STEPS[0], max(effort * STEPS[1], STEPS[0])))
    schedule = keras.optimizers.schedules.PolynomialDecay(LEARNING_RATE, steps, 0.0)
    optimizer = keras.optimizers.Adam(schedule, beta_2=0.99)
    optimizer.build(reranker.trainable_weights)

    @tf.function(autograph=False, jit_compile=steps >= WORTH_COMPILING)
    def step(batch: Examples) -> None:
        with tf.GradientTape() as tape:
            total = loss(batch)
        gradients = tape.gradient(total, [weight.value for weight in reranker.trainable_weights])
        optimizer.apply(list(map(tf.convert_to_tensor, gradients)))

    for rows in np.random.default_rng(seed).integers(0, count, (steps, batch_size)):
        step(take(rows))
    for weight in (reranker.combine.kernel, reranker.linear.kernel, reranker.offsets):
        weight.assign(trust * weight)

    def by_unseen(rows: tf.Tensor) -> tf.Tensor:
        batch = take(rows)
        of_answer = tf.reduce_max(tf.where(batch.label > 0, batch.pair, 0), axis=1, keepdims=True)
        member = tf.where(batch.is_shortlist[:, None], of_answer, batch.pair) % MEMBERS
        return tf.gather(outputs(batch), member, axis=2, batch_dims=2)

    return in_batches(by_unseen, np.arange(count)[:, None], 512)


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
