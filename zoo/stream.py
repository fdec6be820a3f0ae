"""Numbered batches as a tf.data pipeline."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def stream(batch: Callable[[tf.Tensor], Any], start: int, stop: int, stride: int = 1) -> tf.data.Dataset:
    """`batch(number)` for each number of the range, made ahead of its use."""
    options = tf.data.Options()
    # There is nothing to tune, and freeing an iterator can wait a minute for the tuner's sleeping thread.
    options.autotune.enabled = False
    traced = tf.autograph.experimental.do_not_convert(lambda number: batch(number))
    return tf.data.Dataset.range(start, stop, stride).map(traced).prefetch(4).with_options(options)
