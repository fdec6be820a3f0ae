"""A peer's side of the race: python -m benchmarks.peers.NAME prepare|fit FOLDER SETTINGS

FOLDER holds `train.npy`, `valid.npy` and `test.npy`, and `sizes.json`. `prepare` turns those into
the peer's own format, off the clock. `fit` trains ComplEx and calls `after_epoch`, until that ends the process.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

SPLITS = ("train", "valid", "test")
MARK = "referee:"  # starts the lines that are not the peer's own chatter


class Referee:
    def __init__(self) -> None:
        job, folder, settings = sys.argv[1:]
        self.preparing, self.folder = job == "prepare", Path(folder)
        self.settings: dict[str, Any] = json.loads(settings)
        self.entities, self.relations = json.loads((self.folder / "sizes.json").read_text())

    def facts(self, split: str) -> np.ndarray:
        return np.load(self.folder / f"{split}.npy")

    def after_epoch(
        self, tables: Callable[[], tuple[np.ndarray, np.ndarray]], evaluate: Callable[[], object]
    ) -> None:
        """Stop the clock and hand over the tables. Then go on, or time the peer's own evaluation and exit.

        Rows hold real parts, then imaginary parts. The relations that ask for objects come first.
        """
        _say("stop")
        entities, relations = tables()
        np.savez(self.folder / "tables.npz", entities=entities, relations=relations)
        _say("saved")
        if input() == "evaluate":
            started = time.perf_counter()
            evaluate()
            _say(str(time.perf_counter() - started))
            os._exit(0)


def _say(message: str) -> None:
    print(f"\n{MARK}{message}", flush=True)
