"""From the reranker's output to the probability that a fact is true.

The reranker learns which candidates are hidden facts. Most true candidates are not: they were never in the
KB. If the KB is a random sample of the truth, then the odds of being hidden are the chance of being true times
a constant (Elkan and Noto, 2008). That constant is the odds among candidates that are surely true.
"""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

SURE = 0.25  # The best candidates, down to this share of the hidden facts, are taken to be true.
MIN_SURE = 10  # They include at least this many hidden facts.
# Near 1, a small error in the completeness would be a large one in every probability.
MAX_COMPLETENESS = 0.8
# Without sentences to vouch for the best candidates, they may well be false, and understate it.
MIN_COMPLETENESS = 0.5
_SLOPES = np.geomspace(0.5, 3, 25)
_OFFSETS = np.linspace(-6, 6, 97)


class Calibrator(NamedTuple):
    """Platt scaling: z is `slope` · the reranker's output + `offset`, and the log-odds are z + `bend` · softplus(z).

    The odds of being hidden grow in step with the chance of being true, and not with its odds. A `bend` of 1
    follows that, where a plain sigmoid would level off too soon.
    """

    slope: float
    offset: float
    bend: float = 0.0
    completeness: float = 1.0  # of the KB

    def __call__(self, output: Any) -> Any:
        z = self.slope * output + self.offset
        return z + self.bend * (tf.nn.softplus(z) if tf.is_tensor(z) else np.logaddexp(0, z))


def completeness(
    output: np.ndarray, hidden: np.ndarray, stated: np.ndarray, plain: np.ndarray, hidden_share: float
) -> float:
    """The share of all true facts that the KB holds.

    It is the mean of two estimates that err on opposite sides. The best candidates overstate it, since they are
    often the facts that no KB would lack. The plainest statements understate it, since some are misread.

    Args:
        output: the reranker's output for each candidate.
        hidden: whether it is a hidden fact.
        stated: whether a sentence bears on it.
        plain: whether the reader is sure of it.
        hidden_share: the share of the KB's facts that were hidden.
    """

    def held(among: np.ndarray, expected: float, weight: float) -> float:
        in_kb = hidden[among].sum() / hidden_share
        return float((in_kb + weight * expected) / (in_kb + (~hidden[among]).sum() + weight))

    order = np.argsort(-output)
    found = np.cumsum(hidden[order])
    sure = order[: np.searchsorted(found, min(max(SURE * found[-1], MIN_SURE), found[-1])) + 1]
    upper = held(sure, 0.5, 2)
    share = (upper + held(plain, upper, MIN_SURE / hidden_share)) / 2
    return float(np.clip(share, 0 if stated[sure].mean() > 0.5 else MIN_COMPLETENESS, MAX_COMPLETENESS))


def fit_on_hidden(
    output: np.ndarray, hidden: np.ndarray, completeness: float, hidden_share: float
) -> Calibrator:
    """The calibrator under which it is likeliest that just these candidates were `hidden`."""
    ceiling = np.log(hidden_share * completeness / (1 - completeness))
    bent = Calibrator(1.0, 0.0, 1.0, completeness)
    slope, offset = _likeliest(output - ceiling, hidden, lambda z: ceiling - np.logaddexp(0, -bent(z)))
    return bent._replace(slope=slope, offset=offset - slope * float(ceiling))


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
