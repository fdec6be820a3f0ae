"""Names of entities and relations: an id's first name is its label, and the rest are aliases."""

import logging
from pathlib import Path
from typing import Any

import polars as pl

from kbzoo.src.ingest.readers import rdf, tables
from kbzoo.src.ingest.readers.columns import LIST_SEPARATOR, Columns, from_frame, tidy
from kbzoo.src.ingest.readers.files import display_name, stem_and_format

logger = logging.getLogger("kbzoo")

_IDS = "id entityid relationid identifier qid mid iri uri key code entity relation property predicate item"
_LABELS = "name label entityname relationname entitylabel itemlabel preflabel title text names alias"
_NAMES = Columns(
    {"id": _IDS.split(), "name": _LABELS.split(), "aliases": ["aliases", "alias", "synonyms", "altlabel"]},
    optional=["aliases"],
    by_heading_only=["aliases"],
)


def read_names(path: str | Path, *, encoding: str = "utf-8") -> pl.DataFrame:
    """String columns id and name, one row for each name, in order."""
    path = Path(path)
    if stem_and_format(path)[1] in rdf.SUFFIXES:
        return rdf.read_rdf(path)[1]
    rows = tables.read_table(path, _NAMES, encoding)
    return _one_per_row(rows, display_name(path), tables.place(path))


def names_from_frame(frame: Any, *, source: str = "the data frame") -> pl.DataFrame:
    """A polars or pandas frame, checked and tidied as `read_names` does a file."""
    return _one_per_row(from_frame(frame, _NAMES, source), source, f"{source}, row")


def _one_per_row(rows: pl.DataFrame, source: str, where: str) -> pl.DataFrame:
    nameless = pl.col("id").is_not_null() & pl.col("name").is_null()
    blank = rows.filter(nameless)
    # A few ids without a name are ordinary. Nothing but such rows means that the file was not understood.
    tables.check_filled(rows if blank.height == rows.height else rows.filter(~nameless), _NAMES, where)
    if blank.height:
        logger.warning(
            "%s: %d rows have no name, such as %s", source, blank.height, repr(blank["id"][0][:80])
        )
    aliases = rows.select("id", name=pl.col("aliases").str.split(LIST_SEPARATOR)).drop_nulls().explode("name")
    return pl.concat([rows.select("id", "name"), tidy(aliases)]).drop_nulls()
