"""Pairs of entities whose names may be two spellings of one."""

import difflib
import re
from enum import IntEnum

import numpy as np
import polars as pl

from kbzoo.src.ingest.names import fold
from kbzoo.src.zoo.ranking.features.similarity import similar_in_letters

NEAREST = 6  # labels that each is compared with
MAX_NAMESAKES = 20  # A name that more entities have says nothing.


class Likeness(IntEnum):
    """How alike two entities' names are, the most alike first."""

    SAME_LABEL = 0
    VARIANT = 1  # another word order, initials, a typing error or a middle name
    SHARED_ALIAS = 2
    PART = 3  # One label has all the words of the other, or is its acronym.
    SIMILAR = 4
    UNLIKE = 5


def alike_names(entities: pl.DataFrame) -> pl.DataFrame:
    """The rows `first` < `second` of each pair whose names are at all alike, and their `likeness`."""
    words = fold(pl.col("text")).str.extract_all(r"[\p{L}\p{N}]+|[+#]").list.join(" ")
    rows = entities.with_row_index("row").cast({"row": pl.Int32})
    labels = rows.select("row", text="name").with_columns(text=words)
    aliases = rows.select("row", text="aliases").explode("text").drop_nulls().with_columns(text=words)
    initials = pl.col("text").str.replace_all(r" (of|the|and|for)\b", "").str.replace_all(r"(\w)\w* ?", "$1")
    acronyms = labels.with_columns(text=initials).filter(pl.col("text").str.len_chars() > 2)
    named = pl.concat([labels, aliases])
    parts = [
        _equal(labels, labels, Likeness.SAME_LABEL),
        _equal(named, named, Likeness.SHARED_ALIAS),
        _equal(labels, acronyms, Likeness.PART),
    ]
    texts = labels["text"].to_list()
    source, target, cosine = similar_in_letters(labels["text"], NEAREST)
    likeness = [_likeness(texts[a], texts[b], c) for a, b, c in zip(source, target, cosine, strict=True)]
    parts.append(
        pl.DataFrame({"first": source, "second": target, "likeness": np.array(likeness)}, parts[0].schema)
    )
    pairs = pl.concat(parts).filter(pl.col("first") != pl.col("second"), pl.col("likeness") < Likeness.UNLIKE)
    grouped = pairs.group_by(
        first=pl.min_horizontal("first", "second"), second=pl.max_horizontal("first", "second")
    )
    return grouped.agg(pl.min("likeness")).sort("first", "second")


def _equal(left: pl.DataFrame, right: pl.DataFrame, likeness: Likeness) -> pl.DataFrame:
    left, right = (
        rows.unique().filter(pl.len().over("text") <= MAX_NAMESAKES, pl.col("text") != "")
        for rows in (left, right)
    )
    return left.join(right, "text").select(
        first="row", second="row_right", likeness=pl.lit(int(likeness), pl.Int32)
    )


def _likeness(one: str, other: str, cosine: float) -> Likeness:
    # Numbers tell apart what is otherwise named alike, such as dates, kings and sequels.
    if sorted(re.findall(r"\d+|\b[ivx]{2,}\b", one)) != sorted(re.findall(r"\d+|\b[ivx]{2,}\b", other)):
        return Likeness.UNLIKE
    shorter, longer = sorted((one, other), key=len)
    if longer.removeprefix(shorter) in ("n", "an", "ian"):  # a place and its adjective
        return Likeness.SIMILAR
    few, many = sorted((text.removeprefix("the ").split() for text in (one, other)), key=len)
    if sorted(few) == sorted(many) or "".join(few) == "".join(many) or _is_mistyped(one, other):
        return Likeness.VARIANT
    if len(few) > 1 and few[-1] == many[-1] and _is_shortened(few[0], many[0]):
        middles = iter(many[1:-1])
        if all(any(_is_shortened(word, longer) for longer in middles) for word in few[1:-1]):
            return Likeness.VARIANT
    if set(few) <= set(many):
        return Likeness.PART
    return Likeness.SIMILAR if cosine > 0.6 else Likeness.UNLIKE


def _is_shortened(one: str, other: str) -> bool:
    return one.startswith(other) or other.startswith(one)


def _is_mistyped(one: str, other: str) -> bool:
    """Whether about one letter after the first was changed, dropped, added or moved."""
    longest = max(len(one), len(other))
    if abs(len(one) - len(other)) > 1 or longest < 5 or one[0] != other[0]:
        return False
    if len(one) == len(other) < 8 and sorted(one) != sorted(other):  # Rhine and Rhone are both real names.
        return False
    blocks = difflib.SequenceMatcher(None, one, other, autojunk=False).get_matching_blocks()
    return sum(block.size for block in blocks) >= longest - 1
