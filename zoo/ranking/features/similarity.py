"""Weighted links between entities that resemble each other, in the graph or in words."""

import os
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy.sparse
import tensorflow as tf
from scipy.sparse import csr_matrix as Matrix
from sparse_dot_topn import sp_matmul_topn

from kbzoo.src.zoo.batching import in_batches, queries_per_batch
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.keyset import stable_order

WORK = 4e8  # A search leaves out the commonest features to stay within this many multiplications.
STEM = 6  # A word's first letters stand for its stem, in any language.


class Links(NamedTuple):
    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray  # in (0, 1]

    def as_graph(self, entity_count: int) -> Graph:
        facts = np.stack([self.source, np.zeros_like(self.source), self.target], axis=1)
        return Graph(facts, entity_count, 1)


def _matrix(
    rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int], values: np.ndarray | None = None
) -> Matrix:
    values = np.ones(len(rows)) if values is None else values
    return Matrix((values.astype(np.float32), (rows, columns)), shape)


def _idf(matrix: Matrix) -> np.ndarray:
    return np.log((matrix.shape[0] + 1) / (matrix.getnnz(axis=0) + 0.5))


def _scaled(matrix: Matrix, columns: np.ndarray, order: int = 2) -> Matrix:
    """Weight the columns, then give each row norm 1."""
    weighted = Matrix(
        (matrix.data * columns.astype(np.float32)[matrix.indices], matrix.indices, matrix.indptr),
        matrix.shape,
    )
    norms = (weighted.power(order) @ np.ones(matrix.shape[1], np.float32)) ** (1 / order)
    weighted.data /= np.repeat(np.maximum(norms, 1e-9), np.diff(matrix.indptr))
    return weighted


def _best(left: Matrix, right: Matrix, count: int, least: float) -> Links:
    """For each row of `left`, the `count` other rows of `right` with the largest products."""
    cost = left.getnnz(axis=0).astype(np.float64) * right.getnnz(axis=0)
    order = stable_order(np.minimum(cost, WORK + 1).astype(np.int32))
    kept = np.sort(order[np.cumsum(cost[order]) <= WORK])
    if not cost[kept].any():
        return Links(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.float32))
    left, right = left[:, kept], Matrix(right[:, kept].T)
    best = sp_matmul_topn(left, right, count + 1, least, n_threads=os.process_cpu_count()).tocoo()
    other = best.row != best.col
    return Links(best.row[other], best.col[other], np.minimum(best.data[other], 1))


def similar_in_facts(graph: Graph, count: int) -> Links:
    """For each entity, the `count` that share most of its (relation, neighbour) pairs, by TF-IDF cosine."""
    # The entities that have such a pair are the answers to the opposite query.
    queries = graph.answers.arrays
    entity, shape = queries["values"], (graph.entity_count, len(queries["starts"]) - 1)
    matrix = scipy.sparse.csc_matrix(
        (np.ones(len(entity), np.float32), entity, queries["starts"]), shape
    ).tocsr()
    matrix = _scaled(matrix, _idf(matrix))
    return _best(matrix, matrix, count, 0.02)


def shared_traits(entity: np.ndarray, trait: np.ndarray, sizes: np.ndarray, count: int) -> Links:
    """For each trait, the `count` that share most entities with it, divided by the root of both their `sizes`."""
    matrix = _matrix(trait, entity, (len(sizes), entity.max(initial=0) + 1), sizes[trait] ** -0.5)
    return _best(matrix, matrix, count, 0.01)


def similar_in_meaning(vectors: np.ndarray, count: int) -> Links:
    """For each entity, the `count` whose descriptions have the closest unit `vectors`."""
    table, count = tf.constant(vectors), min(count + 1, len(vectors))

    def nearest(rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return tuple(tf.math.top_k(tf.matmul(tf.gather(table, rows), table, transpose_b=True), count))

    cosine, target = in_batches(nearest, np.arange(len(vectors))[:, None], queries_per_batch(len(vectors)))
    source = np.broadcast_to(np.arange(len(vectors))[:, None], target.shape)
    kept = (cosine > 0.1) & (source != target)
    return Links(source[kept], target[kept], np.minimum(cosine[kept], 1) ** 2)


def _words(texts: pl.Series) -> pl.DataFrame:
    words = texts.str.to_lowercase().str.extract_all(r"\p{L}+").rename("word").to_frame()
    words = words.with_row_index("entity").explode("word").drop_nulls()
    return words.with_columns(position=pl.int_range(pl.len()).over("entity"))


def _bags(entity_count: int, *frames: pl.DataFrame) -> list[Matrix]:
    """One matrix per frame of (entity, word, weight), over the same columns."""
    vocabulary = pl.Enum(pl.concat(frame["word"] for frame in frames).unique().sort())
    shape, bags = (entity_count, len(vocabulary.categories)), []
    for frame in frames:
        frame = frame.group_by("entity", "word").agg(pl.max("weight"))
        columns = frame["word"].cast(vocabulary).to_physical().to_numpy()
        bags.append(_matrix(frame["entity"].to_numpy(), columns, shape, frame["weight"].to_numpy()))
    return bags


def similar_in_letters(names: pl.Series, count: int) -> Links:
    """For each name, the `count` that share most of its runs of three letters, by TF-IDF cosine."""
    padded = pl.DataFrame({"name": " " + names + " "}).with_row_index("entity")
    places = padded.with_columns(
        place=pl.int_ranges(pl.col("name").str.len_chars().clip(3, 100) - 2)
    ).explode("place")
    (runs,) = _bags(
        len(names), places.select("entity", word=pl.col("name").str.slice("place", 3), weight=1.0)
    )
    runs = _scaled(runs, _idf(runs))
    return _best(runs, runs, count, 0.2)


def similar_in_words(names: pl.Series, descriptions: pl.Series, count: int) -> tuple[Links, Links, Links]:
    """Links to entities with similar descriptions, to those that a description names, and to similar names."""
    size = len(names)
    word = pl.col("word")
    singular = word.str.replace(r"(...)s$", "${1}")
    name_words = _words(names).with_columns(singular, weight=1.0)
    # A description starts with what the entity is, so early words weigh more.
    described = _words(descriptions).with_columns(singular, weight=(1 + pl.col("position") / 8) ** -0.5)
    name_stems, description_stems = (f.with_columns(word.str.head(STEM)) for f in (name_words, described))

    (text,) = _bags(size, pl.concat([name_stems, description_stems]))
    text = _scaled(text, _idf(text))

    # A whole word and its stem each count, so that an exact match beats a related form.
    said, name = _bags(size, pl.concat([described, description_stems]), pl.concat([name_words, name_stems]))
    rarity = _idf(said)
    weights = np.minimum(rarity / (0.4 * np.log(size + 1)), 1)
    said = Matrix(said @ scipy.sparse.diags(weights), dtype=np.float32)

    marked = name_words.with_columns(pl.format("<{}", word))
    pieces = [
        marked.filter(word.str.len_chars() > n).with_columns(word.str.head(n + 1)) for n in (3, 4, 5, 7)
    ]
    (spelling,) = _bags(size, pl.concat([name_words, *pieces]))
    spelling = _scaled(spelling, _idf(spelling))
    return (
        _best(text, text, count, 0.05),
        _best(said, _scaled(name, rarity, order=1), count, 0.15),
        _best(spelling, spelling, count // 2, 0.25),
    )
