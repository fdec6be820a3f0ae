"""Finding a query's best answers in a large graph, without scoring every entity."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse
import tensorflow as tf

from kbzoo.src.zoo.arrays import Arrays, constant, on_host, read
from kbzoo.src.zoo.batching import GONE, cells_of, leave_out
from kbzoo.src.zoo.keyset import key
from kbzoo.src.zoo.models.model import KnowledgeModel
from kbzoo.src.zoo.models.scorer import Candidates

SEARCHED_FROM = 150_000  # entities
HUBS = 8192  # The entities with the most facts are scored for every query.
BLOCK = 64  # The others lie in blocks of at most this many, which have similar vectors.
PROBES = 48  # A query opens this many blocks.
BRANCHES, ROUNDS, SAMPLE = 32, 4, 2048  # of k-means: clusters, passes, and the vectors that it learns from


def search_arrays(vectors: np.ndarray, degrees: np.ndarray, earlier: Arrays | None = None) -> dict[str, Any]:
    """The `hubs`, each block's `members` and their `centres`, and each entity's place among the hubs and members.

    A block that is not full is padded with −1. With `earlier` arrays, of similar vectors, only the centres are new.
    """
    arrays = dict(earlier or _placed(vectors, degrees))
    members = arrays["members"]
    sizes = (members >= 0).sum(axis=1)
    shares = (
        np.repeat(1 / sizes, sizes).astype(np.float32),
        members[members >= 0],
        np.append(0, np.cumsum(sizes)),
    )
    return arrays | {"centres": scipy.sparse.csr_array(shares, (len(members), len(vectors))) @ vectors}


def _placed(vectors: np.ndarray, degrees: np.ndarray) -> Arrays:
    hubs, others = np.split(np.argsort(-degrees, kind="stable").astype(np.int32), [HUBS])
    blocks = list(_blocks(vectors, np.sort(others), np.random.default_rng(0)))
    members = np.full((len(blocks), BLOCK), -1, np.int32)
    for row, block in zip(members, blocks, strict=True):
        row[: len(block)] = block
    places = np.empty(len(vectors), np.int32)
    places[hubs] = np.arange(HUBS)
    places[members[members >= 0]] = HUBS + np.flatnonzero(members >= 0)
    return {"hubs": hubs, "members": members, "places": places}


def _blocks(vectors: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Split `rows` by k-means, and those parts again, until each fits a block."""
    if len(rows) <= BLOCK:
        yield rows
        return
    count = min(math.ceil(1.25 * len(rows) / BLOCK), BRANCHES)
    sample = vectors[rng.permutation(rows)[:SAMPLE]]
    centres = sample[:count]
    for _ in range(ROUNDS):
        has = _nearest(sample, centres) == np.arange(count)[:, None]
        centres = has.astype(np.float32) @ sample / np.maximum(has.sum(axis=1, dtype=np.float32), 1)[:, None]
    slices = np.array_split(rows, len(rows) // 2**14 + 1)
    cluster = np.concatenate([_nearest(vectors[part], centres) for part in slices])
    if np.bincount(cluster).max() > 0.9 * len(rows):  # The vectors are much the same.
        cluster = np.arange(len(rows)) % count
    for number in np.unique(cluster):
        yield from _blocks(vectors, rows[cluster == number], rng)


def _nearest(vectors: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.asarray(np.argmax(vectors @ centres.T - np.square(centres).sum(axis=1) / 2, axis=1))


class Search:
    """An inverted file over the entities' vectors. The model scores a block's centre as if it were an entity."""

    def __init__(self, model: KnowledgeModel, arrays: Arrays) -> None:
        self.model, self.arrays = model, arrays
        self.tables = {name: constant(values) for name, values in arrays.items()}

    @on_host()
    def _get(self, table: str, rows: tf.Tensor) -> tf.Tensor:
        return tf.gather(read(self.tables[table]), rows)

    def best(
        self,
        entity: tf.Tensor,
        relation: tf.Tensor,
        size: int,
        excluded: tf.Tensor,
        score: Callable[..., tf.Tensor],
    ) -> tf.Tensor:
        """`[B, size]` entities with a high `score`. It passes over the cells `excluded`, while it has others."""
        model, query = self.model, self.model.query(entity, relation)
        with on_host():
            firsts = read(self.tables["members"])[:, 0]
            promise = model.scorer.score(query, Candidates(read(self.tables["centres"]), firsts))
        blocks = tf.math.top_k(promise, PROBES).indices
        members = tf.reshape(self._get("members", blocks), [-1, PROBES * BLOCK])
        opened = tf.where(members < 0, GONE, score(entity, relation, tf.maximum(members, 0)))
        scores = tf.concat([score(entity, relation, tf.constant(self.arrays["hubs"])), opened], axis=1)

        # An excluded answer has a column if it is a hub, or if its query opened its block.
        row, answer = tf.unstack(excluded, 2, axis=1)
        place = self._get("places", answer)
        turns = tf.tile(tf.range(1, PROBES + 1), tf.shape(entity))
        turns = tf.scatter_nd(cells_of(blocks), turns, tf.shape(promise))
        turn = tf.gather_nd(turns, tf.stack([row, tf.maximum(place - HUBS, 0) // BLOCK], axis=1))
        column = tf.where(place < HUBS, place, HUBS + (turn - 1) * BLOCK + place % BLOCK)
        cells = tf.gather(tf.stack([row, column], axis=1), tf.where((place < HUBS) | (turn > 0))[:, 0])

        columns = tf.math.top_k(leave_out(scores, cells), min(size, HUBS + PROBES * BLOCK)).indices
        of_blocks = tf.gather(tf.maximum(members, 0), tf.maximum(columns - HUBS, 0), batch_dims=1)
        return tf.where(columns < HUBS, self._get("hubs", tf.minimum(columns, HUBS - 1)), of_blocks)


class Pool:
    """The distinct entities in some `[H, 2]` cells of `count` queries, as `[count, width or more]` `ids`."""

    def __init__(self, cells: tf.Tensor, count: tf.Tensor, width: int) -> None:
        keys = tf.unique(key(*tf.unstack(cells, 2, axis=1))).y
        self._keys = -tf.math.top_k(-keys, tf.size(keys)).values
        query, entity = (tf.cast(part, tf.int32) for part in (self._keys // 2**31, self._keys % 2**31))
        sizes = tf.math.unsorted_segment_sum(tf.ones_like(query), query, count)
        self._starts, width = tf.cumsum(sizes, exclusive=True), tf.maximum(tf.reduce_max(sizes), width)
        places = tf.stack([query, tf.range(tf.size(query)) - tf.gather(self._starts, query)], axis=1)
        self.ids = tf.scatter_nd(places, entity, [count, width])
        self.is_padding = tf.range(width) >= sizes[:, None]

    def places(self, cells: tf.Tensor) -> tf.Tensor:
        """Where `cells` lie in `ids`. Those that it lacks are left out."""
        query, entity = tf.unstack(cells, 2, axis=1)
        keys = key(query, entity)
        ranks = tf.raw_ops.LowerBound(sorted_inputs=self._keys[None], values=keys[None])[0]
        found = tf.where(tf.gather(self._keys, tf.minimum(ranks, tf.size(self._keys) - 1)) == keys)[:, 0]
        return tf.gather(tf.stack([query, ranks - tf.gather(self._starts, query)], axis=1), found)
