"""Proposals with an end that only the text knows."""

import polars as pl

from kbzoo.src.ingest.vocabulary import number_facts
from kbzoo.src.zoo.graph import Graph, as_array
from kbzoo.src.zoo.run import Run


def new_ends(facts: pl.DataFrame, entity_count: int) -> pl.Series:
    """For each fact: "subject", "object", "both", or null if the KB has both entities."""
    subject, object = (pl.col(end) >= entity_count for end in ("subject", "object"))
    ends = {"both": subject & object, "subject": subject, "object": object}
    return facts.select(
        pl.coalesce(pl.when(is_new).then(pl.lit(name)) for name, is_new in ends.items())
    ).to_series()


def rejected_new(run: Run, ids: pl.Series) -> Graph:
    """The rejected facts with an entity that the KB lacks, numbered by `ids`."""
    numbered = number_facts(run.dataset.table("rejected_ids"), ids, run.relations["id"])
    return run.graph.with_facts(as_array(numbered.drop_nulls()))
