"""Importing TensorFlow quickly, and without its start-up notes, which no logging setting turns off."""

import gc
import os
import sys
from importlib import import_module

# Keras imports these if it can, for its plots, audio files and scikit-learn wrappers: a third of the start-up.
_KERAS_EXTRAS = ("matplotlib", "scipy.signal", "sklearn")
owns_process = False  # the command sets this: no other code in its process could miss those parts of Keras


def import_tensorflow() -> None:
    if "keras" in sys.modules:
        return
    hidden = [name for name in _KERAS_EXTRAS if owns_process and name not in sys.modules]
    stderr, collecting = os.dup(2), gc.isenabled()
    gc.disable()
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
            import_module("tensorflow").get_logger().setLevel("ERROR")
            import_module("keras")
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
        for name in hidden:
            del sys.modules[name]
        if owns_process:
            gc.freeze()  # later collections, and the exit, pass over all that was imported
        if collecting:
            gc.enable()
