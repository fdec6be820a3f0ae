"""From a dataset to a published run and its export."""

import logging
import tempfile
import time
import zlib
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Unpack

import keras

from kbzoo.src.ingest import storage
from kbzoo.src.ingest.cluster import Cluster
from kbzoo.src.ingest.dataset import Dataset
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.run import RUNS, Run, RunLike, is_partial, open_run
from kbzoo.src.zoo.runtime import system_allocator
from kbzoo.src.zoo.serving import export as serving
from kbzoo.src.zoo.settings import Overrides, checked
from kbzoo.src.zoo.training.checkpoint import checkpoint_file, unfinished_job
from kbzoo.src.zoo.training.devices import Devices
from kbzoo.src.zoo.training.job import Job
from kbzoo.src.zoo.training.memory import is_large
from kbzoo.src.zoo.training.pace import measure_pace
from kbzoo.src.zoo.training.stages import Stages

log = logging.getLogger("kbzoo")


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
    scheduler: str | None = None,
    tensorboard: str | Path | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    **settings: Unpack[Overrides],
) -> Run:
    """Train a model, and export it.

    Args:
        dataset: what `ingest` returned, or its folder.
        out: the run's folder, by default the next `runs/<dataset>-<model>/<n>`.
        export: whether to write a SavedModel under `saved_models/`.
        resume: go on with the newest unfinished fit of this dataset and `out`.
        start_from: an earlier run, whose weights this one starts from.
        all_facts: also train on the validation and test facts. The run then has no metrics.
        device: auto, cpu, gpu or gpu:N.
        strategy: single, mirrored or multi-worker. Workers other than the chief exit when their part is done.
        scheduler: the address of a Dask scheduler, to encode the text on its cluster.
        tensorboard: a folder to log the loss and the validation MRR in.
        callbacks: Keras callbacks. Each epoch's logs hold `loss` and, once measured, `val_mrr`.
        model: complex (the default), distmult, e, f, transe, transh, rotate, tucker, conve, cake, or a sum
            such as e+distmult.
        text: how dependency paths are trained on: conv, basic or none.
        encoder: the pretrained model that reads the documents: a name on the Hugging Face Hub, a folder or "none".
        target: the relation, or a list of them, to validate, stop and report on. By default it is all.
        epochs: passes over the facts. Give this or `time`, a budget in seconds for the whole fit.
        **settings: any other field of `Settings`, as docs/models.md describes them. The `preset` chooses
            those left unset from the dataset's statistics.
    """
    started = time.monotonic()
    overrides = checked(settings)
    dataset = dataset if isinstance(dataset, Dataset) else Dataset(dataset)
    with system_allocator() if is_large(dataset) else nullcontext():
        devices = Devices(device, strategy)
    out = None if out is None else Path(out)
    checksum = zlib.crc32((dataset.folder / storage.MANIFEST).read_bytes())
    earlier = None if start_from is None else str(open_run(start_from).folder)
    pace = [devices.agree(part) for part in measure_pace()] if "time" in overrides else []
    job = Job(checksum, out.name if out else None, overrides, earlier, all_facts, pace)
    parent = out.parent if out else RUNS
    unfinished = unfinished_job(parent, job) if resume else None
    if resume and not unfinished:
        log.warning("No unfinished fit has this dataset and these options, so this one starts afresh")
    job = unfinished or job
    file = checkpoint_file(parent, job)
    if tensorboard and devices.is_chief:
        callbacks = [*callbacks, _tensorboard(Path(tensorboard))]

    with (
        devices.lost_workers_explained(),
        Cluster(scheduler) if scheduler and devices.is_chief else nullcontext() as cluster,
        _staging(out, devices.is_chief) as stage,
    ):
        stages = Stages(dataset, Path(stage), job, devices, started, export, cluster)
        interrupted = stages.train(file, unfinished is not None, callbacks)
        if interrupted and out and storage.kind_of(out) and not is_partial(out):
            log.warning("Interrupted. The finished run %s stays as it was, and `fit --resume` goes on", out)
            raise KeyboardInterrupt
        if not devices.is_chief:
            raise SystemExit(0)
        stages.finish()
        folder = out or storage.publish_next(stages.folder, RUNS / stages.name)
    if interrupted:
        log.warning(
            "Interrupted. %s is a partial run with the best weights so far, and `fit --resume` goes on",
            folder,
        )
        raise KeyboardInterrupt
    file.unlink(missing_ok=True)
    run = Run(folder)
    # This spares loading and tracing them again.
    run.model, run.graph, run.pipeline = stages.pipeline.model, stages.pipeline.graph, stages.pipeline
    if export:
        log.info("Exported %s", serving.export(run))
    return run


def _staging(out: Path | None, is_chief: bool) -> AbstractContextManager[Any]:
    if not is_chief:
        return tempfile.TemporaryDirectory()
    return storage.staged(out, "run") if out else storage.scratch(RUNS)


def _tensorboard(folder: Path) -> keras.callbacks.Callback:
    if not find_spec("tensorboard"):
        raise KbzooError(
            'logging for TensorBoard needs it installed: in a clone, run pip install ".[tensorboard]"'
        )
    return keras.callbacks.TensorBoard(str(folder / time.strftime("%Y%m%d-%H%M%S")), write_graph=False)
