"""The pipeline of a format-1 run, whose reranker and calibrator had other features and are fitted again."""

import hashlib
import logging
from collections.abc import Iterator
from pathlib import Path

from kbzoo.src.ingest import storage
from kbzoo.src.ingest.cache import cache_folder
from kbzoo.src.zoo.run import VERSION, Run, write_pipeline
from kbzoo.src.zoo.training.data import TrainingData
from kbzoo.src.zoo.training.devices import Devices
from kbzoo.src.zoo.training.embeddings import EmbeddingFit
from kbzoo.src.zoo.training.folds import WANTED, Fold, choose_folds
from kbzoo.src.zoo.training.reranking import PipelineFit

log = logging.getLogger("kbzoo")
KIND = "pipeline"


def migrated(run: Run) -> Path:
    """A folder in the cache that holds the run's pipeline, fitted on first use. The run itself is only read."""
    digest = hashlib.sha256((run.folder / storage.MANIFEST).read_bytes()).hexdigest()
    folder = cache_folder() / f"migrated-to-{VERSION}" / digest[:32]
    if not folder.exists():
        log.info("%s was written by kbzoo 0.1. Fitting its reranker and calibrator again, once", run.folder)
        folder.parent.mkdir(0o700, parents=True, exist_ok=True)  # The run may be more private than the cache.
        data = TrainingData.of(run.dataset)
        fit = PipelineFit(run.dataset, data, run.settings, run.model)
        fit.learn_from(_folds(run, data))
        with storage.staged(folder, KIND) as stage:
            write_pipeline(stage, fit.finish(), fit.extractor, fit.statements, fit.fold_ranks)
            storage.write_manifest(stage, KIND, VERSION, {})
    storage.read_manifest(folder, KIND, VERSION)
    return folder


def _folds(run: Run, data: TrainingData) -> Iterator[Fold]:
    """The embeddings never saw the validation facts. If those are too few, folds get embeddings of their own."""
    if len(data.valid) >= WANTED:
        yield Fold(data.graph, data.graph.with_facts(data.valid))
    elif folds := choose_folds(run.dataset, data, run.settings.evidence):
        stored = run.model.get_weights()
        spare = EmbeddingFit(data, run.settings, Devices())
        try:
            for fold in folds:
                spare.train_afresh(fold.visible)
                for weight, values in zip(
                    run.model.trainable_weights, spare.model.trainable_weights, strict=True
                ):
                    weight.assign(values)
                yield fold
        finally:
            run.model.set_weights(stored)
