"""Scores and probabilities of whole facts."""

import logging
from typing import Any

import numpy as np
import polars as pl

from kbzoo.src.zoo.graph import as_array
from kbzoo.src.zoo.queries.names import Names
from kbzoo.src.zoo.queries.parsing import looked_up, read_rows
from kbzoo.src.zoo.ranking.pipeline import Scored
from kbzoo.src.zoo.run import RunLike, open_run

log = logging.getLogger("kbzoo")


def as_columns(scored: Scored) -> pl.DataFrame:
    """`score`, `probability` and `known`. The probability is null in a run that gives none."""
    frame = pl.DataFrame({name: np.ravel(values) for name, values in scored._asdict().items()})
    return frame.with_columns(pl.when(pl.col("probability") >= 0).then("probability"))


def score(run: RunLike, facts: Any, *, encoding: str = "utf-8") -> pl.DataFrame:
    """Each of `facts` with its `score`, its `probability`, and whether it is `known`: a fact that you gave.

    A row with an unknown or ambiguous name has nulls for those.

    Args:
        run: a run, or its folder.
        facts: a file, a data frame or tuples of subject, relation and object, each an id or a name.
        encoding: the file's encoding.
    """
    run = open_run(run)
    rows = read_rows(facts, encoding)
    numbered = looked_up(run, rows)
    new = Names(run.all_entities[run.sizes.entities :], "entity")
    numbered = numbered.with_columns(
        pl.col(end).fill_null(new.rows(rows[end]) + run.sizes.entities) for end in ("subject", "object")
    )
    found = numbered.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
    if not found.all():
        log.warning(
            "%d of %d rows have an unknown or ambiguous name, and no score", (~found).sum(), len(found)
        )
    scored = as_columns(run.pipeline.score_all(as_array(numbered.fill_null(0))))
    return rows.hstack(scored.select(pl.when(found).then(name).alias(name) for name in scored.columns))
