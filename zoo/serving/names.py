"""Strings to row numbers inside a graph, from variables alone: no table to initialise, no size limit."""

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.ingest.names import fold
from kbzoo.src.zoo.arrays import constant, on_host, read
from kbzoo.src.zoo.keyset import expand
from kbzoo.src.zoo.queries.names import Names

TEXTS = tf.TensorSpec([None], tf.string)
UNKNOWN, AMBIGUOUS = -1, -2
LONGEST = 1000  # bytes of a name that are folded, so that one long input cannot swell its whole batch


def strings(values: pl.Series | list[str]) -> tf.Variable:
    return constant(tf.constant(values if isinstance(values, list) else values.to_list(), tf.string))


def _fingerprints(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.to_hash_bucket_fast(texts, 2**62)


class StringIndex:
    """Finds strings by a 62-bit hash alone, which keeps the graph small. Two that differ all but never share one."""

    def __init__(self, values: pl.Series, rows: pl.Series | None = None) -> None:
        """Each value stands for its one of `rows`, or by default for its position."""
        keys = _fingerprints(tf.constant(values.to_list(), tf.string)).numpy()
        order = np.argsort(keys, kind="stable")
        self.keys = constant(keys[None, order])
        self.values = constant(
            np.append(order if rows is None else rows.to_numpy()[order], UNKNOWN).astype(np.int32)
        )

    @on_host()
    def ranges(self, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Where each text's rows start in `values`, and how many there are."""
        keys = _fingerprints(texts)[None]
        start, end = (
            tf.raw_ops.LowerBound(sorted_inputs=read(self.keys), values=k)[0] for k in (keys, keys + 1)
        )
        return start, end - start

    @on_host()
    def rows(self, texts: tf.Tensor) -> tf.Tensor:
        """Each text's row, or `UNKNOWN` or `AMBIGUOUS`."""
        start, count = self.ranges(texts)
        return tf.where(
            count == 1, tf.gather(read(self.values), start), tf.where(count == 0, UNKNOWN, AMBIGUOUS)
        )


class Folder:
    """`fold` inside a graph, from a table of what it makes of each character."""

    def __init__(self) -> None:
        codes = np.concatenate([np.arange(1, 0xD800), np.arange(0xE000, 0x30000)]).astype("<u4")
        characters = pl.Series(codes.view("<U1"))
        # The letters on both sides keep a space from being stripped.
        folded = fold("a" + characters + "a").str.slice(1).str.head(-1)
        is_changed = (folded != characters).to_numpy()
        rows = np.zeros(0x30000 + 1, np.int32)
        rows[codes[is_changed]] = 1 + np.arange(is_changed.sum())
        self.rows, self.folded = constant(rows), strings(["", *folded.filter(is_changed)])
        self.fold = tf.function(self._fold, [TEXTS], autograph=False)

    @on_host()
    def _fold(self, texts: tf.Tensor) -> tf.Tensor:
        splits, codes = tf.raw_ops.UnicodeDecode(
            input=tf.strings.substr(texts, 0, LONGEST), input_encoding="UTF-8"
        )
        each = tf.range(tf.size(codes, tf.int64) + 1)
        same = tf.raw_ops.UnicodeEncode(input_values=codes, input_splits=each, output_encoding="UTF-8")
        row = tf.gather(read(self.rows), tf.minimum(codes, self.rows.shape[0] - 1))
        characters = tf.where(row > 0, tf.gather(read(self.folded), row), same)
        rows = tf.raw_ops.RaggedTensorToTensor(
            shape=tf.constant(-1, tf.int64),
            values=characters,
            default_value="",
            row_partition_tensors=[splits],
            row_partition_types=["ROW_SPLITS"],
        )
        joined = tf.strings.regex_replace(tf.strings.reduce_join(rows, axis=1), " +", " ")
        return tf.strings.regex_replace(joined, "^ | $", "")


class NameIndex:
    """Finds an entity or a relation by id, label or alias, as `Names` does."""

    def __init__(self, names: Names, folder: Folder) -> None:
        self.folder = folder
        texts = pl.concat(names.levels).with_columns(folded=fold(pl.col("text")))
        folded = texts.filter(pl.col("folded") != "").select("folded", "row").unique().sort("row", "folded")
        self.folded = StringIndex(folded["folded"], folded["row"])
        # The exact spelling matters only where folding would not settle it.
        is_settled = (pl.col("row").n_unique().over("folded") == 1) & (pl.col("folded") != "")
        exact = texts.filter(~is_settled | (pl.col("text").str.len_bytes() > LONGEST))["text"].unique().sort()
        self.exact = StringIndex(exact, names.rows(exact).fill_null(AMBIGUOUS))
        # It is traced once for all the signatures, which shortens the export.
        self.rows = tf.function(self._rows, [TEXTS], autograph=False)

    @on_host()
    def matches(self, texts: tf.Tensor) -> tf.Tensor:
        """`[H, 2]` (which text, row) for all that have such an id, label or alias once folded."""
        which, places = expand(*self.folded.ranges(self.folder.fold(texts)))
        return tf.stack([which, tf.gather(read(self.folded.values), places)], axis=1)

    def _rows(self, texts: tf.Tensor) -> tf.Tensor:
        """Each text's row, or `UNKNOWN` or `AMBIGUOUS`."""
        exact = self.exact.rows(texts)
        return tf.where(exact == UNKNOWN, self.folded.rows(self.folder.fold(texts)), exact)
