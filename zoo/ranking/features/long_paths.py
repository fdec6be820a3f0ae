"""Features of the paths of up to five facts between a pair, weighted by mined rules."""

from typing import override

import numpy as np
import tensorflow as tf

from kbzoo.src.zoo.arrays import Arrays
from kbzoo.src.zoo.batching import cells_of
from kbzoo.src.zoo.graph import Facts, Graph
from kbzoo.src.zoo.keyset import Lookup
from kbzoo.src.zoo.ranking.features.long_rules import long_rule_arrays
from kbzoo.src.zoo.ranking.features.routes import fact_step, strongest, worded
from kbzoo.src.zoo.ranking.features.source import (
    ROUTE_STEPS,
    Columns,
    FeatureSource,
    Namer,
    Observations,
    Reasons,
    Suggestions,
)
from kbzoo.src.zoo.ranking.features.walks import (
    PATH_STEPS,
    Paths,
    WalkIndex,
    reversed_steps,
    sequence_keys,
    take,
    walk_arrays,
)

WEAKEST = 0.1  # A long path that is less likely to find a missing fact is not worth showing.


class LongPaths(FeatureSource):
    """A path's strength is its rule's confidence times the chance that a walk by that rule takes this path."""

    def __init__(self, graph: Graph, arrays: Arrays) -> None:
        super().__init__(graph, arrays)
        self.walks = WalkIndex(graph, arrays["walks"])
        # Each rule is also read from the object's end.
        bodies = np.vstack([arrays["body"], reversed_steps(graph, arrays["body"])])
        keys = self._rule_key(graph.directed(arrays["head"]).astype(np.int64), sequence_keys(bodies))
        order = np.argsort(keys)
        self.rules = Lookup(
            keys[order], np.vstack([arrays["confidence"], arrays["confidence"][:, ::-1]])[order]
        )

    @classmethod
    def fit(cls, graph: Graph, observations: Observations) -> Arrays | None:
        settings, memo = observations.settings, observations.memo
        if not (settings.evidence and settings.graph_evidence and settings.walks):
            return None
        # A fold's rules are kept. It has most of the facts, and they are the ones that the reranker knows.
        if not observations.resumes:
            memo["long rules"] = long_rule_arrays(graph, settings.walks, settings.seed)
        return {**memo["long rules"], "walks": walk_arrays(graph, settings.walks)}

    def _rule_key(
        self, relation: np.ndarray | tf.Tensor, body: np.ndarray | tf.Tensor
    ) -> np.ndarray | tf.Tensor:
        return body * (2 * self.graph.relation_count + 1) + relation

    def _strengths(self, facts: Facts, paths: Paths) -> tf.Tensor:
        """`[H, 2]`: as a way to find the object, and as a way to find the subject."""
        relation = tf.cast(tf.gather(facts.relation, paths.pair), tf.int64)
        body = self.walks.joined(paths.first, paths.second, "key_back")
        return self.rules(self._rule_key(relation, body)) * self.walks.chances(paths)

    def features(self, facts: Facts) -> Columns:
        walks, size = self.walks, tf.size(facts.subject)
        paths = walks.between(facts.subject, facts.object)
        strengths, steps = self._strengths(facts, paths), tf.cast(walks.steps(paths), tf.float32)
        closeness = walks.get("there", paths.first) * walks.get("there", paths.second) * tf.exp(12 - steps)
        # Square roots let many weak paths count beside one strong one.
        values = [100 * tf.sqrt(strengths), 1e4 * strengths, 1e3 * walks.chances(paths), closeness[:, None]]
        names = [
            f"{what} to the {end}"
            for what in ("many rules", "rules", "walks")
            for end in ("object", "subject")
        ]
        totals = tf.math.unsorted_segment_sum(tf.concat(values, 1), paths.pair, size)
        return {
            (*names, "closeness"): tf.math.log(totals + 1),
            "fewest steps": tf.minimum(
                tf.math.unsorted_segment_min(steps, paths.pair, size), PATH_STEPS[1] + 1
            ),
        }

    @override
    def suggest(self, entity: tf.Tensor, relation: tf.Tensor) -> Suggestions:
        """Where the entity's cheapest paths lead, if a rule has their relations."""
        walks = self.walks
        first, second = walks.onward(entity)
        keys = self._rule_key(tf.cast(relation, tf.int64)[:, None], walks.joined(first, second, "key"))
        chance = tf.reshape(walks.get("there", first) * walks.get("there", second), [-1])
        strength = self.rules(tf.reshape(keys, [-1]))[:, 0] * chance
        found = tf.where(strength > 0)[:, 0]
        cells = tf.gather(cells_of(walks.get("end", second)), found)
        return Suggestions(cells, tf.math.log(1e4 * tf.gather(strength, found) + 1))

    @override
    def explain(self, facts: Facts, name: Namer, relations: tf.Tensor, count: int) -> Reasons:
        """Each fact's strongest path of three steps or more."""
        walks = self.walks
        paths = walks.between(facts.subject, facts.object)
        strength = tf.reduce_max(self._strengths(facts, paths), axis=1)
        strength = tf.where((walks.steps(paths) > 2) & (strength >= WEAKEST), strength, 0.0)
        rows = strongest(paths.pair, paths.first, strength, tf.size(facts.subject), 1)
        paths = take(paths, rows)

        # The second walk is read backwards.
        home = walks.get("relations", paths.second)[:, ::-1]
        home = tf.where(home < 0, -1, self.graph.inverse(home))
        kinds = tf.concat([walks.get("relations", paths.first), home], 1)
        middle = walks.get("end", paths.first)[:, None]
        visited = tf.concat(
            [walks.get("entities", paths.first), middle, walks.get("entities", paths.second)[:, ::-1]], 1
        )
        visited, kinds = _packed(visited, ROUTE_STEPS + 1), _packed(kinds, ROUTE_STEPS)
        return worded(
            paths.pair,
            name(visited),
            fact_step(self.graph, kinds, relations),
            tf.gather(strength, rows),
            walks.steps(paths),
        )


def _packed(values: tf.Tensor, width: int) -> tf.Tensor:
    """The first `width` values of each row that are not −1, padded with 0."""
    counted = tf.cumsum(tf.cast(values >= 0, tf.int32), axis=1)
    places = tf.reduce_sum(tf.cast(counted[:, None] <= tf.range(width)[:, None], tf.int32), axis=2)
    return tf.gather(tf.pad(values, [[0, 0], [0, 1]]), places, batch_dims=1)
