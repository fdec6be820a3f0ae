"""Features of the entities that the KB has yet to fill in, which lack more facts than their few suggest."""

from typing import override

import numpy as np
import tensorflow as tf

from kbzoo.src.zoo.arrays import Arrays, constant, on_host, read
from kbzoo.src.zoo.graph import Facts, Graph
from kbzoo.src.zoo.ranking.features.source import Columns, FeatureSource, Observations

HELD_BACK = 1.4  # log-odds. With less, a few newcomers cost the established answers over 0.005 of MRR.


class Newcomers(FeatureSource):
    """Whether each end is a newcomer, and the same divided by the number of its facts."""

    def __init__(self, graph: Graph, arrays: Arrays) -> None:
        super().__init__(graph, arrays)
        self.handicaps, self.columns = constant(arrays["handicaps"]), constant(arrays["columns"])

    @classmethod
    def fit(cls, graph: Graph, observations: Observations) -> Arrays | None:
        if (is_new := observations.newcomers) is None:
            return None
        # Where all are new, none is less known than the others.
        weight = is_new * (1 - is_new.mean())
        columns = np.stack([weight, 2 * weight / (1 + graph.degrees)], axis=1, dtype=np.float32)
        handicaps = (weight * (graph.degrees > 0)).astype(np.float32)
        return {"is_new": is_new, "handicaps": handicaps, "columns": np.pad(2 * columns, ((0, 1), (0, 0)))}

    @override
    def hint(self, entity: tf.Tensor, relation: tf.Tensor, ids: tf.Tensor | None) -> tf.Tensor | None:
        """The embeddings underrate an entity that they know little about."""
        if not self.arrays["is_new"].any():
            return None
        return read(self.columns)[:-1, 1] if ids is None else tf.gather(read(self.columns), ids)[..., 1]

    @on_host()
    def held_back(self, answers: tf.Tensor) -> tf.Tensor:
        """What each answer loses in the order of a list, so that adding entities hardly disturbs the others' places.

        An entity without facts loses nothing, since it is known to lack all of them.
        """
        return HELD_BACK * tf.gather(read(self.handicaps), tf.maximum(answers, 0))

    def features(self, facts: Facts) -> Columns:
        subject, object = (
            tf.gather(read(self.columns), tf.minimum(end, self.graph.entity_count))
            for end in (facts.subject, facts.object)
        )
        return {
            ("subject", "subject, with few facts"): subject,
            ("object", "object, with few facts"): object,
            ("either", "either, with few facts"): tf.maximum(subject, object),
        }
