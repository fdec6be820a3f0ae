"""English words that deny or hedge what a dependency path says. They hang off the path, so it lacks them."""

import re

import polars as pl

from ingest.path_syntax import tokenize

DENIES, HEDGES = "denies", "hedges"
SPANS = ("subject_start", "subject_end", "object_start", "object_end")

_NEGATIVE = r"(?i:\b(?:not|never|cannot|no|neither|nor|fail(?:s|ed)? to)|n['’]t)\b"
_REFUTED = r"(?i:\b(?:no evidence|not true|untrue|false|myth) that)\b"
_UNSURE = r"\b(?:may|(?i:might|could be|perhaps|possibly|allegedly|reportedly|rumou?red|whether))\b"
_IDIOM = r" (?:only|just|merely|least|less|fewer|more|later|far|long|surprisingly|doubt)\b"
_WORD = r" +(?!(?:and|but|yet|that|which|who|whose|when|where|while|whether|because|although)\b)[\w'’-]+"
# Each matches the text that leads up to a word, within its clause.
_DENIAL = re.compile(rf"(?:{_NEGATIVE}(?!{_IDIOM})(?:{_WORD}){{0,3}}|{_REFUTED}(?:{_WORD})*) +$")
_HEDGE = re.compile(rf"{_UNSURE}(?:{_WORD})* +$")
_EXCEPTION = re.compile(r"\b(?:until|except|other than)\b")
_REACH = 120  # characters before a word in which its cue is looked for


def doubts(rows: pl.DataFrame) -> pl.Series:
    """For rows of `text`, `path` and `SPANS`: `DENIES`, `HEDGES` or null."""
    cued = rows.select(may_doubt()).to_series().arg_true()
    found = [_doubt(*row) for row in rows[cued].select("text", "path", *SPANS).iter_rows()]
    return pl.Series("doubt", [None] * len(rows), pl.String).scatter(cued, pl.Series(found, dtype=pl.String))


def may_doubt() -> pl.Expr:
    """Whether `text` has a cue anywhere, which few sentences do."""
    return pl.col("text").str.contains(rf"{_NEGATIVE}|{_REFUTED}|{_UNSURE}|\?\s*$")


def _doubt(text: str, path: str, *spans: int) -> str | None:
    """A cue counts if it comes shortly before a mention or a word of the path."""
    words, anchors = tokenize(path)[2:-1:2], []
    for start, end in (spans[:2], spans[2:]):
        if start >= 0:
            text = text[:start] + "X" * (end - start) + text[end:]  # a name may hold a cue
            anchors.append(start)
    last = max(anchors, default=0)
    for word in words:
        places = [found.start() for found in re.finditer(rf"(?i)(?<!\w){re.escape(word)}(?!\w)", text)]
        anchors += [place for place in places if place < last][-1:] or places[:1]

    def precedes(cue: re.Pattern[str]) -> bool:
        return any(cue.search(text, max(anchor - _REACH, 0), anchor) for anchor in anchors)

    # "Unlike X, Z does not cause Y" and "X did not join Y until 1995" deny nothing of X and Y.
    if precedes(_DENIAL) and "unlike" not in words and not _EXCEPTION.search(text):
        return DENIES
    return HEDGES if precedes(_HEDGE) or text.rstrip().endswith("?") else None
