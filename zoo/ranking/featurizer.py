"""Describes candidate facts by their embedding scores and by the columns of every feature source."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import tensorflow as tf

from kbzoo.src.zoo.arrays import align, on_host, view
from kbzoo.src.zoo.batching import GONE, IDS, cells_of, leave_out, repeated, traced_once
from kbzoo.src.zoo.graph import Facts, Graph
from kbzoo.src.zoo.models.model import KnowledgeModel
from kbzoo.src.zoo.ranking.features.domains import Domains
from kbzoo.src.zoo.ranking.features.newcomers import Newcomers
from kbzoo.src.zoo.ranking.features.registry import SOURCES
from kbzoo.src.zoo.ranking.features.source import (
    FeatureSource,
    Namer,
    Observations,
    Reasons,
    Suggestions,
    names_of,
)
from kbzoo.src.zoo.ranking.features.types import Types
from kbzoo.src.zoo.ranking.search import SEARCHED_FROM, Pool, Search, search_arrays

SHORTLIST = 64  # answers to a query, at most
WRONG_TYPE = -1e4  # is added to such an answer's score, which keeps those in order among themselves
EMBEDDING_PRIORS = {"embeddings: score as the object": 0.5, "embeddings: score as the subject": 0.5}


class Shortlist(NamedTuple):
    """The likeliest new answers to each of a batch of queries."""

    ids: tf.Tensor  # [B, C]
    listed: tf.Tensor  # [B, C]: false where a query has too few candidates to fill the list


class Contenders(NamedTuple):
    """All entities, or in a large graph those that the search finds and the sources suggest."""

    ids: tf.Tensor | None  # [B, M], or None for all
    scores: tf.Tensor  # [B, M], by the embeddings
    excluded: tf.Tensor  # [H, 2] places in those
    hints: dict[str, tuple[tf.Tensor | None, Suggestions | None]]  # by source, for the same places

    def entities(self, columns: tf.Tensor) -> tf.Tensor:
        return columns if self.ids is None else tf.gather(self.ids, columns, batch_dims=1)


# How far the hints of each source, by its name, lift an answer towards the shortlist.
type Mix = Mapping[str, float]


class Featurizer:
    """The embeddings and the feature sources of one graph.

    `posing` marks the entities to describe as if only the text knew them, from which the reranker learns about
    new entities. A large graph has a `search`, which finds the candidates for a shortlist.
    """

    def __init__(
        self,
        model: KnowledgeModel,
        graph: Graph,
        sources: Mapping[str, FeatureSource],
        mix: Mix | None = None,
        search: Search | None = None,
    ) -> None:
        self.model, self.graph, self.sources, self.mix = model, graph, sources, mix or {}
        self.search = search
        self.posing: np.ndarray | None = None
        self._names: list[str] = []
        self._traced_columns = traced_once(self._columns, [IDS, IDS, IDS])
        self._suggest = {
            name: traced_once(on_host()(source.suggest), [IDS, IDS]) for name, source in sources.items()
        }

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
        sources = {}
        for name in names:
            if (arrays := SOURCES[name].fit(graph, observations)) is not None:
                sources[name] = SOURCES[name](graph, align(cast(dict[str, Any], arrays)))
        search = None
        if model.entity_count >= SEARCHED_FROM:
            # A fold's blocks are kept, since the vectors change little once it has joined.
            vectors, memo = view(model.entities.all()), observations.memo
            memo["search"] = align(
                search_arrays(vectors, graph.degrees, memo["search"] if observations.resumes else None)
            )
            search = Search(model, memo["search"])
        return cls(model, graph, sources, mix, search)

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

    def embedding_scores(
        self, entity: tf.Tensor, relation: tf.Tensor, ids: tf.Tensor | None = None
    ) -> tf.Tensor:
        """The scores of `[B, M]` `ids` or of all entities. Answers of a wrong type fall below `WRONG_TYPE` / 2."""
        scores = self.model.score(entity, relation, ids)
        if not self.types.binds:
            return scores
        return scores + tf.where(self.types.possible_answers(relation, ids), 0.0, WRONG_TYPE)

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

    @on_host()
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

    @on_host()
    def explain(self, facts: Facts, name: Namer, relations: tf.Tensor, count: int) -> Reasons | None:
        """The reasons of all sources, or None if none gives any."""
        found = [source.explain(facts, name, relations, count) for source in self.sources.values()]
        columns = list(zip(*filter(None, found), strict=True))
        return Reasons(*(tf.concat(column, 0) for column in columns)) if columns else None

    def shortlist(
        self,
        entity: tf.Tensor,
        relation: tf.Tensor,
        size: int = SHORTLIST,
        excluded: tf.Tensor | None = None,
        mix: Mix | None = None,
        scores: tf.Tensor | None = None,
    ) -> Shortlist:
        """The best answers by the `embedding_scores`, mixed with the sources' hints.

        Args:
            excluded: the cells to pass over. By default they are the answers that the graph has.
            mix: in place of the featurizer's own.
            scores: those of all entities, if they are at hand. Then there is no search.
        """
        size, mix = min(size, self.model.entity_count), self.mix if mix is None else mix
        weights = {name: mix[name] for name in self.sources if mix.get(name)}
        pool = self.contenders(entity, relation, size, weights, excluded, scores)
        scores = pool.scores
        for name, weight in weights.items():
            scores = lifted(scores, weight, *pool.hints[name])
        best, columns = tf.math.top_k(leave_out(scores, pool.excluded), size)
        return Shortlist(pool.entities(columns), best > WRONG_TYPE / 2)

    def contenders(
        self,
        entity: tf.Tensor,
        relation: tf.Tensor,
        size: int,
        names: Iterable[str],
        excluded: tf.Tensor | None = None,
        scores: tf.Tensor | None = None,
    ) -> Contenders:
        """The entities that a `shortlist` is picked from, with the hints of the sources called `names`."""
        excluded = self.graph.answers.cells(entity, relation) if excluded is None else excluded
        suggested, ids = {name: self._suggest[name](entity, relation) for name in names}, None
        if scores is None and self.search:
            # Hints change the embeddings' order, so the search finds more than are needed.
            nearest = cells_of(self.search.best(entity, relation, 2 * size, excluded, self.embedding_scores))
            cells = tf.concat([nearest, *(found.cells for found in suggested.values() if found)], 0)
            pool = Pool(cells, tf.size(entity), size)
            ids, excluded = pool.ids, pool.places(excluded)
            scores = tf.where(pool.is_padding, GONE, self.embedding_scores(entity, relation, ids))
            suggested = {name: s and s._replace(cells=pool.places(s.cells)) for name, s in suggested.items()}
        elif scores is None:
            scores = self.embedding_scores(entity, relation)
        with on_host():
            hints = {
                name: (self.sources[name].hint(entity, relation, ids), s) for name, s in suggested.items()
            }
        return Contenders(ids, scores, excluded, hints)

    def answer_features(
        self, entity: tf.Tensor, relation: tf.Tensor, ids: tf.Tensor
    ) -> tuple[tf.Tensor, Facts]:
        """`features` of the `[B · C]` facts that `[B, C]` answers make."""
        facts = self.graph.as_facts(repeated(entity, ids), repeated(relation, ids), tf.reshape(ids, [-1]))
        asked, opposite = self.model.answer_scores(entity, relation, ids)
        backward = self.graph.is_inverse(relation)[:, None]
        both = tf.stack([tf.where(backward, opposite, asked), tf.where(backward, asked, opposite)], axis=-1)
        return self._joined(tf.reshape(both, [-1, 2]), facts), facts


def lifted(
    scores: tf.Tensor, weight: float, hint: tf.Tensor | None, suggested: Suggestions | None
) -> tf.Tensor:
    """`scores` plus `weight` times what a source hints and suggests."""
    scores = scores if hint is None else scores + weight * hint
    if suggested is None:
        return scores
    raised = tf.gather_nd(scores, suggested.cells) + weight * suggested.strength
    return tf.tensor_scatter_nd_max(scores, suggested.cells, raised)
