"""Matrices of scores, and running a TensorFlow function over many rows a batch at a time."""

import math
import time
from collections.abc import Callable
from itertools import takewhile
from typing import Any

import numpy as np
import tensorflow as tf

GONE = -1e9  # The score of a candidate that is left out. It is finite, so that it survives JSON.
IDS = tf.TensorSpec([None], tf.int32)
WORTH_TRACING = 6  # Fewer batches than this run sooner eagerly than a trace takes.


def queries_per_batch(entity_count: int) -> int:
    """An even number that keeps a matrix of scores near 30 MB, yet tall enough for a fast product."""
    return int(np.clip(2**22 // entity_count, 16, 512)) * 2


def in_batches(function: Callable[..., Any], rows: np.ndarray, size: int, deadline: float = math.inf) -> Any:
    """Call `function` with the int32 columns of `size` rows at a time, and join what it returns as arrays.

    Once the monotonic clock has passed the `deadline`, it starts no batch but the first.
    """
    starts = range(0, max(len(rows), 1), size)
    if len(starts) >= WORTH_TRACING:
        function = tf.function(function, [IDS] * rows.shape[1], autograph=False)
    columns = rows.T.astype(np.int32)
    in_time = takewhile(lambda start: not start or time.monotonic() < deadline, starts)
    results = [function(*map(tf.constant, columns[:, start : start + size])) for start in in_time]
    return tf.nest.map_structure(lambda *parts: np.concatenate(parts), *results)


def repeated(values: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
    """`[B · C]`: each of the `[B]` values, once for each of its row's `[B, C]` ids."""
    return tf.reshape(tf.broadcast_to(values[:, None], tf.shape(ids)), [-1])


def cells_of(ids: tf.Tensor) -> tf.Tensor:
    """`[B · C, 2]` row and id for `[B, C]` ids."""
    return tf.stack([repeated(tf.range(tf.shape(ids)[0]), ids), tf.reshape(ids, [-1])], axis=1)


def leave_out(scores: tf.Tensor, cells: tf.Tensor) -> tf.Tensor:
    return tf.tensor_scatter_nd_update(scores, cells, tf.fill(tf.shape(cells)[:1], GONE))


def traced_once[T](function: Callable[..., T], signature: list[Any]) -> Callable[..., T]:
    """`function`, of which all graphs share one trace. That shortens an export. Eager calls need no trace."""
    traced = tf.function(function, signature, autograph=False)
    return lambda *tensors: (function if tf.executing_eagerly() else traced)(*tensors)
