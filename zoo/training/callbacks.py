"""The schedule, validation, early stopping and progress of a fit."""

import logging
import math
import time
from collections.abc import Callable
from typing import Any

import keras
from tqdm import tqdm

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.arrays import read
from kbzoo.src.zoo.models.model import KnowledgeModel

log = logging.getLogger("kbzoo")
Logs = dict[str, Any]
DECAY_STARTS = 0.5
CLEARLY_BELOW = 0.97  # of the best MRR. A plateau is no reason to stop: the decay may still lift it
LINE_SECONDS = 3  # between two lines of progress, at least
FIRST_CHECK = 3.0  # Under a time budget, no mark is validated in the first this many seconds.
CHECKS = 12  # validations in a whole schedule
CHECKING_SHARE = 0.05  # Marks are skipped so that validation takes at most this share of a time budget.


class Schedule(keras.callbacks.Callback):
    """Holds the learning rate for half of `steps` or `seconds`, lowers it linearly to zero, and stops.

    Given both, whichever runs out first counts. It also stops once, when `progress` reaches `pause`.

    `agree` replaces a worker's figure with the chief's. The rate rises over the first `warm_up` of the schedule.
    """

    def __init__(
        self,
        rate: float,
        steps: int | None,
        seconds: float | None,
        warm_up: float = 0,
        agree: Callable[[float], float] = float,
    ) -> None:
        super().__init__()
        self.rate, self.steps, self.seconds, self.warm_up, self.agree = rate, steps, seconds, warm_up, agree
        self.step, self.elapsed, self.progress = 0, 0.0, 0.0
        self.pause = 1.0

    def on_train_begin(self, logs: Logs | None = None) -> None:
        self.started, self.compiling, self.share = time.monotonic() - self.elapsed, True, -1.0
        self._set_rate()

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        if not math.isfinite(logs["loss"]):
            raise KbzooError(
                f"the loss became {logs['loss']} at step {self.step + 1}: "
                f"try a learning_rate below {self.rate:g}, or a smaller scale"
            )
        if self.compiling:  # The first step's compilation comes off the budget, and is not progress.
            lost, self.compiling = time.monotonic() - self.started - self.elapsed, False
            self.started += lost
            self.seconds = self.seconds and max(self.seconds - lost, self.seconds / 2)
        self.step, self.elapsed = self.step + 1, time.monotonic() - self.started
        by_clock = self.agree(min(self.elapsed / self.seconds, 1)) if self.seconds else 0
        self.progress = max(self.step / self.steps if self.steps else 0, by_clock)
        self._set_rate()
        self.model.stop_training |= self.progress >= self.pause

    def _set_rate(self) -> None:
        rising = self.progress / self.warm_up if self.warm_up else 1
        share = round(min(rising, (1 - self.progress) / (1 - DECAY_STARTS), 1), 2)
        if share != self.share:  # setting it costs a tenth of a quick step
            self.share, self.model.optimizer.learning_rate = share, self.rate * share


class Validation(keras.callbacks.Callback):
    """At even marks of the schedule, copies the weights into `snapshot` and calls `measure` for its MRR.

    Keeps the best weights, and leaves them in `snapshot`. Stops after `patience` marks clearly below the best,
    counted once the rate decays. Without `measure`, the last weights count as the best.

    Later callbacks find `loss` and `val_mrr` in an epoch's logs. The step does not feed Keras's own tracker.
    """

    def __init__(
        self, schedule: Schedule, snapshot: KnowledgeModel, measure: Callable[[], float] | None, patience: int
    ) -> None:
        super().__init__()
        self.schedule, self.snapshot, self.measure, self.patience = schedule, snapshot, measure, patience
        self.history: list[Logs] = []
        self.best: list[Any] = []
        self.before_fold: list[Any] = []  # the best weights from before the hidden fold joined the batches
        self.first = 0  # the first mark since the fold joined; earlier marks cannot be the best
        self.losses: list[float] = []  # since the last mark
        self.epoch_losses: list[float] = []
        self.next_check = FIRST_CHECK

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        self.losses.append(float(logs["loss"]))
        self.epoch_losses.append(self.losses[-1])
        last = self.history[-1]["progress"] if self.history else 0
        schedule = self.schedule
        at_mark = int(schedule.progress * CHECKS) > int(last * CHECKS)
        if at_mark and (not schedule.seconds or schedule.agree(float(schedule.elapsed > self.next_check))):
            started = time.monotonic()
            self.check()
            self.next_check = schedule.elapsed + (time.monotonic() - started) / CHECKING_SHARE

    def check(self) -> None:
        weights = [read(weight) for weight in self.model.model.weights]  # which the snapshot then shares
        self.snapshot.set_weights(weights)
        schedule = self.schedule
        mrr = schedule.agree(self.measure()) if self.measure else None
        if mrr is None or all(mrr >= record["valid_mrr"] for record in self.history[self.first :]):
            self.best = weights
        self.snapshot.set_weights(self.best)  # Worse weights would be one more copy to hold.
        loss, self.losses = sum(self.losses) / len(self.losses), []
        position = {"step": schedule.step, "seconds": schedule.elapsed, "progress": schedule.progress}
        self.history.append({**position, "loss": loss, "valid_mrr": mrr})
        if mrr is not None:
            best = max(reversed(self.history[self.first :]), key=lambda record: record["valid_mrr"])
            since = (mark for mark in self.history if mark["progress"] > max(best["progress"], DECAY_STARTS))
            waited = sum(mark["valid_mrr"] < CLEARLY_BELOW * best["valid_mrr"] for mark in since)
            if waited >= self.patience and schedule.progress < 1:
                log.info("Ending early: validation MRR stays below its best, %.3f", best["valid_mrr"])
                self.model.stop_training = True

    def admit_fold(self) -> None:
        """Keep the best weights so far, and go back to them if the latest are clearly worse."""
        marks = [mark["valid_mrr"] or 0 for mark in self.history]
        if marks[-1] < CLEARLY_BELOW * max(marks):
            self.model.model.set_weights(self.best)
        self.before_fold = self.best
        self.first = len(self.history)

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        logs["loss"] = sum(self.epoch_losses) / len(self.epoch_losses)
        self.epoch_losses.clear()
        if self.history and self.measure:
            logs["val_mrr"] = self.history[-1]["valid_mrr"]

    def on_train_end(self, logs: Logs | None = None) -> None:
        if self.losses:  # stopped between marks, or the last was skipped
            self.check()
        self.snapshot.set_weights(self.best)


class Progress(keras.callbacks.Callback):
    """A bar on stderr with loss, validation MRR and time left; off a terminal, a line per validation."""

    def __init__(self, schedule: Schedule, validation: Validation) -> None:
        super().__init__()
        self.schedule, self.validation = schedule, validation

    def on_train_begin(self, logs: Logs | None = None) -> None:
        layout = "fit {percentage:3.0f}% |{bar:20}| {remaining} left{postfix}"
        self.bar = tqdm(total=1, initial=self.schedule.progress, bar_format=layout, disable=None, smoothing=0)
        self.shown, self.quiet_until = len(self.validation.history), self.schedule.elapsed + LINE_SECONDS

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        history, schedule = self.validation.history, self.schedule
        status = f"loss {logs['loss']:.3f}"
        if history and history[-1]["valid_mrr"] is not None:
            status += f", validation MRR {history[-1]['valid_mrr']:.3f}"
        if not self.bar.disable:
            self.bar.set_postfix_str(status, refresh=False)
            self.bar.update(schedule.progress - self.bar.n)
        elif len(history) > self.shown and schedule.elapsed > self.quiet_until:
            self.shown, self.quiet_until = len(history), schedule.elapsed + LINE_SECONDS
            left = schedule.elapsed * (1 / schedule.progress - 1)
            log.info("fit %3.0f%%: %s, %.0f s left", 100 * schedule.progress, status, left)

    def on_train_end(self, logs: Logs | None = None) -> None:
        self.bar.close()
