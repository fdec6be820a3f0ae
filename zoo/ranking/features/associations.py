"""Features of association rules, such as "those who live in Lyon are often citizens of France"."""

import numpy as np
import tensorflow as tf

from kbzoo.src.zoo.graph import Facts, Graph
from kbzoo.src.zoo.keyset import Groups, KeySet, constant, key, read, stable_order
from kbzoo.src.zoo.ranking.features.routes import fact_step, strongest, worded
from kbzoo.src.zoo.ranking.features.similarity import shared_traits
from kbzoo.src.zoo.ranking.features.source import Arrays, Columns, FeatureSource, Observations, Reasons

BODIES = 32  # A trait is predicted from this many others,
MAX_RULES = 3e6  # or from fewer, where that would make more rules than this.
SMOOTHING = 5.0  # Each rule is charged with this many failures, which shrinks rare ones towards zero.
WEAKEST = 0.4  # A rule with less confidence is not worth showing.
GOES_WITH = "~often goes with~"


class Associations(FeatureSource):
    """A *trait* is a directed relation and an answer. A rule says that entities with one trait have another.

    `arrays` has each trait's `relation`, `answer` and number of `holders`. For each rule, it has the trait that it
    predicts (`head`, sorted), the one that it needs (`body`), and how many entities have both (`support`).
    """

    def __init__(self, graph: Graph, arrays: Arrays) -> None:
        super().__init__(graph, arrays)
        head, body, traits = arrays["head"], arrays["body"], key(arrays["relation"], arrays["answer"])
        self.rules, self.body = Groups(traits[head]), constant(body)
        self.relation, self.answer = constant(arrays["relation"]), constant(arrays["answer"])
        entity, relation, answer = graph.queries().T
        self.held = KeySet.of(np.sort(key(entity, np.searchsorted(traits, key(relation, answer)))))
        holders = arrays["holders"] + SMOOTHING
        self.confidence = arrays["support"] / holders[body]
        cosine = arrays["support"] / np.sqrt(holders[head] * holders[body])
        self.weights = constant(np.stack([self.confidence, cosine], axis=1, dtype=np.float32))

    @classmethod
    def fit(cls, graph: Graph, observations: Observations) -> Arrays | None:
        if not (observations.settings.evidence and observations.settings.graph_evidence and len(graph)):
            return None
        queries = graph.queries()
        _, first, trait, holders = np.unique(key(*queries.T[1:]), True, True, True)
        count = int(np.clip(MAX_RULES / max(int(np.count_nonzero(holders > 1)), 1), 2, BODIES))
        head, body, cosine = shared_traits(queries[:, 0], trait, holders + SMOOTHING, count)
        support = np.rint(cosine * np.sqrt((holders[head] + SMOOTHING) * (holders[body] + SMOOTHING)))
        kept = np.flatnonzero(support > 1)
        kept = kept[stable_order(head[kept])]
        found = {"relation": queries[first, 1], "answer": queries[first, 2], "holders": holders}
        found |= {"head": head[kept], "body": body[kept], "support": support[kept]}
        return {name: values.astype(np.int32) for name, values in found.items()}

    def _applied(self, facts: Facts) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """For each rule that predicts a fact: its end, among the subjects and then the objects. Also which hold."""
        entity, relation = self.graph.queries_of(facts)
        end, rule = self.rules.rows(key(relation, tf.concat([facts.object, facts.subject], 0)))
        holds, _ = self.held.find(key(tf.gather(entity, end), tf.gather(read(self.body), rule)))
        return end, rule, holds

    def features(self, facts: Facts) -> Columns:
        end, rule, holds = self._applied(facts)
        size, weights = 2 * tf.size(facts.subject), tf.gather(read(self.weights), rule)
        possible = tf.math.unsorted_segment_sum(weights, end, size)
        end, weights = tf.gather(end, holds), tf.gather(weights, holds)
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

    def explain(self, facts: Facts, entities: tf.Tensor, relations: tf.Tensor, count: int) -> Reasons:
        """Each fact's most confident rule. One on another relation between the same two entities is a path."""
        size = tf.size(facts.subject)
        end, rule, holds = self._applied(facts)
        end, rule = tf.gather(end, holds), tf.gather(rule, holds)
        body = tf.gather(read(self.body), rule)
        fact, middle = end % size, tf.gather(read(self.answer), body)
        visited = tf.stack([tf.gather(facts.subject, fact), middle, tf.gather(facts.object, fact)], axis=1)
        strength = tf.gather(read(self.weights), rule)[:, 0]
        is_shown = (strength >= WEAKEST) & (middle != visited[:, 0]) & (middle != visited[:, 2])
        rows = strongest(fact, middle, tf.where(is_shown, strength, 0.0), size, 1)
        end, body, visited, strength = (tf.gather(column, rows) for column in (end, body, visited, strength))
        relation, of_subject = tf.gather(read(self.relation), body), end < size
        arrow = fact_step(self.graph, tf.where(of_subject, relation, self.graph.inverse(relation)), relations)
        arrows = tf.where(tf.stack([of_subject, ~of_subject], axis=1), arrow[:, None], GOES_WITH)
        return worded(end % size, tf.gather(entities, visited), arrows, strength, 2 * tf.ones_like(end))
