"""Likely duplicates: ids that may stand for one thing. `ingest` points out the plainest, and merges none."""

import logging
from typing import Any

import polars as pl

from kbzoo.src.ingest.names import fold

logger = logging.getLogger("kbzoo")

_LISTED, _RECORDED = 3, 100
_MAX_NAMESAKES = 10  # If more entities than this share a label, they are taken to be different things.


def find_duplicates(entities: pl.DataFrame, relations: pl.DataFrame, train: pl.DataFrame) -> dict[str, Any]:
    """Groups of entity ids and of relation ids that look like duplicates."""
    groups = {
        "entities": sorted({*_spelt_alike(entities), *_namesakes(entities, train)}),
        "relations": sorted(_spelt_alike(relations)),
    }
    for kind, found in groups.items():
        if found:
            examples = "; ".join(" and ".join(map(repr, group[:_LISTED])) for group in found[:_LISTED])
            logger.warning(
                f"{len(found):,} groups of {kind} look like duplicates, and were kept apart: {examples}"
            )
    return {kind: [list(group) for group in found[:_RECORDED]] for kind, found in groups.items()}


def _plain(column: str) -> pl.Expr:
    """The folded column, without full stops after letters, spaces between words and leading zeros."""
    raw = pl.col(column)
    text = fold(raw).str.replace_all(r"(\p{L})\.", "$1").str.replace(r"^0*(\d+)(\.0+)?$", "$1")
    # A separator after anything but a letter matters, as in -5 or the code /m/0_v2.
    marks = raw.str.extract_all(r"(?:^|[\d/_-])[_-]").list.join("")
    return pl.when(text.str.contains(r"\d")).then(text + marks).otherwise(text.str.replace_all(" ", ""))


def _spelt_alike(named: pl.DataFrame) -> list[tuple[str, ...]]:
    """Ids that differ only in spelling, unless the user gave them different names."""
    alike = named.select("id", "name", key=_plain("id")).filter(pl.col("key").is_duplicated())
    given = _plain("name").filter(pl.col("name") != pl.col("id"))
    groups = alike.group_by("key").agg("id", names=given.n_unique()).filter(pl.col("names") <= 1)
    return [tuple(ids) for ids in groups["id"].to_list()]


def _namesakes(entities: pl.DataFrame, train: pl.DataFrame) -> list[tuple[str, ...]]:
    """Pairs with the same label, where one has all the facts of the other, with at least three neighbours."""
    labelled = entities.select(label=fold(pl.col("name")), entity=pl.int_range(pl.len(), dtype=pl.Int32))
    labelled = labelled.filter(pl.len().over("label").is_between(2, _MAX_NAMESAKES))
    ends = pl.concat(
        train.join(labelled, left_on=own, right_on="entity").select(
            "label", "relation", entity=own, other=other, forward=pl.lit(own == "subject")
        )
        for own, other in (("subject", "object"), ("object", "subject"))
    ).with_columns(facts=pl.len().over("entity"))
    shared = ends.join(ends, on=["label", "relation", "other", "forward"])
    pairs = shared.filter(pl.col("entity") < pl.col("entity_right")).group_by("entity", "entity_right")
    fewer = pl.min_horizontal("facts", "facts_right").first()
    duplicates = pairs.agg(same=(pl.len() == fewer) & (pl.col("other").n_unique() > 2)).filter("same")
    return [(entities["id"][first], entities["id"][second]) for first, second, _ in duplicates.iter_rows()]
