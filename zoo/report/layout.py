"""Where the entities go on the map."""

from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.manifold import TSNE

from kbzoo.src.zoo.graph import as_frame
from kbzoo.src.zoo.inspection.embeddings import entity_vectors, unit_length
from kbzoo.src.zoo.run import Run

MAPPED = 600
MIN_MAPPED = 5


class Layout(NamedTuple):
    points: np.ndarray  # [n, 2]
    names: list[str]
    types: list[str]


def lay_out(run: Run) -> Layout | None:
    """t-SNE of the entities with the most facts, most first. An entity's type is its commonest relation."""
    facts = as_frame(run.given.queries()).group_by("subject", "relation").len()
    facts = facts.with_columns(holders=pl.len().over("relation"))
    facts = facts.sort("len", "holders", "relation", descending=True)
    chosen = facts.group_by("subject").agg(pl.first("relation"), pl.sum("len"))
    chosen = chosen.sort("len", "subject", descending=True).head(MAPPED)
    vectors = unit_length(entity_vectors(run)[chosen["subject"].to_numpy()])
    if len(chosen) < MIN_MAPPED or not np.ptp(vectors, axis=0).any():
        return None
    points = TSNE(perplexity=min(30, len(chosen) / 4), max_iter=500, random_state=0).fit_transform(vectors)
    relations = run.relations["name"]
    types = pl.concat([relations + " …", "… " + relations]).gather(chosen["relation"])
    return Layout(points, run.entities["name"].gather(chosen["subject"]).to_list(), types.to_list())
