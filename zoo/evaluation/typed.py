"""The candidates of the right type in the protocol of Toutanova et al. (2015), as we recall it."""

import numpy as np
import tensorflow as tf

from kbzoo.src.zoo.arrays import constant, on_host, read
from kbzoo.src.zoo.evaluation.ranks import ScoreAll
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.ranking.pipeline import Pipeline

OVERLAP = 0.1  # A role suits a relation if this share of its entities are among the relation's objects.


def typed_objects(graph: Graph) -> np.ndarray:
    """`[relations, entities]`: whether the entity plays a role, one end of some relation, that suits the relation."""
    plays = (graph.roles() > 0).astype(np.float32)
    shared = plays[: graph.relation_count] @ plays.T
    suits = shared.multiply(1 / np.maximum(plays.sum(axis=1), 1)).tocsr() >= OVERLAP
    return np.asarray((suits @ plays > 0).toarray())


def typed_scores(pipeline: Pipeline) -> ScoreAll:
    """The run's order for queries that ask for objects, with those of another type tied for last."""
    allowed = constant(typed_objects(pipeline.graph))

    def scores(entity: tf.Tensor, relation: tf.Tensor) -> tf.Tensor:
        with on_host():
            rows = tf.gather(read(allowed), relation)
        return pipeline.entity_scores(entity, relation, rows)

    return scores
