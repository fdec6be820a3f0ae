"""Fitting all that comes after the embeddings: the relation extractor, the reranker and the calibrator."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import polars as pl

from kbzoo.src.ingest.dataset import Dataset
from kbzoo.src.zoo.extraction.extractor import RelationExtractor
from kbzoo.src.zoo.extraction.path_reader import PathReader
from kbzoo.src.zoo.graph import Graph, as_array
from kbzoo.src.zoo.models.model import KnowledgeModel
from kbzoo.src.zoo.ranking import calibrator
from kbzoo.src.zoo.ranking.examples import choose_boost, proposals, shortlists
from kbzoo.src.zoo.ranking.features.source import Observations
from kbzoo.src.zoo.ranking.featurizer import Featurizer
from kbzoo.src.zoo.ranking.pipeline import Pipeline
from kbzoo.src.zoo.ranking.reranker import Examples, Reranker, fit_reranker
from kbzoo.src.zoo.run import held_out_and_false
from kbzoo.src.zoo.settings import Settings
from kbzoo.src.zoo.training.budget import effort
from kbzoo.src.zoo.training.data import TrainingData
from kbzoo.src.zoo.training.folds import MIN_FACTS, Fold

log = logging.getLogger("kbzoo")


class PipelineFit:
    """Call `learn_from` for each fold, then `finish`. Without a fold, the reranker keeps to its priors."""

    def __init__(
        self, dataset: Dataset, data: TrainingData, settings: Settings, model: KnowledgeModel
    ) -> None:
        self.dataset, self.data, self.settings, self.model = dataset, data, settings, model
        keras.utils.set_random_seed(settings.seed)
        self.observations = Observations(settings, dataset.table("entities"))
        self.extractor = _extractor(data, settings)
        self.boost: float | None = None
        self.record: dict[str, Any] = {"evidence": None}
        self._lists: list[Any] = []
        self._proposals: list[Examples] = []
        self._stated: list[np.ndarray] = []
        self._hidden_share = 0.0

    def _featurizer(self, graph: Graph, resume: bool = False) -> Featurizer:
        if self.extractor:
            self.extractor.fit(graph, resume)
            statements = self.extractor.extract(self.data.text)
            self.observations = replace(self.observations, text=self.data.text, statements=statements)
        return Featurizer.fit(self.model, graph, self.observations, self.boost or 0.0)

    def learn_from(self, folds: Iterable[Fold]) -> None:
        """Gather examples. While each fold is in hand, the model must hold weights that never saw it."""
        for visible, hidden in folds:
            featurizer = self._featurizer(visible.indexed())
            if self.boost is None:
                featurizer.boost = self.boost = (
                    choose_boost(featurizer, hidden) if self.settings.evidence else 0.0
                )
            statements, work = self.observations.statements, effort(self.settings)
            self._lists.append(shortlists(featurizer, hidden.indexed(), work))
            examples, facts = proposals(featurizer, statements, hidden, work, self.settings.seed)
            self._proposals.append(examples)
            stated = visible.facts[:0] if statements is None else as_array(statements.drop_nulls("relation"))
            self._stated.append(visible.with_facts(stated).contains(facts.reshape(-1, 3)))
            self._hidden_share = len(hidden) / (len(hidden) + len(visible))

    def finish(self) -> Pipeline:
        """The pipeline on all training facts. The model must hold its final weights."""
        graph = self.data.graph
        featurizer = self._featurizer(graph, resume=bool(self._lists))
        reranker = Reranker(featurizer.names, graph.relation_count, featurizer.priors)
        pipeline = Pipeline(
            featurizer, reranker, None, self.settings.evidence, *held_out_and_false(self.dataset, graph)
        )
        if not self._lists:
            return pipeline

        groups = [*(lists.examples for lists in self._lists), *self._proposals]
        examples = Examples(*map(np.concatenate, zip(*groups, strict=True)))
        outputs = fit_reranker(reranker, examples, self.settings.seed, effort(self.settings))
        listed = examples.is_shortlist
        if self.settings.evidence:
            pipeline = replace(
                pipeline, reranks=self._reranking_helps(outputs[listed], examples.label[listed])
            )
        label = examples.label[~listed].ravel()
        output, hidden, stated = (
            outputs[~listed].ravel()[label >= 0],
            label[label >= 0] > 0,
            np.concatenate(self._stated)[label >= 0],
        )
        completeness = calibrator.completeness(output, hidden, stated, self._hidden_share)
        self.record["completeness"] = completeness
        fitted = self._on_users_negatives(pipeline)
        return replace(
            pipeline,
            calibrator=fitted or calibrator.fit_on_hidden(output, hidden, completeness, self._hidden_share),
        )

    def _reranking_helps(self, outputs: np.ndarray, label: np.ndarray) -> bool:
        """Compare the hidden facts' MRR in the reranker's order and in the embeddings'."""

        def mrr(scores: np.ndarray) -> float:
            target = scores[label > 0][:, None]
            rank = 1 + ((label == 0) * ((scores > target) + (scores == target) / 2)).sum(axis=1)
            return float((1 / rank).sum() / sum(lists.queries for lists in self._lists))

        with_it, without = (
            mrr(outputs),
            mrr(np.concatenate([lists.embedding_scores for lists in self._lists])),
        )
        used = with_it > without
        self.record["evidence"] = {"used": used, "mrr_without": without, "mrr_with": with_it}
        log.info(
            f"Answers are {'' if used else 'not '}reranked: on hidden training facts, "
            f"MRR is {with_it:.3f} with evidence and {without:.3f} without"
        )
        return used

    def _on_users_negatives(self, pipeline: Pipeline) -> calibrator.Calibrator | None:
        """A calibrator for the mixture of the validation facts and their verified negatives, if there are enough."""
        true, false = self.data.valid, self.dataset.triples("valid_negatives")
        if min(len(true), len(false)) < MIN_FACTS:
            return None
        output = pipeline.blind().score_all(np.concatenate([true, false])).score
        return calibrator.fit_on_labelled(output, np.arange(len(output)) < len(true))

    @property
    def statements(self) -> pl.DataFrame | None:
        return self.observations.statements


def _extractor(data: TrainingData, settings: Settings) -> RelationExtractor | None:
    text = data.text
    if text.occurrences.is_empty() or (settings.text == "none" and not settings.text_evidence):
        return None
    reads_words = settings.evidence and settings.text_evidence and len(text.graph) > 0
    reader = PathReader(len(text.words), data.graph.relation_count) if reads_words else None
    return RelationExtractor(text, data.graph, reader, text.words, settings.seed)
