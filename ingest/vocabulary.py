"""Ids to row numbers, and the names that go with them."""

from collections.abc import Iterable
from urllib.parse import unquote

import numpy as np
import polars as pl


def sorted_ids(columns: Iterable[pl.Series]) -> pl.Series:
    """The distinct ids, in an order that does not depend on where each was seen."""
    distinct = [column.unique().alias("id") for column in columns]
    return pl.concat([pl.Series("id", [], pl.String), *distinct]).unique().sort()


def number(column: str, ids: pl.Series) -> pl.Expr:
    """The position in `ids` of each value of `column`, or null."""
    return pl.col(column).cast(pl.Enum(ids), strict=False).to_physical().cast(pl.Int32)


def rows_in(ids: pl.Series, vocabulary: pl.Series) -> np.ndarray:
    """The position in `vocabulary` of each of `ids`, or −1."""
    return ids.to_frame("id").select(number("id", vocabulary).fill_null(-1)).to_series().to_numpy()


def number_facts(facts: pl.DataFrame, entities: pl.Series, relations: pl.Series) -> pl.DataFrame:
    return facts.select(
        number("subject", entities), number("relation", relations), number("object", entities)
    )


def with_ids(facts: pl.DataFrame, entities: pl.Series, relations: pl.Series) -> pl.DataFrame:
    """The inverse of `number_facts`. Other columns stay."""
    return facts.with_columns(
        subject=entities.gather(facts["subject"]),
        relation=relations.gather(facts["relation"]),
        object=entities.gather(facts["object"]),
    )


def with_types_and_descriptions(
    entities: pl.DataFrame, types: pl.DataFrame, descriptions: pl.DataFrame
) -> pl.DataFrame:
    """Add each entity's distinct `types` and its first `description`, from tables with an `id` column."""
    listed = types.unique(maintain_order=True).group_by("id").agg(types="type")
    for table in (descriptions.unique("id", keep="first"), listed):
        entities = entities.join(table, on="id", how="left", maintain_order="left")
    return entities.with_columns(pl.col("description").fill_null(""), pl.col("types").fill_null([]))


def with_names(ids: pl.Series, names: pl.DataFrame) -> pl.DataFrame:
    """`id, name, aliases` for each id. Without a name, an id is its own, and an IRI has its last part."""
    listed = names.unique(maintain_order=True).group_by("id").agg("name")
    named = ids.to_frame().join(listed, on="id", how="left", maintain_order="left")
    last_part = ids.str.extract(r"^https?://[^/]+(?:/.*)?[/#]([^/#]+)/?$")
    if last_part.str.contains("%", literal=True).any():
        last_part = pl.Series([part and unquote(part) for part in last_part], dtype=pl.String)
    return named.select(
        "id",
        name=pl.coalesce(pl.col("name").list.first(), last_part.str.replace_all("_", " "), "id"),
        aliases=pl.col("name").list.slice(1).fill_null([]),
    )
