"""Scores and probabilities of whole facts."""

import logging
from typing import Any

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.zoo.asking.questions import looked_up, read_rows
from kbzoo.src.zoo.run import Run, RunLike, open_run

log = logging.getLogger("kbzoo")


def judged(run: Run, triples: np.ndarray) -> pl.DataFrame:
    """The `score` and `probability` of `[B, 3]` facts; the latter is null for a run without calibration."""
    scores, probabilities = (
        values.numpy() for values in run.predictor.judge_facts(tf.constant(triples, tf.int32))
    )
    frame = pl.DataFrame({"score": scores, "probability": probabilities})
    return frame.with_columns(pl.when(pl.col("probability") >= 0).then("probability"))


def score(run: RunLike, facts: Any, *, encoding: str = "utf-8") -> pl.DataFrame:
    """Each row of a file or data frame with its `score` and `probability`, which are null if a name is unknown."""
    run = open_run(run)
    rows = read_rows(facts, encoding)
    triples = looked_up(run, rows)
    found = triples.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
    if not found.all():
        log.warning(
            "%d of %d rows have an unknown or ambiguous name, and no score", (~found).sum(), len(found)
        )
    scores = judged(run, triples.fill_null(0).to_numpy().reshape(-1, 3))
    return rows.hstack(
        scores.select(pl.when(found).then(pl.col(name)).alias(name) for name in scores.columns)
    )
