"""Triple classification: is a fact true, by a threshold on its score."""

from typing import NamedTuple

import numpy as np
import polars as pl

MIN_EXAMPLES = 10  # true ones, and as many false, for a relation to have a threshold of its own


class Labelled(NamedTuple):
    relation: np.ndarray
    score: np.ndarray
    true: np.ndarray


def best_threshold(scores: np.ndarray, true: np.ndarray, near: float) -> float:
    """The cut with the most right, counting scores above it as true; of several, the one closest to `near`."""
    values, which = np.unique(scores.astype(np.float64), return_inverse=True)
    right = np.append(0, np.cumsum(np.bincount(which, np.where(true, -1, 1))))
    cuts = np.concatenate([[values[0] - 1], (values[:-1] + values[1:]) / 2, [values[-1] + 1]])
    best = cuts[right == right.max()]
    return float(best[np.argmin(np.abs(best - near))])


def thresholds(valid: Labelled, relation_count: int) -> np.ndarray:
    shared = best_threshold(valid.score, valid.true, float(np.median(valid.score)))
    cuts = np.full(relation_count, shared)
    counts = [
        np.bincount(valid.relation[side], minlength=relation_count) for side in (valid.true, ~valid.true)
    ]
    for relation in np.flatnonzero(np.minimum(*counts) >= MIN_EXAMPLES):
        own = valid.relation == relation
        cuts[relation] = best_threshold(valid.score[own], valid.true[own], shared)
    return cuts


def classification_metrics(judged: Labelled, cuts: np.ndarray) -> dict[str, float]:
    said, true = judged.score > cuts[judged.relation], judged.true
    positives, negatives = true.sum(), (~true).sum()
    ranks = pl.Series(judged.score).rank().to_numpy()
    return {
        "accuracy": float(np.mean(said == true)),
        "f1": float(2 * (said & true).sum() / (said.sum() + positives)),
        "auc": float((ranks[true].sum() - positives * (positives + 1) / 2) / (positives * negatives)),
    }
