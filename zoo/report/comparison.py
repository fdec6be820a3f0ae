"""Runs side by side on the held-out facts that they share, beside a baseline, and the worst errors of one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.ingest.vocabulary import with_ids
from kbzoo.src.zoo.batching import in_batches
from kbzoo.src.zoo.evaluation.evaluate import ranked
from kbzoo.src.zoo.evaluation.ranks import by_fact, interval
from kbzoo.src.zoo.graph import Graph, as_array
from kbzoo.src.zoo.run import Run

BASELINE = "baseline: the relation's commonest answers"
ERRORS = 10


def compared(runs: Mapping[str, Run], queries: Mapping[str, pl.DataFrame]) -> list[dict[str, Any]]:
    """A row for each run that has ranked `queries`, and for the baseline. A `difference` is from the first run."""
    first = next(iter(queries))
    run, facts = runs[first], as_array(queries[first].unique("fact", maintain_order=True))
    ranks = {**queries, BASELINE: ranked(run, facts, score_all=_commonest(run.graph))}
    shared = None
    for label, rows in ranks.items():
        owner = runs.get(label, run)
        own = by_fact(with_ids(rows, owner.entities["id"], owner.relations["id"]), SLOTS)
        own = own.rename({"reciprocal_rank": f"of {label}"})
        shared = own if shared is None else shared.join(own, SLOTS)
    assert shared is not None
    if shared.is_empty():
        return []
    values = dict(zip(ranks, shared.drop(SLOTS).to_numpy().T, strict=True))
    return [
        {
            "label": label,
            "facts": len(own),
            "mrr": own.mean(),
            "interval": (bounds := interval(own)) and np.clip(bounds, 0, 1).tolist(),
            "difference": None if label == first else (own - values[first]).mean(),
            "difference_interval": None if label == first else interval(own - values[first]),
        }
        for label, own in values.items()
    ]


def _commonest(graph: Graph) -> Any:
    """Scores each entity by how often it answers the directed relation in the training facts."""
    counts = graph.roles().astype(np.float32)
    return lambda _, asked: tf.ensure_shape(
        tf.numpy_function(lambda rows: counts[rows].toarray(), [asked], tf.float32),
        [None, graph.entity_count],
    )


def worst_errors(run: Run, queries: pl.DataFrame) -> list[dict[str, Any]]:
    """The facts whose answer came last, each with the slot `asked` for and the answer that the run gives `instead`."""
    worst = queries.filter(pl.col("rank") > 1).sort("rank", descending=True, maintain_order=True)
    worst = worst.unique("fact", keep="first", maintain_order=True).head(ERRORS)
    if worst.is_empty():
        return []
    forward, backward = np.split(run.graph.with_facts(as_array(worst)).queries(), 2)
    asked = np.where((worst["asked"] == "object").to_numpy()[:, None], forward, backward)
    best = in_batches(
        lambda entity, relation: run.pipeline.top_k(entity, relation, 1).ids, asked[:, :2], ERRORS
    )
    names = run.entities["name"]
    instead = names.gather(pl.Series(best[:, 0]).replace(-1, None))
    return with_ids(worst, names, run.relations["name"]).with_columns(instead=instead).to_dicts()
