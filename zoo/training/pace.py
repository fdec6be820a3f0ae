"""How fast this machine is, which turns a fit's sizes into seconds."""

import os
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

# The machine whose seconds all estimates are given in. It has two cores.
FLOPS = 5e11  # of a float32 product
SERIAL_SECONDS = 0.008  # that `_serial_work` takes
SIDE = 768  # of the matrices


class Pace(NamedTuple):
    """How many times longer work takes here than on the reference machine."""

    products: float = 1.0  # of matrices
    serial: float = 1.0  # Python, and sorting
    look_ups: float = 1.0  # TensorFlow's other ops, which gain a little from more cores

    def of_mixture(self, share: float) -> float:
        """That of work which spends `share` of the reference machine's time on products."""
        return share * self.products + (1 - share) * self.look_ups


def measure_pace() -> Pace:
    """It takes about a tenth of a second."""
    matrix = tf.ones([SIDE, SIDE])
    products = _least_seconds(lambda: tf.matmul(matrix, matrix).numpy()) * FLOPS / (2 * SIDE**3)
    serial = _least_seconds(_serial_work) / SERIAL_SECONDS
    return Pace(products, serial, serial * (2 / min(os.process_cpu_count() or 2, 8)) ** 0.5)


def _serial_work() -> None:
    order = np.random.default_rng(0).permutation(2**18)
    order[order].sort()
    {str(number): [number] for number in range(20_000)}


def _least_seconds(work: Callable[[], object]) -> float:
    def seconds() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return min(seconds() for _ in range(4))
