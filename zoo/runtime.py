"""Starting TensorFlow and Keras as kbzoo needs them, without leaving anything in the environment."""

import gc
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib import import_module
from pathlib import Path

from kbzoo.src.ingest.errors import KbzooError

# Measured on a training step: oneDNN multiplies bfloat16 a third faster than XLA's default CPU library,
# whose fused reductions can be ten times slower than plain loops. An unknown flag aborts the process,
# which is why pyproject.toml holds TensorFlow to one minor version.
XLA_FLAGS = (
    "--xla_cpu_use_onednn=true --xla_cpu_experimental_onednn_custom_call=true "
    "--xla_cpu_experimental_ynn_fusion_type=individual_dot --xla_cpu_prefer_vector_width=512"
)
# TensorFlow uses oneDNN by itself only on CPUs with AVX-512 or VNNI. On one with neither, oneDNN doubles the speed of
# a product, and its allocator, which keeps its pages, takes a third off a training step.
_DEFAULTS = {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "1"}
# Keras imports these if it can, for its plots, audio files and scikit-learn wrappers: a third of the start-up.
_KERAS_EXTRAS = ("matplotlib", "scipy.signal", "sklearn")
owns_process = False  # the command sets this, since no user's code shares its process


@cache
def import_tensorflow() -> None:
    """Import Keras on TensorFlow, and let GPU memory grow as needed, where it would reserve the whole card."""
    with ExitStack() as stack:
        if "keras" not in sys.modules:
            if owns_process:
                stack.enter_context(_quick_and_quiet())
            elif os.environ.get("KERAS_BACKEND", "") not in ("", "tensorflow"):
                logging.getLogger("kbzoo").warning("kbzoo starts Keras on TensorFlow, despite KERAS_BACKEND")
        stack.enter_context(_environment("KERAS_BACKEND", "tensorflow"))
        for name, value in _DEFAULTS.items():
            stack.enter_context(_environment(name, os.environ.get(name, value)))
        if gc.isenabled():  # the import makes millions of objects, and little garbage
            gc.disable()
            stack.callback(gc.enable)
        tf = import_module("tensorflow")
        if (backend := import_module("keras").backend.backend()) != "tensorflow":
            raise KbzooError(
                f"kbzoo needs Keras on TensorFlow, and this process started it on {backend}: "
                "set KERAS_BACKEND=tensorflow before importing Keras"
            )
        for gpu in tf.config.list_physical_devices("GPU"):
            with suppress(RuntimeError, ValueError):  # the user's program has already set it up
                tf.config.experimental.set_memory_growth(gpu, True)


@cache
def set_xla_flags() -> None:
    """Compile something under our flags, unless the user has set others. XLA reads them only the first time."""
    import tensorflow as tf

    with _environment("XLA_FLAGS", os.environ.get("XLA_FLAGS", XLA_FLAGS)):
        tf.function(lambda x: x + 1, jit_compile=True, autograph=False)(tf.constant(0.0))


@contextmanager
def system_allocator() -> Iterator[None]:
    """If TensorFlow makes its first tensor in here, it gives freed memory back. oneDNN's allocator never does."""
    import tensorflow as tf

    with _environment("TF_ONEDNN_USE_SYSTEM_ALLOCATOR", "1"):
        yield
        tf.zeros(2**20)


@contextmanager
def float32_layers() -> Iterator[None]:
    """Make layers in float32 whatever the program's Keras policy. The setting `mixed_precision` is separate."""
    import keras

    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(policy)


@contextmanager
def _environment(name: str, value: str) -> Iterator[None]:
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before


@contextmanager
def _quick_and_quiet() -> Iterator[None]:
    """Hide what Keras can do without, and TensorFlow's start-up notes, which no logging setting turns off."""
    hidden = [name for name in _KERAS_EXTRAS if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    stderr = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
        for name in hidden:
            del sys.modules[name]
    logging.getLogger("tensorflow").setLevel(logging.ERROR)
    gc.freeze()  # later collections, and the exit, skip all that was imported
    gc.set_threshold(50_000)  # Tracing makes many small objects, and little garbage.
    # Commands show errors without a traceback, and filtering them slows every op.
    sys.modules["tensorflow"].debugging.disable_traceback_filtering()
    sys.modules["keras"].config.disable_traceback_filtering()
