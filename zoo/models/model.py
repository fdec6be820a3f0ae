"""The Keras model that joins a scorer to its tables."""

from typing import Any

import keras
import tensorflow as tf
from keras import ops

from kbzoo.src.zoo.batching import repeated
from kbzoo.src.zoo.models.entity_encoder import EntityEncoder
from kbzoo.src.zoo.models.path_encoders import PathEncoder
from kbzoo.src.zoo.models.scorer import Candidates, Query, Scorer, Tensor, serializable
from kbzoo.src.zoo.models.table import Table

_LAYERS = ("scorer", "entities", "encoder")


@serializable
class KnowledgeModel(keras.Model):
    """Scores facts given as row numbers.

    A query is an entity and a directed relation: r asks for the objects of relation r, and
    r + `relation_count` for its subjects.

    Args:
        scorer: the formula, such as `ComplEx(128)`.
        entity_count: the number of entities.
        relation_count: the number of relations.
        reciprocal: whether each direction of a relation has a row of its own.
        entities: what turns entity ids into vectors, by default a `Table`.
        encoder: what turns a dependency path into a relation's row.
        scale: the deviation of the tables' starting values.
    """

    def __init__(
        self,
        scorer: Scorer,
        entity_count: int,
        relation_count: int,
        *,
        reciprocal: bool = True,
        entities: EntityEncoder | None = None,
        encoder: PathEncoder | None = None,
        scale: float = 1e-3,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.entity_count = entity_count
        self.relation_count = relation_count
        self.reciprocal = reciprocal
        self.scale = scale
        # A weights file names layers by their attributes and their order here.
        self.scorer = scorer
        self.encoder = encoder
        self.entities = Table(entity_count, scorer.dimension, scale) if entities is None else entities
        self.relations = Table(
            relation_count * (1 + reciprocal), scorer.relation_width, scorer.relation_scale or scale
        )
        scorer.add_tables(entity_count, relation_count, scale)
        self.built = True

    @property
    def entity_table(self) -> Table:
        """`entities`, in a model that `fit` built."""
        assert isinstance(self.entities, Table)
        return self.entities

    def query(self, entity: Tensor, relation: Tensor, training: bool = False) -> Query:
        """The rows of `[B]` queries."""
        backward = relation >= self.relation_count
        if self.reciprocal:
            rows = self.relations.call(relation, training)
        else:
            rows = self._orient(self.relations.call(relation % self.relation_count, training), backward)
        return Query(self.entities.call(entity, training), rows, entity, relation, backward, training)

    def path_query(self, entity: Tensor, tokens: Tensor, backward: Tensor, training: bool = False) -> Query:
        """The rows of `[B]` queries whose relation is a tokenised dependency path."""
        assert self.encoder is not None
        rows = self._orient(self.encoder.call(tokens, training), backward)
        return Query(self.entities.call(entity, training), rows, entity, None, backward, training)

    def _orient(self, relation_rows: Tensor, backward: Tensor) -> Tensor:
        return ops.where(backward[:, None], self.scorer.invert(relation_rows), relation_rows)

    def candidates(self, ids: Tensor | None = None, training: bool = False) -> Candidates:
        """The rows of `[M]` or `[B, M]` entities, or of all."""
        return Candidates(self.entities.all() if ids is None else self.entities.call(ids, training), ids)

    def score(
        self, entity: Tensor, relation: Tensor, ids: Tensor | None = None, training: bool = False
    ) -> Tensor:
        """`[B, M]` scores of the candidates `ids` (`[M]` or `[B, M]`; all entities by default)."""
        return self.scorer.score(self.query(entity, relation, training), self.candidates(ids, training))

    def answer_scores(self, entity: Tensor, relation: Tensor, ids: Tensor) -> tuple[Tensor, Tensor]:
        """`[B, M]` scores of each query's own `ids`, and of its entity as the answer to their opposite queries."""
        inverse = (relation + self.relation_count) % (2 * self.relation_count)
        candidates = self.candidates(ids)
        asked = self.scorer.score(self.query(entity, relation), candidates)
        if self.scorer.interchangeable:
            query = self.query(entity, inverse)
            query = query._replace(relation=self.scorer.invert(query.relation))
            return asked, self.scorer.score(query, candidates)
        opposite = self.score(tf.reshape(ids, [-1]), repeated(inverse, ids), repeated(entity, ids)[:, None])
        return asked, tf.reshape(opposite, tf.shape(ids))

    def score_path(
        self, entity: Tensor, tokens: Tensor, backward: Tensor, ids: Tensor | None = None
    ) -> Tensor:
        """As `score`, with a tokenised path for the relation."""
        return self.scorer.score(self.path_query(entity, tokens, backward), self.candidates(ids))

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
            **{name: keras.saving.serialize_keras_object(getattr(self, name)) for name in _LAYERS},
            "entity_count": self.entity_count,
            "relation_count": self.relation_count,
            "reciprocal": self.reciprocal,
            "scale": self.scale,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> KnowledgeModel:
        layers = {name: keras.saving.deserialize_keras_object(config.get(name)) for name in _LAYERS}
        config = {key: value for key, value in config.items() if key != "pair_count"}  # in older .keras files
        return cls(**{**config, **layers})
