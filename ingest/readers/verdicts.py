"""The columns that say whether a row's fact is true."""

import re

import polars as pl

from kbzoo.src.ingest.readers.columns import heading_key
from kbzoo.src.ingest.readers.layout import Layout, cell

# The headings of columns in which "yes" marks a true fact, and of those in which it marks a false one.
_AFFIRMING = "(is)?(true|truth|correct|valid|accept(ed)?|approved|gold|holds|verdict|decision|judge?ment)"
_NEGATING = "(is)?(negated|negation|negative|not|false|rejected|wrong|incorrect|refuted|retracted|deprecated)"
_HARMLESS = ".*name|(is)?new.*|evidence|document|restates"  # such as `discover` writes
_YES = {"1", "+1", "1.0", "true", "yes", "y", "t", "+", "✓", "✔", "wahr", "vrai", "ja", "oui"}
_NO = {"0", "-1", "0.0", "-1.0", "false", "no", "n", "f", "-", "✗", "✘", "falsch", "faux", "nein", "non"}
_TRUE = {"correct", "right", "accept", "accepted", "approved", "confirmed", "valid", "positive", "pos", "ok"}
_FALSE = {
    "not",
    "negated",
    "negative",
    "neg",
    "incorrect",
    "wrong",
    "reject",
    "rejected",
    "refuted",
    "invalid",
}
_FALSE |= {"retracted", "deprecated", "disproved", "denied", "denies", "refutes", "absent"}
_VERDICTS = _YES | _NO | _TRUE | _FALSE


def find_verdicts(layout: Layout) -> None:
    """Add to the layout the columns that judge a row, and stop at one that may."""
    for position, column in layout.unused().items() if layout.given.get("true") != "none" else ():
        values = set(column.drop_nulls().str.to_lowercase().unique())
        name = layout.label(position)
        key = heading_key(name)
        is_label = (key == "label" and values & _VERDICTS) or (not layout.header and values == {"1", "-1"})
        is_label = is_label or (key in ("status", "review") and values <= _TRUE | _FALSE)
        negates = re.fullmatch(_NEGATING, key) or values <= {"not", "negated"}
        kind = "negated" if negates else "true" if is_label or re.fullmatch(_AFFIRMING, key) else None
        is_boolean = values <= _VERDICTS and values & _NO and values not in ({"0"}, {"-"})
        if kind and kind not in layout.positions:
            layout.positions[kind] = position
        elif kind or ((is_boolean or values & {*_FALSE, "false"}) and not re.fullmatch(_HARMLESS, key)):
            choice = f"true={name} if it marks true rows, negated={name} if false ones, or else true=none"
            layout.stop(f"the column {name} may say whether a row is true", choice)
    # A column called `label` or `type` may hold the relation, a verdict or something else.
    if heading_key(layout.label(layout.positions["relation"])) in ("label", "type") and not layout.given:
        has_rival = any(heading_key(layout.label(i)) == "label" for i in layout.unused())
        if has_rival or (
            layout.sample.height and set(layout.sample["relation"].str.to_lowercase()) <= _VERDICTS
        ):
            layout.stop("it is not clear which column holds the relation")


def is_false(layout: Layout) -> pl.Expr:
    """Whether each row is marked as false. It is null where the mark is not understood."""
    marked = [pl.lit(False)]
    for kind in {"true", "negated"} & set(layout.positions):
        false, true = (_YES, _NO | {""}) if kind == "negated" else (_NO, _YES)
        marks = cell(layout.positions[kind]).fill_null("").str.strip_chars().str.to_lowercase()
        marked.append(
            pl.when(marks.is_in(false | _FALSE)).then(True).when(marks.is_in(true | _TRUE)).then(False)
        )
    return pl.any_horizontal(marked)
