"""Checks of a reading against the data. Each stops the command where the table may mean something else."""

import re

from kbzoo.src.ingest.readers.columns import RELATION, heading_key
from kbzoo.src.ingest.readers.layout import Layout

_HEADER_CHOICE = "header=yes if it is a header, or header=no"
_FEW_ROWS = 20


def check_first_row(layout: Layout) -> None:
    """Stop if a table without a header starts with a row that shares no value with the others, and is odd."""
    rows = layout.sample.select(layout.columns.required).drop_nulls()
    if layout.header or layout.table.typed or "header" in layout.given or rows.height < 2:
        return
    first, rest = rows.row(0), rows[1:]
    is_shared = any(column.is_in(first).any() for column in rest)
    # A heading is not an id of the kind below it, such as Q42 or /m/0d.
    kinds = rows.to_series().str.extract(r"^([^\d/:]*[\d/:]|[a-zA-Z]$)").str.replace(r"\d|^.$", "0")
    is_data = is_shared or (kinds[0] is not None and kinds[0] in kinds[1:])
    recurring = rest["relation"].is_duplicated().sum() if "relation" in rest else 0
    # Headings seldom mix capitals and lower case as "Oslo in Norway" and "kinase A" do, which settles a short table.
    is_unsure = rows.height < _FEW_ROWS and recurring < max(rest.height, 4)
    has_letter = any(re.fullmatch(r"[a-z].* [A-Z]", value) for value in first)
    is_mixed = is_unsure and (has_letter or len({value[0].isupper() for value in first}) > 1)
    marks = [r"^\p{Lu}", r"\d"][: rest.height]  # a digit tells nothing between two rows
    is_odd = any(column.str.contains(mark).is_unique()[0] for column in rows for mark in marks)
    is_odd |= 2 * recurring > rest.height
    has_heading = any(len(first[i]) > 1 for i in layout.columns.find(first).values())
    if first == ("0", "1", "2") or (not is_data and (has_heading or (is_odd and not is_mixed))):
        layout.stop("the first row is unlike the others", _HEADER_CHOICE)


def check_order(layout: Layout) -> None:
    """Stop if columns that no heading vouches for do not look like subject, relation and object."""
    relations = layout.sample["relation"]
    count = relations.n_unique()
    # A few subjects with many relations are more usual than a few objects are, so they need more evidence.
    for end, other, least in (("object", "subject", 3), ("subject", "object", _FEW_ROWS)):
        values, entities = layout.sample[end], layout.sample[other]
        are_names = relations.str.contains(r"^\p{Lu}\p{Ll}").all() and values.str.contains(r"^\p{Ll}").all()
        are_entities = are_names or relations.is_in(entities.implode()).any()
        limit = max(values.n_unique(), 2) if are_entities else max(2 * values.n_unique(), least)
        # Where ids are numbers, those of relations are also those of entities, and only their count tells.
        is_few = min(count, entities.n_unique()) > max(2 * values.n_unique(), _FEW_ROWS)
        if is_few or (count >= limit and not values.is_in(entities.implode()).any()):
            layout.stop(f"there would be {count:,} relations and only {values.n_unique():,} {end}s")
    if any(values.str.contains(r"\p{L}{2}").any() for values in layout.unused(layout.sample).values()):
        layout.stop(f"it has {layout.width} columns and no header")


def check_header(layout: Layout) -> None:
    """Stop if the header leaves room for doubt, as it does where the relation is called `type` or `weight`."""
    heading = layout.label(layout.positions["relation"])
    relations = layout.sample["relation"]
    unused = {heading_key(layout.label(i)) for i in layout.unused(layout.sample)}
    if (
        sum(key.endswith("type") for key in unused) > 1
        and layout.sample["subject"].str.contains(r"^\d+$").all()
    ):
        layout.stop("entities of two types may share a number, and would then be one entity")
    if layout.has_terms or len(heading) < 2 or heading_key(heading) in RELATION.split():
        return
    if heading in relations and not layout.table.typed and "header" not in layout.given:
        layout.stop("the header is like the rows below it", _HEADER_CHOICE)
    is_left_over = layout.columns.find(layout.header).keys() == {"subject", "object"}
    number = r"[-\d.]+" if is_left_over else "-?[01]"
    if "label" in unused or relations.str.contains(f"(?i)^({number}|true|false|yes|no|(un)?directed)$").all():
        layout.stop("it is not clear which column holds the relation")
