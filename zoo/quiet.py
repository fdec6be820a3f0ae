"""Importing TensorFlow without its start-up notes, which no logging setting turns off."""

import os
import sys
from importlib import import_module


def import_tensorflow() -> None:
    if "keras" in sys.modules:
        return
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
            import_module("tensorflow").get_logger().setLevel("ERROR")
            import_module("keras")
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
