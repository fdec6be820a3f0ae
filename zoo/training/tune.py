"""A search for the embeddings' settings, on validation facts alone."""

import dataclasses
import gc
import json
import logging
import zlib
from collections.abc import Mapping
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import keras
import numpy as np
import polars as pl

from kbzoo.src.ingest import storage
from kbzoo.src.ingest.dataset import Dataset
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.settings import Settings, UntimedOverrides, checked
from kbzoo.src.zoo.training import tune_files
from kbzoo.src.zoo.training.data import TrainingData
from kbzoo.src.zoo.training.devices import Devices
from kbzoo.src.zoo.training.embeddings import EmbeddingFit
from kbzoo.src.zoo.training.memory import check_memory
from kbzoo.src.zoo.training.presets import choose_settings

if TYPE_CHECKING:
    import optuna

log = logging.getLogger("kbzoo")
TRIAL_SHARE = 1 / 6  # of the budget, for the steps of a trial whose length the user left open
PROBE_STEPS = 12
_CHOICES: dict[str, tuple[float, ...]] = {
    "learning_rate": (0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7),
    "negatives": (256, 1024, 2048),
    "negative_power": (0.0, 0.25, 0.5, 0.75),
    "tau": (0.03, 0.1, 0.25, 0.5, 1.0),
    "n3": (0.0, 0.003, 0.01, 0.02, 0.05, 0.1, 0.2),
    "l2": (0.0, 0.01, 0.03, 0.1, 0.3, 1.0),
    "relation_weight": (0.0, 0.03, 0.1, 0.3, 1.0, 2.0),
}


class Tuning(NamedTuple):
    file: Path
    settings: dict[str, Any]  # as written to `file`
    valid_mrr: float
    preset_mrr: float | None  # None if the preset's own trial diverged
    trials: pl.DataFrame  # `trial`, `state`, `valid_mrr` and the searched settings


def tune(
    dataset: Dataset | str | Path = "dataset",
    *,
    time: float,
    out: str | Path = "tuned.toml",
    trials: int | None = None,
    **settings: Unpack[UntimedOverrides],
) -> Tuning:
    """Search for the settings with the best validation MRR. The same call again goes on with the search.

    Args:
        dataset: what `ingest` returned, or its folder.
        time: the budget in seconds.
        out: the file that gets the best settings, for `fit --config`.
        trials: stop sooner, after this many more trials.
        **settings: fields of `Settings` to hold fixed, as for `fit`.
    """
    checked({"time": time})
    deadline, fixed, out = monotonic() + time, checked(settings), Path(out)
    if trials is not None and trials < 1:
        raise KbzooError(f"trials must be at least 1, not {trials}")
    try:
        import optuna  # noqa: F401
    except ImportError:
        raise KbzooError('tune needs Optuna. In a clone of kbzoo, run: pip install ".[tune]"') from None
    tune_files.check_replaceable(out)
    data = TrainingData.of(dataset if isinstance(dataset, Dataset) else Dataset(dataset))
    if not (len(data.graph) and len(data.valid)):
        raise KbzooError("tune needs training and validation facts, and this dataset lacks one or the other")

    search = _Search(data, fixed, out, deadline)
    log.addFilter(_is_not_progress)
    try:
        with storage.full_disk_explained(out.resolve().parent):
            search.choose_epochs(time)
            search.run(trials)
    finally:
        log.removeFilter(_is_not_progress)
    return search.result()


def _is_not_progress(record: logging.LogRecord) -> bool:
    """Hide a fit's lines of progress, since the search logs one line for each trial."""
    return record.module != "callbacks"


def search_space(preset: Settings, fixed: Mapping[str, Any]) -> dict[str, list[float]]:
    """The values to try, in order and with the preset's among them. A term that the preset omits stays off."""
    unused = {name for name in ("n3", "l2", "relation_weight") if not getattr(preset, name)}
    unused |= {"tau"} if preset.text == "none" else set()
    sizes = {name: getattr(preset, name) for name in ("dimension", "batch_size")}
    choices = _CHOICES | {name: (size // 2, size * 2) for name, size in sizes.items()}
    return {
        name: sorted({*values, getattr(preset, name)})
        for name, values in choices.items()
        if name not in fixed and name not in unused
    }


class _Search:
    """An Optuna study whose parameters are positions in `space`, so that the sampler knows their order."""

    def __init__(self, data: TrainingData, fixed: dict[str, Any], out: Path, deadline: float) -> None:
        import optuna

        self.data, self.fixed, self.out, self.deadline, self.devices = data, fixed, out, deadline, Devices()
        self.preset = choose_settings(data, fixed)
        if not len(data.of_relations(data.valid, self.preset.target)):
            raise KbzooError("no validation fact has a target relation, so there is nothing to tune by")
        check_memory(data, self.preset)
        self.space = search_space(self.preset, fixed)
        if not self.space:
            raise KbzooError("every setting that tune searches is held fixed")
        parts = [zlib.crc32(part.tobytes()) for part in (data.graph.facts, data.valid, data.text.graph.facts)]
        search = json.dumps([parts, dataclasses.asdict(self.preset), self.space])
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        pruner = optuna.pruners.MedianPruner(n_startup_trials=2, n_warmup_steps=4)
        self.study = tune_files.open_study(out, f"{zlib.crc32(search.encode()):08x}", pruner)
        # The same seed would make a resumed search repeat its first trials.
        seed = self.preset.seed + len(self.study.trials)
        # A killed search leaves a trial RUNNING, and with `constant_liar` the sampler would avoid its settings.
        self.study.sampler = optuna.samplers.TPESampler(n_startup_trials=5, seed=seed, constant_liar=False)

    def choose_epochs(self, seconds: float) -> None:
        """Settle the length of every trial, those of later calls included."""
        if finished := self._finished():
            log.info("Going on from %d earlier trials", len(finished))
            return
        epochs = whole = self.preset.epochs or 1
        if "epochs" not in self.fixed:
            probe = _Probe()
            EmbeddingFit(self.data, self.preset, self.devices).run([probe])
            # The first trial will take about as long as the probe did to build and compile its model.
            spare = self.deadline - monotonic() - (monotonic() - probe.times[0])
            epochs = int(np.clip(min(seconds * TRIAL_SHARE, spare / 3) / probe.seconds_per_epoch(), 1, whole))
        if epochs < whole:
            log.info("To fit the budget, a trial has %d epochs where a fit has %d", epochs, whole)
        self.study.set_user_attr("epochs", epochs)

    def _finished(self) -> list[optuna.trial.FrozenTrial]:
        """The trials that completed or were pruned, and not those that the deadline or a signal cut short."""
        return [trial for trial in self.study.trials if trial.state.name in ("COMPLETE", "PRUNED")]

    def _values(self, positions: Mapping[str, int]) -> dict[str, Any]:
        return {name: values[positions[name]] for name, values in self.space.items()}

    def run(self, trials: int | None) -> None:
        from optuna.distributions import IntDistribution
        from optuna.trial import TrialState

        distributions: dict[str, Any] = {n: IntDistribution(0, len(v) - 1) for n, v in self.space.items()}
        done = 0
        while monotonic() < self.deadline and done != trials:
            if not self._finished() and not self.study.get_trials(states=[TrialState.WAITING]):
                self.study.enqueue_trial({n: v.index(getattr(self.preset, n)) for n, v in self.space.items()})
            trial, done = self.study.ask(distributions), done + 1
            state, mrr = self._train(trial)
            self.study.tell(trial, mrr, TrialState[state])
            if mrr is not None:
                best = self.study.best_trial
                log.info("Trial %d: validation MRR %.3f (best %.3f)", trial.number, mrr, best.value)
                if best.number == trial.number:
                    self.result()
            gc.collect()

    def _train(self, trial: optuna.Trial) -> tuple[str, float | None]:
        """The trial's state, and its MRR if it ran to the end."""
        epochs = self.study.user_attrs["epochs"]
        settings = choose_settings(self.data, {**self.fixed, **self._values(trial.params), "epochs": epochs})
        try:
            check_memory(self.data, settings)
            embeddings = EmbeddingFit(self.data, settings, self.devices)
            referee = _Referee(trial, embeddings.validation.history, self.deadline)
            embeddings.run([referee])
        except KbzooError as error:
            log.info("Trial %d: %s", trial.number, error)
            return "PRUNED", None
        if referee.state != "COMPLETE":
            log.info("Trial %d: %s", trial.number, "pruned" if referee.state == "PRUNED" else "out of time")
            return referee.state, None
        return "COMPLETE", max(mark["valid_mrr"] for mark in embeddings.validation.history)

    def result(self) -> Tuning:
        """Write the best settings so far."""
        finished = self._finished()
        if not any(trial.state.name == "COMPLETE" for trial in finished):
            raise KbzooError("no trial ran to its end: give a longer --time, or fewer --epochs")
        best = self.study.best_trial
        settings = {"model": self.preset.model, **self.fixed, **self._values(best.params)}
        note = f"Validation MRR {self.study.best_value:.4f} after {self.study.user_attrs['epochs']} epochs"
        tune_files.write_config(self.out, settings, f"{note}, without evidence.")
        rows = [
            {"trial": t.number, "state": t.state.name.lower(), "valid_mrr": t.value, **self._values(t.params)}
            for t in finished
        ]
        table = pl.DataFrame(rows, infer_schema_length=None)
        # Optuna gives a pruned trial the last value that it reported.
        preset_mrr = finished[0].value if finished[0].state.name == "COMPLETE" else None
        return Tuning(self.out, settings, self.study.best_value, preset_mrr, table)


class _Referee(keras.callbacks.Callback):
    """Reports each validation mark, and stops a trial that is behind the others or out of time."""

    def __init__(self, trial: optuna.Trial, history: list[dict[str, Any]], deadline: float) -> None:
        super().__init__()
        self.trial, self.history, self.deadline = trial, history, deadline
        self.state, self.reported = "COMPLETE", 0

    def on_train_batch_end(self, batch: int, logs: dict[str, Any] | None = None) -> None:
        if self.model.stop_training:
            return
        if len(self.history) > self.reported:
            self.reported = len(self.history)
            self.trial.report(self.history[-1]["valid_mrr"], self.reported)
            if self.trial.should_prune():
                self.state, self.model.stop_training = "PRUNED", True
                return
        if monotonic() > self.deadline:
            self.state, self.model.stop_training = "FAIL", True


class _Probe(keras.callbacks.Callback):
    """Times a few steps. The median passes over compilation and validation."""

    def __init__(self) -> None:
        super().__init__()
        self.times = [monotonic()]

    def on_train_batch_end(self, batch: int, logs: dict[str, Any] | None = None) -> None:
        self.times.append(monotonic())
        self.model.stop_training |= len(self.times) > PROBE_STEPS

    def seconds_per_epoch(self) -> float:
        return float(np.median(np.diff(self.times)) * self.params["steps"])
