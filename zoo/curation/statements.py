"""The facts that a run's own text states, hedges or denies."""

import polars as pl

from kbzoo.src.zoo.asking.questions import SLOTS
from kbzoo.src.zoo.asking.statements import STATED, oriented, strengths, uses_text
from kbzoo.src.zoo.doubt import DENIES, HEDGES, doubt_counts
from kbzoo.src.zoo.run import Run


def with_statements(run: Run, guesses: pl.DataFrame) -> pl.DataFrame:
    """`guesses` and the facts that the text may state, without those that it denies.

    `stated` is a fact's best strength in a plain sentence and `hedged` in a hedged one, or else 0.
    """
    if not uses_text(run):
        return guesses.with_columns(stated=0.0, hedged=0.0)
    paths, count = run.dataset.column("paths", "path"), run.sizes.relations
    rows = paths.to_frame().with_row_index("row").cast({"row": pl.Int32})
    said = strengths(run, paths).join(rows, on="path").drop("path")
    text = run.dataset.table("text").join(doubt_counts(run.dataset), on=SLOTS, how="left")
    text = text.fill_null(0).rename({"relation": "row"})
    facts = (
        oriented(text.join(said, on="row"), count)
        .group_by(SLOTS)
        .agg(
            stated=(pl.col("strength") * (pl.col("count") > pl.col(HEDGES) + pl.col(DENIES))).max(),
            hedged=(pl.col("strength") * (pl.col(HEDGES) > 0)).max(),
        )
    )
    found = guesses.join(facts, on=SLOTS, how="full", coalesce=True).fill_null(0)

    # A denial along a path whose meaning the run does not know stands against every relation of its pair.
    denials, clear = text.filter(pl.col(DENIES) > 0), said.filter(pl.col("strength") >= STATED)
    vague = denials.join(clear, on="row", how="anti").select("subject", "object")
    vague = pl.concat([vague, vague.select(subject="object", object="subject")])
    undenied = found.filter(pl.col("stated") < STATED).join(vague, on=["subject", "object"], how="anti")
    undenied = undenied.join(oriented(denials.join(clear, on="row"), count), on=SLOTS, how="anti")
    return pl.concat([found.filter(pl.col("stated") >= STATED), undenied])
