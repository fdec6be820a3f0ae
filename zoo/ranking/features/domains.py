"""Features of a relation's domain and range: whether each entity is likely to lack an answer for it."""

import math
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import override

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.zoo.arrays import Arrays, constant, on_host, read
from kbzoo.src.zoo.batching import IDS, cells_of, in_batches, traced_once
from kbzoo.src.zoo.graph import Facts, Graph
from kbzoo.src.zoo.keyset import stable_order
from kbzoo.src.zoo.ranking.features.source import Columns, FeatureSource, Observations, Suggestions, floats
from kbzoo.src.zoo.ranking.search import SEARCHED_FROM

ROLES = 8  # An entity's type is described by this many of the directed relations that it has answers for.
MAX_ROLES = 1024  # Only the commonest directed relations serve as roles.
MAX_ANSWERS = 32  # Larger numbers of answers are not told apart.
SMOOTHING = 2.0  # A relation's overall rate weighs as much as this many queries.
RARE = 0.002  # Smaller chances are not told apart.
OPEN = 0.02  # A query is worth asking if it has at least this chance of one more answer.
NEARLY_FUNCTIONAL = 0.05  # Below this chance of one more answer, no evidence makes one certain.
MAX_HINTS = 4e6  # entities × directed relations, up to which all their chances are stored as a hint
COMMONEST = 24  # of a relation's answers are suggested in a large graph.
MAX_CELLS = 2e7  # entities × relations that are searched for such queries


class Domains(FeatureSource):
    """Counts of answers, and the chance that a query has one more.

    For a query with n answers, that chance is the share of the relation's queries with at least n that have
    more. For one with none, it is the share of the entities in the same roles that have an answer.
    """

    priors = {"subject's chance": 1.0, "object's chance": 0.5}  # noqa: RUF012

    def __init__(self, graph: Graph, arrays: Arrays) -> None:
        super().__init__(graph, arrays)
        self.tables = {name: constant(values) for name, values in arrays.items()}
        self._traced_chance = traced_once(self._chance, [IDS, IDS, IDS])

    @classmethod
    def fit(cls, graph: Graph, observations: Observations) -> Arrays:
        width = 2 * graph.relation_count
        entity, relation, count = (column.to_numpy() for column in graph.answer_counts())
        queries = np.bincount(relation, minlength=width)
        facts = np.bincount(relation, count, width)

        cells = relation * (MAX_ANSWERS + 2) + np.minimum(count, MAX_ANSWERS + 1)
        exactly = np.bincount(cells, minlength=width * (MAX_ANSWERS + 2)).reshape(width, -1)
        at_least = exactly[:, ::-1].cumsum(axis=1)[:, ::-1]
        overall = 1 - (queries + 1) / (facts + 2)
        one_more = (at_least[:, 1:] + SMOOTHING * overall[:, None]) / (at_least[:, :-1] + SMOOTHING)

        # Role 0 pads the entities that have few, and is the only role of those that have none.
        common = np.argsort(-queries, kind="stable")[:MAX_ROLES]
        role_of = np.zeros(width, np.int16)
        role_of[common] = 1 + np.arange(len(common))
        # An entity's roles are those in which it has the most answers.
        ranked = role_of[relation[stable_order(entity, count.max(initial=0) - count)]]
        starts = np.searchsorted(entity, np.arange(graph.entity_count + 2, dtype=np.int32))
        places = starts[:-1, None] + np.arange(ROLES)
        roles = np.append(ranked, np.int16(0))[np.where(places < starts[1:, None], places, -1)]
        together = graph.role_overlaps[graph.inverse(common)].toarray()[:, graph.inverse(np.arange(width))]
        usual = queries / max(int(np.count_nonzero(graph.degrees)), 1)
        goes_with = (np.minimum(together, queries[common, None]) + usual) / (queries[common, None] + 1)

        loops = np.bincount(graph.facts[:, 1], graph.facts[:, 0] == graph.facts[:, 2], graph.relation_count)
        forward, backward = np.split(facts / np.maximum(queries, 1), 2)
        size = facts[: graph.relation_count]
        arrays: dict[str, np.ndarray] = {
            "one_more": one_more.astype(np.float32),
            "roles": roles,
            "goes_with": np.vstack([np.zeros(width), goes_with]).astype(np.float32),
            "degrees": np.append(graph.degrees, 0).astype(np.float32),
            "relations": np.stack([size, forward, backward, 100 * loops / (size + 1)], 1).astype(np.float32),
        }
        if observations.settings.evidence and 0 < width * graph.entity_count <= MAX_HINTS:
            relation, entity = np.indices((width, graph.entity_count)).reshape(2, -1)
            queries = np.stack([entity, graph.inverse(relation)], axis=1)
            chance, _ = in_batches(cls(graph.indexed(), arrays).chance, queries, 2**18)
            arrays["lacking"] = np.log(chance + RARE).reshape(width, -1)
        if observations.settings.evidence and graph.entity_count >= SEARCHED_FROM:
            arrays |= _commonest(graph)
        return arrays

    def _of_entity(self, table: str, entity: tf.Tensor) -> tf.Tensor:
        return tf.gather(read(self.tables[table]), tf.minimum(entity, self.graph.entity_count))

    def _at(self, table: str, row: tf.Tensor, column: tf.Tensor) -> tf.Tensor:
        return tf.gather(
            tf.reshape(read(self.tables[table]), [-1]), row * self.tables[table].shape[1] + column
        )

    @on_host()
    def chance(
        self, entity: tf.Tensor, relation: tf.Tensor, extra: tf.Tensor = 0
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """For each query, the chance that it has one more answer, and how many it has with `extra` ones."""
        count = self.graph.answers.counts(entity, relation) + extra
        return self._traced_chance(entity, relation, count), count

    def _chance(self, entity: tf.Tensor, relation: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        roles = tf.cast(self._of_entity("roles", entity), tf.int32)
        total = tf.reduce_sum(self._at("goes_with", roles, relation[:, None]), axis=1)
        role_count = tf.reduce_sum(tf.cast(roles > 0, tf.float32), axis=1)
        first = tf.where(role_count > 0, total / tf.maximum(role_count, 1.0), 0.5)
        return tf.where(count > 0, self._at("one_more", relation, tf.minimum(count, MAX_ANSWERS)), first)

    def update(self, facts: Facts, others: Graph) -> tf.Tensor:
        """How the log-odds of `facts` change once the answers in `others` are counted too."""
        return self._update(facts, others.answers.counts(*self.graph.queries_of(facts)))

    def _update(self, facts: Facts, extra: tf.Tensor) -> tf.Tensor:
        (before, _), (after, _) = (self.chance(*self.graph.queries_of(facts), count) for count in (0, extra))
        return tf.reduce_sum(tf.reshape(tf.math.log((after + RARE) / (before + RARE)), [2, -1]), axis=0)

    def limited(self, facts: Facts, odds: tf.Tensor, others: Graph) -> tf.Tensor:
        """The log-odds, lowered where the subject has an answer and such subjects rarely have another.

        Evidence can be confidently wrong, as when people who died in a town were often born there too.
        """
        return self._limited(
            facts, odds, others.answers.counts(facts.subject, facts.relation) if len(others) else 0
        )

    def _limited(self, facts: Facts, odds: tf.Tensor, extra: tf.Tensor) -> tf.Tensor:
        chance, count = self.chance(facts.subject, facts.relation, extra)
        most = tf.where(count > 0, tf.minimum((chance + RARE) / NEARLY_FUNCTIONAL, 1.0), 1.0)
        return odds + tf.math.log(most) - tf.nn.softplus(odds + tf.math.log(1 - most))

    def beside(self, facts: np.ndarray, odds: np.ndarray, others: Graph) -> np.ndarray:
        """`update` and `limited` for `[n, 3]` facts, quickly enough to follow each change to `others`."""
        keys, counts = np.unique(others.query_keys(others.queries()), return_counts=True)
        queries = others.with_facts(facts).queries()
        place = np.searchsorted(keys, others.query_keys(queries)).clip(max=len(keys) - 1)
        extra = np.where(keys[place] == others.query_keys(queries), counts[place], 0)
        columns = (tf.constant(column, tf.int32) for column in (*facts.T, extra))
        return np.asarray(self._traced_beside(*columns, tf.constant(odds, tf.float32)))

    @cached_property
    def _traced_beside(self) -> Callable[..., tf.Tensor]:
        @on_host()
        def beside(
            subject: tf.Tensor, relation: tf.Tensor, object: tf.Tensor, extra: tf.Tensor, odds: tf.Tensor
        ) -> tf.Tensor:
            facts = Facts(subject, relation, object)
            return self._limited(facts, odds + self._update(facts, extra), extra[: tf.size(subject)])

        return tf.function(beside, [IDS, IDS, IDS, IDS, tf.TensorSpec([None])], autograph=False)

    def open_queries(
        self, entities: np.ndarray, relations: np.ndarray, limit: int, wanted: int
    ) -> np.ndarray:
        """Up to `wanted` of the `limit` queries on `entities` and directed `relations` likeliest to lack an answer."""
        entities = np.random.default_rng(0).permutation(entities)[: int(MAX_CELLS / len(relations))]
        if len(entities) * len(relations) > MAX_CELLS / 20:  # Then it is quicker to sample the entities.
            entities, limit = entities[: math.ceil(len(entities) * wanted / limit)], wanted
        roles = self.arrays["roles"][entities]
        goes_with = self.arrays["goes_with"][:, relations]
        totals = sum(goes_with[column] for column in roles.T)
        row, column = np.nonzero(totals > OPEN * np.count_nonzero(roles, axis=1)[:, None])
        queries = np.stack([entities[row], relations[column]], axis=1)
        chance, _ = in_batches(self.chance, queries, 2**18)
        found = pl.DataFrame({"entity": queries[:, 0], "relation": queries[:, 1], "chance": chance})
        # Large relations have a handicap, so that small ones are asked about too.
        place = pl.col("chance").rank("ordinal", descending=True).over("relation")
        found = found.filter(pl.col("chance") >= OPEN).sort(
            -pl.col("chance") / (1 + 10 * place / limit), maintain_order=True
        )
        best = found.head(limit).select("entity", "relation").to_numpy().reshape(-1, 2)
        return best if wanted == limit else np.random.default_rng(0).permutation(best)[:wanted]

    @override
    def hint(self, entity: tf.Tensor, relation: tf.Tensor, ids: tf.Tensor | None) -> tf.Tensor | None:
        """How likely each entity is to lack a fact at the answer's end."""
        if "lacking" not in self.tables:
            return None
        if ids is None:
            return tf.gather(read(self.tables["lacking"]), relation)
        return self._at("lacking", relation[:, None], ids)

    @override
    def suggest(self, entity: tf.Tensor, relation: tf.Tensor) -> Suggestions | None:
        """The relation's commonest answers. A large graph's embeddings take long to learn even those."""
        if "commonest" not in self.tables:
            return None
        answers, counts = (tf.gather(read(self.tables[name]), relation) for name in ("commonest", "counts"))
        return Suggestions(cells_of(answers), tf.math.log1p(tf.reshape(counts, [-1])))

    def features(self, facts: Facts) -> Columns:
        subject_chance, objects = self.chance(facts.subject, facts.relation)
        object_chance, subjects = self.chance(facts.object, self.graph.inverse(facts.relation))
        degrees = (self._of_entity("degrees", entity) for entity in (facts.subject, facts.object))
        relation = tf.math.log1p(tf.gather(read(self.tables["relations"]), facts.relation))
        is_loop = tf.cast(facts.subject == facts.object, tf.float32)
        return {
            "subject's chance": tf.math.log(subject_chance + RARE),
            "object's chance": tf.math.log(object_chance + RARE),
            ("subject's objects", "object's subjects"): tf.math.log1p(floats(objects, subjects)),
            ("subject's facts", "object's facts"): tf.math.log1p(floats(*degrees)),
            ("relation's facts", "objects per subject", "subjects per object"): relation[:, :3],
            ("subject is new", "object is new"): floats(
                *(entity >= self.graph.entity_count for entity in (facts.subject, facts.object))
            ),
            "loop": is_loop,
            "loop, by the relation's share of loops": is_loop * relation[:, 3],
        }


def _commonest(graph: Graph) -> dict[str, np.ndarray]:
    """For each directed relation, its `commonest` answers and their `counts`, padded with zeros."""
    roles = graph.roles().tocsr()
    answers, counts = (np.zeros((roles.shape[0], COMMONEST), dtype) for dtype in (np.int32, np.float32))
    for relation, (start, end) in enumerate(pairwise(roles.indptr)):
        best = start + np.argpartition(-roles.data[start:end], min(COMMONEST, end - start) - 1)[:COMMONEST]
        answers[relation, : len(best)], counts[relation, : len(best)] = roles.indices[best], roles.data[best]
    return {"commonest": answers, "counts": counts}
