"""Why a fact of the KB is suspect, in words."""

import numpy as np
import polars as pl

from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.zoo.extraction.statements import STATED, kinds
from kbzoo.src.zoo.graph import as_array, as_frame
from kbzoo.src.zoo.ranking.features.domains import OPEN
from kbzoo.src.zoo.review.extract import FUNCTIONAL
from kbzoo.src.zoo.run import Run

# The slots of the fact that a sentence gives in its place, or else its own.
SAID_INSTEAD = pl.col("subject"), *(pl.coalesce(f"rival_{slot}", slot).alias(slot) for slot in SLOTS[1:])


def reasons(run: Run, found: pl.DataFrame) -> pl.DataFrame:
    """Add the `kind` of the gravest of the `doubts`, and its `reason`. `rival_` slots hold what is said instead."""
    entities, relations = run.all_entities["name"], run.relations["name"]
    given = as_frame(run.given.facts).rename({"object": "known"})
    known = (
        found.with_row_index()
        .join(given, ["subject", "relation"])
        .filter(pl.col("known") != pl.col("object"))
    )
    found = found.with_row_index().join(
        known.group_by("index").agg(pl.min("known")), "index", "left", maintain_order="left"
    )

    # A sentence contradicts a fact only if none states the fact itself, and the KB lacks what it says instead.
    is_unstated = np.ones(len(found), bool)
    if run.statements is not None:
        is_unstated = kinds(run.statements.collect(), found).ne_missing("stated").to_numpy()
    rival = {}
    for slot in ("object", "relation"):  # Many subjects may share an object, so another subject is no rival.
        is_new = ~run.given.contains(
            as_array(found.with_columns(pl.col(f"other_{slot}").fill_null(-1).alias(slot)))
        )
        is_strong = (found[f"stated_with_other_{slot}"] >= STATED).to_numpy() & is_new & is_unstated
        rival[f"rival_{slot}"] = pl.when(pl.Series(is_strong) & ~pl.col("is_denied")).then(f"other_{slot}")
        is_unstated = is_unstated & ~is_strong
    found = found.with_columns(**rival)

    def name(column: str | pl.Expr, names: pl.Series = entities) -> pl.Expr:
        return pl.lit(names).gather(column)

    def is_odd(end: str) -> pl.Expr:
        return (
            (pl.col(f"{end}_answers") == 0)
            & (pl.col(f"{end}_chance") < OPEN / 4)
            & (pl.col(f"{end}_facts") > 2)
        )

    instead = map(name, SAID_INSTEAD, (entities, relations, entities), strict=True)
    is_conflict = (
        pl.col("known").is_not_null()
        & (pl.col("subject_chance") < FUNCTIONAL["subject"])
        & (pl.col("subject_answers") > 0)
    )
    cases = {
        "denied": (pl.col("is_denied"), pl.lit("A sentence denies it.")),
        "contradicted": (
            pl.any_horizontal(pl.col(*rival).is_not_null()),
            pl.format("A sentence says instead: {} -[{}]-> {}.", *instead),
        ),
        "wrong type": (
            ~pl.col("is_allowed") | is_odd("subject") | is_odd("object"),
            pl.format("Its ends are not of the types that {} links.", name("relation", relations)),
        ),
        "conflict": (
            is_conflict,
            pl.format("The KB also has {}, and such a subject rarely has two.", name("known")),
        ),
        "unsupported": (pl.lit(True), pl.lit("Little in the other facts or in the documents speaks for it.")),
    }
    return found.with_columns(
        kind=pl.coalesce(pl.when(applies).then(pl.lit(kind)) for kind, (applies, _) in cases.items()),
        reason=pl.coalesce(pl.when(applies).then(text) for applies, text in cases.values()),
    )
