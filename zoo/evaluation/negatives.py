"""False facts made from true ones."""

import numpy as np

from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.keyset import stable_order

ATTEMPTS = 8
MAX_DONORS = 1_000_000  # of the training facts, which lend their ends


def corruptions(facts: np.ndarray, train: np.ndarray, true: Graph, seed: int) -> np.ndarray:
    """For each fact, one not among `true` whose subject or object is another that the relation has in `train`.

    A fact for which none turns up gets none.
    """
    rng = np.random.default_rng(seed)
    train = train[:: len(train) // MAX_DONORS + 1]
    train = train[stable_order(train[:, 1])]
    starts, ends = (np.searchsorted(train[:, 1], facts[:, 1], side) for side in ("left", "right"))
    usable = ends > starts
    tries = np.repeat(facts[usable], ATTEMPTS, axis=0)
    donors = train[rng.integers(np.repeat(starts[usable], ATTEMPTS), np.repeat(ends[usable], ATTEMPTS))]
    rows, slots = np.arange(len(tries)), 2 * rng.integers(0, 2, len(tries))
    tries[rows, slots] = donors[rows, slots]
    false = np.flatnonzero(~true.contains(tries))
    return tries[false[np.unique(false // ATTEMPTS, return_index=True)[1]]]
