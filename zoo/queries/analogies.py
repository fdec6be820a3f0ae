"""What speaks for a fact in a run without graph features: a similar entity that has it."""

import numpy as np
import polars as pl

from kbzoo.src.zoo.graph import Graph, as_frame

HOLDERS = 200  # The subject is compared with this many of the entities that have the fact.
LEAST_SIMILARITY = 0.2


def analogies(triples: np.ndarray, given: Graph) -> pl.DataFrame:
    """For each `fact`, a row of `triples`: the `peer` with its relation and object that is most like its subject.

    Similarity is the Jaccard index of the two entities' other facts. A fact with no such peer has no row.
    """
    asked = as_frame(triples).with_row_index("fact")
    holders = (
        as_frame(given.facts).rename({"subject": "peer"}).join(asked, on=["relation", "object"], how="semi")
    )
    holders = holders.sort("peer").group_by("relation", "object").head(HOLDERS)
    pairs = asked.join(holders, on=["relation", "object"]).filter(pl.col("peer") != pl.col("subject"))

    held = as_frame(given.queries())
    held = held.filter(pl.col("subject").is_in(pl.concat([pairs["subject"], pairs["peer"]]).implode()))
    key = pl.col("relation").cast(pl.Int64) * 2**32 + pl.col("object")
    held = held.group_by("subject").agg(facts=key)
    pairs = pairs.join(held, on="subject").join(held, left_on="peer", right_on="subject", suffix="_of_peer")
    own, theirs = (
        pl.col(name).list.set_difference(pl.concat_list(key)) for name in ("facts", "facts_of_peer")
    )
    similarity = own.list.set_intersection(theirs).list.len() / own.list.set_union(theirs).list.len().clip(1)
    pairs = pairs.select("fact", "peer", similarity=similarity).filter(
        pl.col("similarity") >= LEAST_SIMILARITY
    )
    return pairs.sort("fact", -pl.col("similarity"), "peer").unique("fact", keep="first", maintain_order=True)
