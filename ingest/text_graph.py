"""A graph from text alone: the paths that recur are its relations."""

import numpy as np
import polars as pl

from kbzoo.src.ingest import split
from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.ingest.text_tables import NumberedText

MIN_PAIRS = 3  # that a path must hold for, if any path does
MAX_RELATIONS = 1_000
_HELD_OUT = ("valid", "test")


def facts_from_text(
    text: NumberedText, entities: pl.Series, seed: int
) -> tuple[pl.Series, dict[str, pl.DataFrame], NumberedText, str | None]:
    """Relation ids, the split facts, the text that may be trained on, and why if nothing is held out.

    A held-out pair loses all its paths, since the others would give the held-out one away.
    """
    paths = text.commonest()
    recurring = paths.filter(pl.col("pairs") >= min(MIN_PAIRS, paths["pairs"][0]))
    chosen = recurring["relation"].head(MAX_RELATIONS).sort()
    facts = text.triples.filter(pl.col("relation").is_in(chosen.implode())).select(SLOTS)
    facts = facts.with_columns(relation=chosen.search_sorted(facts["relation"]).cast(pl.Int32))

    drawn = split.pair_draws(facts, entities, seed)
    safe = text.without_pairs(facts.filter(split.drawn_sides(drawn, _HELD_OUT) != split.TRAIN))
    support = split.Support(safe.mentions(len(entities)), np.zeros(len(chosen), bool))
    sides, reason = split.settle(facts.to_numpy(), drawn, _HELD_OUT, support)
    parts = {part: facts.filter(sides == side) for part, side in split.SIDES.items()}
    remaining = text.without_pairs(facts.filter(sides != split.TRAIN))
    return text.paths.gather(chosen).alias("id"), parts, remaining, reason
