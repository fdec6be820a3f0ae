"""What CAKE's contexts say of a candidate: how far it belongs where the query's known answers do."""

import keras
import numpy as np
import scipy.sparse
import tensorflow as tf

from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.keyset import key, spread
from kbzoo.src.zoo.models.key_layer import KeyLayer
from kbzoo.src.zoo.models.scorer import Tensor
from kbzoo.src.zoo.models.table import Table


class ContextLift(keras.layers.Layer):
    """For each query and context, its share of the query's known answers over its share of all the relation's.

    The relation's shares count as one more answer, so a query without answers has a lift of 1 everywhere.
    """

    def __init__(self, queries: int, contexts: int) -> None:
        super().__init__()
        self.keys = KeyLayer(queries)
        self.excess = Table(queries, contexts, trainable=False)  # the lift, less 1
        self.built = True

    def count(self, graph: Graph, mixtures: np.ndarray) -> None:
        """Take the answers from `graph`, which may have fewer queries than there are rows."""
        entity, relation, answer = graph.queries().T
        keys, first, query = np.unique(key(entity, relation), return_index=True, return_inverse=True)
        answers = scipy.sparse.csr_array((np.ones(len(query)), (query, answer)), (len(keys), len(mixtures)))
        own, usual = answers @ mixtures, (graph.roles() @ mixtures)[relation[first]]
        usual /= usual.sum(axis=1, keepdims=True)
        lift = (own + usual) / (own.sum(axis=1, keepdims=True) + 1) / usual
        spare = self.excess.rows - len(keys)
        self.keys.fill(np.pad(keys, (0, spare), constant_values=np.iinfo(np.int64).max))
        self.excess.vectors.assign(np.pad(lift - 1, ((0, spare), (0, 0))).astype(np.float32))

    def call(self, entity: Tensor, relation: Tensor) -> Tensor:
        found, rows = self.keys.find(key(tf.convert_to_tensor(entity), relation))
        return 1 + spread(self.excess.vectors, found, rows, tf.size(entity))
