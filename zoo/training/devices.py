"""Where a fit runs."""

import json
import os
from contextlib import AbstractContextManager, ExitStack, suppress

import tensorflow as tf

from ingest.errors import KbzooError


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
            raise KbzooError(f"strategy must be single, mirrored or multi-worker, not {strategy!r}")
        self.replicas: int = self.strategy.num_replicas_in_sync
        self.description = (
            f"the {self.kind}" if self.replicas == 1 else f"{self.replicas} {self.kind} replicas"
        )

    def scope(self) -> AbstractContextManager[object]:
        return self.strategy.scope() if self.replicas > 1 else ExitStack()


def _claim(device: str) -> str:
    """Show TensorFlow only the GPUs asked for, let their memory grow as needed, and name the kind in use."""
    gpus = tf.config.list_physical_devices("GPU")
    choices = {"auto": gpus, "cpu": [], **({"gpu": gpus} if gpus else {})}
    choices |= {f"gpu:{number}": [gpu] for number, gpu in enumerate(gpus)}
    if device not in choices:
        hint = (
            ""
            if gpus
            else '. TensorFlow sees no GPU; in a clone, `pip install ".[gpu]"` adds its CUDA libraries'
        )
        raise KbzooError(f"device must be one of {', '.join(choices)}, not {device!r}{hint}")
    if device != "auto":
        try:
            tf.config.set_visible_devices(choices[device], "GPU")
        except RuntimeError as error:
            raise KbzooError("the device must be chosen before this process first uses TensorFlow") from error
    for gpu in choices[device]:
        with suppress(RuntimeError):  # the user's program has already started it
            tf.config.experimental.set_memory_growth(gpu, True)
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
