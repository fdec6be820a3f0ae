"""CAKE's contexts, by name."""

import numpy as np
import polars as pl

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.models.cake import CAKE
from kbzoo.src.zoo.models.sum import parts_of
from kbzoo.src.zoo.run import Run, RunLike, open_run
from kbzoo.src.zoo.settings import check_top


def cake_of(run: Run) -> CAKE | None:
    """The run's CAKE, which may be part of a sum."""
    return next((part for part in parts_of(run.model.scorer) if isinstance(part, CAKE)), None)


def contexts(run: RunLike = None, *, top: int = 8) -> pl.DataFrame:
    """Each `context`, heaviest first, with its `weight` and the names of its top `entities` and `relations`.

    The weight is the context's mean share of an entity's mixture, so the weights add up to 1.
    """
    check_top(top)
    run = open_run(run)
    if (model := cake_of(run)) is None:
        raise KbzooError(
            f"{run.folder} is a {run.settings.model} run, which has no contexts: fit one with --model cake"
        )
    names = run.relations["name"]
    mixtures = np.asarray(model.mixtures.all(), np.float64)
    weights = (mixtures / mixtures.sum(axis=1, keepdims=True)).mean(axis=0)

    def leaders(topics: np.ndarray, labels: pl.Series) -> list[list[str]]:
        # A column's lowest value is the prior alone, which marks the labels that the context never drew.
        rows = (pl.Series(column).arg_sort(descending=True).head(top).to_numpy() for column in topics.T)
        return [
            labels.gather(best[column[best] > column.min()]).to_list()
            for best, column in zip(rows, topics.T, strict=True)
        ]

    described = {
        "context": np.arange(len(weights)),
        "weight": weights,
        "entities": leaders(np.asarray(model.entity_topics.all()), run.entities["name"]),
        "relations": leaders(
            np.asarray(model.relation_topics.all()), pl.concat([names, names + " (inverse)"])
        ),
    }
    lists = dict.fromkeys(("entities", "relations"), pl.List(pl.String))
    return pl.DataFrame(described, schema_overrides=lists).sort(-pl.col("weight"), "context")
