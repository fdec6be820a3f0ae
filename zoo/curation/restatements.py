"""Relations that say the same thing twice: inverses, symmetric relations and synonyms."""

import numpy as np
import polars as pl

from kbzoo.src.zoo.asking.statements import numbered
from kbzoo.src.zoo.facts import directed

IMPLIED = 0.7  # the share of one relation's pairs that must have the other
_FILLER = ("a", "an", "the", "is", "was", "are", "has", "have", "of", "in", "at", "on", "to", "by", "for")


def implications(facts: np.ndarray, names: pl.Series) -> pl.DataFrame:
    """Rows of a directed relation `known` and the `relation` that it amounts to, for the same two entities."""
    count = len(names)
    known = numbered(directed(facts, count)).rename({"relation": "known"})
    known = known.with_columns(pairs=pl.len().over("known")).filter(pl.col("subject") != pl.col("object"))
    together = known.join(numbered(facts), on=["subject", "object"]).group_by("known", "relation")
    shared = together.agg(share=pl.len() / (pl.first("pairs") + 1)).filter(pl.col("share") >= IMPLIED)
    found = pl.concat([shared.drop("share"), _named_alike(names)]).unique()
    return found.filter(pl.col("known") != pl.col("relation"))


def _named_alike(names: pl.Series) -> pl.DataFrame:
    """`locatedIn` and `is located in`, which an untidy KB may never use for the same pair."""
    words = (
        names.str.replace_all(r"(\p{Ll})(\p{Lu})", "$1 $2").str.to_lowercase().str.extract_all(r"[\p{L}\d]+")
    )
    keys = words.list.set_difference(list(_FILLER)).list.sort().list.join(" ")
    rows = pl.DataFrame({"key": keys, "relation": np.arange(len(names), dtype=np.int32)})
    rows = rows.filter(pl.col("key") != "")
    pairs = rows.rename({"relation": "known"}).join(rows, on="key").drop("key")
    pairs = pairs.filter(pl.col("known") != pl.col("relation"))
    return pl.concat([pairs, pairs.with_columns(pl.col("known") + len(names))])


def restated(
    proposals: np.ndarray, facts: np.ndarray, implied: pl.DataFrame, relation_count: int
) -> pl.Series:
    """For each proposal, the first row of `facts` that it restates, or null."""
    known = numbered(directed(facts, relation_count)).rename({"relation": "known"})
    known = known.with_columns(row=pl.int_range(pl.len()) % max(len(facts), 1))
    rows = numbered(proposals).with_row_index("proposal")
    found = rows.join(known, on=["subject", "object"]).join(implied, on=["known", "relation"], how="semi")
    first = found.group_by("proposal").agg(pl.min("row"))
    return rows.join(first, on="proposal", how="left", maintain_order="left")["row"]
