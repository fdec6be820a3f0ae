"""Features of association rules, such as "those who live in Lyon are often citizens of France"."""

from typing import override

import numpy as np
import tensorflow as tf

from kbzoo.src.zoo.arrays import Arrays, constant, pick, read
from kbzoo.src.zoo.graph import Facts, Graph
from kbzoo.src.zoo.keyset import Groups, KeySet, group_arrays, key, key_arrays, spread, stable_order
from kbzoo.src.zoo.ranking.features.routes import fact_step, strongest, worded
from kbzoo.src.zoo.ranking.features.similarity import shared_traits
from kbzoo.src.zoo.ranking.features.source import Columns, FeatureSource, Namer, Observations, Reasons

BODIES = 32  # A trait is predicted from this many others,
MAX_RULES = 3e6  # or from fewer, where that would make more rules than this.
SMOOTHING = 5.0  # Each rule is charged with this many failures, which shrinks rare ones towards zero.
WEAKEST = 0.4  # A rule with less confidence is not worth showing.
GOES_WITH = "~often goes with~"


class Associations(FeatureSource):
    """A *trait* is a directed relation and an answer. A rule says that entities with one trait have another.

    `arrays` has each trait's `relation` and `answer`. For each rule, it has the trait that it predicts (`head`,
    sorted), the one that it needs (`body`), how many entities have both (`support`), and its two `weights`:
    confidence and cosine. `possible` sums those for each head. `held` has each entity's traits that are a body.
    """

    def __init__(self, graph: Graph, arrays: Arrays) -> None:
        super().__init__(graph, arrays)
        self.rules, self.held = Groups(arrays["heads"]), KeySet.of(arrays["held"])
        self.tables = {
            name: constant(arrays[name]) for name in ("relation", "answer", "body", "weights", "possible")
        }
        # `body` is padded by the most rules that one head has.
        self.width = len(arrays["body"]) - len(arrays["head"])

    @classmethod
    def fit(cls, graph: Graph, observations: Observations) -> Arrays | None:
        if not (observations.settings.evidence and observations.settings.graph_evidence and len(graph)):
            return None
        # The entities that have a trait are the answers to the opposite query. Only shared traits make rules.
        answer, opposite, holders = (column.to_numpy() for column in graph.answer_counts())
        shared = holders > 1
        entity = graph.answers.arrays["values"][np.repeat(shared, holders)]
        answer, opposite, holders = answer[shared], opposite[shared], holders[shared]
        trait, sizes = np.repeat(np.arange(len(holders), dtype=np.int32), holders), holders + SMOOTHING

        count = int(np.clip(MAX_RULES / max(len(holders), 1), 2, BODIES))
        head, body, cosine = shared_traits(entity, trait, sizes, count)
        scale = np.sqrt(sizes[head] * sizes[body])
        support = np.rint(cosine * scale)
        kept = np.flatnonzero(support > 1)
        kept = kept[stable_order(head[kept])]
        head, body, support = head[kept], body[kept], support[kept]
        weights = np.stack([support / sizes[body], support / scale[kept]], axis=1, dtype=np.float32)
        heads = group_arrays(key(answer[head], opposite[head]))
        is_body = np.bincount(body, minlength=len(holders))[trait] > 0
        numbers = {"relation": graph.inverse(opposite), "answer": answer, "head": head, "support": support}
        numbers["body"] = np.pad(body, (0, np.diff(heads["starts"]).max(initial=1)))
        return {name: values.astype(np.int32) for name, values in numbers.items()} | {
            "weights": weights,
            "possible": np.add.reduceat(weights, heads["starts"][:-1]),
            "heads": heads,
            "held": key_arrays(np.sort(key(entity[is_body], trait[is_body]))),
        }

    def _get(self, table: str, rows: tf.Tensor) -> tf.Tensor:
        return pick(read(self.tables[table]), rows)

    def _applied(self, facts: Facts) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The rules that predict a fact and hold, each after its end, among the subjects and then the objects.

        Also the weights of all that predict it, for each end.
        """
        entity, relation = self.graph.queries_of(facts)
        # The subject's trait is the object's query, and the other way round.
        ends, heads = self.rules.keys.find(tf.concat(tf.split(key(entity, relation), 2)[::-1], 0))
        starts, counts = self.rules.ranges(heads)
        places = tf.range(self.width)
        bodies = self._get("body", starts[:, None] + places)
        cell, _ = self.held.find_among(pick(entity, ends), bodies, places < counts[:, None])
        row = cell // self.width
        possible = spread(self.tables["possible"], ends, heads, tf.size(entity))
        return pick(ends, row), pick(starts, row) + cell - row * self.width, possible

    def features(self, facts: Facts) -> Columns:
        end, rule, possible = self._applied(facts)
        size, weights = 2 * tf.size(facts.subject), self._get("weights", rule)
        total = tf.math.unsorted_segment_sum(weights, end, size)
        best = tf.maximum(tf.math.unsorted_segment_max(weights, end, size), 0.0)
        values = tf.math.log(tf.concat([10 * total, 30 * best, 100 * total / (possible + 0.1)], 1) + 1)
        names = tuple(
            f"{what} of the {end}, by {weight}"
            for end in ("subject", "object")
            for what in ("all rules", "best rule", "share of the rules")
            for weight in ("confidence", "cosine")
        )
        return {names: tf.concat(tf.split(values, 2), 1)}

    @override
    def explain(self, facts: Facts, name: Namer, relations: tf.Tensor, count: int) -> Reasons:
        """Each fact's most confident rule. One on another relation between the same two entities is a path."""
        size = tf.size(facts.subject)
        end, rule, _ = self._applied(facts)
        body = self._get("body", rule)
        fact, middle = end % size, self._get("answer", body)
        visited = tf.stack([pick(facts.subject, fact), middle, pick(facts.object, fact)], axis=1)
        strength = self._get("weights", rule)[:, 0]
        is_shown = (strength >= WEAKEST) & (middle != visited[:, 0]) & (middle != visited[:, 2])
        rows = strongest(fact, middle, tf.where(is_shown, strength, 0.0), size, 1)
        end, body, visited, strength = (pick(column, rows) for column in (end, body, visited, strength))
        relation, of_subject = self._get("relation", body), end < size
        arrow = fact_step(self.graph, tf.where(of_subject, relation, self.graph.inverse(relation)), relations)
        arrows = tf.where(tf.stack([of_subject, ~of_subject], axis=1), arrow[:, None], GOES_WITH)
        return worded(end % size, name(visited), arrows, strength, 2 * tf.ones_like(end))
