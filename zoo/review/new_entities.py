"""Proposals with an end that only the text knows."""

import polars as pl

from kbzoo.src.ingest.names import fold
from kbzoo.src.ingest.vocabulary import number
from kbzoo.src.zoo.graph import Graph, as_array
from kbzoo.src.zoo.run import Run


def new_ends(facts: pl.DataFrame, entity_count: int) -> pl.Series:
    """For each fact: "subject", "object", "both", or null if the KB has both entities."""
    subject, object = (pl.col(end) >= entity_count for end in ("subject", "object"))
    ends = {"both": subject & object, "subject": subject, "object": object}
    return facts.select(
        pl.coalesce(pl.when(is_new).then(pl.lit(name)) for name, is_new in ends.items())
    ).to_series()


def rejected_new(run: Run, entities: pl.DataFrame) -> Graph:
    """The rejected facts with an entity that the KB lacked, numbered by `entities`.

    Such an id is a name from the text, so it also stands for the entities that now have that name.
    """
    rows = entities.with_row_index("row")
    called = pl.concat(
        rows.select(pl.col("row").cast(pl.Int32), text=fold(pl.col(c))) for c in ("id", "name")
    ).unique()
    facts = run.dataset.table("rejected_ids").with_columns(number("relation", run.relations["id"]))
    for end in ("subject", "object"):
        facts = facts.with_columns(number(end, run.entities["id"]).alias("own"), text=fold(pl.col(end)))
        facts = (
            facts.join(called, "text", "left").with_columns(pl.coalesce("own", "row").alias(end)).drop("row")
        )
    return run.graph.with_facts(as_array(facts.drop("own", "text").drop_nulls()))
