"""How a fit's `time` is shared out. The constants are seconds on the reference machine of `pace.py`."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from kbzoo.src.zoo.ranking.examples import most_facts
from kbzoo.src.zoo.ranking.features.rules import SAMPLE
from kbzoo.src.zoo.ranking.search import SEARCHED_FROM
from kbzoo.src.zoo.reading.descriptions import texts_of
from kbzoo.src.zoo.settings import Settings
from kbzoo.src.zoo.training.data import TrainingData
from kbzoo.src.zoo.training.folds import Fold
from kbzoo.src.zoo.training.pace import FLOPS, Pace

# The most of the time that goes to each. Training gets what is left.
READING, RERANKING, EVALUATION = 0.4, 0.22, 0.1
LEAST_EFFORT, LEAST_TRAINING = 0.03, 0.15  # shares of the usual work, and of the time
TOLERANCE = 0.15  # A fit that expects to overrun its time by more than this share says so.


class Budget(NamedTuple):
    """The default is that of a fit without `time`."""

    effort: float = 1.0  # the share of its usual work that the pipeline's fit gets
    reading: float | None = None  # the reader's seconds on the reference machine
    reranking: float = 0.0  # the seconds that are kept for the pipeline's fit
    deadline: float = math.inf  # when that must end, on the monotonic clock, to leave time for the rest

    def share_of_rest(self, share: float) -> float:
        """The moment at which this share of the time until the `deadline` will have passed."""
        return (1 - share) * time.monotonic() + share * self.deadline


def plan(
    data: TrainingData, settings: Settings, folds: Sequence[Fold], pace: Pace, started: float, exports: bool
) -> Budget:
    if not (settings.time and data.dataset):
        return Budget()
    facts, entities = len(data.graph), data.graph.entity_count
    scoring = entities * (2 * settings.dimension / FLOPS * pace.products + 1.5e-9 * pace.look_ups)
    features = 1.1e-4 * pace.look_ups * settings.evidence
    shortlist = scoring * min(SEARCHED_FROM / entities, 1) + 1.6 * features

    hidden = sum(min(len(fold.hidden), most_facts(entities, 1)) for fold in folds)
    hidden += settings.learn_from_valid * min(len(data.valid), most_facts(entities, 1))
    sampled = min(facts, SAMPLE) * settings.evidence * settings.graph_evidence
    usual = 2.5 * hidden * shortlist + (min(5e-4 * hidden, 5) + 5e-6 * sampled) * pace.of_mixture(0.15)
    effort = float(np.clip(RERANKING * settings.time / max(usual, 1e-9), LEAST_EFFORT, 1))

    reranking = effort * usual + pace.serial * (1.5 + settings.evidence + 1e-6 * facts + 3e-6 * entities)
    reranking += seconds_to_index(data, settings, pace) * settings.evidence
    if settings.description_encoder != "none":
        reranking += seconds_to_describe(data.dataset.table("entities"), pace)
    reading = READING * settings.time * (settings.encoder != "none")

    last = pace.serial * (0.1 + 2e-7 * facts)
    last += pace.serial * (1.7 + settings.evidence + 2e-7 * facts + 2e-6 * entities) * exports
    if tested := data.dataset.summary["triples"]["test"]:
        last += pace.serial * (0.7 + 2e-7 * facts) + min(
            2 * tested * (scoring + features), EVALUATION * settings.time
        )
    return Budget(
        effort, reading / pace.of_mixture(0.25) or None, reranking + reading, started + settings.time - last
    )


def seconds_to_index(data: TrainingData, settings: Settings, pace: Pace) -> float:
    """For the sources of evidence, with a fold hidden and then without."""
    text = min(len(data.text.graph), 2e6) if settings.text_evidence else 0
    sizes = len(data.graph) * settings.graph_evidence, text, data.graph.entity_count * settings.walks
    return pace.serial * float(np.dot(sizes, (6.5e-6, 1e-5, 1.5e-6)))


def seconds_to_describe(entities: pl.DataFrame, pace: Pace) -> float:
    """For encoding the descriptions, and finding the closest."""
    characters = texts_of(entities).str.len_chars().to_numpy().sum()
    return float(characters * 4e-5 + len(entities) ** 2 * 5e-9) * pace.of_mixture(0.25)
