"""The steps of one fit: what is observed, the embeddings, then what validation facts can teach."""

import dataclasses
import logging
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from kbzoo.src.ingest.dataset import Dataset
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.data import TrainingData
from kbzoo.src.zoo.evaluation.calibration import fit_calibration
from kbzoo.src.zoo.evidence.features import PairFeatures
from kbzoo.src.zoo.evidence.observe import observe
from kbzoo.src.zoo.evidence.reader import fit_reader
from kbzoo.src.zoo.evidence.term import fit_term
from kbzoo.src.zoo.predictor import Predictor, assemble
from kbzoo.src.zoo.run import DATASET, Run, write_run
from kbzoo.src.zoo.settings import Settings
from kbzoo.src.zoo.training import budget, warm_start
from kbzoo.src.zoo.training.checkpoint import Checkpoint
from kbzoo.src.zoo.training.devices import Devices
from kbzoo.src.zoo.training.embeddings import EmbeddingFit
from kbzoo.src.zoo.training.job import Job
from kbzoo.src.zoo.training.presets import choose_settings

log = logging.getLogger("kbzoo")
MIN_EVIDENCE_FACTS = 20  # validation facts


class Stages:
    """Builds a run in `folder`. Workers other than the chief take part only in training the embeddings."""

    def __init__(self, source: Dataset, folder: Path, job: Job, devices: Devices, started: float) -> None:
        self.source, self.folder, self.job, self.devices, self.started = source, folder, job, devices, started
        self.earlier = Run(job.start_from) if job.start_from else None
        overrides, trained = job.overrides, np.empty((0, 3), np.int32)
        if earlier := self.earlier:
            overrides = warm_start.inherited_settings(earlier, overrides)
            trained = warm_start.renumbered(earlier.dataset.triples("train"), earlier.dataset, source)
        self._use_facts(trained, "the run it started from had trained on them")
        if not len(self.data.train):
            raise KbzooError("the dataset has no training facts")
        self.settings = settings = choose_settings(self.data, overrides)
        budget.check_memory(self.data, settings)
        self.name = f"{source.folder.resolve().name}-{settings.model}"
        log.info(
            f"Fitting {settings.model} (dimension {settings.dimension}, text {settings.text}) "
            f"to {len(self.data.train):,} facts on {devices.description}"
        )
        self._observe(len(self.data.valid) >= MIN_EVIDENCE_FACTS)
        self.record: dict[str, Any] = {"name": self.name, "evidence": None}

    def _use_facts(self, into_train: np.ndarray, reason: str) -> None:
        shutil.rmtree(self.folder / DATASET, ignore_errors=True)
        self.dataset = warm_start.copy_dataset(self.source, self.folder / DATASET, into_train, reason)
        self.data = TrainingData.of(self.dataset)

    def _observe(self, pairs: bool) -> None:
        """Fit the path reader, which `extract` needs too, and with `pairs` gather the evidence."""
        data, settings = self.data, self.settings
        self.reader, self.observed = None, {}
        if not (settings.evidence and self.devices.is_chief):
            return
        if settings.text_evidence and len(data.text):
            self.reader = fit_reader(data, settings.seed)
        if pairs:
            reader, entities = self.reader if data.paths_tell else None, self.dataset.table("entities")
            sources = settings.text_evidence, settings.graph_evidence
            self.observed = observe(data, entities, reader, *sources, settings.seed)

    def _embeddings(self, settings: Settings) -> EmbeddingFit:
        embeddings = EmbeddingFit(self.data, settings, self.devices, warm=self.earlier is not None)
        if self.earlier:
            warm_start.transfer(self.earlier, embeddings.model, self.dataset, self.data.words)
        return embeddings

    def train(self, file: Path, resume: bool, callbacks: Sequence[keras.callbacks.Callback]) -> bool:
        """Fit the embeddings with a checkpoint in `file`, and say whether Ctrl-C cut that short."""
        settings = self.settings
        embeddings = self._embeddings(settings)
        schedule = embeddings.schedule
        if settings.time:
            left = settings.time - (time.monotonic() - self.started)
            left -= budget.seconds_after_training(
                self.data, settings, self.dataset.summary["triples"]["test"]
            )
            schedule.seconds = max(left, settings.time / 4) / (1 + self.job.all_facts)
        checkpoint = Checkpoint(file, self.job, schedule, embeddings.validation)
        if resume:
            checkpoint.restore(embeddings.trainer)
            log.info("Resuming from step %d", schedule.step)
        if self.devices.agree(schedule.step) != schedule.step:
            raise KbzooError(f"to resume, every worker must be able to read the chief's {file.parent}")
        with checkpoint.catching_interrupts(not self.devices.many_workers):
            embeddings.run([*callbacks, checkpoint] if self.devices.is_chief else callbacks)
        self.sizes, self.steps_per_epoch = embeddings.sizes, embeddings.batches.steps_per_epoch
        self.record["history"] = embeddings.validation.history
        self.predictor = Predictor(embeddings.result, self.data.train)
        return checkpoint.interrupted

    def fit_on_validation(self) -> None:
        data, seed, predictor = self.data, self.settings.seed, self.predictor
        if self.observed:
            features = PairFeatures(self.observed, data.train, data.relation_count)
            term = fit_term(predictor.model.score, features, data.valid, data.relation_count, seed)
            used = term.mrr_with > term.mrr_without
            self.record["evidence"] = {
                "used": used,
                "mrr_without": term.mrr_without,
                "mrr_with": term.mrr_with,
            }
            log.info(
                f"Evidence is {'kept' if used else 'left out'}: "
                f"validation MRR {term.mrr_with:.3f} with it, {term.mrr_without:.3f} without"
            )
            if used:
                predictor.add_evidence(features, term.arrays)
        elif self.settings.evidence:
            log.info("Evidence is left out: it needs %d validation facts", MIN_EVIDENCE_FACTS)
        false, effort = self.dataset.triples("valid_negatives"), budget.calibration_effort(self.settings)
        predictor.calibrate(fit_calibration(predictor, data.valid, false, seed, effort))

    def refit_on_everything(self) -> None:
        """Train anew on every split for as long as validation found best, keeping what it fitted."""
        held_out = np.concatenate([self.source.triples("valid"), self.source.triples("test")])
        self._use_facts(held_out, "it was fitted on all facts")
        term, calibration = self.predictor.term, self.predictor.calibration
        self._observe(bool(term))
        best = max(reversed(self.record["history"]), key=lambda mark: mark["valid_mrr"] or 0)
        epochs = max(round(best["step"] / self.steps_per_epoch), 1)
        log.info(f"Fitting again on all {len(self.data.train):,} facts")
        embeddings = self._embeddings(dataclasses.replace(self.settings, epochs=epochs, time=None))
        embeddings.run()
        self.sizes = embeddings.sizes
        self.predictor = assemble(embeddings.result, self.data.train, self.observed, term, calibration)

    def write(self) -> None:
        record = {**self.record, "seconds": time.monotonic() - self.started}
        reader, words = self.reader, self.data.words
        write_run(self.folder, self.predictor, reader, words, self.settings, self.sizes, record)
