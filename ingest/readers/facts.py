"""The one reader of facts, for every command that takes them."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from kbzoo.src.ingest.readers import checks, openke, rdf, tables, verdicts
from kbzoo.src.ingest.readers.columns import ENDS, RELATION, VAGUE_RELATION, Columns
from kbzoo.src.ingest.readers.files import stem_and_format
from kbzoo.src.ingest.readers.layout import Layout, refuse

SUFFIXES = (*tables.SUFFIXES, *rdf.SUFFIXES)
SLOTS = ("subject", "relation", "object")
FACTS = Columns({**ENDS, "relation": f"{RELATION} {VAGUE_RELATION}", "true": "", "negated": ""}, SLOTS)
Statements = tuple[pl.DataFrame, pl.DataFrame]


def read_facts(source: Any, *, encoding: str = "utf-8", queries: bool = False) -> pl.DataFrame:
    """Subject, relation and object of every row to ask about, in order, whether it is marked true or false.

    `source` is a file, `-` for standard input, a data frame, an array or a list of rows. With `queries`, a
    row may leave one slot empty or `?`, which becomes null.
    """
    source = Path(source) if isinstance(source, str | PathLike) else source
    if not _is_table(source):
        return read_statements(source, encoding)[0].select(SLOTS)
    table = tables.Table(source, replace(FACTS, omissible=SLOTS) if queries else FACTS, encoding)
    rows = pl.concat(Layout(table).batches())
    if queries:
        rows = rows.with_columns(pl.col(SLOTS).replace("?", None))
        open_slots = pl.sum_horizontal(pl.col(SLOTS).is_null())
        refuse(rows, open_slots > 1, table.place, "a value is missing. A query leaves out only one slot")
    return rows.select(SLOTS)


def read_statements(
    source: Any, encoding: str = "utf-8", option: Mapping[str, str] | None = None, name: str = "the table"
) -> Statements:
    """The facts, with whether each is marked `false`, and the `id`, `field` and `value` of RDF's names."""
    if _is_table(source):
        return table_statements(tables.Table(source, FACTS, encoding, name), option)
    is_rdf = stem_and_format(source)[1] in rdf.SUFFIXES
    rows = (rdf.read_rdf if is_rdf else openke.read_openke)(source, encoding)
    return rdf.sort_statements(rows.with_columns(false=False), str(source))


def read_verdicts(source: Path, encoding: str) -> pl.DataFrame:
    """The facts of a table whose verdict is filled in, with whether each is `false`."""
    return table_statements(tables.Table(source, FACTS, encoding), only_judged=True)[0]


def table_statements(
    table: tables.Table, option: Mapping[str, str] | None = None, only_judged: bool = False
) -> Statements:
    """As `read_statements`, for an open table. The reading is first checked against the data."""
    layout = Layout(table, option)
    verdicts.find_verdicts(layout, layout.sample)
    if layout.sample.select(SLOTS).drop_nulls().height:
        is_named = layout.given.keys() & set(SLOTS)
        if not is_named and len(FACTS.find(layout.header)) < 2:
            checks.check_order(layout)
        if not is_named and layout.header:
            checks.check_header(layout)
        checks.check_first_row(layout)
    kept = []
    for batch in layout.batches():
        verdicts.find_verdicts(layout, batch)  # a column may be empty in the first rows
        batch = verdicts.judged(layout, batch) if only_judged else batch
        rows = batch.with_columns(false=verdicts.is_false(layout))
        for line in rows.filter(pl.col("false").is_null())["line"].head(1):
            column = layout.label(layout.positions.get("true", layout.positions.get("negated", 0)))
            cause = f"on line {line}, the column {column} says neither true nor false"
            layout.stop(cause, "true=none to take every row as true, or write true or false there")
        kept.append(rows.select(*SLOTS, "false", *["language"] * layout.has_terms))
    return rdf.sort_statements(pl.concat(kept), table.name)


def _is_table(source: Any) -> bool:
    stem, suffix = stem_and_format(source) if isinstance(source, Path) else ("", "")
    return suffix not in rdf.SUFFIXES and stem not in openke.ROLES
