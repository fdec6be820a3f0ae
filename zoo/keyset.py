"""Sparse look-ups inside a TensorFlow graph, from stock ops on variables."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.zoo.arrays import Arrays, align, constant, on_host, pick, read

MIX = np.int64(0x2545F4914F6CDD1D)  # Multiplying by it, with overflow, spreads a key over all 64 bits.
_LOW = 2**31 - 1  # the bits of a key's second half
_INTS, _KEYS, _FLAGS = (tf.TensorSpec([None], dtype) for dtype in (tf.int32, tf.int64, tf.bool))


def _shared(*signature: tf.TensorSpec) -> Any:
    """Trace a function once for all the look-ups that use it, which shortens every fit and export."""
    return tf.function(input_signature=signature, autograph=False)


def stable_order(*columns: np.ndarray) -> np.ndarray:
    """The rows in the order of these columns of integers from 0, with ties as they come.

    NumPy sorts values many times faster than it finds their order, so each value carries its row in its last bits.
    """
    count = len(columns[0])
    bits, order = count.bit_length(), None
    keys = np.zeros(count, np.int64)
    for column in columns:
        keys *= int(column.max(initial=0)) + 1
        keys += column
    for shift in range(0, max(int(keys.max(initial=0)).bit_length(), 1), 63 - bits):
        packed = keys >> shift if order is None else keys[order] >> shift
        packed &= 2 ** (63 - bits) - 1
        packed <<= bits
        packed |= np.arange(count, dtype=np.int32)
        packed.sort()
        packed &= 2**bits - 1
        order = packed.astype(np.int32) if order is None else order[packed]
    assert order is not None
    return order


def starts_of_runs(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values starts, and then their number."""
    is_first = np.ones(len(values) + 1, bool)
    is_first[1:-1] = values[1:] != values[:-1]
    return np.flatnonzero(is_first).astype(np.int32)


@_shared(_INTS, _INTS)
def expand(starts: tf.Tensor, counts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """All positions of the ranges `[start, start + count)`, as (which range, position)."""
    ends, total = tf.cumsum(counts), tf.reduce_sum(counts)
    which = tf.cumsum(tf.math.unsorted_segment_sum(tf.ones_like(ends), ends, total + 1)[:-1])
    return which, tf.range(total) + pick(starts + counts - ends, which)


def first_occurrences(keys: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Where each distinct key first occurs, and which of the distinct keys each one is."""
    distinct, which = tf.unique(keys)
    return tf.math.unsorted_segment_min(tf.range(tf.size(which)), which, tf.size(distinct)), which


def filter_size(key_count: int) -> int:
    return 1 << min(max(8 * key_count, 2).bit_length(), 26)


def _slots(high: tf.Tensor, low: tf.Tensor, size: Any) -> tf.Tensor:
    """Keys with one first half get slots near each other, which a batch of them finds in the CPU's cache."""
    return tf.bitwise.bitwise_and(tf.cast(tf.bitwise.right_shift(high * MIX, 32), tf.int32) + low, size - 1)


def _slots_of(keys: tf.Tensor, size: Any) -> tf.Tensor:
    low = tf.cast(tf.bitwise.bitwise_and(keys, _LOW), tf.int32)
    return _slots(tf.bitwise.right_shift(keys, 31), low, size)


@on_host()
def key_arrays(sorted_keys: np.ndarray) -> dict[str, Any]:
    """The tables of a `KeySet`."""
    present = np.zeros(filter_size(len(sorted_keys)), bool)
    for part in np.array_split(sorted_keys, len(sorted_keys) // 2**18 + 1):
        present[_slots_of(tf.constant(part, tf.int64), len(present)).numpy()] = True
    return {"keys": np.append(sorted_keys, np.iinfo(np.int64).max), "filter": present}


class KeySet(NamedTuple):
    """Finds int64 keys among sorted ones. A hashed filter rules out most absent keys before the search."""

    keys: tf.Variable
    filter: tf.Variable

    @classmethod
    def of(cls, arrays: Arrays) -> KeySet:
        return cls(constant(arrays["keys"]), constant(arrays["filter"]))

    def find(self, keys: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Which of `keys` are in the set, and their ranks in it."""
        return _find(read(self.keys), read(self.filter), keys)

    def find_among(self, high: tf.Tensor, low: tf.Tensor, wanted: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """`find` for the keys of `[B]` first halves and their `wanted` `[B, n]` second ones, counted row by row."""
        slots = _slots(tf.cast(high, tf.int64)[:, None], low, self.filter.shape[0])
        likely = _true(tf.reshape(pick(read(self.filter), slots) & wanted, [-1]))
        keys = key(pick(high, likely // low.shape[1]), pick(tf.reshape(low, [-1]), likely))
        return _search(read(self.keys), likely, keys)


@_shared(_KEYS, _FLAGS, _KEYS)
def _find(known: tf.Tensor, filter: tf.Tensor, keys: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    # F and CAKE run this on a GPU, which has no kernel to `pick` booleans.
    likely = _true(tf.gather(filter, _slots_of(keys, tf.size(filter))))
    return _search(known, likely, pick(keys, likely))


def _search(known: tf.Tensor, places: tf.Tensor, keys: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    ranks = tf.raw_ops.LowerBound(sorted_inputs=known[None], values=keys[None])[0]
    found = tf.where(pick(known, ranks) == keys)[:, 0]
    return pick(places, found), pick(ranks, found)


def _true(mask: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.where(mask)[:, 0], tf.int32)


def group_arrays(sorted_keys: np.ndarray) -> dict[str, Any]:
    """The tables of `Groups`."""
    starts = starts_of_runs(sorted_keys)
    return {**key_arrays(sorted_keys[starts[:-1]]), "starts": starts}


class Groups:
    """Rows of a table, grouped by a sorted int64 key that may repeat."""

    def __init__(self, arrays: Arrays) -> None:
        self.keys, self.starts = KeySet.of(arrays), constant(arrays["starts"])

    def ranges(self, ranks: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The first row of the keys with these ranks, and how many each has."""
        starts = read(self.starts)
        first = pick(starts, ranks)
        return first, pick(starts, ranks + 1) - first

    def rows(
        self, found: tf.Tensor, ranks: tf.Tensor, limit: int | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """For what `keys` found: every match, or each key's first `limit`, as (which key, row)."""
        starts, counts = self.ranges(ranks)
        which, rows = expand(starts, counts if limit is None else tf.minimum(counts, limit))
        return pick(found, which), rows


def key(high: Any, low: Any) -> Any:
    """One int64 for each pair of int32 values, from arrays or from tensors."""
    if isinstance(high, np.ndarray):
        keys = high.astype(np.int64)
        keys <<= 31
        keys += low
        return keys
    return tf.cast(high, tf.int64) * 2**31 + tf.cast(low, tf.int64)


class Lookup:
    """A value, or a row of values, for each of some sorted int64 keys. Any other key gets zeros."""

    def __init__(self, sorted_keys: np.ndarray, values: np.ndarray) -> None:
        self.keys = KeySet.of(key_arrays(sorted_keys))
        self.values = constant(values)

    def __call__(self, keys: tf.Tensor) -> tf.Tensor:
        return spread(self.values, *self.keys.find(keys), tf.size(keys))


class PairIndex:
    """Look-ups by a pair of entities, or by that and a relation, in the arrays that `pair_arrays` gives."""

    def __init__(self, arrays: Arrays) -> None:
        self.pairs = KeySet.of(key_arrays(arrays["pair_keys"]))
        self.facts = KeySet.of(key_arrays(arrays["fact_keys"]))

    def of_pairs(self, table: tf.Variable, subject: tf.Tensor, object: tf.Tensor) -> tf.Tensor:
        """Each pair's row of `table`, or zeros."""
        return spread(table, *self.pairs.find(key(subject, object)), tf.size(subject))

    def of_facts(
        self, table: tf.Variable, subject: tf.Tensor, relation: tf.Tensor, object: tf.Tensor
    ) -> tf.Tensor:
        """Each fact's row of `table`, or zeros."""
        paired, pair = self.pairs.find(key(subject, object))
        found, rows = self.facts.find(key(pair, pick(relation, paired)))
        return spread(table, pick(paired, found), rows, tf.size(subject))


def pair_arrays(pairs: pl.DataFrame, facts: pl.DataFrame) -> dict[str, np.ndarray]:
    """For distinct `pairs`, and `facts` among them. Both are sorted by `subject`, `object` and any `relation`."""
    own, of_facts = (key(rows["subject"].to_numpy(), rows["object"].to_numpy()) for rows in (pairs, facts))
    return {"pair_keys": own, "fact_keys": key(np.searchsorted(own, of_facts), facts["relation"].to_numpy())}


def spread(table: tf.Variable, places: tf.Tensor, rows: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """`size` rows of zeros, with these `rows` of `table` at these `places`."""
    return tf.scatter_nd(places[:, None], tf.gather(read(table), rows), [size, *table.shape[1:]])


class MultiMap:
    """The values that each pair of a first and a second number has."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        with tf.init_scope():  # it may be built on first use, while a function is being traced
            self.groups, self.values = Groups(arrays), constant(arrays["values"])

    @classmethod
    def of(cls, first: np.ndarray, second: np.ndarray, values: np.ndarray) -> MultiMap:
        order = stable_order(first, second)
        with tf.init_scope():
            return cls(
                align(
                    {**group_arrays(key(first, second)[order]), "values": np.ascontiguousarray(values)[order]}
                )
            )

    @on_host()
    def cells(self, first: tf.Tensor, second: tf.Tensor, limit: int | None = None) -> tf.Tensor:
        """`[H, 2]` positions in the batch and their values, in order, for indexing a matrix of scores."""
        which, rows = self.groups.rows(*self.groups.keys.find(key(first, second)), limit)
        return tf.stack([which, pick(read(self.values), rows)], axis=1)

    @on_host()
    def counts(self, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        found, ranks = self.groups.keys.find(key(first, second))
        return tf.math.unsorted_segment_sum(self.groups.ranges(ranks)[1], found, tf.size(first))


def all_cells(maps: Sequence[MultiMap], first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """The `cells` of each of the `maps` in turn."""
    return tf.concat([tf.zeros([0, 2], tf.int32), *(values.cells(first, second) for values in maps)], 0)
