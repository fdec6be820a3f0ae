"""Checks of a reading of facts against the data."""

import polars as pl

from kbzoo.src.ingest.readers.columns import VAGUE_RELATION
from kbzoo.src.ingest.readers.layout import Layout

UNLIKE = ("the first row is unlike the others", "header=yes if it is a header, or header=no")
_FEW_ROWS = 20


def check_order(layout: Layout) -> None:
    """Stop if columns that no heading vouches for do not look like subject, relation and object."""
    relations = layout.sample["relation"]
    count = relations.n_unique()
    # A few subjects with many relations are more usual than a few objects are, so they need more evidence.
    for end, other, least in (("object", "subject", 3), ("subject", "object", _FEW_ROWS)):
        values, entities = layout.sample[end], layout.sample[other].implode()
        are_names = relations.str.contains(r"^\p{Lu}\p{Ll}").all() and values.str.contains(r"^\p{Ll}").all()
        if are_names or relations.is_in(entities).any():
            suspect = count >= max(values.n_unique(), 2)
        else:
            suspect = count >= max(2 * values.n_unique(), least)
        if suspect and not values.is_in(entities).any():
            layout.stop(f"there would be {count:,} relations and only {values.n_unique():,} {end}s")
    if any(values.str.contains(r"\p{L}{2}").any() for values in layout.unused().values()):
        layout.stop(f"it has {layout.width} columns and no header")


def check_first_row(layout: Layout) -> None:
    """Stop if the first row shares no value with the others, in a table where that is unusual."""
    rows = layout.sample.select("subject", "relation", "object").drop_nulls()
    first = rows.row(0)
    once = pl.concat([rows["subject"], rows["object"]]).is_unique()
    lone = rows["relation"].is_unique() & once[: rows.height] & once[rows.height :]
    capitals = rows.select(pl.all().str.contains(r"^\p{Lu}"))
    has_heading = any(len(first[i]) > 1 for i in layout.columns.find(first).values())
    is_unusual = capitals.is_unique()[0] or (rows.height > 2 and 4 * lone[1:].sum() < rows.height - 1)
    # Headings are not ids of the kind below them, such as Q42 or /m/0d. They seldom mix capitals and
    # lower case as "Oslo in Norway" does, which decides where there are too few rows to tell more.
    stems = rows["subject"].str.extract(r"^([^\d/:]*[\d/:]|[a-zA-Z]$)").str.replace(r"\d|^.$", "0")
    is_id = stems[0] is not None and stems.is_duplicated()[0]
    is_sentence = rows.height < _FEW_ROWS and len(set(capitals.row(0))) > 1
    is_suspect = (
        rows.height > 1 and lone[0] and not is_id and (has_heading or (is_unusual and not is_sentence))
    )
    if is_suspect or first == ("0", "1", "2"):
        layout.stop(*UNLIKE)


def check_header(layout: Layout) -> None:
    """Stop if the header could be a fact, as "Source type Target" is where `type` is also a relation."""
    heading = layout.label(layout.positions["relation"])
    is_vague = len(heading) > 1 and heading in VAGUE_RELATION.split() and not layout.has_terms
    if is_vague and heading in layout.sample["relation"]:
        layout.stop("the header is like the rows below it", UNLIKE[1])
