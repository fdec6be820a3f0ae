"""Fitting all that comes after the embeddings: the relation extractor, the reranker and the calibrator."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import polars as pl

from kbzoo.src.ingest.dataset import Dataset
from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.zoo.arrays import view
from kbzoo.src.zoo.extraction.extractor import RelationExtractor, from_reader
from kbzoo.src.zoo.extraction.path_reader import PathReader
from kbzoo.src.zoo.graph import Graph, as_frame
from kbzoo.src.zoo.models.model import KnowledgeModel
from kbzoo.src.zoo.ranking import calibrator
from kbzoo.src.zoo.ranking.examples import Proposals, Shortlists, proposals, shortlists
from kbzoo.src.zoo.ranking.features.registry import SOURCES
from kbzoo.src.zoo.ranking.features.source import Observations
from kbzoo.src.zoo.ranking.featurizer import Featurizer, Mix
from kbzoo.src.zoo.ranking.mix import choose_mix, enough_depth, reciprocal_ranks
from kbzoo.src.zoo.ranking.pipeline import Pipeline
from kbzoo.src.zoo.ranking.reranker import MEMBERS, Examples, Reranker, fit_reranker
from kbzoo.src.zoo.ranking.trees import MIN_POSITIVES, fit_trees
from kbzoo.src.zoo.reading.descriptions import centred, encoded, texts_of
from kbzoo.src.zoo.reading.encoder import TextEncoder
from kbzoo.src.zoo.reading.fit import fit_reader
from kbzoo.src.zoo.reading.matcher import fit_matcher
from kbzoo.src.zoo.run import Run, entity_types, held_out_and_false
from kbzoo.src.zoo.settings import Settings
from kbzoo.src.zoo.training.budget import Budget
from kbzoo.src.zoo.training.data import TrainingData
from kbzoo.src.zoo.training.folds import MIN_FACTS, Fold, posing
from kbzoo.src.zoo.training.newcomers import with_guesses

log = logging.getLogger("kbzoo")


class PipelineFit:
    """Call `learn_from` for each fold, then `finish`. Without a fold, the reranker keeps to its priors."""

    def __init__(
        self,
        dataset: Dataset,
        data: TrainingData,
        settings: Settings,
        model: KnowledgeModel,
        budget: Budget = Budget(),
    ) -> None:
        self.dataset, self.data, self.settings, self.model = dataset, data, settings, model
        self.budget = budget
        keras.utils.set_random_seed(settings.seed)
        self.observations = Observations(
            settings, dataset.table("entities"), entity_types(dataset, data.graph), effort=budget.effort
        )
        self.extractor = _extractor(data, settings)
        self._has_new_entities = (
            bool(self.extractor) and len(self.observations.types) > data.graph.entity_count
        )
        self.mix: Mix | None = None
        self.record: dict[str, Any] = {"evidence": None}
        self.fold_ranks = pl.DataFrame(
            schema={**dict.fromkeys(SLOTS, pl.String), "reciprocal_rank": pl.Float64}
        )
        self._lists: list[Shortlists] = []
        self._proposals: list[Proposals] = []
        self._sources = list(SOURCES)
        self._hidden_share = 0.0
        self._hidden_count = 0
        self._read: pl.DataFrame | None = None

    def read(self, encoder: TextEncoder) -> None:
        """Fit the reader. It never judges a pair whose facts it learned from, so one fit serves every fold."""
        documents, graph = self.data.documents, self.data.graph
        assert self.extractor
        log.info(
            "Reading %s sentences with %s",
            f"{len(documents.sentences):,}",
            self.settings.encoder.split("@")[0],
        )
        names = self.dataset.table("relations").select("name", "aliases").rows()
        self.extractor.reader, read = fit_reader(
            documents,
            graph.facts,
            [[name, *(aliases or ())] for name, aliases in names],
            encoder,
            false_facts=self.dataset.triples("rejected"),
            seed=self.settings.seed,
            seconds=self.budget.reading,
        )
        self._read = from_reader(read, documents.sentences)
        self.observations = replace(self.observations, mentions=documents.mentions)

    def describe(self, encoder: TextEncoder) -> None:
        entities = self.observations.entities
        log.info("Encoding the descriptions of %s entities", f"{len(entities):,}")
        self.observations = replace(self.observations, descriptions=encoded(texts_of(entities), encoder))

    def reuse(self, run: Run) -> None:
        """Take what a run of the same dataset read and encoded, in place of `read` and `describe`."""
        sources = run.pipeline.featurizer.sources
        known: dict[str, Any] = {}
        if "reader" in sources and run.statements is not None:
            self._read = run.statements.filter("by_reader").collect()
            known["mentions"] = self.data.documents.mentions
        for name, array in (("descriptions", "vectors"), ("newcomers", "is_new")):
            known[name] = sources[name].arrays[array] if name in sources else None
        self.observations, self._sources = replace(self.observations, **known), list(sources)
        self.extractor = self.extractor if "sentences" in sources else None

    def _admit(self, graph: Graph, newcomers: np.ndarray) -> None:
        """Treat these entities as `update` treats those that it adds."""
        self.observations = replace(self.observations, newcomers=newcomers)
        table = self.model.entity_table
        table.set_weights([with_guesses(view(table.all()), graph, newcomers, self.observations.descriptions)])

    def featurizer(self, graph: Graph, resume: bool = False) -> Featurizer:
        """The features of `graph`. With `resume`, what was learned from a fold of it is kept."""
        self.observations = replace(self.observations, resumes=resume)
        if self.extractor:
            self.extractor.fit(graph, resume)
            statements = self.extractor.extract(self.data.text, self._read)
            self.observations = replace(self.observations, text=self.data.text, statements=statements)
        # The last fold's matcher is kept. It has seen most of the facts, and is the one that the reranker knows.
        if (descriptions := self.observations.descriptions) is not None and not resume:
            matcher = fit_matcher(graph, centred(descriptions), self.settings.seed)
            self.observations = replace(self.observations, matcher=matcher)
        return Featurizer.fit(self.model, graph, self.observations, self.mix, self._sources)

    def learn_from(self, folds: Iterable[Fold]) -> None:
        """Gather examples. While each fold is in hand, the model must hold weights that never saw it."""
        for visible, hidden, newcomers in folds:
            if newcomers is not None:
                self._admit(visible, newcomers)
            featurizer = self.featurizer(visible.indexed())
            if self._has_new_entities:
                featurizer.posing = posing(self.data.graph, visible, self.settings.seed)
            if self.mix is None:
                featurizer.mix = self.mix = (
                    choose_mix(featurizer, hidden, self.budget.effort) if self.settings.evidence else {}
                )
            statements, work = self.observations.statements, self.budget.effort
            # With a reader, proposals teach more than shortlists do, so the fewest queries are asked.
            self._lists.append(
                shortlists(
                    featurizer,
                    hidden.indexed(),
                    work if self._read is None else 0,
                    self.budget.share_of_rest(0.3),
                )
            )
            self._proposals.append(
                proposals(
                    featurizer, statements, hidden, self.dataset.triples("rejected"), work, self.settings.seed
                )
            )
            self._hidden_share = len(hidden) / (len(hidden) + len(visible))
            self._hidden_count += len(hidden)

    def finish(self, with_newcomers: bool = False) -> Pipeline:
        """The pipeline on all training facts. The model must hold its final weights.

        If a fold had newcomers, or `with_newcomers`, the entities without facts count as such.
        """
        graph = self.data.graph
        if with_newcomers or self.observations.newcomers is not None:
            self._admit(graph, graph.degrees == 0)
        featurizer = self.featurizer(graph, resume=bool(self._lists))
        if self.settings.learn_from_valid and self._lists and len(self.data.valid):
            valid = graph.with_facts(self.data.valid).indexed()
            self._lists.append(
                shortlists(featurizer, valid, self.budget.effort, self.budget.share_of_rest(0.4))
            )
        # A KB with few facts lacks most of what its documents state, so a reranker would learn to doubt the reader.
        found = sum(int((part.examples.label > 0).sum()) for part in self._proposals)
        trust = 1.0 if self._read is None else min(found / MIN_POSITIVES, 1)
        priors = featurizer.priors | (_priors_for_few_facts(graph) if trust < 1 else {})
        reranker = Reranker(featurizer.names, graph.relation_count, priors)
        pipeline = Pipeline(
            featurizer, reranker, None, self.settings.evidence, *held_out_and_false(self.dataset, graph)
        )
        return self._fitted(pipeline, trust) if self._lists else pipeline

    def _fitted(self, pipeline: Pipeline, trust: float) -> Pipeline:
        """Train its reranker on the gathered examples, and add a calibrator."""
        reranker, seed = pipeline.reranker, self.settings.seed
        groups = [part.examples for part in self._lists] + [part.examples for part in self._proposals]
        examples = Examples(*map(np.concatenate, zip(*groups, strict=True)))
        outputs = fit_reranker(
            reranker, examples, seed, self.budget.effort, trust, self.budget.share_of_rest(0.85)
        )
        listed = examples.is_shortlist
        reranks = self._reranking_helps(outputs[listed], examples.label[listed])

        cells = ~listed[:, None] & (examples.label >= 0)
        output, hidden = outputs[cells], examples.label[cells] > 0
        if self._read is not None and trust == 1:
            reranker.trees, second = fit_trees(
                examples.features[cells], hidden, examples.pair[cells] % MEMBERS, seed
            )
            output = (output + second) / 2
        asked = sum(len(lists.found) for lists in self._lists)
        depth = enough_depth(outputs[listed], examples.label[listed], asked)
        return replace(
            pipeline, reranks=reranks, depth=depth, calibrator=self._calibrator(pipeline, output, hidden)
        )

    def _calibrator(
        self, pipeline: Pipeline, output: np.ndarray, hidden: np.ndarray
    ) -> calibrator.Calibrator:
        """Fit one to the proposals' cross-validated `output`, and record what to expect of `discover`."""
        stated = np.concatenate([part.stated for part in self._proposals])
        plain = np.concatenate([part.plain for part in self._proposals])
        completeness = calibrator.completeness(output, hidden, stated, plain, self._hidden_share)
        self.record["completeness"] = completeness
        if fitted := self._on_users_negatives(pipeline):
            return fitted._replace(completeness=completeness)
        fitted = calibrator.fit_on_hidden(output, hidden, completeness, self._hidden_share)
        if self._read is not None:
            odds = fitted(output)
            likely = odds >= 0
            chances = 1 / (1 + np.exp(-odds[likely]))
            self.record["discovery"] = {
                "precision": float(chances.mean()) if likely.any() else 0.0,
                "recall": float(hidden[likely].sum() / self._hidden_count),
            }
        return fitted

    def _reranking_helps(self, outputs: np.ndarray, label: np.ndarray) -> bool:
        """Compare the hidden facts' MRR in the reranker's order and in the embeddings', and keep their ranks."""
        found = np.concatenate([lists.found for lists in self._lists])

        def of_all(scores: np.ndarray) -> np.ndarray:
            values = np.zeros(len(found))
            values[found] = reciprocal_ranks(scores, label)
            return values

        embedded = np.concatenate([lists.embedding_scores for lists in self._lists])
        both = of_all(outputs), of_all(embedded)
        with_it, without = (float(values.mean()) for values in both)
        used = self.settings.evidence and with_it > without
        asked = as_frame(np.concatenate([np.repeat(lists.facts, 2, axis=0) for lists in self._lists]))
        ranks = asked.with_columns(reciprocal_rank=both[not used]).group_by(SLOTS, maintain_order=True).mean()
        self.fold_ranks = self.dataset.with_ids(ranks)
        if not self.settings.evidence:
            return False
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


def _priors_for_few_facts(graph: Graph) -> dict[str, float]:
    """What more facts would teach: a doubtful link or an odd label counts against a fact, and so may a new name."""
    new = float(np.log(graph.unlisted_share))
    return {
        "reader: link": 2.0,
        "reader: labels fit": 1.0,
        "domains: subject is new": new,
        "domains: object is new": new,
    }


def _extractor(data: TrainingData, settings: Settings) -> RelationExtractor | None:
    text = data.text
    has_text = settings.encoder != "none" or not text.occurrences.is_empty()
    if not has_text or (settings.text == "none" and not settings.text_evidence):
        return None
    reads_words = settings.evidence and settings.text_evidence and len(text.graph) > 0 and len(data.graph) > 0
    reader = PathReader(len(text.words), data.graph.relation_count) if reads_words else None
    return RelationExtractor(text, data.graph, reader, text.words, settings.seed)
