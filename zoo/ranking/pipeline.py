"""What a run computes, on row numbers. Every command and the export call this, so they cannot disagree."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from kbzoo.src.zoo.arrays import load_arrays, on_host, save_arrays
from kbzoo.src.zoo.batching import GONE, IDS, cells_of, in_batches, leave_out, repeated, traced_once
from kbzoo.src.zoo.graph import Facts, Graph
from kbzoo.src.zoo.keyset import all_cells
from kbzoo.src.zoo.models.model import KnowledgeModel
from kbzoo.src.zoo.ranking.calibrator import Calibrator
from kbzoo.src.zoo.ranking.features.registry import SOURCES
from kbzoo.src.zoo.ranking.featurizer import SHORTLIST, WRONG_TYPE, Featurizer
from kbzoo.src.zoo.ranking.reranker import Reranker
from kbzoo.src.zoo.ranking.search import Search
from kbzoo.src.zoo.ranking.trees import Trees

NO_PROBABILITY = -1.0
TRAINED = 7.0  # the least score of a training fact, about which the reranker has learned nothing
RULED_OUT = -20.0  # the highest score of a fact that has an entity of the wrong type
SLICE = 8192  # Facts are described this many at a time, which bounds memory.


class Scored(NamedTuple):
    score: tf.Tensor  # the log-odds that the fact is true; without a calibrator, only an order
    probability: tf.Tensor  # 1 or 0 where the user has said so, and `NO_PROBABILITY` without a calibrator
    known: tf.Tensor  # whether the user gave the fact as true, in any split


class Answers(NamedTuple):
    ids: tf.Tensor  # [B, K], best first, and −1 where there are no more
    scored: Scored  # each [B, K]


@dataclass(frozen=True, eq=False)
class Pipeline:
    """The embeddings pick a query's shortlist, the reranker orders it, and the calibrator gives probabilities.

    Attributes:
        reranks: if false, answers keep the embeddings' order.
        held_out: the user's validation and test facts. They change no rank, but a query that one of them answers
            is less likely to lack an answer. Whatever measures on them must therefore use `blind`.
        false: the facts that the user rejected or gave as false, which are never proposed.
        depth: how many answers a shortlist has.
    """

    featurizer: Featurizer
    reranker: Reranker
    calibrator: Calibrator | None
    reranks: bool
    held_out: Graph
    false: Graph
    depth: int = SHORTLIST

    def __post_init__(self) -> None:
        for graph in self.never_proposed():
            graph.indexed()

    @property
    def graph(self) -> Graph:
        """The training facts."""
        return self.featurizer.graph

    @property
    def model(self) -> KnowledgeModel:
        return self.featurizer.model

    def blind(self) -> Pipeline:
        """The pipeline without any knowledge of the held-out facts."""
        return replace(self, held_out=self.graph.with_facts(self.graph.facts[:0]))

    def never_proposed(self, keep_known: bool = False) -> Sequence[Graph]:
        graphs = [self.false] if keep_known else [self.graph, self.held_out, self.false]
        return [graph for graph in graphs if len(graph)]

    def entity_scores(
        self, entity: tf.Tensor, relation: tf.Tensor, allowed: tf.Tensor | None = None
    ) -> tf.Tensor:
        """`[B, entities]` numbers that put each query's `allowed` answers in order.

        Training facts come first, then the shortlist by its scores, then the rest by the embeddings, with those of
        a wrong type last.
        """
        if allowed is None:
            return self._traced_entity_scores(entity, relation)
        return self._entity_scores(entity, relation, allowed)

    @cached_property
    def _traced_entity_scores(self) -> Callable[[tf.Tensor, tf.Tensor], tf.Tensor]:
        return traced_once(lambda entity, relation: self._entity_scores(entity, relation, None), [IDS, IDS])

    def _entity_scores(self, entity: tf.Tensor, relation: tf.Tensor, allowed: tf.Tensor | None) -> tf.Tensor:
        scores = self.featurizer.embedding_scores(entity, relation)
        if allowed is not None:
            scores = tf.where(allowed, scores, GONE)
        if not self.reranks:
            return scores
        known = self.graph.answers.cells(entity, relation)
        ids, listed = self.featurizer.shortlist(entity, relation, self.depth, known, scores=scores)
        reranked = self._reranked(entity, relation, ids) - self.featurizer.held_back(ids)
        reranked -= tf.reduce_min(tf.where(listed, reranked, -GONE), axis=1, keepdims=True)
        floor = tf.reduce_max(scores, axis=1, keepdims=True) + 1
        ceiling = floor[:, 0] + tf.reduce_max(tf.where(listed, reranked, 0.0), axis=1) + 1
        trained = tf.gather_nd(scores, known)
        trained = tf.where(trained > GONE, tf.gather(ceiling, known[:, 0]) + tf.sigmoid(trained / 10), GONE)
        lifted = tf.concat([tf.reshape(tf.where(listed, floor + reranked, GONE), [-1]), trained], 0)
        return tf.tensor_scatter_nd_max(scores, tf.concat([cells_of(ids), known], 0), lifted)

    def _reranked(self, entity: tf.Tensor, relation: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        """The reranker's output for each query's `[B, C]` answers."""
        features, facts = self.featurizer.answer_features(entity, relation, ids)
        return tf.reshape(self.reranker.call(features, facts.relation), tf.shape(ids))

    def score(self, facts: Facts) -> Scored:
        """Each fact's one score and probability, whichever of its slots was asked for."""
        return self._traced_score(facts)

    @cached_property
    def _traced_score(self) -> Callable[[Facts], Scored]:
        return traced_once(lambda facts: self._scored(facts, self._sliced(facts)), [Facts(IDS, IDS, IDS)])

    @cached_property
    def _scored(self) -> Callable[[Facts, tf.Tensor], Scored]:
        return traced_once(self._calibrated, [Facts(IDS, IDS, IDS), tf.TensorSpec([None])])

    @on_host()
    def _calibrated(self, facts: Facts, score: tf.Tensor) -> Scored:
        """From the reranker's output."""
        if self.calibrator:
            score = self.calibrator(score)
            for source in self.featurizer.sources.values():
                if (least := source.least_probability(facts, self.calibrator.completeness)) is not None:
                    score = tf.maximum(score, tf.math.log(least / (1 - least)))
        if self.featurizer.types.binds:
            score = tf.where(self.featurizer.types.allows(facts), score, tf.minimum(score, RULED_OUT))
        known = self.graph.has(facts)
        score = tf.where(known, tf.maximum(score, TRAINED), score)
        if len(self.held_out):
            known |= self.held_out.has(facts)
            score += tf.where(known, 0.0, self.featurizer.domains.update(facts, self.held_out))
        if not self.calibrator:
            return Scored(score, tf.fill(tf.shape(score), NO_PROBABILITY), known)
        score = tf.where(known, score, self.featurizer.domains.limited(facts, score, self.held_out))
        probability = (
            tf.where(self.false.has(facts), 0.0, tf.sigmoid(score)) if len(self.false) else tf.sigmoid(score)
        )
        return Scored(score, tf.where(known, 1.0, probability), known)

    def _sliced(self, facts: Facts) -> tf.Tensor:
        def output(number: tf.Tensor) -> tf.Tensor:
            part = Facts(*(column[number * SLICE : (number + 1) * SLICE] for column in facts))
            return self.reranker.call(self.featurizer.features(part), part.relation)

        count = tf.maximum((tf.size(facts.subject) + SLICE - 1) // SLICE, 1)
        _, outputs = tf.while_loop(
            lambda number, _: number < count,
            lambda number, done: (number + 1, done.write(number, output(number))),
            (tf.constant(0), tf.TensorArray(tf.float32, count, infer_shape=False, element_shape=[None])),
            parallel_iterations=1,
        )
        return outputs.concat()

    def score_all(self, facts: np.ndarray) -> Scored:
        """`score` for any number of `[n, 3]` facts, as arrays."""
        return Scored(*in_batches(lambda *columns: self.score(Facts(*columns)), facts, SLICE))

    def top_k(
        self,
        entity: tf.Tensor,
        relation: tf.Tensor,
        k: int,
        keep_known: bool = False,
        allowed: tf.Tensor | None = None,
    ) -> Answers:
        """The best entities for queries, among those `allowed` by a mask over all entities, or else by type.

        Only `keep_known` and `allowed` make a large graph score all its entities.
        """
        excluded = all_cells([graph.answers for graph in self.never_proposed(keep_known)], entity, relation)
        output = None
        if keep_known or allowed is not None:
            scores = leave_out(self.entity_scores(entity, relation, allowed), excluded)
            ids = best(scores, k, WRONG_TYPE / 2 if allowed is None else GONE)
        elif self.reranks and k <= SHORTLIST:
            listed, is_listed = self.featurizer.shortlist(entity, relation, max(k, self.depth), excluded)
            output = self._reranked(entity, relation, listed)
            merit, columns = tf.math.top_k(
                tf.where(is_listed, output - self.featurizer.held_back(listed), GONE), k
            )
            ids = tf.where(merit > GONE, tf.gather(listed, columns, batch_dims=1), -1)
            output = tf.reshape(tf.gather(output, columns, batch_dims=1), [-1])
        else:
            ids, is_listed = self.featurizer.shortlist(
                entity, relation, k, excluded, None if self.reranks else {}
            )
            ids = tf.where(is_listed, ids, -1)
        answers = tf.reshape(tf.maximum(ids, 0), [-1])
        facts = self.graph.as_facts(repeated(entity, ids), repeated(relation, ids), answers)
        scored = self.score(facts) if output is None else self._scored(facts, output)
        found = Answers(ids, Scored(*(tf.reshape(values, tf.shape(ids)) for values in scored)))
        if keep_known or not self.reranks:
            return found
        merit = found.scored.score - self.featurizer.held_back(ids)
        order = tf.math.top_k(tf.where(ids >= 0, merit, GONE), k).indices
        return tf.nest.map_structure(lambda values: tf.gather(values, order, batch_dims=1), found)

    def relation_scores(self, subject: tf.Tensor, object: tf.Tensor) -> tuple[Scored, tf.Tensor]:
        """`[B, relations]` for each relation between each pair, and whether it is known or its types allow it."""
        shape = [tf.size(subject), self.graph.relation_count]
        relations = tf.broadcast_to(tf.range(shape[1]), shape)
        facts = Facts(repeated(subject, relations), tf.reshape(relations, [-1]), repeated(object, relations))
        scored = Scored(*(tf.reshape(values, shape) for values in self.score(facts)))
        return scored, scored.known | tf.reshape(self.featurizer.types.allows(facts), shape)

    def top_relations(
        self,
        subject: tf.Tensor,
        object: tf.Tensor,
        k: int,
        keep_known: bool = False,
        allowed: tf.Tensor | None = None,
    ) -> Answers:
        """The best relations between pairs, among those `allowed` by a mask over all relations, or else by type."""
        scored, possible = self.relation_scores(subject, object)
        scores = tf.where(possible if allowed is None else allowed, scored.score, GONE)
        excluded = all_cells([graph.relations for graph in self.never_proposed(keep_known)], subject, object)
        ids = best(leave_out(scores, excluded), min(k, self.graph.relation_count))
        return Answers(
            ids, Scored(*(tf.gather(values, tf.maximum(ids, 0), batch_dims=1) for values in scored))
        )

    def save(self, folder: Path) -> None:
        """Write all but the model and the facts, which the run stores."""
        featurizer, parts = self.featurizer, {"trees": self.reranker.trees, "search": self.featurizer.search}
        arrays = {name: part.arrays for name, part in parts.items() if part}
        arrays["look_ups"] = self.graph.look_ups()
        arrays["sources"] = {name: source.arrays for name, source in featurizer.sources.items()}
        save_arrays(folder, arrays)
        self.reranker.save_weights(folder / "reranker.weights.h5")
        config = {
            "sources": list(self.featurizer.sources),
            "features": list(self.reranker.feature_names),
            "mix": self.featurizer.mix,
            "reranks": self.reranks,
            "depth": self.depth,
            "calibrator": self.calibrator and self.calibrator._asdict(),
        }
        (folder / "config.json").write_text(json.dumps(config, indent=2), encoding="utf-8")

    @classmethod
    def load(
        cls, folder: Path, model: KnowledgeModel, graph: Graph, held_out: Graph, false: Graph
    ) -> Pipeline:
        config = json.loads((folder / "config.json").read_bytes())
        arrays = load_arrays(folder)
        graph.restore(arrays["look_ups"])
        sources = {name: SOURCES[name](graph, arrays["sources"][name]) for name in config["sources"]}
        reranker = Reranker(config["features"], graph.relation_count, {})
        reranker.load_weights(folder / "reranker.weights.h5")
        reranker.trees = Trees(arrays["trees"]) if "trees" in arrays else None
        calibrator = config["calibrator"] and Calibrator(**config["calibrator"])
        search = Search(model, arrays["search"]) if "search" in arrays else None
        featurizer = Featurizer(model, graph, sources, config["mix"], search)
        return cls(featurizer, reranker, calibrator, config["reranks"], held_out, false, config["depth"])


def best(scores: tf.Tensor, k: int, floor: float = GONE) -> tf.Tensor:
    """The columns of each row's `k` highest scores, with −1 for those that are not above `floor`."""
    values, ids = tf.math.top_k(scores, k)
    return tf.where(values > floor, ids, -1)
