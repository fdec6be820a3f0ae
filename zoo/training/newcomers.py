"""Vectors for entities with too few facts to learn one from: what their descriptions and their peers suggest."""

import numpy as np
import scipy.sparse

from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.reading.descriptions import centred

GUESS_WEIGHT = 4.0  # The guess counts for as much as this many of an entity's own facts.
RIDGE = 1.0
SAMPLE = 20_000  # established entities that the regression learns from


def with_guesses(
    vectors: np.ndarray,
    graph: Graph,
    is_new: np.ndarray,
    descriptions: np.ndarray | None,
    rows: np.ndarray | None = None,
) -> np.ndarray:
    """`vectors`, with each newcomer's moved towards a guess, the further the fewer facts it has.

    Args:
        rows: the newcomers to move, if not all.
    """
    rows = np.flatnonzero(is_new) if rows is None else rows
    established = ~is_new & (graph.degrees > 0)
    if not (len(rows) and established.any()):
        return vectors
    guesses = [_by_peers(vectors, graph, established, rows)]
    if descriptions is not None:
        guesses.append(_by_description(vectors, centred(descriptions), established, rows))
    count = sum(guess.any(axis=1) for guess in guesses)
    weight = (GUESS_WEIGHT * (count > 0) / (GUESS_WEIGHT + graph.degrees[rows]))[:, None]
    vectors = vectors.copy()
    vectors[rows] += weight * (sum(guesses) / np.maximum(count, 1)[:, None] - vectors[rows])
    return vectors


def _by_peers(vectors: np.ndarray, graph: Graph, established: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The mean over an entity's facts of the mean vector of the established entities that have the same fact."""
    starts, values = (graph.answers.arrays[name] for name in ("starts", "values"))
    relevant = np.unique(np.searchsorted(starts, np.flatnonzero(np.isin(values, rows)), "right") - 1)
    shape = len(starts) - 1, graph.entity_count
    answers = scipy.sparse.csr_array((np.ones(len(values), np.float32), values, starts), shape)[relevant]
    peers = answers.multiply(established).tocsr()
    count = peers.sum(axis=1)
    own = answers[:, rows].T.multiply(count > 0).tocsr()
    means = peers @ vectors / np.maximum(count, 1)[:, None]
    return np.asarray(own @ means / np.maximum(own.sum(axis=1), 1)[:, None])


def _by_description(
    vectors: np.ndarray, descriptions: np.ndarray, established: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """A ridge regression from the established entities' descriptions to their vectors."""
    is_described = descriptions.any(axis=1)
    sample = np.random.default_rng(0).permutation(np.flatnonzero(established & is_described))[:SAMPLE]
    inputs = np.column_stack([descriptions, is_described]).astype(np.float32)
    known = inputs[sample]
    weights = np.linalg.solve(
        known.T @ known + RIDGE * np.eye(known.shape[1], dtype=np.float32), known.T @ vectors[sample]
    )
    return np.asarray(inputs[rows] @ weights)
