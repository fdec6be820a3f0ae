"""Occurrences and ready-made paths as the dataset's numbered text tables."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from kbzoo.src.ingest.dataset import SCHEMAS
from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.ingest.vocabulary import number

logger = logging.getLogger("kbzoo")

_MAX_COUNT = 2**31 - 1


@dataclass(frozen=True)
class NumberedText:
    paths: pl.Series  # those of `triples`, sorted, and then those that only `occurrences` has
    triples: pl.DataFrame  # distinct and sorted, with `count`
    occurrences: pl.LazyFrame

    def mentions(self, entities: int) -> np.ndarray:
        """Whether each entity is in a text triple."""
        found = np.zeros(entities, bool)
        found[self.triples["subject"].to_numpy()] = found[self.triples["object"].to_numpy()] = True
        return found

    def commonest(self) -> pl.DataFrame:
        """Each path's number as `relation`, with how many entity `pairs` it holds for, most first."""
        return (
            self.triples.group_by("relation").len("pairs").sort("pairs", "relation", descending=[True, False])
        )

    def without_pairs(self, facts: pl.DataFrame) -> NumberedText:
        """The text that is not about the entity pair of any of `facts`, in either direction."""
        pairs = facts.select(pair_key())["pair"].implode()
        triples = self.triples.filter(~pair_key().is_in(pairs))
        used = triples["relation"].unique().sort()
        renumber = pl.lit(used).search_sorted(pl.col("relation")).cast(pl.Int32).alias("relation")
        kept = ~pair_key().is_in(pairs) & pl.col("relation").is_in(used.implode())
        occurrences = self.occurrences.filter(kept).with_columns(renumber)
        return replace(
            self,
            paths=self.paths.gather(used),
            triples=triples.with_columns(renumber),
            occurrences=occurrences,
        )


def pair_key() -> pl.Expr:
    """One number for an unordered pair of entities."""
    low, high = pl.min_horizontal("subject", "object"), pl.max_horizontal("subject", "object")
    return (low.cast(pl.Int64) * 2**31 + high).alias("pair")


def entities_in(paths: pl.LazyFrame) -> list[pl.Series]:
    return [
        paths.select(pl.col(slot).unique()).collect(engine="streaming")[slot]
        for slot in ("subject", "object")
    ]


def number_text(
    occurrences: pl.LazyFrame | None, ready_made: pl.LazyFrame | None, entities: pl.Series, new: pl.Series
) -> NumberedText:
    """Count each distinct subject, path and object between sure mentions of `entities`.

    The occurrences keep possible mentions too, and the `new` entities, which are numbered after the others.
    """
    sources = []
    if occurrences is not None:
        everything = pl.concat([entities, new])
        occurrences = occurrences.with_columns(number(end, everything) for end in ("subject", "object"))
        sure = occurrences.filter(pl.max_horizontal("subject", "object") < len(entities), confidence=1)
        sources.append(sure.select("subject", "path", "object", count=pl.lit(1, pl.Int64)))
    if ready_made is not None:
        ends = (number(end, entities) for end in ("subject", "object"))
        sources.append(_with_known_entities(ready_made.with_columns(ends)))
    empty = pl.DataFrame(schema=SCHEMAS["occurrences"]).lazy()
    if not sources:
        return NumberedText(pl.Series("path", [], pl.String), pl.DataFrame(schema=SCHEMAS["text"]), empty)
    rows = pl.concat(sources)
    paths = rows.select("path").unique().collect(engine="streaming")["path"].sort()
    if occurrences is not None:
        read = occurrences.select("path").unique().collect(engine="streaming")["path"]
        paths = pl.concat([paths, read.filter(~read.is_in(paths.implode())).sort()])
    relation = number("path", paths).alias("relation")
    total = pl.col("count").clip(upper_bound=_MAX_COUNT).sum().clip(upper_bound=_MAX_COUNT).cast(pl.Int32)
    triples = rows.with_columns(relation).group_by(SLOTS).agg(total).collect(engine="streaming").sort(SLOTS)
    numbered = empty if occurrences is None else occurrences.with_columns(relation).drop("path")
    return NumberedText(paths, triples, numbered)


def _with_known_entities(rows: pl.LazyFrame) -> pl.LazyFrame:
    known = pl.col("subject").is_not_null() & pl.col("object").is_not_null()
    if unknown := rows.select((~known).sum()).collect(engine="streaming").item():
        logger.warning(
            "Passed over %s ready-made paths with an entity that the KB lacks; --new-entities keeps them",
            f"{unknown:,}",
        )
    return rows.filter(known)
