"""The steps of one fit: the embeddings, then the pipeline around them."""

import dataclasses
import functools
import logging
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras

from kbzoo.src.ingest.cluster import Cluster
from kbzoo.src.ingest.dataset import Dataset
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.arrays import load_weights, save_weights
from kbzoo.src.zoo.models.build import build_model
from kbzoo.src.zoo.reading.checkpoint import EncoderUnavailableError
from kbzoo.src.zoo.reading.encoder import TextEncoder
from kbzoo.src.zoo.run import DATASET, Run, write_pipeline, write_run
from kbzoo.src.zoo.settings import Settings, Sizes
from kbzoo.src.zoo.training import budget, warm_start
from kbzoo.src.zoo.training.checkpoint import Checkpoint
from kbzoo.src.zoo.training.data import TrainingData
from kbzoo.src.zoo.training.devices import Devices
from kbzoo.src.zoo.training.embeddings import EmbeddingFit
from kbzoo.src.zoo.training.folds import JOINS_LATE, Fold, choose_folds, with_newcomers
from kbzoo.src.zoo.training.job import Job
from kbzoo.src.zoo.training.memory import check_memory, make_room
from kbzoo.src.zoo.training.pace import Pace
from kbzoo.src.zoo.training.presets import choose_settings
from kbzoo.src.zoo.training.reranking import PipelineFit

log = logging.getLogger("kbzoo")
# The settings that name an encoder, and what a fit says if it must do without.
ROLES = {
    "encoder": "Reading by dependency paths alone, which finds far fewer of the facts that documents state",
    "description_encoder": "Comparing descriptions by their words alone",
}


class Stages:
    """Builds a run in `folder`. Workers other than the chief take part only in training the embeddings."""

    def __init__(
        self,
        source: Dataset,
        folder: Path,
        job: Job,
        devices: Devices,
        started: float,
        exports: bool,
        cluster: Cluster | None,
    ) -> None:
        self.folder, self.job, self.devices, self.started = folder, job, devices, started
        self.earlier = Run(job.start_from) if job.start_from else None
        overrides = job.overrides
        if self.earlier:
            overrides = warm_start.inherited_settings(self.earlier, overrides)
        self.dataset = warm_start.copy_dataset(source, folder / DATASET, self.earlier, job.all_facts)
        self.data = TrainingData.of(self.dataset)
        pace = Pace(*job.pace)
        settings = choose_settings(self.data, overrides, pace)
        self.encoders = _encoders(settings, overrides, cluster)
        unavailable: dict[str, Any] = dict.fromkeys(ROLES.keys() - self.encoders.keys(), "none")
        self.settings = settings = dataclasses.replace(settings, **unavailable)
        if not (len(self.data.graph) or settings.encoder != "none"):
            raise KbzooError(
                "the dataset has no training facts, and reading by relation names alone needs an encoder"
            )
        if len(self.data.valid) and not len(self.data.of_relations(self.data.valid, settings.target)):
            log.warning("No validation fact has a target relation, so nothing decides when to stop")
        check_memory(self.data, settings)
        # Facts that join late are learned less well, so a fold does so only where a second training would be costly.
        # Inherited weights have already seen the facts, so it is no use to hide any from them.
        self.joins_late = bool(settings.time or len(self.data.graph) > JOINS_LATE) and not self.earlier
        folds = choose_folds(self.dataset, self.data, settings.evidence, self.joins_late)
        self.folds = [with_newcomers(fold, settings) for fold in folds]
        self.budget = budget.plan(self.data, settings, self.folds, pace, started, exports)
        if settings.evidence and not settings.graph_evidence and "graph_evidence" not in overrides:
            log.warning(
                "%g s is too little for this many facts, so the fit goes without paths and text",
                settings.time,
            )
        self.name = f"{source.folder.resolve().name}-{settings.model}"
        self.record: dict[str, Any] = {"name": self.name}
        log.info(
            f"Fitting {settings.model} (dimension {settings.dimension}, text {settings.text}) "
            f"to {len(self.data.graph):,} facts on {devices.description}"
        )

    def train(self, file: Path, resume: bool, callbacks: Sequence[keras.callbacks.Callback]) -> bool:
        """Fit the embeddings with a checkpoint in `file`, and say whether Ctrl-C cut that short."""
        settings, earlier = self.settings, self.earlier
        if not len(self.data.graph):  # The reader goes by the relations' names, and the embeddings stay zero.
            self.sizes = Sizes(self.data.graph.entity_count, self.data.graph.relation_count)
            self.model = build_model(settings, self.sizes)
            self.record |= {"history": [], "partial": False}
            return False
        fold = self.folds[0] if self.folds and self.joins_late else None
        self.embeddings = embeddings = EmbeddingFit(
            self.data, settings, self.devices, earlier is not None, fold
        )
        self.model, self.sizes = embeddings.result, embeddings.sizes
        if earlier:
            warm_start.transfer(earlier, embeddings.model, self.dataset, self.data.text.words)
        schedule = embeddings.schedule
        if settings.time:
            left = self.budget.deadline - self.budget.reranking - time.monotonic()
            schedule.seconds = max(left, budget.LEAST_TRAINING * settings.time)
            if (over := schedule.seconds - left) > budget.TOLERANCE * settings.time:
                log.warning(
                    "On this machine, fixed costs may take the fit to about %.0f s", settings.time + over
                )
        checkpoint = Checkpoint(file, self.job, schedule, embeddings.validation)
        if resume:
            checkpoint.restore(embeddings.trainer)
            log.info("Resuming from step %d", schedule.step)
        if self.devices.agree(schedule.step) != schedule.step:
            raise KbzooError(f"to resume, every worker must be able to read the chief's {file.parent}")
        with checkpoint.catching_interrupts(not self.devices.many_workers):
            embeddings.run(callbacks, checkpoint if self.devices.is_chief else None)
        self.record["history"] = embeddings.validation.history
        self.record["partial"] = checkpoint.interrupted
        return checkpoint.interrupted

    def finish(self) -> None:
        """Fit the pipeline and write the run. That of an interrupted fit has the embeddings' scores alone."""
        partial = self.record["partial"]
        settings = self.settings
        if partial:
            self.settings = dataclasses.replace(settings, encoder="none", description_encoder="none")
            settings = dataclasses.replace(self.settings, evidence=False)
        fit = PipelineFit(self.dataset, self.data, settings, self.model, self.budget)
        if settings.encoder != "none":
            fit.read(self.encoders["encoder"])
        if settings.description_encoder != "none":
            fit.describe(self.encoders["description_encoder"])
        inherited = None
        if self.earlier and not partial and warm_start.may_inherit(self.earlier, settings):
            unfitted = fit.finish(with_newcomers="newcomers" in self.earlier.pipeline.featurizer.sources)
            inherited = warm_start.inherited_pipeline(self.earlier, unfitted, self.dataset)
        if self.folds and not (inherited or partial):
            log.info("Learning to weigh the evidence, on training facts that are hidden for the purpose")
            # The final weights wait on disk, since a large graph needs their room for its evidence.
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                save_weights(Path(scratch, "weights"), self.model)
                fit.learn_from(self._hidden_in_turn())
                make_room(self.data.graph)
                load_weights(Path(scratch, "weights"), self.model)
        self.pipeline = inherited or fit.finish()
        fold_ranks = fit.fold_ranks
        if self.earlier and inherited:
            fold_ranks = warm_start.kept_fold_ranks(self.earlier, self.dataset)
        write_pipeline(self.folder, self.pipeline, fit.extractor, fit.statements, fold_ranks)
        record = {**self.record, **fit.record, "seconds": time.monotonic() - self.started}
        words = (
            self.data.text.words if fit.extractor or settings.text != "none" else self.data.text.paths.clear()
        )
        write_run(self.folder, self.model, words, self.settings, self.sizes, record)

    def _hidden_in_turn(self) -> Iterator[Fold]:
        """Each fold, while the resulting model holds weights that never saw it.

        What has served its purpose is let go at once, since a large graph needs the room for its evidence.
        """
        kept = self.embeddings.validation.before_fold
        spare = self.embeddings if len(self.folds) > bool(kept) else None
        # Other workers have left by now, so a fit that was spread over devices goes on with one.
        if spare and self.devices.replicas > 1:
            spare = EmbeddingFit(self.data, self.settings, Devices())
        del self.embeddings
        make_room(self.data.graph)
        while self.folds:
            fold = self.folds.pop(0)
            self.model.set_weights(spare.train_afresh(fold.visible) if spare and not kept else kept)
            kept = []
            yield fold


def _encoders(
    settings: Settings, overrides: Mapping[str, Any], cluster: Cluster | None
) -> dict[str, TextEncoder]:
    """They are loaded before training, so that a wrong name fails at once. A fit can do without the default one."""
    encoders, load = {}, functools.cache(TextEncoder)
    for role, cost in ROLES.items():
        try:
            if (name := getattr(settings, role)) != "none":
                encoders[role] = load(name, cluster)
        except EncoderUnavailableError as error:
            if overrides.keys() & {role, "encoder"}:
                raise
            log.warning("%s: %s", cost, error)
    return encoders
