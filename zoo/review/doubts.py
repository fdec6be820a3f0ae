"""Measures of what speaks against a fact of the KB."""

import numpy as np
import polars as pl

from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.ingest.text.stance import STATES
from kbzoo.src.zoo.batching import in_batches
from kbzoo.src.zoo.extraction.statements import kinds
from kbzoo.src.zoo.graph import Facts, as_array, as_frame
from kbzoo.src.zoo.ranking.pipeline import Pipeline
from kbzoo.src.zoo.run import Run

ENDS = ("subject", "object")
# Each measure, with 1 if more of it can only speak for the fact, −1 if only against it, and else 0.
MEASURES = {
    "score": 1,
    "is_allowed": 1,
    "is_denied": -1,
    "shared_passages": 1,
    **{f"{end}_chance": 1 for end in ENDS},
    **{f"{end}_{name}": 0 for end in ENDS for name in ("answers", "facts", "passages")},
    **{f"stated_with_other_{slot}": 0 for slot in SLOTS},
}


def doubts(run: Run, pipeline: Pipeline, statements: pl.DataFrame | None, facts: np.ndarray) -> pl.DataFrame:
    """The `facts` with their `MEASURES`, by a pipeline that has not seen them.

    `other_subject` and its like hold what the strongest statement that differs in just that slot has there.
    """
    graph, featurizer = pipeline.graph, pipeline.featurizer
    found = as_frame(facts).with_columns(
        score=pipeline.score_all(facts).score.clip(-20, 20),
        is_allowed=featurizer.types.allows(Facts(*facts.T)).numpy(),
    )
    for end, queries in zip(ENDS, np.split(graph.with_facts(facts).queries(), 2), strict=True):
        chance, count = in_batches(featurizer.domains.chance, queries[:, :2], 2**18)
        columns = {"chance": chance, "answers": count, "facts": graph.degrees[queries[:, 0]]}
        found = found.with_columns(pl.Series(f"{end}_{name}", values) for name, values in columns.items())
    is_denied = False if statements is None else kinds(statements, found).eq_missing("denied")
    return _with_rivals(_with_passages(run, found), statements, pipeline).with_columns(is_denied=is_denied)


def _with_passages(run: Run, facts: pl.DataFrame) -> pl.DataFrame:
    """How many passages mention each end, and how many both."""
    mentions, passage = run.dataset.table("mentions"), run.dataset.column("sentences", "passage")
    about = run.dataset.table("passages").select(
        passage=pl.int_range(pl.len(), dtype=pl.Int32), entity="entity"
    )
    named = pl.concat([mentions.select(passage=passage.gather(mentions["sentence"]), entity="entity"), about])
    named = named.drop_nulls().unique()
    counts = np.bincount(named["entity"].to_numpy(), minlength=len(run.all_entities))
    facts = facts.with_columns(pl.Series(f"{end}_passages", counts[facts[end].to_numpy()]) for end in ENDS)
    # Starting from the end with fewer passages keeps a hub cheap.
    is_rarer = pl.col("subject_passages") < pl.col("object_passages")
    pairs = facts.with_row_index().select(
        "index",
        entity=pl.when(is_rarer).then("subject").otherwise("object"),
        other=pl.when(is_rarer).then("object").otherwise("subject"),
    )
    shared = pairs.join(named, "entity").join(named.rename({"entity": "other"}), ["other", "passage"], "semi")
    return facts.with_columns(shared_passages=np.bincount(shared["index"].to_numpy(), minlength=len(facts)))


def _with_rivals(facts: pl.DataFrame, statements: pl.DataFrame | None, pipeline: Pipeline) -> pl.DataFrame:
    """For each slot, the strongest statement that the pipeline's graph lacks and that differs only there."""
    stated = as_frame(as_array(facts)[:0]).with_columns(confidence=pl.lit(0, pl.Float32))
    if statements is not None:
        stated = statements.drop_nulls("relation").filter("leads", stance=STATES)
        stated = stated.group_by(SLOTS).agg(pl.max("confidence"))
        stated = stated.filter(~pipeline.graph.contains(as_array(stated))).sort(-pl.col("confidence"), *SLOTS)
    numbered = facts.with_row_index()
    for slot in SLOTS:
        others = [other for other in SLOTS if other != slot]
        names = (f"other_{slot}", f"stated_with_other_{slot}")
        best = (
            stated.group_by(others, maintain_order=True)
            .head(2)
            .rename({slot: names[0], "confidence": names[1]})
        )
        rivals = numbered.join(best, others, maintain_order="left_right").filter(
            pl.col(slot) != pl.col(names[0])
        )
        rivals = rivals.unique("index", keep="first").select("index", *names)
        numbered = numbered.join(rivals, "index", "left", maintain_order="left").with_columns(
            pl.col(names[1]).fill_null(0)
        )
    return numbered.drop("index")
