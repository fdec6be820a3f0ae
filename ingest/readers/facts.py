"""The one reader of facts, for every command that takes them."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from kbzoo.src.ingest.readers import openke, rdf, tables
from kbzoo.src.ingest.readers.columns import Columns, from_frame
from kbzoo.src.ingest.readers.files import display_name, stem_and_format

logger = logging.getLogger("kbzoo")

SUFFIXES = (*tables.SUFFIXES, *rdf.SUFFIXES)
SLOTS = ("subject", "relation", "object")


def _headings(words: str, last: str) -> list[str]:
    """Each word, then as in `head_id` or `head entity`, then the `last` resorts."""
    endings = ("", "id", "entity", "node", "type", "name", "label")
    return [word + ending for ending in endings for word in words.split()] + last.split()


SUBJECT = _headings("subject head source", "subj sub src from entity1 node1 e1 startid start s h")
RELATION = _headings("relation predicate relationship property", "rel pred edge edgetype type label p r")
OBJECT = _headings("object tail target", "obj dst destination to entity2 node2 e2 endid end value o t")
_FACTS = Columns({"subject": SUBJECT, "relation": RELATION, "object": OBJECT})
_QUERIES = replace(_FACTS, blanks=1)


def read_facts(path: str | Path, *, encoding: str = "utf-8", queries: bool = False) -> pl.DataFrame:
    """String columns subject, relation and object: one row for each in the file, in order.

    `-` is standard input. With `queries`, a row may leave one slot empty or `?`, which becomes null.
    """
    path = Path(path)
    stem, suffix = stem_and_format(path)
    if suffix in rdf.SUFFIXES:
        return rdf.read_rdf(path)[0]
    if stem in openke.ROLES:
        return openke.read_openke(path, encoding)
    rows = tables.read_table(path, _QUERIES if queries else _FACTS, encoding)
    _warn_of_unknown_header(rows, display_name(path))
    return _checked(rows, queries, tables.place(path))


def facts_from_frame(frame: Any, *, queries: bool = False, source: str = "the data frame") -> pl.DataFrame:
    """A polars or pandas frame, checked and tidied as `read_facts` does a file."""
    return _checked(from_frame(frame, _QUERIES if queries else _FACTS, source), queries, f"{source}, row")


def _checked(rows: pl.DataFrame, queries: bool, where: str) -> pl.DataFrame:
    if queries:
        rows = rows.with_columns(pl.col(SLOTS).replace("?", None))
    tables.check_filled(rows, _QUERIES if queries else _FACTS, where)
    return rows.select(SLOTS)


def _warn_of_unknown_header(rows: pl.DataFrame, source: str) -> None:
    """A first row that shares nothing with the rest, where relations recur, is probably a header."""
    if rows.height < 10 or rows["line"][0] != 1 or None in (first := rows.select(SLOTS).row(0)):
        return
    rest = rows[1:]
    if (rest["relation"] == first[1]).any() or rest["relation"].head(10_000).is_unique().mean() > 0.02:  # type: ignore[operator]
        return
    if not (rest["subject"].is_in(first).any() or rest["object"].is_in(first).any()):
        logger.warning(
            "%s: line 1 (%s) was read as a fact. If it is a header, call the columns %s",
            *(source, ", ".join(first), _FACTS.describe()),
        )
