"""The Keras model that joins a scorer to its tables."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from kbzoo.src.zoo.keyset import KeySet
from kbzoo.src.zoo.models.path_encoders import PathEncoder
from kbzoo.src.zoo.models.scorer import Candidates, Pairs, Query, Scorer, Tensor, serializable
from kbzoo.src.zoo.models.table import Table


@serializable
class KnowledgeModel(keras.Model):
    """Scores facts given as row numbers.

    A question is an entity and a directed relation: r asks for the objects of relation r, and
    r + `relation_count` for its subjects. With `reciprocal`, each direction has a row of its own.
    """

    def __init__(
        self,
        scorer: Scorer,
        entity_count: int,
        relation_count: int,
        *,
        reciprocal: bool = True,
        encoder: PathEncoder | None = None,
        pair_count: int = 0,
        scale: float = 1e-3,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.scorer, self.encoder, self.reciprocal = scorer, encoder, reciprocal
        self.entity_count, self.relation_count, self.pair_count = entity_count, relation_count, pair_count
        self.entities = Table(entity_count, scorer.dimension, scale)
        self.relations = Table(
            relation_count * (1 + reciprocal), scorer.relation_width, scorer.relation_scale or scale
        )
        if scorer.uses_pairs:
            self.pairs, self.pair_keys = Table(pair_count, scorer.dimension, scale), KeySet(pair_count)
        if scorer.contexts:
            self.mixtures = Table(entity_count, scorer.contexts, trainable=False)  # θ_c(entity)
            self.entity_topics = Table(entity_count, scorer.contexts, trainable=False)  # φ_c(entity)
            self.relation_topics = Table(2 * relation_count, scorer.contexts, trainable=False)  # φ_c(r)
            self.set_contexts(*(np.ones(t.vectors.shape) for t in self._context_tables()))
        self.built = True

    def _context_tables(self) -> tuple[Table, Table, Table]:
        return self.mixtures, self.entity_topics, self.relation_topics

    def set_contexts(
        self, mixtures: np.ndarray, entity_topics: np.ndarray, relation_topics: np.ndarray
    ) -> None:
        for table, values in zip(
            self._context_tables(), (mixtures, entity_topics, relation_topics), strict=True
        ):
            table.vectors.assign(values.astype(np.float32))

    def query(self, entity: Tensor, relation: Tensor, training: bool = False) -> Query:
        """The rows of `[B]` questions."""
        if self.reciprocal:
            rows = self.relations.call(relation, training)
        else:
            rows = self.relations.call(relation % self.relation_count, training)
            rows = self._orient(rows, relation >= self.relation_count)
        query = self._query_with(entity, rows, training)
        if self.scorer.contexts:
            return query._replace(context=query.context * self.relation_topics.call(relation))
        return query

    def path_query(self, entity: Tensor, tokens: Tensor, backward: Tensor, training: bool = False) -> Query:
        """The rows of questions whose relation is a path, which leaves contexts to the two entities."""
        assert self.encoder is not None
        return self._query_with(entity, self._orient(self.encoder.call(tokens, training), backward), training)

    def _query_with(self, entity: Tensor, relation_rows: Tensor, training: bool) -> Query:
        context = self.mixtures.call(entity) if self.scorer.contexts else None
        return Query(self.entities.call(entity, training), relation_rows, context)

    def _orient(self, relation_rows: Tensor, backward: Tensor) -> Tensor:
        return ops.where(backward[:, None], self.scorer.invert(relation_rows), relation_rows)

    def candidates(self, ids: Tensor | None = None, training: bool = False) -> Candidates:
        """The rows of `[M]` or `[B, M]` entities, or of all."""

        def rows(table: Table, sparse: bool) -> Tensor:
            return table.all() if ids is None else table.call(ids, sparse)

        context = rows(self.entity_topics, False) if self.scorer.contexts else None
        return Candidates(rows(self.entities, training), context)

    def pair_rows(
        self, entity: Tensor, backward: Tensor, ids: Tensor | None = None, training: bool = False
    ) -> Pairs | None:
        """The vectors of the seen pairs among questions × candidates, for a scorer that has them."""
        if not self.scorer.uses_pairs:
            return None
        other = tf.cast(tf.range(self.entity_count) if ids is None else ids, tf.int64)
        own, count = tf.cast(entity, tf.int64)[:, None], tf.constant(self.entity_count, tf.int64)
        own_factor = tf.where(backward[:, None], tf.ones_like(count), count)
        keys = own * own_factor + other * (count // own_factor)
        found, rows = self.pair_keys.find(tf.reshape(keys, [-1]))
        width = tf.shape(keys)[1]
        return Pairs(tf.stack([found // width, found % width], axis=1), self.pairs.call(rows, training))

    def answer(
        self,
        query: Query,
        entity: Tensor,
        backward: Tensor,
        ids: Tensor | None = None,
        training: bool = False,
    ) -> Tensor:
        pairs = self.pair_rows(entity, backward, ids, training)
        return self.scorer.score(query, self.candidates(ids, training)._replace(pairs=pairs))

    def score(
        self, entity: Tensor, relation: Tensor, ids: Tensor | None = None, training: bool = False
    ) -> Tensor:
        """`[B, M]` scores of the candidates `ids` (`[M]` or `[B, M]`; all entities by default)."""
        query = self.query(entity, relation, training)
        return self.answer(query, entity, relation >= self.relation_count, ids, training)

    def score_path(
        self, entity: Tensor, tokens: Tensor, backward: Tensor, ids: Tensor | None = None
    ) -> Tensor:
        """As `score`, with a tokenised path for the relation."""
        return self.answer(self.path_query(entity, tokens, backward), entity, backward, ids)

    def both_ways(self, triples: Tensor, training: bool = False) -> Tensor:
        """`[B, 2]`: each fact's score as an answer for its object, and as an answer for its subject."""
        subject, relation, object = tf.unstack(tf.cast(triples, tf.int32), 3, axis=1)
        forward = self.score(subject, relation, object[:, None], training)
        backward = self.score(object, relation + self.relation_count, subject[:, None], training)
        return ops.concatenate([forward, backward], axis=1)

    def call(self, triples: Tensor, training: bool = False) -> Tensor:
        """`[B]` scores of `[B, 3]` facts: the mean of the two directions."""
        return ops.mean(self.both_ways(triples, training), axis=1)

    def get_config(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "scorer": keras.saving.serialize_keras_object(self.scorer),
            "encoder": keras.saving.serialize_keras_object(self.encoder),
            "entity_count": self.entity_count,
            "relation_count": self.relation_count,
            "pair_count": self.pair_count,
            "reciprocal": self.reciprocal,
            "scale": self.entities.scale,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "KnowledgeModel":
        layers = {key: keras.saving.deserialize_keras_object(config[key]) for key in ("scorer", "encoder")}
        return cls(**{**config, **layers})
