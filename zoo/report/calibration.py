"""How often facts of each probability are true, measured where the probabilities are meant to hold."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, expit

from kbzoo.src.zoo.evaluation.classification import reliability
from kbzoo.src.zoo.evaluation.evaluate import given_negatives, labelled_facts
from kbzoo.src.zoo.ranking.candidates import candidates
from kbzoo.src.zoo.review.discover import CANDIDATES
from kbzoo.src.zoo.run import Run

BINS = 5
FEWEST = 5  # facts in a bin that is shown


class Calibration(NamedTuple):
    # A row for each bin: the mean probability, the share that is true, and its 95% interval.
    points: np.ndarray
    # What the shares assume, or None if they were counted on the user's false facts.
    completeness: float | None


def calibration(run: Run, split: str, facts: np.ndarray, target: Sequence[str]) -> Calibration | None:
    """It is None if the run has no probabilities, or nothing that they could fairly be checked on."""
    pipeline = run.pipeline.blind()
    if not pipeline.calibrator:
        return None
    if len(given_negatives(run, split, target)):
        labelled = labelled_facts(run, split, facts, target)
        return Calibration(shares(expit(labelled.score), labelled.true, 1), None)
    # Without a bend, it was fitted to a mixture of true and false facts that this split lacks.
    if not pipeline.calibrator.bend:
        return None
    statements = None if run.statements is None else run.statements.collect()
    relations = run.relations["id"].is_in(target).arg_true().to_numpy() if target else None
    proposed = candidates(pipeline.featurizer, statements, CANDIDATES, relations=relations)
    held_out, completeness = run.pipeline.held_out, pipeline.calibrator.completeness
    # Each held-out fact stands for itself, and for its part of the true facts that the KB never had.
    stands_for = 1 + (1 - completeness) / completeness * len(run.given) / len(held_out)
    probabilities = pipeline.score_all(proposed).probability
    return Calibration(shares(probabilities, held_out.contains(proposed), stands_for), completeness)


def shares(probabilities: np.ndarray, is_known: np.ndarray, stands_for: float) -> np.ndarray:
    """The `points` of a calibration, with Jeffreys intervals. Each known fact stands for some true ones."""
    said, found, size = reliability(probabilities, is_known, BINS).T
    bounds = (betaincinv(found * size + 0.5, (1 - found) * size + 0.5, tail) for tail in (0.025, 0.975))
    return np.column_stack([said, np.minimum(stands_for * np.column_stack([found, *bounds]), 1)])[
        size >= FEWEST
    ]
