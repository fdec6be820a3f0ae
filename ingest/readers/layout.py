"""Rows of cells to named columns. What could be read in two ways stops with a preview and a remedy."""

import logging
import re
from collections.abc import Iterator, Mapping
from statistics import mode
from typing import NoReturn

import polars as pl

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers import rdf
from kbzoo.src.ingest.readers.columns import SPACES, Columns, tidy
from kbzoo.src.ingest.readers.header import find_header, find_positions
from kbzoo.src.ingest.readers.settings import SETTINGS, parse_columns, settings_of
from kbzoo.src.ingest.readers.tables import NESTED, Table

logger = logging.getLogger("kbzoo")


class Layout:
    """How a table is read. `option` is `--columns`, or None where that option does not apply."""

    def __init__(self, table: Table, columns: Columns, option: Mapping[str, str] | None = None) -> None:
        self.table = table
        self.columns = columns
        self.has_option = option is not None
        self.given = parse_columns((table.path and settings_of(table.path).get("columns")) or option)
        self.start, self.header = find_header(table, columns, self.given)
        data = [cells for line, cells in table.sample if line >= self.start and cells[0][:2] != "# "]
        found = find_positions(self.header, data, columns, table.ordered)
        named = self._named_positions()
        self.positions = {
            c: i for c, i in found.items() if c not in self.given and i not in named.values()
        } | named
        width = len(self.header) or mode([*map(len, data), 0])
        self.width: int | None = max([width, *(i + 1 for i in self.positions.values())])  # None allows any
        # SPARQL and KGTK write values as RDF terms, and Neo4j's browser puts quotes around each.
        self.has_terms = any(heading.startswith("?") or heading == "node1" for heading in self.header)
        texts = [
            row[i]
            for row in data
            for i in self.positions.values()
            if re.search(r"\D", "".join(row[i : i + 1]))
        ]
        self._quoted = (
            bool(texts) and not table.typed and all(re.fullmatch('".*"|null', text) for text in texts)
        )
        self.sample = self._pick(table.first)
        if table.sample and not columns.complete(self.positions):
            self.stop(f"expected the columns {', '.join(columns.required)}; found {', '.join(self.header)}")

    def _named_positions(self) -> dict[str, int]:
        headings = [heading.casefold() for heading in self.header]
        positions = {}
        for column, value in self.given.items():
            if column not in (*self.columns.headings, "header"):
                raise KbzooError(
                    f"{self.table.name}: name {', '.join(self.columns.headings)}, not {column!r}"
                )
            if value.isdecimal() and 0 < int(value) <= max(
                (len(row) for _, row in self.table.sample), default=0
            ):
                positions[column] = int(value) - 1
            elif column != "header" and value.casefold() in headings:
                positions[column] = headings.index(value.casefold())
            elif column != "header" and value != "none" and self.table.sample:
                raise KbzooError(
                    f"{self.table.name} has no column {value!r}: it starts {self.table.sample[0][1]}"
                )
        return positions

    def unused(self) -> dict[int, pl.Series]:
        """The sample's values in each column that is not read, apart from row numbers and empty columns."""
        first = 0 if self.header or self.given else min(self.positions.values())
        others = set(range(first, self.width or 0)) - set(self.positions.values())
        values = {
            i: tidy(self.sample.select(cell(i))).to_series()
            for i in sorted(others)
            if i or self.header[:1] != [""]
        }
        return {i: column for i, column in values.items() if column.is_not_null().any()}

    def label(self, position: int) -> str:
        return "".join(self.header[position : position + 1]) or str(position + 1)

    def stop(self, cause: str, choice: str = "") -> NoReturn:
        """Refuse the table. `choice` is what to say about its columns, if not simply which is which."""
        required = self.columns.required
        lines = [f"{self.table.name}: {cause}. Its first rows would be read as"]
        for line, *values in self.sample.head(3).select("line", *required).iter_rows():
            lines.append(
                f"  {line}: "
                + ", ".join(f"{c} {v or ''!r:.60}" for c, v in zip(required, values, strict=True))
            )
        if self.has_option or self.table.path:
            way = "--columns" if self.has_option else f"a {SETTINGS} beside it, whose `columns` has"
            choice = (
                choice or ",".join(f"{column}=X" for column in required) + ", each X a heading or a number"
            )
            lines.append(f"Settle it with {way} {choice}.")
        raise KbzooError("\n".join([*lines, f"Or give it a header of just {', '.join(required)}"]))

    def batches(self) -> Iterator[pl.DataFrame]:
        """`line`, `cells` and the tidy columns of every row, which are null where a value is missing."""
        if unused := [self.label(i) for i in self.unused()]:
            logger.warning("%s: did not use the columns %s", self.table.name, ", ".join(unused))
        if sum(0 < line < self.start for line, _ in self.table.sample[bool(self.header) :]):
            logger.warning(
                "%s: passed over a title above line %d", self.table.name, self.start - bool(self.header)
            )
        for batch in self.table.batches:
            yield self._checked(self.sample if batch is self.table.first else self._pick(batch))

    def _pick(self, batch: pl.DataFrame) -> pl.DataFrame:
        rows = batch.filter(pl.col("line") >= self.start)
        has_comments = not self.table.typed and "text" not in self.columns.required
        if has_comments and (marked := rows.filter(cell(0).str.contains("^ *(#|```)"))).height:
            is_comment = cell(0).str.contains("^ *# ") | ~_filled_from(1)
            comments, kept = (marked.filter(test)["line"] for test in (is_comment, ~is_comment))
            rows = rows.filter(~pl.col("line").is_in(comments.implode()))
            logger.info("%s: passed over %d comment lines", self.table.name, len(comments))
            if len(kept):
                logger.warning("%s %d is data, since a comment starts with '# '", self.table.place, kept[0])
        values = dict.fromkeys(self.columns.headings, pl.lit(None, pl.String))
        rows = tidy(rows.with_columns(**values | {column: cell(i) for column, i in self.positions.items()}))
        if self.header and self.positions:  # it is repeated where files were joined
            rows = rows.remove(**{column: self.label(i) for column, i in self.positions.items()})
        return rdf.unwrap_terms(rows, self.columns.required) if self.has_terms or self._quoted else rows

    def _checked(self, rows: pl.DataFrame) -> pl.DataFrame:
        required = self.columns.required
        excused = pl.any_horizontal(False, pl.col(self.columns.omissible).is_null())
        faults = {
            f"a value is missing from {', '.join(required)}": pl.sum_horizontal(pl.col(required).is_null())
            > excused,
            "a value is a JSON list or object, as in OpenNRE's format": pl.any_horizontal(
                pl.col(required).str.starts_with(NESTED)
            ),
        }
        quote = "A value that holds the separator needs quotes"
        if self.width and (rows["cells"].list.len() > self.width).any():
            faults[f"more than the {self.width} values of other rows. {quote}"] = _filled_from(self.width)
        if self.table.separator == "," and (self.width or 0) > len(required) > 1:
            # A row whose last column is empty has room for one value too many. ", " gives it away.
            spaced = pl.sum_horizontal(
                cell(self.positions.get(c, 0) + 1).str.contains(r"^ \S") for c in required
            )
            is_split = (spaced == 1) & ((spaced > 0).mean() <= 0.5)
            if "relation" in required and "subject_name" not in self.header:
                # So does an object that is elsewhere a relation, except in what `discover` writes.
                subject, relation, object_ = map(pl.col, required)
                moved = object_.is_in(relation.implode()) & ~subject.is_in(relation.implode())
                is_split |= moved & relation.is_unique() & object_.str.contains(r"\p{L}")
            faults[f"a comma splits a value. {quote}"] = is_split
        for cause, is_faulty in faults.items():
            for line, cells in rows.filter(is_faulty).head(1).select("line", "cells").iter_rows():
                raise KbzooError(f"{self.table.place} {line}: {cause}. Found {cells!r:.300}")
        return rows


def cell(position: int) -> pl.Expr:
    return pl.col("cells").list.get(position, null_on_oob=True)


def _filled_from(position: int) -> pl.Expr:
    return pl.col("cells").list.slice(position).list.join("").str.strip_chars(SPACES) != ""
