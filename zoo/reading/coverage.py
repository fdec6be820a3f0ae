"""Which passages the KB does not cover, so that its silence about them means nothing."""

from collections.abc import Sequence

import numpy as np
import polars as pl

STRAY = 0.05  # An uncovered passage has this share of a covered one's facts in the KB, from other sources.
MISREAD = 0.25  # One that was read badly has this share,
MISREAD_SHARE = 0.05  # and this many of the passages that seem uncovered are such.
TEMPERATURE = 2.0  # A passage's rows tend to be wrong together, so their evidence is divided by this.
SMOOTHING = 5.0  # rows at the rate of the wider group that are added to each group's
ROUNDS = 30
START, LEAST = 0.2, 1e-4  # shares of the passages that are uncovered


def with_coverage(rows: pl.DataFrame, groups: Sequence[str]) -> pl.DataFrame:
    """Fit a mixture of covered and uncovered passages by expectation maximisation.

    Args:
        rows: what the passages may state. `known` tells whether the KB has a row's fact, and `is_alone` whether
            no other passage has it. A `passage` of null is known to be uncovered.
        groups: columns that sort the rows into alike ones, the most telling first.

    Returns:
        `rows` with the chance that their passage is `uncovered`, and the `rate` at which the KB has such rows of
        covered passages.
    """
    passage = rows["passage"].rank("dense").fill_null(0).to_numpy()
    known, is_alone = rows["known"].to_numpy(), rows["is_alone"].to_numpy()
    levels = [
        rows.select(pl.struct(groups[:count]).rank("dense")).to_series().to_numpy()
        for count in range(1, len(groups) + 1)
    ]
    uncovered = np.append(1.0, np.zeros(passage.max(initial=0)))
    share = START
    for _ in range(ROUNDS):
        weight, rate = 1 - uncovered[passage], np.full(len(rows), (known.sum() + 1) / (len(rows) + 2))
        for group in levels:
            hits, total = (np.bincount(group, values)[group] for values in (weight * known, weight))
            rate = (hits + SMOOTHING * rate) / (total + SMOOTHING)
        evidence = is_alone * np.where(known, np.log(STRAY), np.log1p(-STRAY * rate) - np.log1p(-rate))
        odds = np.log(share / (1 - share)) + np.bincount(passage, evidence, 1)[1:] / TEMPERATURE
        uncovered[1:] = np.exp(-np.logaddexp(0, -odds))
        share = np.clip(uncovered[1:].sum() / len(uncovered), LEAST, 1 - LEAST)
    return rows.with_columns(uncovered=uncovered[passage], rate=rate)


def is_misread(rows: pl.DataFrame) -> pl.Series:
    """For the rows of `with_coverage`, the chance that a passage only seems uncovered because it was read badly.

    The KB then has too few of its rows for a covered passage, and too many for an uncovered one, as with a long list.
    """
    rate = pl.col("rate")
    if_absent = (-MISREAD * rate).log1p() - (-STRAY * rate).log1p()
    evidence = pl.col("is_alone") * pl.when("known").then(np.log(MISREAD / STRAY)).otherwise(if_absent)
    odds = np.log(MISREAD_SHARE / (1 - MISREAD_SHARE)) + evidence.sum().over("passage") / TEMPERATURE
    return rows.select(pl.col("passage").is_not_null() / (1 + (-odds).exp())).to_series()
