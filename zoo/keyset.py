"""Sparse look-ups inside a TensorFlow graph, from stock ops on variables."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import polars as pl
import tensorflow as tf

MIX = np.int64(0x2545F4914F6CDD1D)  # Multiplying by it, with overflow, spreads a key over all 64 bits.


def read(variable: Any) -> tf.Tensor:
    """A variable's value without a copy. Gathering from the variable itself would make later reads copy."""
    return tf.convert_to_tensor(variable.value if isinstance(variable, keras.Variable) else variable)


def constant(values: np.ndarray) -> tf.Variable:
    """Data for a graph. A variable is saved beside the graph, whose own size is limited to 2 GB."""
    return tf.Variable(values, trainable=False)


def stable_order(keys: np.ndarray) -> np.ndarray:
    """As a stable `np.argsort`, several times faster on millions of keys."""
    return pl.DataFrame({"key": keys}).with_row_index().sort("key", maintain_order=True)["index"].to_numpy()


def expand(starts: tf.Tensor, counts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """All positions of the ranges `[start, start + count)`, as (which range, position)."""
    ends, total = tf.cumsum(counts), tf.reduce_sum(counts)
    which = tf.cumsum(tf.math.unsorted_segment_sum(tf.ones_like(ends), ends, total + 1)[:-1])
    return which, tf.range(total) + tf.gather(starts + counts - ends, which)


def first_occurrences(keys: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Where each distinct key first occurs, and which of the distinct keys each one is."""
    distinct, which = tf.unique(keys)
    return tf.math.unsorted_segment_min(tf.range(tf.size(which)), which, tf.size(distinct)), which


class KeySet(keras.layers.Layer):
    """Finds int64 keys among `size` sorted ones. A hashed filter rules out most absent keys before the search."""

    def __init__(self, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.slots = 1 << min(max(8 * size, 2).bit_length(), 28)
        self.keys = self.add_weight((size + 1,), "zeros", "int64", trainable=False, name="keys")
        self.filter = self.add_weight((self.slots,), "zeros", "bool", trainable=False, name="filter")

    @classmethod
    def of(cls, keys: np.ndarray) -> KeySet:
        keyset = cls(len(keys))
        keyset.fill(keys)
        return keyset

    def fill(self, keys: np.ndarray) -> None:
        present = np.zeros(self.slots, bool)
        present[self._slot(tf.constant(keys, tf.int64)).numpy()] = True
        self.keys.assign(np.append(keys, np.iinfo(np.int64).max))
        self.filter.assign(present)

    def _slot(self, keys: tf.Tensor) -> tf.Tensor:
        return tf.bitwise.bitwise_and(tf.bitwise.right_shift(keys * MIX, 32), self.slots - 1)

    def find(self, keys: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Which of `keys` are in the set, and their ranks in it."""
        likely = tf.cast(tf.where(tf.gather(read(self.filter), self._slot(keys)))[:, 0], tf.int32)
        keys, known = tf.gather(keys, likely), read(self.keys)
        ranks = tf.raw_ops.LowerBound(sorted_inputs=known[None], values=keys[None])[0]
        found = tf.where(tf.gather(known, ranks) == keys)[:, 0]
        return tf.gather(likely, found), tf.gather(ranks, found)


class Groups:
    """Rows of a table, grouped by a sorted int64 key that may repeat."""

    def __init__(self, sorted_keys: np.ndarray) -> None:
        starts = np.flatnonzero(np.diff(sorted_keys, prepend=-1))
        self.keys = KeySet.of(sorted_keys[starts])
        self.starts = constant(np.append(starts, len(sorted_keys)).astype(np.int32))

    def _ranges(self, keys: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        found, ranks = self.keys.find(keys)
        starts = tf.gather(read(self.starts), ranks)
        return found, starts, tf.gather(read(self.starts), ranks + 1) - starts

    def rows(self, keys: tf.Tensor, limit: int | None = None) -> tuple[tf.Tensor, tf.Tensor]:
        """Every match, or each key's first `limit`, as (which key, row)."""
        found, starts, counts = self._ranges(keys)
        which, rows = expand(starts, counts if limit is None else tf.minimum(counts, limit))
        return tf.gather(found, which), rows

    def sizes(self, keys: tf.Tensor) -> tf.Tensor:
        found, _, counts = self._ranges(keys)
        return tf.math.unsorted_segment_sum(counts, found, tf.size(keys))


def key(high: Any, low: Any) -> Any:
    """One int64 for each pair of int32 values, from arrays or from tensors."""
    if isinstance(high, np.ndarray):
        return high.astype(np.int64) * 2**31 + low
    return tf.cast(high, tf.int64) * 2**31 + tf.cast(low, tf.int64)


class Lookup:
    """A value, or a row of values, for each of some sorted int64 keys. Any other key gets zeros."""

    def __init__(self, sorted_keys: np.ndarray, values: np.ndarray) -> None:
        self.keys = KeySet.of(sorted_keys)
        self.values = constant(values)

    def __call__(self, keys: tf.Tensor) -> tf.Tensor:
        return spread(self.values, *self.keys.find(keys), tf.size(keys))


class PairIndex:
    """Look-ups by a pair of entities, or by that and a relation, in the arrays that `pair_arrays` gives."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.pairs = KeySet.of(arrays["pair_keys"])
        self.facts = KeySet.of(arrays["fact_keys"])

    def of_pairs(self, table: tf.Variable, subject: tf.Tensor, object: tf.Tensor) -> tf.Tensor:
        """Each pair's row of `table`, or zeros."""
        return spread(table, *self.pairs.find(key(subject, object)), tf.size(subject))

    def of_facts(
        self, table: tf.Variable, subject: tf.Tensor, relation: tf.Tensor, object: tf.Tensor
    ) -> tf.Tensor:
        """Each fact's row of `table`, or zeros."""
        paired, pair = self.pairs.find(key(subject, object))
        found, rows = self.facts.find(key(pair, tf.gather(relation, paired)))
        return spread(table, tf.gather(paired, found), rows, tf.size(subject))


def pair_arrays(pairs: pl.DataFrame, facts: pl.DataFrame) -> dict[str, np.ndarray]:
    """For distinct `pairs`, and `facts` among them. Both are sorted by `subject`, `object` and any `relation`."""
    own, of_facts = (key(rows["subject"].to_numpy(), rows["object"].to_numpy()) for rows in (pairs, facts))
    return {"pair_keys": own, "fact_keys": key(np.searchsorted(own, of_facts), facts["relation"].to_numpy())}


def spread(table: tf.Variable, places: tf.Tensor, rows: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """`size` rows of zeros, with these `rows` of `table` at these `places`."""
    return tf.scatter_nd(places[:, None], tf.gather(read(table), rows), [size, *table.shape[1:]])


class MultiMap:
    """The values that rows of (first, second, value) give to each (first, second)."""

    def __init__(self, rows: np.ndarray) -> None:
        keys = key(rows[:, 0], rows[:, 1])
        order = stable_order(keys)
        with tf.init_scope():  # it may be built on first use, while a function is being traced
            self.groups = Groups(keys[order])
            self.values = constant(rows[order, 2])

    def cells(self, first: tf.Tensor, second: tf.Tensor, limit: int | None = None) -> tf.Tensor:
        """`[H, 2]` positions in the batch and their values, in order, for indexing a matrix of scores."""
        which, rows = self.groups.rows(key(first, second), limit)
        return tf.stack([which, tf.gather(read(self.values), rows)], axis=1)

    def counts(self, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        return self.groups.sizes(key(first, second))
