"""Strings to row numbers inside a graph, from variables alone: no table to initialise, no size limit."""

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.zoo.keyset import Groups, constant, read


def strings(values: pl.Series) -> tf.Variable:
    return constant(tf.constant(values.to_list(), tf.string))


def _fingerprints(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.to_hash_bucket_fast(texts, 2**62)


class StringIndex:
    def __init__(self, values: pl.Series) -> None:
        self.values = strings(values)
        keys = _fingerprints(read(self.values)).numpy()
        order = np.argsort(keys, kind="stable")
        self.groups, self.order = Groups(keys[order]), constant(order.astype(np.int32))
        # It is traced once for all the signatures, which shortens the export.
        self.rows = tf.function(self._rows, [tf.TensorSpec([None], tf.string)], autograph=False)

    def matches(self, texts: tf.Tensor) -> tf.Tensor:
        """`[H, 2]` (which text, row) of every equal value."""
        which, position = self.groups.rows(_fingerprints(texts))
        rows = tf.gather(read(self.order), position)
        equal = tf.gather(read(self.values), rows) == tf.gather(texts, which)
        return tf.boolean_mask(tf.stack([which, rows], axis=1), equal)

    def _rows(self, texts: tf.Tensor) -> tf.Tensor:
        """Each text's row, or −1."""
        which, rows = tf.unstack(self.matches(texts), 2, axis=1)
        return tf.maximum(tf.math.unsorted_segment_max(rows, which, tf.size(texts)), -1)
