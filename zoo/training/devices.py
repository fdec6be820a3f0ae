"""Where a fit runs."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import tensorflow as tf

from kbzoo.src.ingest.errors import KbzooError, did_you_mean
from kbzoo.src.zoo import runtime
from kbzoo.src.zoo.training.batches import Batches

STRATEGIES = ("single", "mirrored", "multi-worker")


class Devices:
    """`device` is auto, cpu, gpu or gpu:N. `strategy` is single, mirrored or multi-worker."""

    def __init__(self, device: str = "auto", strategy: str = "single") -> None:
        self.kind = _claim(device.lower())
        self.is_chief = True
        if strategy == "single":
            self.strategy = tf.distribute.get_strategy()
        elif strategy == "mirrored":
            self.strategy = tf.distribute.MirroredStrategy(tf.config.list_logical_devices(self.kind))
        elif strategy == "multi-worker":
            self.is_chief, self.strategy = _is_chief(), tf.distribute.MultiWorkerMirroredStrategy()
        else:
            raise KbzooError(f"unknown strategy {strategy!r}: {did_you_mean(strategy, STRATEGIES)}")
        self.replicas: int = self.strategy.num_replicas_in_sync
        if self.replicas == 1:  # nothing to share out, and a strategy would refuse plain variables
            self.strategy = tf.distribute.get_strategy()
        self.many_workers = strategy == "multi-worker" and self.replicas > 1
        self.description = (
            f"{self.replicas} {self.kind} replicas" if self.replicas > 1 else f"the {self.kind}"
        )
        runtime.set_xla_flags()

    @contextmanager
    def lost_workers_explained(self) -> Iterator[None]:
        lost = (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError)
        try:
            yield
        except lost as error:
            if not self.many_workers:
                raise
            raise KbzooError("a worker was lost: start all of them again with --resume") from error

    def distribute(self, batches: Batches, step: int) -> Any:
        """The batches from `step` on, each prefetched to the device that will train on it."""
        if self.replicas > 1:
            return self.strategy.distribute_datasets_from_function(
                lambda worker: batches.dataset(step, worker.input_pipeline_id, worker.num_input_pipelines)
            )
        if self.kind == "GPU":
            return batches.dataset(step).apply(tf.data.experimental.prefetch_to_device("/gpu:0"))
        return batches.dataset(step)

    def agree(self, value: float) -> float:
        """The chief's `value`. Workers that decided from their own clocks would wait for each other forever."""
        return float(self._from_chief(tf.constant(value, tf.float64))) if self.many_workers else value

    @tf.function(autograph=False)
    def _from_chief(self, value: tf.Tensor) -> tf.Tensor:
        def share() -> tf.Tensor:
            replica = tf.distribute.get_replica_context().replica_id_in_sync_group
            return value * tf.cast(tf.equal(replica, 0), value.dtype)

        return self.strategy.reduce("SUM", self.strategy.run(share), axis=None)


def _claim(device: str) -> str:
    """Show TensorFlow only the GPUs asked for, and name the kind in use."""
    gpus = tf.config.list_physical_devices("GPU")
    choices = {"auto": gpus, "cpu": [], **({"gpu": gpus} if gpus else {})}
    choices |= {f"gpu:{number}": [gpu] for number, gpu in enumerate(gpus)}
    if device not in choices:
        message = f"device must be one of {', '.join(choices)}, not {device!r}"
        hint = 'TensorFlow sees no GPU; in a clone, `pip install ".[gpu]"` adds its CUDA libraries'
        raise KbzooError(message if gpus else f"{message}. {hint}")
    if device != "auto":
        try:
            tf.config.set_visible_devices(choices[device], "GPU")
        except RuntimeError as error:
            raise KbzooError("the device must be chosen before this process first uses TensorFlow") from error
    return "GPU" if tf.config.get_visible_devices("GPU") else "CPU"


def _is_chief() -> bool:
    try:
        config = json.loads(os.environ["TF_CONFIG"])
        chief = "chief" if "chief" in config["cluster"] else "worker"
        return bool(config["task"]["type"] == chief and config["task"]["index"] == 0)
    except (KeyError, TypeError, ValueError) as error:
        raise KbzooError(
            "multi-worker needs TF_CONFIG: JSON with this process's `task` and the `cluster`"
        ) from error
