"""English words that deny or hedge what a dependency path says. They hang off the path, so it lacks them."""

import re

import numpy as np
import polars as pl

from kbzoo.src.ingest.dataset import Dataset
from kbzoo.src.ingest.path_syntax import tokenize
from kbzoo.src.ingest.readers.facts import SLOTS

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


def undenied_text(dataset: Dataset) -> np.ndarray:
    """The `[n, 3]` text triples, without those that their every sentence denies.

    A ready-made path adds to a triple's count and has no sentence, so its triple always stays.
    """
    denied = doubt_counts(dataset).select(*SLOTS, count=pl.col(DENIES).cast(pl.Int32))
    denied = denied.filter(pl.col("count") > 0)
    if denied.is_empty():
        return dataset.triples("text")
    text = dataset.table("text").join(denied, on=[*SLOTS, "count"], how="anti", maintain_order="left")
    return text.select(SLOTS).to_numpy(order="c").reshape(-1, 3)


def doubt_counts(dataset: Dataset) -> pl.DataFrame:
    """For each text triple with a cue in a sentence: how often it is read with `HEDGES`, and with `DENIES`."""
    sentences = dataset.scan("sentences").with_row_index("sentence").cast({"sentence": pl.Int32})
    cued = sentences.select("sentence", "text").filter(_may_doubt())
    read = dataset.scan("occurrences").join(cued, on="sentence").collect(engine="streaming")
    read = read.with_columns(dataset.column("paths", "path").gather(read["relation"]))
    return (
        read.with_columns(doubts(read))
        .group_by(SLOTS)
        .agg((pl.col("doubt") == doubt).sum().alias(doubt) for doubt in (HEDGES, DENIES))
    )


def doubts(rows: pl.DataFrame) -> pl.Series:
    """For rows of `text`, `path` and `SPANS`: `DENIES`, `HEDGES` or null."""
    cued = rows.select(_may_doubt()).to_series().arg_true()
    found = [_doubt(*row) for row in rows[cued].select("text", "path", *SPANS).iter_rows()]
    return pl.Series("doubt", [None] * len(rows), pl.String).scatter(cued, pl.Series(found, dtype=pl.String))


def _may_doubt() -> pl.Expr:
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
