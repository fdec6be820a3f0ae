"""The columns that say whether a row's fact is true."""

import re

import polars as pl

from kbzoo.src.ingest.readers.columns import heading_key
from kbzoo.src.ingest.readers.layout import Layout, cell

_YES = r"\+?1(\.0)?|true|yes|[yt+✓✔]|verdadero|wahr|vrai|ja|oui"
_NO = r"(0|-1)(\.0)?|fals[eo]|no|[nf✗✘-]|falsch|faux|nein|non"
# These are verdicts both as a value and as a heading.
_TRUE = "correct|accept(ed)?|approved|confirmed|valid|positive|ok"
_FALSE = "not|negat(ed|ive|ion)|incorrect|wrong|reject(ed)?|refute[ds]|invalid|retracted|deprecated|denie[ds]|absent"
_ANY = re.compile(f"{_YES}|{_NO}|{_TRUE}|{_FALSE}")
_HARMLESS = ".*name|(is)?new.*|evidence|document|restates"  # headings such as `discover` writes


def find_verdicts(layout: Layout, rows: pl.DataFrame) -> None:
    """Add to the layout the columns that judge `rows`, and stop at one that may."""
    for position, column in layout.unused(rows).items() if layout.given.get("true") != "none" else ():
        values = set(column.drop_nulls().str.to_lowercase().unique())
        name = layout.label(position)
        key = heading_key(name)
        marks = set(filter(_ANY.fullmatch, values))
        is_label = (key == "label" and marks) or (not layout.header and values == {"1", "-1"})
        affirms = is_label or re.fullmatch(f"(is)?({_TRUE}|true|truth|gold|verdict|decision)", key)
        negates = re.fullmatch(f"(is)?({_FALSE}|false)", key) or values == {"not"}
        kind = "negated" if negates else "true" if affirms else None
        # Among other values, a 0 or a "no" is no verdict, and nor is a column that holds only 0 or a dash.
        denial = f"{_NO}|{_FALSE}" if marks == values and values not in ({"0"}, {"-"}) else f"false|{_FALSE}"
        # Yes and no are short in most languages, and so is a mark beside some of the rows.
        is_flag = len(values) + column.has_nulls() == 2 and all(re.fullmatch(r"\D{1,3}", v) for v in values)
        is_suspect = is_flag or any(re.fullmatch(denial, mark) for mark in marks)
        if kind and kind not in layout.positions:
            layout.positions[kind] = position
        elif kind or (is_suspect and not re.fullmatch(_HARMLESS, key)):
            choice = f"true={name} if it marks true rows, negated={name} if false ones, or else true=none"
            layout.stop(f"the column {name} may say whether a row is true", choice)


def is_false(layout: Layout) -> pl.Expr:
    """Whether each row is marked as false. It is null where the mark is not understood."""
    marked = [pl.lit(False)]
    for kind in {"true", "negated"} & set(layout.positions):
        false, true = (_YES, f"{_NO}|") if kind == "negated" else (_NO, _YES)
        matches = cell(layout.positions[kind]).fill_null("").str.strip_chars().str.to_lowercase().str.contains
        marked.append(
            pl.when(matches(f"^({false}|{_FALSE})$"))
            .then(True)
            .when(matches(f"^({true}|{_TRUE})$"))
            .then(False)
        )
    return pl.any_horizontal(marked)


def judged(layout: Layout, rows: pl.DataFrame) -> pl.DataFrame:
    """The `rows` whose verdict is neither empty nor a skip."""
    if "true" not in layout.positions:
        layout.stop("it has no column called verdict", "true=NAME, the column that says accept or reject")
    verdict = cell(layout.positions["true"]).fill_null("").str.strip_chars().str.to_lowercase()
    return rows.filter(~verdict.is_in(["", "skip", "?"]))
