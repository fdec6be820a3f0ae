"""The one TensorFlow function that describes (entity, relation, candidate) for fit, evaluate and export."""

import numpy as np
import tensorflow as tf

from kbzoo.src.zoo.evidence.graph import Arrays, Channel, Graph, Routes
from kbzoo.src.zoo.evidence.mentions import Mentions
from kbzoo.src.zoo.evidence.rules import graph_rule_key
from kbzoo.src.zoo.facts import IDS, KnownAnswers, answers_per_question
from kbzoo.src.zoo.keyset import Lookup, constant, read

CHANNELS = len(Channel)
ANSWERS_PER_NEIGHBOUR = 4


def _sum(
    values: tf.Tensor, pair: tf.Tensor, size: tf.Tensor, slot: tf.Tensor = 0, slots: int = 1
) -> tf.Tensor:
    return tf.reshape(tf.math.unsorted_segment_sum(values, pair * slots + slot, size * slots), [-1, slots])


def _max(
    values: tf.Tensor, pair: tf.Tensor, size: tf.Tensor, slot: tf.Tensor = 0, slots: int = 1
) -> tf.Tensor:
    best = tf.math.unsorted_segment_max(values, pair * slots + slot, size * slots)
    return tf.reshape(tf.maximum(best, 0.0), [-1, slots])


def _floats(*columns: tf.Tensor) -> tf.Tensor:
    return tf.stack([tf.cast(column, tf.float32) for column in columns], axis=1)


class PairFeatures:
    """Features are non-negative, and on a log scale: shares are multiplied so that 1% still shows."""

    def __init__(self, arrays: Arrays, train: np.ndarray, relation_count: int) -> None:
        self.arrays, self.graph, self.known = arrays, Graph(arrays), KnownAnswers(train, relation_count)
        self.rules = Lookup(arrays["rule_keys"], arrays["rule_confidence"])
        counts = self.graph.entity_count, relation_count
        self.mentions = Mentions(arrays, *counts) if "mention_keys" in arrays else None
        self.relation_statistics = constant(_relation_statistics(train, relation_count))
        self._traced = tf.function(self._describe, input_signature=[IDS, IDS, IDS], autograph=False)

    def describe(self, entity: tf.Tensor, relation: tf.Tensor, candidate: tf.Tensor) -> tf.Tensor:
        """`[P, F]`. Graphs share one trace; a few eager questions are quicker without."""
        return (self._describe if tf.executing_eagerly() else self._traced)(entity, relation, candidate)

    def confidence(self, relation: tf.Tensor, first: tf.Tensor, second: tf.Tensor | None = None) -> tf.Tensor:
        kinds = self.graph.kind_count
        return self.rules(graph_rule_key(relation, first, kinds if second is None else second, kinds))

    def route_relations(self, relation: tf.Tensor, routes: Routes) -> tf.Tensor:
        """The relation that each route would close, read from the route's own start."""
        relation = tf.gather(relation, routes.pair)
        return tf.where(routes.flipped, self.graph.get("inverse", relation), relation)

    def _describe(self, entity: tf.Tensor, relation: tf.Tensor, candidate: tf.Tensor) -> tf.Tensor:
        graph, inverse = self.graph, self.graph.get("inverse", relation)
        statistics, same = tf.gather(read(self.relation_statistics), relation), _floats(entity == candidate)
        columns = [
            _floats(self.known.counts(entity, relation), self.known.counts(candidate, inverse)),
            _floats(graph.degree(entity), graph.degree(candidate)),
            statistics[:, :3],
            same,
            same * statistics[:, 3:] * 100,
            *self._direct(entity, relation, candidate),
            *self._two_steps(entity, relation, candidate),
            *self._text(entity, relation, inverse, candidate),
        ]
        return tf.math.log(tf.concat(columns, axis=1) + 1)

    def _direct(self, entity: tf.Tensor, relation: tf.Tensor, candidate: tf.Tensor) -> list[tf.Tensor]:
        edges, size = self.graph.between(entity, candidate), tf.size(entity)
        channel, asked = self.graph.get("channel", edges.kind), tf.gather(relation, edges.owner)
        weight = tf.where(edges.kind == asked, 0.0, edges.weight)
        direction = tf.where(channel == Channel.FACT, 0, edges.kind % 2)
        return [
            10 * _sum(weight, edges.owner, size, 2 * channel + direction, 2 * CHANNELS),
            100 * _max(weight * self.confidence(asked, edges.kind), edges.owner, size, channel, CHANNELS),
        ]

    def _two_steps(self, entity: tf.Tensor, relation: tf.Tensor, candidate: tf.Tensor) -> list[tf.Tensor]:
        graph, size = self.graph, tf.size(entity)
        routes = graph.routes(entity, candidate)
        asked = self.route_relations(relation, routes)
        strength = routes.weight * self.confidence(asked, routes.first, routes.second)
        first, second = graph.get("channel", routes.first), graph.get("channel", routes.second)
        # A route counts under its softer channel, apart by whether its other step is a fact.
        slot = tf.maximum(first, second) + CHANNELS * tf.cast(tf.minimum(first, second) > 0, tf.int32)
        # One step is the relation asked: an answer of a neighbour, or a neighbour of an answer.
        answered = tf.cast((routes.first == asked) | (routes.second == asked), tf.float32)
        side = tf.cast((routes.first == asked) != routes.flipped, tf.int32)
        rarity = routes.weight * tf.math.rsqrt(tf.cast(graph.degree(routes.middle), tf.float32))
        return [
            100 * _max(strength, routes.pair, size, slot, 2 * CHANNELS),
            100 * _sum(strength, routes.pair, size, slot, 2 * CHANNELS),
            10 * _sum(rarity, routes.pair, size, slot, 2 * CHANNELS),
            10
            * _sum(routes.weight * answered, routes.pair, size, 2 * (slot % CHANNELS) + side, 2 * CHANNELS),
        ]

    def _text(
        self, entity: tf.Tensor, relation: tf.Tensor, inverse: tf.Tensor, candidate: tf.Tensor
    ) -> list[tf.Tensor]:
        if self.mentions is None:
            return []
        mentions, size = self.mentions, tf.size(entity)
        said = mentions.between(entity, relation, candidate)
        direction = tf.cast(said.path >= mentions.path_count, tf.int32)
        counts = _sum(tf.ones_like(said.read), said.pair, size, direction, 2)
        mentioned = tf.minimum(tf.reduce_sum(counts, axis=1, keepdims=True), 1)
        shares = _floats(mentions.holds_for(candidate, relation), mentions.holds_for(entity, inverse))
        best = _max(said.read, said.pair, size)
        return [
            counts,
            10 * _max(1 / (1 + tf.gather(read(mentions.lengths), said.path)), said.pair, size, direction, 2),
            100 * _max(said.counted, said.pair, size),
            100 * best,
            best,
            10 * _sum(said.read, said.pair, size),
            20 * shares * mentioned,
            20 * shares * (1 - mentioned),
        ]

    def suggest(self, entity: tf.Tensor, relation: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Candidates that embeddings may miss, as `[H, 2]` cells with a strength: neighbours, and their answers."""
        edges = self.graph.leaving(entity)
        asked = tf.gather(relation, edges.owner)
        near = edges.weight * self.confidence(asked, edges.kind)
        far = edges.weight * self.confidence(asked, edges.kind, asked)
        edge, answer = tf.unstack(self.known.cells(edges.target, asked, ANSWERS_PER_NEIGHBOUR), 2, axis=1)
        question = tf.concat([edges.owner, tf.gather(edges.owner, edge)], 0)
        cells = tf.stack([question, tf.concat([edges.target, answer], 0)], axis=1)
        return cells, tf.math.log1p(1000 * tf.concat([near, tf.gather(far, edge)], 0))


def _relation_statistics(train: np.ndarray, relation_count: int) -> np.ndarray:
    """Per directed relation: facts, answers a question, questions an answer, and the share of loops."""
    facts = np.tile(np.bincount(train[:, 1], minlength=relation_count), 2)
    loops = np.tile(np.bincount(train[:, 1], train[:, 0] == train[:, 2], relation_count), 2)
    fan = answers_per_question(train, relation_count)
    return np.stack([facts, fan, np.roll(fan, relation_count), loops / (facts + 1)], axis=1).astype(
        np.float32
    )
