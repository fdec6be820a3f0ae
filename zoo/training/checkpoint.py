"""The state of an unfinished fit, kept in one file that is replaced whole."""

import dataclasses
import json
import math
import signal
import threading
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import keras
import numpy as np

from kbzoo.src.ingest import storage
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.training.callbacks import Logs, Schedule, Validation
from kbzoo.src.zoo.training.job import Job

FOLDER = ".kbzoo-checkpoints"
_COPIES = ("best", "before_fold")  # of the weights, which `Validation` keeps
OVERHEAD = 0.05  # the share of the time that saving may take
SECONDS_PER_FLOAT = 1e-8  # a guess at that time, until the first save has shown it


def checkpoint_file(parent: Path, job: Job) -> Path:
    return parent / FOLDER / f"{job.key}.npz"


def _state(file: Path) -> dict[str, Any]:
    try:
        with np.load(file, allow_pickle=False) as arrays:
            return dict(json.loads(str(arrays["state"])))
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise KbzooError(f"the checkpoint {file} is damaged: delete it and fit again") from error


def unfinished_job(parent: Path, job: Job) -> Job | None:
    """The newest job with a checkpoint that `job` continues."""
    files = sorted((parent / FOLDER).glob("*.npz"), key=lambda file: -file.stat().st_mtime_ns)
    return next(filter(job.continues, (Job(**_state(file)["job"]) for file in files)), None)


class Checkpoint(keras.callbacks.Callback):
    """Saves after validations. Ctrl-C saves and ends the fit after its step; a second one ends it at once."""

    def __init__(self, file: Path, job: Job, schedule: Schedule, validation: Validation) -> None:
        super().__init__()
        self.file, self.job, self.schedule, self.validation = file, job, schedule, validation
        self.interrupted, self.next_save = False, 0.0

    def on_train_begin(self, logs: Logs | None = None) -> None:
        floats = sum(math.prod(variable.shape) for variable in _variables(self.model))
        self.next_save = self.next_save or time.monotonic() + floats * SECONDS_PER_FLOAT / OVERHEAD

    def restore(self, trainer: keras.Model) -> None:
        state = _state(self.file)
        with np.load(self.file, allow_pickle=False) as arrays:
            try:
                for i, variable in enumerate(_variables(trainer)):
                    variable.assign(arrays[f"now{i}"])
                for name in _COPIES:
                    setattr(self.validation, name, [arrays[f"{name}{i}"] for i in range(state[name])])
            except (KeyError, ValueError) as error:
                raise KbzooError(
                    f"the checkpoint {self.file} is of another model: fit without --resume"
                ) from error
        self.schedule.step, self.schedule.elapsed, self.schedule.progress = state["position"]
        self.schedule.steps, self.validation.first = state["steps"], state["first"]
        self.validation.history, self.validation.losses = state["history"], state["losses"]

    def save(self) -> None:
        started, schedule, validation = time.monotonic(), self.schedule, self.validation
        state = {
            "job": dataclasses.asdict(self.job),
            "position": (schedule.step, schedule.elapsed, schedule.progress),
            "history": validation.history,
            "losses": validation.losses,
            "steps": schedule.steps,
            "first": validation.first,
            **{name: len(getattr(validation, name)) for name in _COPIES},
        }
        arrays = {f"now{i}": variable.value for i, variable in enumerate(_variables(self.model))}
        for name in _COPIES:
            arrays |= {f"{name}{i}": values for i, values in enumerate(getattr(validation, name))}
        with storage.scratch(self.file.parent) as stage:
            np.savez(stage / "state.npz", state=json.dumps(state), **arrays)
            (stage / "state.npz").replace(self.file)
        self.next_save = started + (time.monotonic() - started) / OVERHEAD

    @contextmanager
    def catching_interrupts(self, wanted: bool) -> Iterator[None]:
        if not wanted or threading.current_thread() is not threading.main_thread():
            yield
            return

        def interrupt(*_: Any) -> None:
            self.interrupted = True
            signal.signal(signal.SIGINT, previous)

        previous = signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)

    def on_train_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        just_validated = not self.validation.losses
        due = just_validated and not self.model.stop_training and time.monotonic() > self.next_save
        if due or self.interrupted:
            self.save()
        self.model.stop_training |= self.interrupted


def _variables(trainer: keras.Model) -> list[keras.Variable]:
    return [*trainer.model.weights, *trainer.optimizer.variables]
