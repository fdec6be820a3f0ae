"""From the reranker's output to the probability that a fact is true.

The reranker learns which candidates are hidden facts. Most true candidates are not: they were never in the
KB. If the KB is a random sample of the truth, then the odds of being hidden are the chance of being true times
a constant (Elkan and Noto, 2008). That constant is the odds among candidates that are surely true.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.special

SURE = 0.25  # The best candidates, down to this share of the hidden facts, are taken to be true.
MIN_SURE = 10  # They include at least this many hidden facts.
# The best candidates are often those that no KB would lack, so their completeness overstates that of the rest.
MAX_COMPLETENESS = 0.8
# Without sentences to vouch for the best candidates, they may well be false, and understate it.
MIN_COMPLETENESS = 0.5
_SLOPES = np.geomspace(0.5, 3, 25)
_OFFSETS = np.linspace(-6, 6, 97)


class Calibrator(NamedTuple):
    """Platt scaling: a fact's log-odds of being true are `slope` · the reranker's output + `offset`."""

    slope: float
    offset: float

    def __call__(self, output: Any) -> Any:
        return self.slope * output + self.offset


def completeness(output: np.ndarray, hidden: np.ndarray, stated: np.ndarray, hidden_share: float) -> float:
    """The share of all true facts that the KB holds, judging by the best candidates.

    Args:
        output: the reranker's output for each candidate.
        hidden: whether it is a hidden fact.
        stated: whether a sentence bears on it.
        hidden_share: the share of the KB's facts that were hidden.
    """
    order = np.argsort(-output)
    found = np.cumsum(hidden[order])
    sure = order[: np.searchsorted(found, min(max(SURE * found[-1], MIN_SURE), found[-1])) + 1]
    in_kb = hidden[sure].sum() / hidden_share
    share = (in_kb + 1) / (in_kb + (~hidden[sure]).sum() + 2)
    return float(np.clip(share, 0 if stated[sure].mean() > 0.5 else MIN_COMPLETENESS, MAX_COMPLETENESS))


def precision(hidden: np.ndarray, completeness: float, hidden_share: float) -> float:
    """Of the candidates that the KB never had, the share that are true, judging by how many are `hidden`."""
    missing = hidden.sum() / hidden_share * (1 - completeness) / completeness
    return float(min(missing / ((~hidden).sum() + 1), 1))


def fit_on_hidden(
    output: np.ndarray, hidden: np.ndarray, completeness: float, hidden_share: float
) -> Calibrator:
    """The calibrator under which it is likeliest that just these candidates were `hidden`."""
    ceiling = np.log(hidden_share * completeness / (1 - completeness))
    slope, offset = _likeliest(output - ceiling, hidden, lambda z: ceiling + scipy.special.log_expit(z))
    return Calibrator(slope, offset - slope * float(ceiling))


def fit_on_labelled(output: np.ndarray, true: np.ndarray) -> Calibrator:
    """The calibrator for facts that are known to be `true` or false."""
    centre = float(np.median(output))
    slope, offset = _likeliest(output - centre, true, lambda z: z)
    return Calibrator(slope, offset - slope * centre)


def _likeliest(output: np.ndarray, label: np.ndarray, label_odds: Any) -> tuple[float, float]:
    """Search a grid of slopes and offsets. `label_odds` turns the calibrated log-odds into those of a label."""
    values, which = np.unique(np.round(output.clip(-15, 15), 1), return_inverse=True)
    odds = label_odds(_SLOPES[:, None, None] * values + _OFFSETS[:, None])
    loss = np.logaddexp(0, odds) @ np.bincount(which) - odds @ np.bincount(which, label)
    # A weak prior keeps a small sample from choosing an extreme.
    loss += np.log(_SLOPES[:, None]) ** 2 + _OFFSETS**2 / 8
    slope, offset = np.unravel_index(loss.argmin(), loss.shape)
    return float(_SLOPES[slope]), float(_OFFSETS[offset])
