"""Describes candidate facts by their embedding scores and by the columns of every feature source."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np
import tensorflow as tf

from kbzoo.src.zoo.batching import IDS, leave_out, repeated, traced_once
from kbzoo.src.zoo.graph import Facts, Graph
from kbzoo.src.zoo.models.model import KnowledgeModel
from kbzoo.src.zoo.ranking.features.domains import Domains
from kbzoo.src.zoo.ranking.features.newcomers import Newcomers
from kbzoo.src.zoo.ranking.features.registry import SOURCES
from kbzoo.src.zoo.ranking.features.source import FeatureSource, Observations, Reasons, names_of
from kbzoo.src.zoo.ranking.features.types import Types

SHORTLIST = 64
WRONG_TYPE = -1e4  # is added to such an answer's score, which keeps those in order among themselves
EMBEDDING_PRIORS = {"embeddings: score as the object": 0.5, "embeddings: score as the subject": 0.5}


class Shortlist(NamedTuple):
    """The likeliest new answers to each of a batch of queries."""

    ids: tf.Tensor  # [B, C]
    listed: tf.Tensor  # [B, C]: false where a query has too few candidates to fill the list
    known: tf.Tensor  # [H, 2]: the cells of the answers that the graph already has


# How far the hints of each source, by its name, lift an answer towards the shortlist.
type Mix = Mapping[str, float]


class Featurizer:
    """The embeddings and the feature sources of one graph.

    `posing` marks the entities to describe as if only the text knew them, from which the reranker learns about
    new entities.
    """

    def __init__(
        self,
        model: KnowledgeModel,
        graph: Graph,
        sources: Mapping[str, FeatureSource],
        mix: Mix | None = None,
    ) -> None:
        self.model, self.graph, self.sources, self.mix = model, graph, sources, mix or {}
        self.posing: np.ndarray | None = None
        self._names: list[str] = []
        self._traced_columns = traced_once(self._columns, [IDS, IDS, IDS])

    @classmethod
    def fit(
        cls,
        model: KnowledgeModel,
        graph: Graph,
        observations: Observations,
        mix: Mix | None = None,
        names: Iterable[str] = SOURCES,
    ) -> Featurizer:
        """With those of the sources called `names` that have anything to add. The model observes `graph` too."""
        model.scorer.observe(graph)
        fitted = {name: SOURCES[name].fit(graph, observations) for name in names}
        sources = {
            name: SOURCES[name](graph, arrays) for name, arrays in fitted.items() if arrays is not None
        }
        return cls(model, graph, sources, mix)

    @property
    def names(self) -> Sequence[str]:
        """The names of the columns, each after the name of its source."""
        if not self._names:
            with tf.init_scope():
                self._columns(*[tf.zeros(1, tf.int32)] * 3)
        return [*EMBEDDING_PRIORS, *self._names]

    @property
    def domains(self) -> Domains:
        """Every run has this source."""
        return cast(Domains, self.sources["domains"])

    @property
    def types(self) -> Types:
        """Every run has this one too."""
        return cast(Types, self.sources["types"])

    def held_back(self, answers: tf.Tensor) -> tf.Tensor:
        """See `Newcomers.held_back`."""
        source = self.sources.get("newcomers")
        return source.held_back(answers) if isinstance(source, Newcomers) else 0.0

    def embedding_scores(self, entity: tf.Tensor, relation: tf.Tensor) -> tf.Tensor:
        """`[B, entities]` scores, in which the answers of a wrong type fall below `WRONG_TYPE` / 2."""
        scores = self.model.score(entity, relation)
        if not self.types.binds:
            return scores
        return tf.where(self.types.possible_answers(relation), scores, scores + WRONG_TYPE)

    @property
    def priors(self) -> dict[str, float]:
        own = {
            f"{key}: {name}": w for key, source in self.sources.items() for name, w in source.priors.items()
        }
        return EMBEDDING_PRIORS | own

    def _posed(self, facts: Facts) -> Facts:
        """`facts`, with a number beyond the graph's for each entity that is posing."""
        if self.posing is None:
            return facts
        count = self.graph.entity_count
        shifts = tf.constant(np.append(self.posing * count, 0), tf.int32)
        subject, object = (e + tf.gather(shifts, tf.minimum(e, count)) for e in (facts.subject, facts.object))
        return Facts(subject, facts.relation, object)

    def _columns(self, subject: tf.Tensor, relation: tf.Tensor, object: tf.Tensor) -> tf.Tensor:
        facts = Facts(subject, relation, object)
        posed = self._posed(facts)
        found = {
            key: source.features(facts if source.knows_new_entities else posed)
            for key, source in self.sources.items()
        }
        self._names = [f"{key}: {name}" for key, columns in found.items() for name in names_of(columns)]
        tensors = (item for columns in found.values() for item in columns.items())
        return tf.concat([t[:, None] if isinstance(names, str) else t for names, t in tensors], axis=1)

    def _joined(self, embedding_scores: tf.Tensor, facts: Facts) -> tf.Tensor:
        posed = self._posed(facts)
        embedded = tf.maximum(posed.subject, posed.object) < self.model.entity_count
        scores = tf.where(embedded[:, None], tf.clip_by_value(embedding_scores, -1e3, 1e3), float("nan"))
        return tf.concat([scores, self._traced_columns(*facts)], axis=1)

    def features(self, facts: Facts) -> tf.Tensor:
        """`[B, F]`. The embedding scores are NaN for an entity that the model has no vector for."""
        last = self.model.entity_count - 1
        triples = tf.stack(
            [tf.minimum(facts.subject, last), facts.relation, tf.minimum(facts.object, last)], 1
        )
        return self._joined(self.model.both_ways(triples), facts)

    def explain(self, facts: Facts, entities: tf.Tensor, relations: tf.Tensor, count: int) -> Reasons | None:
        """The reasons of all sources, or None if none gives any."""
        found = [source.explain(facts, entities, relations, count) for source in self.sources.values()]
        columns = list(zip(*filter(None, found), strict=True))
        return Reasons(*(tf.concat(column, 0) for column in columns)) if columns else None

    def shortlist(
        self, scores: tf.Tensor, entity: tf.Tensor, relation: tf.Tensor, size: int = SHORTLIST
    ) -> Shortlist:
        """The best of the `embedding_scores`, mixed with the sources' hints."""
        for name, source in self.sources.items():
            if self.mix.get(name):
                lifted = source.lift(scores, entity, relation, self.mix[name])
                scores = scores if lifted is None else lifted
        known = self.graph.answers.cells(entity, relation)
        best, ids = tf.math.top_k(leave_out(scores, known), min(size, self.model.entity_count))
        return Shortlist(ids, best > WRONG_TYPE / 2, known)

    def answer_features(
        self, scores: tf.Tensor, entity: tf.Tensor, relation: tf.Tensor, ids: tf.Tensor
    ) -> tuple[tf.Tensor, Facts]:
        """`features` of the `[B · C]` facts that `[B, C]` answers make, reusing the queries' `scores`."""
        facts = self.graph.as_facts(repeated(entity, ids), repeated(relation, ids), tf.reshape(ids, [-1]))
        asked = tf.gather(scores, ids, batch_dims=1)
        opposite = self.model.score_reversed(entity, self.graph.inverse(relation), ids)
        backward = self.graph.is_inverse(relation)[:, None]
        both = tf.stack([tf.where(backward, opposite, asked), tf.where(backward, asked, opposite)], axis=-1)
        return self._joined(tf.reshape(both, [-1, 2]), facts), facts
