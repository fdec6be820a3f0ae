"""Dependency paths as token ids."""

from collections.abc import Callable

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.ingest.path_syntax import TOKEN_PATTERN

UNKNOWN = 1  # 0 pads
MAX_TOKENS = 15  # seven arcs; a longer path is read up to here


def _tokens(paths: pl.Series) -> pl.Series:
    return paths.str.replace_all(TOKEN_PATTERN, "\t${1}\t").str.split("\t").list.head(MAX_TOKENS)


def vocabulary(paths: pl.Series) -> pl.Series:
    """The words and arcs of more than one path. The rest train the vector that unseen words will get."""
    counts = _tokens(paths).explode().drop_nulls().rename("word").value_counts()
    return counts.filter(pl.col("count") > 1)["word"].sort()


def token_ids(paths: pl.Series, words: pl.Series) -> np.ndarray:
    """`[paths, L]` ids, padded with 0."""
    tokens = _tokens(paths)
    lengths = tokens.list.len().to_numpy()
    ids = tokens.explode().cast(pl.Enum(words), strict=False).to_physical().cast(pl.Int32) + UNKNOWN + 1
    padded = np.zeros((len(paths), lengths.max()), np.int32)
    padded[np.arange(padded.shape[1]) < lengths[:, None]] = ids.fill_null(UNKNOWN).to_numpy()
    return padded


def graph_token_ids(paths: tf.Tensor, word_rows: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
    """`token_ids` inside a TensorFlow graph. `word_rows` gives a word's row in the vocabulary, or −1."""
    tokens = tf.strings.split(tf.strings.regex_replace(paths, TOKEN_PATTERN, "\t\\1\t"), "\t")
    ids = tokens.with_flat_values(word_rows(tokens.flat_values) + UNKNOWN + 1)
    return ids.to_tensor(shape=[None, MAX_TOKENS])
