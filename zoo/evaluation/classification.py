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
    """The threshold above which calling facts true is most accurate. Of several, the closest to `near`."""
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


def classification_metrics(measured: Labelled, cuts: np.ndarray) -> dict[str, float]:
    said, true = measured.score > cuts[measured.relation], measured.true
    positives, negatives = true.sum(), (~true).sum()
    ranks = pl.Series(measured.score).rank().to_numpy()
    return {
        "accuracy": float(np.mean(said == true)),
        "f1": float(2 * (said & true).sum() / (said.sum() + positives)),
        "auc": float((ranks[true].sum() - positives * (positives + 1) / 2) / (positives * negatives)),
    }


def reliability(probabilities: np.ndarray, true: np.ndarray, bins: int = 10) -> np.ndarray:
    """For each bin of probability that is not empty: its mean probability, its share of true facts, its size."""
    which = np.minimum((probabilities * bins).astype(int), bins - 1)
    size = np.bincount(which)
    totals = np.stack([np.bincount(which, probabilities), np.bincount(which, true)], axis=1)[size > 0]
    return np.column_stack([totals / size[size > 0, None], size[size > 0]])


def calibration_error(probabilities: np.ndarray, true: np.ndarray) -> float:
    """The expected calibration error: the gap between probability and truth, averaged over the bins' facts."""
    said, found, size = reliability(probabilities, true).T
    return float(np.average(np.abs(said - found), weights=size))
