"""From a dataset to a run: embeddings, evidence, probabilities, and the export."""

import dataclasses
import logging
import shutil
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import keras
import numpy as np

from ingest import storage
from ingest.dataset import Dataset
from ingest.errors import KbzooError
from zoo.evaluation.calibration import fit_calibration
from zoo.evidence.features import PairFeatures
from zoo.evidence.observe import Observation, observe
from zoo.evidence.term import fit_term
from zoo.predictor import Predictor, assemble
from zoo.run import DATASET, RUNS, Run, RunLike, open_run, write_run
from zoo.serving import export as serving
from zoo.settings import Settings, checked
from zoo.training import budget, warm_start
from zoo.training.checkpoint import Checkpoint, checkpoint_file, unfinished_job
from zoo.training.data import TrainingData
from zoo.training.devices import Devices
from zoo.training.embeddings import EmbeddingFit
from zoo.training.presets import choose_settings

log = logging.getLogger("kbzoo")
MIN_EVIDENCE_FACTS = 20  # validation facts
NO_FACTS = np.empty((0, 3), np.int32)


def fit(
    dataset: Dataset | str | Path = "dataset",
    *,
    out: str | Path | None = None,
    export: bool = True,
    resume: bool = False,
    start_from: RunLike = None,
    all_facts: bool = False,
    device: str = "auto",
    strategy: str = "single",
    tensorboard: str | Path | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    **settings: Any,
) -> Run:
    """Train a model into `out`, or the next `runs/<dataset>-<model>/<n>`, and export it.

    `settings` are fields of `Settings`; the preset derives the rest from the dataset.
    """
    started = time.monotonic()
    overrides, devices = checked(settings), Devices(device, strategy)
    dataset = dataset if isinstance(dataset, Dataset) else Dataset(dataset)
    out = None if out is None else Path(out)
    parent = out.parent if out else RUNS
    if out:
        storage.check_replaceable(out, "run")

    job = {
        **overrides,
        "out": out and out.name,
        "data": zlib.crc32((dataset.folder / storage.MANIFEST).read_bytes()),
    }
    job |= {"from": str(open_run(start_from).folder)} if start_from else {}
    job |= {"all_facts": True} if all_facts else {}
    unfinished = unfinished_job(parent, job) if resume else None
    if resume and not unfinished:
        log.warning(
            "No unfinished fit has this dataset and these options, so this one starts from the beginning"
        )
    job = unfinished or job
    overrides = {
        name: value for name, value in job.items() if name not in ("out", "data", "from", "all_facts")
    }
    earlier = Run(job["from"]) if "from" in job else None
    if earlier:
        overrides = warm_start.inherited_settings(earlier, overrides)
    name = f"{dataset.folder.resolve().name}-{overrides.get('model', Settings.model)}"

    file = checkpoint_file(parent, job)
    with _destination(out, name, devices) as (stage, published):
        seen = (
            warm_start.renumbered(earlier.dataset.triples("train"), earlier.dataset, dataset)
            if earlier
            else NO_FACTS
        )
        own = warm_start.copy_dataset(
            dataset, stage / DATASET, seen, "the run it started from had trained on them"
        )
        stages = _Stages(own, overrides, devices, earlier, started)
        interrupted = stages.train(file, job, unfinished is not None, callbacks)
        if not interrupted:
            stages.fit_on_validation()
            if "all_facts" in job:
                stages.refit_on_everything(dataset, stage / DATASET)
        stages.write(stage, name)
    run = Run(published[0])
    if interrupted:
        log.warning("Interrupted. %s has the best weights so far, and `fit --resume` goes on", run.folder)
        raise KeyboardInterrupt
    if devices.is_chief:
        file.unlink(missing_ok=True)
        if export:
            log.info("Exported %s", serving.export(run))
    return run


@contextmanager
def _destination(out: Path | None, name: str, devices: Devices) -> Iterator[tuple[Path, list[Path]]]:
    """Yield a staging folder, and a list that afterwards holds the folder it became."""
    if out:
        with storage.staged(out, "run") as stage:
            yield stage, [out]
    else:
        published: list[Path] = []
        with storage.scratch(RUNS) as stage:
            yield stage, published
            published.append(storage.publish_next(stage, RUNS / name))


class _Stages:
    """The steps of one fit, which hand each other their results."""

    def __init__(
        self,
        dataset: Dataset,
        overrides: Mapping[str, Any],
        devices: Devices,
        earlier: Run | None,
        started: float,
    ) -> None:
        self.dataset, self.devices, self.earlier, self.started = dataset, devices, earlier, started
        self.data = data = TrainingData.of(dataset)
        if not len(data.train):
            raise KbzooError("the dataset has no training facts")
        self.settings = settings = choose_settings(data, overrides)
        budget.check_memory(data, settings)
        log.info(
            "Fitting %s (dimension %d, text %s) to %s facts on %s",
            *(settings.model, settings.dimension, settings.text, f"{len(data.train):,}", devices.description),
        )
        self.observation = self._observe(settings.evidence and len(data.valid) >= MIN_EVIDENCE_FACTS)
        self.record: dict[str, Any] = {"evidence": None}

    def _observe(self, pairs: bool) -> Observation:
        settings, entities = self.settings, self.dataset.table("entities")
        use_text, use_graph = settings.evidence and settings.text_evidence, settings.graph_evidence
        return observe(self.data, entities, use_text, use_graph, pairs, settings.seed)

    def _embeddings(self, settings: Settings) -> EmbeddingFit:
        embeddings = EmbeddingFit(self.data, settings, self.devices, warm=self.earlier is not None)
        if self.earlier:
            warm_start.transfer(self.earlier, embeddings.model, self.dataset, self.data.words)
        return embeddings

    def train(
        self, file: Path, job: Mapping[str, Any], resume: bool, callbacks: Sequence[keras.callbacks.Callback]
    ) -> bool:
        """Fit the embeddings, and say whether Ctrl-C cut that short."""
        settings = self.settings
        embeddings = self._embeddings(settings)
        if settings.time:
            left = settings.time - (time.monotonic() - self.started)
            later = budget.seconds_after_training(
                self.data, settings, self.dataset.summary["triples"]["test"]
            )
            embeddings.schedule.seconds = max(left - later, settings.time / 4) / (1 + ("all_facts" in job))
        checkpoint = Checkpoint(file, job, embeddings.schedule, embeddings.validation)
        if resume:
            checkpoint.restore(embeddings.trainer)
            log.info("Resuming from step %d", embeddings.schedule.step)
        try:
            embeddings.run([*callbacks, checkpoint] if self.devices.is_chief else callbacks)
        finally:
            checkpoint.release()
        self.sizes, self.steps_per_epoch = embeddings.sizes, embeddings.batches.steps_per_epoch
        self.record["history"] = embeddings.validation.history
        self.predictor = Predictor(embeddings.result, self.data.train)
        return checkpoint.interrupted

    def fit_on_validation(self) -> None:
        data, seed, model = self.data, self.settings.seed, self.predictor.model
        if self.observation.arrays:
            features = PairFeatures(self.observation.arrays, data.train, data.relation_count)
            term = fit_term(model.score, features, data.valid, data.relation_count, seed)
            used = term.mrr_with > term.mrr_without
            self.record["evidence"] = {
                "used": used,
                "mrr_without": term.mrr_without,
                "mrr_with": term.mrr_with,
            }
            verdict = "kept" if used else "left out"
            log.info(
                "Evidence is %s: validation MRR %.3f with it, %.3f without",
                verdict,
                term.mrr_with,
                term.mrr_without,
            )
            if used:
                self.predictor.add_evidence(features, term.arrays)
        elif self.settings.evidence:
            log.info("Evidence is left out: it needs %d validation facts", MIN_EVIDENCE_FACTS)
        false = self.dataset.triples("valid_negatives")
        self.predictor.calibrate(fit_calibration(self.predictor, data.valid, false, seed))

    def refit_on_everything(self, source: Dataset, folder: Path) -> None:
        """Train anew on every split for as long as validation found best, keeping what it fitted."""
        held_out = np.concatenate([source.triples("valid"), source.triples("test")])
        shutil.rmtree(folder)
        self.dataset = warm_start.copy_dataset(source, folder, held_out, "it was fitted on all facts")
        self.data, old = TrainingData.of(self.dataset), self.predictor
        self.observation = self._observe(bool(old.term))
        best = max(reversed(self.record["history"]), key=lambda mark: mark["valid_mrr"] or 0)
        epochs = max(round(best["step"] / self.steps_per_epoch), 1)
        log.info("Fitting again on all %s facts", f"{len(self.data.train):,}")
        embeddings = self._embeddings(dataclasses.replace(self.settings, epochs=epochs, time=None))
        embeddings.run()
        self.sizes = embeddings.sizes
        self.predictor = assemble(
            embeddings.result, self.data.train, self.observation.arrays, old.term, old.calibration
        )

    def write(self, folder: Path, name: str) -> None:
        record = {**self.record, "name": name, "seconds": time.monotonic() - self.started}
        write_run(
            folder,
            self.predictor,
            self.observation.reader,
            self.data.words,
            self.settings,
            self.sizes,
            record,
        )
