"""Features of the entities' descriptions, as a pretrained encoder understands them."""

from typing import override

import numpy as np
import tensorflow as tf

from kbzoo.src.zoo.arrays import Arrays, constant, read
from kbzoo.src.zoo.graph import Facts, Graph
from kbzoo.src.zoo.models.scorer import inner
from kbzoo.src.zoo.ranking.features.source import Columns, FeatureSource, Observations
from kbzoo.src.zoo.reading import matcher
from kbzoo.src.zoo.reading.descriptions import centred


class Descriptions(FeatureSource):
    """How alike the two ends' descriptions are, and how well the matcher takes each to answer the other.

    `arrays` holds the encoder's `vectors` and the matcher's weights.
    """

    priors = {"match as the object": 0.2, "match as the subject": 0.2}  # noqa: RUF012
    has_costly_hint = True

    def __init__(self, graph: Graph, arrays: Arrays) -> None:
        super().__init__(graph, arrays)
        # The last row is for names beyond the graph's.
        vectors = np.pad(centred(arrays["vectors"]), ((0, 1), (0, 0)))
        self.vectors = constant(vectors)
        self.questions = constant(matcher.as_question(arrays, vectors))
        self.answers = constant(matcher.as_answer(arrays, vectors))
        self.by_relation = {name: constant(arrays[name]) for name in matcher.BY_RELATION}

    @classmethod
    def fit(cls, graph: Graph, observations: Observations) -> Arrays | None:
        if observations.descriptions is None or observations.matcher is None:
            return None
        return {**observations.matcher, "vectors": observations.descriptions}

    def _rows(self, table: tf.Variable, entity: tf.Tensor) -> tf.Tensor:
        return tf.gather(read(table), tf.minimum(entity, self.graph.entity_count))

    def _asked(self, entity: tf.Tensor, relation: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return matcher.asked(self.by_relation, self._rows(self.questions, entity), relation)

    def features(self, facts: Facts) -> Columns:
        cosine = tf.reduce_sum(
            self._rows(self.vectors, facts.subject) * self._rows(self.vectors, facts.object), 1
        )

        def match(entity: tf.Tensor, relation: tf.Tensor, answer: tf.Tensor) -> tf.Tensor:
            vector, likeness = self._asked(entity, relation)
            return tf.reduce_sum(vector * self._rows(self.answers, answer), 1) + likeness[:, 0] * cosine

        return {
            "alike": 10 * cosine,
            "match as the object": match(*facts),
            "match as the subject": match(facts.object, self.graph.inverse(facts.relation), facts.subject),
        }

    @override
    def hint(self, entity: tf.Tensor, relation: tf.Tensor, ids: tf.Tensor | None) -> tf.Tensor:
        vector, likeness = self._asked(entity, relation)
        parts = ((vector, self.answers), (likeness * self._rows(self.vectors, entity), self.vectors))
        if ids is None:
            return tf.add_n([inner(query, read(table)) for query, table in parts])[:, :-1]
        return tf.add_n([inner(query, self._rows(table, ids)) for query, table in parts])
