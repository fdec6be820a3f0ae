"""Training batches. Each is a pure function of the seed and its step, so a fit can resume anywhere."""

import copy
import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from kbzoo.src.zoo.arrays import aligned, tensor
from kbzoo.src.zoo.graph import Graph


class Queries(NamedTuple):
    entity: tf.Tensor  # [B]
    relation: tf.Tensor  # [B] directed relations, or [B, L] tokens of paths
    backward: tf.Tensor  # [B]: the subject is asked for
    answers: tf.Tensor  # [B, A], padded with repeats
    weights: tf.Tensor  # [B, A]: 0 for all but answers
    present: tf.Tensor  # [B, A]: 1 for an answer, and for the query's own entity as a negative


class Negatives(NamedTuple):
    ids: tf.Tensor  # [M]
    log_expected: tf.Tensor  # [M]: log of how often each is expected in a sample


class QueryRows:
    """Triples as rows of one query and up to `width` of its answers, which share one softmax.

    With `tokens`, relations are paths and batches hold their tokens. A query with n answers weighs
    each by n to the power −`damping`.
    """

    def __init__(
        self, graph: Graph, width: int, tokens: np.ndarray | None = None, damping: float = 0.0
    ) -> None:
        entity, relation, counts = (column.to_numpy() for column in graph.answer_counts())
        shares = (counts + (width - 1)) // width
        query = np.repeat(np.arange(len(counts), dtype=np.int32), shares)
        turn = np.arange(len(query), dtype=np.int32) - (np.cumsum(shares, dtype=np.int32) - shares)[query]
        bounds = graph.answers.arrays["starts"]
        start = bounds[query] + turn * width
        end = np.minimum(start + width, bounds[1:][query])
        weights = counts.astype(np.float32) ** np.float32(-damping)
        weights *= 2 * len(graph) / np.sum(weights * counts)
        self.count, self.answer_count = len(query), 2 * len(graph)
        self.width, self.relation_count = width, graph.relation_count
        # A row has its entity and relation, and where its answers start and end.
        self.rows = tensor(aligned(np.stack([entity[query], relation[query], start, end], axis=1)))
        self.answers = tensor(graph.answers.arrays["values"])
        self.weights = tf.constant(weights[query, None], tf.float32)
        self.tokens = None if tokens is None else tf.constant(tokens)

    def around(self, entities: np.ndarray, relations: np.ndarray | None, least: int) -> QueryRows:
        """The rows that have one of the marked `entities` or `relations`, and a sample of the others.

        The sample has as many rows, or `least`, and weighs as much as all the others. In it the marked entities
        are negatives, as they are in a whole epoch.
        """
        entity, relation, starts, ends = self.rows.numpy().T
        is_own = entities[entity] | np.logical_or.reduceat(entities[self.answers.numpy()], starts)
        if relations is not None:
            is_own |= relations[relation % self.relation_count]
        others = np.random.default_rng(0).permutation(np.flatnonzero(~is_own))
        sample = others[: max(int(is_own.sum()), least)]
        rows = np.append(np.flatnonzero(is_own), sample)
        part = copy.copy(self)
        part.count, part.answer_count = len(rows), int((ends - starts)[rows].sum())
        part.rows = tf.gather(self.rows, rows)
        scale = np.where(is_own[rows], 1, len(others) / max(len(sample), 1))
        part.weights = tf.gather(self.weights, rows) * scale[:, None].astype(np.float32)
        return part

    def batch(self, step: tf.Tensor, size: int, seed: int, against_self: bool = False) -> Queries:
        position = step * size + tf.range(size, dtype=tf.int64)
        seeds = tf.stack([position // self.count, tf.fill([size], tf.constant(seed, tf.int64))], axis=1)
        # The op permutes by the low bits of what it is given, so each pass gets a well-mixed seed.
        seeds = tf.gather(seeds, [0, 1, 1], axis=1) * [2654435761, 40503, 1] + [1, 2, 3]
        row = tf.raw_ops.RandomIndexShuffle(
            index=position % self.count, seed=seeds % 2**32, max_index=np.int64(self.count - 1), rounds=8
        )
        entity, relation, start, end = tf.unstack(tf.gather(self.rows, row), axis=1)
        start, end = start[:, None], end[:, None]
        # The answers take turns to come first, since the loss over relations sees only the first.
        slots, turn = tf.range(self.width), tf.cast(position // self.count, tf.int32)[:, None]
        answers = tf.gather(self.answers, start + (slots + turn) % (end - start))
        backward = relation >= self.relation_count
        if self.tokens is not None:
            relation = tf.gather(self.tokens, relation % self.relation_count)
        present = tf.cast(slots < end - start, tf.float32)
        weights = present * tf.gather(self.weights, row)
        if against_self:
            # Most formulas rate an entity highly as its own answer, and the negatives rarely include it.
            rival = tf.cast(tf.reduce_all(answers != entity[:, None], axis=1, keepdims=True), tf.float32)
            answers, present = tf.concat([answers, entity[:, None]], 1), tf.concat([present, rival], 1)
            weights = tf.pad(weights, [[0, 0], [0, 1]])
        return Queries(entity, relation, backward, answers, weights, present)


class NegativeSampler:
    """Draws one set of negatives for a batch, in proportion to `weights`; all entities if `count` allows."""

    def __init__(self, weights: np.ndarray, count: int, seed: int) -> None:
        self.count, self.everyone = min(count, len(weights)), count >= len(weights)
        order = np.random.default_rng(seed).permutation(len(weights))
        expected = weights[order] * (self.count / weights.sum())
        self.order = tf.constant(order, tf.int32)
        self.bounds = tf.constant(np.cumsum(expected, dtype=np.float64)[None, :-1])
        self.log_expected = tf.constant(np.log(expected), tf.float32)

    def sample(self, step: tf.Tensor, seed: int) -> Negatives:
        if self.everyone:
            return Negatives(tf.range(self.count), tf.zeros(self.count))
        # One draw from each of `count` equal strata: the same expectation as independent draws, less noise.
        offsets = tf.random.stateless_uniform([self.count], tf.stack([step, seed]), dtype=tf.float64)
        points = tf.range(self.count, dtype=tf.float64) + offsets
        drawn = tf.raw_ops.UpperBound(sorted_inputs=self.bounds, values=points[None])[0]
        return Negatives(tf.gather(self.order, drawn), tf.gather(self.log_expected, drawn))


class Batches:
    """An endless stream of `{"facts", "negatives"}` and, with `text`, `"text"`. An epoch covers the facts.

    A step's `size` rows are shared out among `replicas`, each of which draws its own negatives.
    """

    def __init__(
        self,
        facts: QueryRows,
        text: QueryRows | None,
        sampler: NegativeSampler,
        size: int,
        seed: int,
        replicas: int = 1,
        against_self: bool = False,
    ) -> None:
        self.facts, self.text, self.sampler, self.seed, self.replicas = facts, text, sampler, seed, replicas
        self.against_self = against_self and not sampler.everyone
        self.size = math.ceil(min(size, facts.count) / replicas)
        self.steps_per_epoch = math.ceil(facts.count / (self.size * replicas))
        self.facts_per_step = self.size * replicas * facts.answer_count / facts.count
        self.text_size, self.text_share = 0, 1.0  # the share of the text that one epoch sees
        if text:
            # However much text there is, it takes no more than half as many rows of a step as the facts.
            batches = self.steps_per_epoch * replicas
            self.text_size = math.ceil(min(text.count / batches, self.size / 2))
            self.text_share = self.text_size * batches / text.count

    def of_other(self, facts: QueryRows) -> Batches:
        """Batches of other facts. They keep the same shape, so the step need not be compiled again."""
        other = copy.copy(self)
        other.facts = facts
        return other

    def batch(self, number: tf.Tensor) -> dict[str, Queries | Negatives]:
        batch: dict[str, Queries | Negatives] = {
            "facts": self.facts.batch(number, self.size, self.seed, self.against_self),
            "negatives": self.sampler.sample(number, self.seed),
        }
        if self.text:
            batch["text"] = self.text.batch(number, self.text_size, self.seed)
        return batch

    def dataset(self, step: int = 0, worker: int = 0, workers: int = 1) -> tf.data.Dataset:
        """One worker's batches from `step` on, made ahead of their use."""
        options = tf.data.Options()
        # There is nothing to tune, and freeing an iterator can wait a minute for the tuner's sleeping thread.
        options.autotune.enabled = False
        numbers = tf.data.Dataset.range(step * self.replicas + worker, 2**62, workers)
        batch = tf.autograph.experimental.do_not_convert(lambda number: self.batch(number))
        return numbers.map(batch).prefetch(4).with_options(options)
