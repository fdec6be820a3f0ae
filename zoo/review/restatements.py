"""Relations that say the same thing twice: inverses, symmetric relations and synonyms."""

import numpy as np
import polars as pl

from kbzoo.src.ingest.names import fold
from kbzoo.src.zoo.graph import Graph, as_frame

IMPLIED = 0.7  # One relation implies another if this share of its pairs have the other too.
_FILLER = ("a", "an", "the", "is", "was", "are", "has", "have", "of", "in", "at", "on", "to", "by", "for")


def implications(graph: Graph, names: pl.Series) -> pl.DataFrame:
    """Rows of a directed relation `known` and the `relation` that it amounts to, for the same two entities."""
    known = as_frame(graph.queries()).rename({"relation": "known"})
    known = known.with_columns(pairs=pl.len().over("known")).filter(pl.col("subject") != pl.col("object"))
    together = known.join(as_frame(graph.facts), on=["subject", "object"]).group_by("known", "relation")
    shared = together.agg(share=pl.len() / (pl.first("pairs") + 1)).filter(pl.col("share") >= IMPLIED)
    synonyms = _named_alike(names)
    mirrored = synonyms.with_columns(graph.inverse(pl.col("known")))
    found = pl.concat([shared.drop("share"), synonyms, mirrored]).unique()
    return found.filter(pl.col("known") != pl.col("relation"))


def _named_alike(names: pl.Series) -> pl.DataFrame:
    """Relations such as `locatedIn` and `is located in`, which an untidy KB may never use for the same pair."""
    words = fold(names.str.replace_all(r"(\p{Ll})(\p{Lu})", "$1 $2")).str.extract_all(r"[\p{L}\d]+")
    keys = words.list.set_difference(list(_FILLER)).list.sort().list.join(" ")
    rows = pl.DataFrame({"key": keys, "relation": np.arange(len(names), dtype=np.int32)})
    rows = rows.filter(pl.col("key") != "")
    pairs = rows.rename({"relation": "known"}).join(rows, on="key").drop("key")
    return pairs.filter(pl.col("known") != pl.col("relation"))


def restated(proposals: np.ndarray, graph: Graph, names: pl.Series) -> pl.DataFrame:
    """For each proposal, a fact of `graph` that it restates, or nulls. `names` are those of the relations."""
    known = as_frame(graph.queries()).rename({"relation": "known"})
    known = known.with_columns(row=pl.int_range(pl.len()) % max(len(graph), 1))
    rows = as_frame(proposals).with_row_index("proposal")
    found = rows.join(known, on=["subject", "object"]).join(
        implications(graph, names), on=["known", "relation"], how="semi"
    )
    first = rows.join(
        found.group_by("proposal").agg(pl.min("row")), on="proposal", how="left", maintain_order="left"
    )
    return as_frame(graph.facts).select(pl.all().gather(first["row"]))
