"""Rows of cells to named columns. What could be read in two ways stops with a preview and a remedy."""

import logging
import re
from collections.abc import Iterator, Mapping
from statistics import mode
from typing import NoReturn

import polars as pl

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers import rdf
from kbzoo.src.ingest.readers.columns import RELATION, SPACES, heading_key, tidy
from kbzoo.src.ingest.readers.settings import SETTINGS, parse_columns, settings_of
from kbzoo.src.ingest.readers.tables import NESTED, Table

logger = logging.getLogger("kbzoo")

_HEADER_WITHIN = 20  # rows
# No headings, or those that pandas, polars and R make up, joined by spaces.
_MADE_UP = re.compile(r" ?((0 1|column_0 column_1|column_1 column_2|V1 V2)( \w*\d)*)?")


class Layout:
    """How a table is read. `option` is `--columns`, or None where that option does not apply."""

    def __init__(self, table: Table, option: Mapping[str, str] | None = None) -> None:
        self.table = table
        self.columns = table.columns
        self.has_option = option is not None
        self.given = parse_columns((table.path and settings_of(table.path).get("columns")) or option)
        self.start, self.header = self._find_header()
        data = [cells for line, cells in table.sample if line >= self.start and cells[0][:2] != "# "]
        if len(self.columns.required) > 2 and self.header and _is_numbered(data, len(self.header)):
            self.header = [""] * bool(self.header[0]) + self.header  # R gives its row names no heading
        self.positions = self._find_positions(data)
        width = len(self.header) or mode([*map(len, data), 0])
        self.width: int | None = max([width, *(i + 1 for i in self.positions.values())])  # None allows any
        # SPARQL and KGTK write values as RDF terms, and Neo4j's browser puts quotes around all text.
        self.has_terms = any(heading.startswith("?") or heading == "node1" for heading in self.header)
        texts = [text for row in data for text in row if re.search(r"[^-.\d]", text) and text != "null"]
        self._is_quoted = bool(texts) and not table.typed and all(re.match(r'".*"$|[\[{]', t) for t in texts)
        self.sample = self._pick(table.first)
        if table.sample and not self.columns.complete(self.positions):
            expected = ", ".join(self.columns.required)
            self.stop(f"expected the columns {expected}; found {', '.join(self.header)}")

    def _find_header(self) -> tuple[int, list[str]]:
        """The first line of data, and the headings if there are any."""
        rows = self.table.sample
        if rows and rows[0][0] == 0:
            return 1, [] if _MADE_UP.fullmatch(" ".join(rows[0][1])) else rows[0][1]
        above: list[tuple[int, list[str]]] = []  # the rows so far that could be data
        for line, cells in rows[:_HEADER_WITHIN] if self.given.get("header") != "no" else ():
            below = {c for n, row in rows if n > line and row != cells for c in enumerate(row) if c[1]}
            if self._is_header(cells, below, is_first=not above):
                # Unlike a title, data above a header shares values with the rest: two files were joined.
                is_joined = any(cell in below for _, row in above for cell in enumerate(row))
                return above[0][0] if is_joined else line + 1, cells
            above += [(line, cells)] * self._is_full(cells)
        has_title = len(rows) > 1 and len(rows[0][1]) == 1 < len(rows[1][1]) and rows[1][0] > rows[0][0] + 1
        return rows[1][0] if has_title else 1, []

    def _is_full(self, cells: list[str]) -> bool:
        return sum(map(bool, cells)) >= self.columns.fewest and not cells[0].startswith("# ")

    def _is_header(self, cells: list[str], below: set[tuple[int, str]], is_first: bool) -> bool:
        """Whether the user or the row's own words say so. `below` has the later rows' positions and values."""
        named = {value.casefold() for key, value in self.given.items() if key != "header"} - {"none"}
        found = self.columns.find(cells)
        keys = {heading_key(cells[i]) for i in found.values()}
        is_plain = bool(keys & {"id", *RELATION.split()})  # unlike `type` or `r`, these are seldom values
        has_ends = {"subject", "object"} <= found.keys() and min(map(len, keys)) > 1
        is_made_up = _MADE_UP.fullmatch(" ".join(cells)) or all(re.match(r"\?\w", cell) for cell in cells)
        is_hinted = has_ends or is_made_up or (is_plain and self._is_full(cells))
        is_data = below & set(enumerate(cells)) or (cells[0] + "".join(v for _, v in below)).isdecimal()
        return bool(
            any(cell.casefold() in named and not cell.isdecimal() for cell in cells)
            or (self.given.get("header") == "yes" and self._is_full(cells))
            or (self.columns.complete(found) and (is_first or is_plain))
            or (is_first and is_hinted and not is_data)
        )

    def _find_positions(self, data: list[list[str]]) -> dict[str, int]:
        """Each column's position: as the user gave it, or by its heading, or else in the usual order."""
        named = {key: self._position(key, value) for key, value in self.given.items() if key != "header"}
        found = {c: i for c, i in self.columns.find(self.header).items() if i not in named.values()} | named
        order = [*self.columns.required, *self.columns.optional]
        if self.header:
            slots = [i for i, heading in enumerate(self.header) if heading]
            is_exact = len(slots) == len(self.columns.required) and (self.table.ordered or len(found) > 1)
            slots = slots if is_exact else []
        else:  # A sheet may have an empty margin, and the first column may number the rows.
            first = min((next(i for i, cell in enumerate(row) if cell) for row in data), default=0)
            first = 0 if "subject" in self.columns.omissible else first
            first += _is_numbered([row[first:] for row in data], len(order))
            slots = list(range(first, first + len(order)))
        free = [i for i in slots if i not in found.values()]
        found |= zip([column for column in order if column not in found], free, strict=False)
        return {column: i for column, i in found.items() if i >= 0}

    def _position(self, column: str, value: str) -> int:
        """The position that the user means by a heading or a number, or -1 for `none`."""
        if column not in self.columns.headings:
            raise KbzooError(f"{self.table.name}: name {', '.join(self.columns.headings)}, not {column!r}")
        width = max((len(row) for _, row in self.table.sample), default=0)
        known = {heading.casefold(): i for i, heading in enumerate(self.header)} | {"none": -1}
        known |= {str(i + 1): i for i in range(width)}
        if width and value.casefold() not in known:
            raise KbzooError(
                f"{self.table.name} has no column {value!r}: it starts {self.table.sample[0][1]}"
            )
        return known.get(value.casefold(), -1)

    def unused(self, rows: pl.DataFrame) -> dict[int, pl.Series]:
        """The values that `rows` have in each column that is not read, apart from row numbers and margins."""
        first = int(not self.header[0]) if self.header else 0 if self.given else min(self.positions.values())
        others = [i for i in range(first, self.width or 0) if i not in self.positions.values()]
        values = {i: tidy(rows.select(cell(i))).to_series() for i in others}
        return {i: column for i, column in values.items() if column.count() or any(self.header[i : i + 1])}

    def label(self, position: int) -> str:
        """A column's heading, or else its number."""
        return "".join(self.header[position : position + 1]) or str(position + 1)

    def stop(self, cause: str, choice: str = "") -> NoReturn:
        """Refuse the table. `choice` is what to say about its columns, if not simply which is which."""
        required = self.columns.required
        lines = [f"{self.table.name}: {cause}. Its first rows would be read as"]
        for row in self.sample.head(3).iter_rows(named=True):
            lines.append(f"  {row['line']}: " + ", ".join(f"{c} {row[c] or ''!r:.60}" for c in required))
        if self.has_option or self.table.path:
            way = "--columns" if self.has_option else f"a {SETTINGS} beside it, whose `columns` has"
            usual = ",".join(f"{column}=X" for column in required) + ", each X a heading or a number"
            lines.append(f"Settle it with {way} {choice or usual}.")
        raise KbzooError("\n".join([*lines, f"Or give it a header of just {', '.join(required)}"]))

    def batches(self) -> Iterator[pl.DataFrame]:
        """`line`, `cells` and the tidy columns of every row, which are null where a value is missing."""
        if unused := [self.label(i) for i in self.unused(self.sample)]:
            logger.warning("%s: did not use the columns %s", self.table.name, ", ".join(unused))
        if any(0 < line < self.start for line, _ in self.table.sample[bool(self.header) :]):
            logger.warning(
                "%s: passed over the title %.80r", self.table.name, " ".join(self.table.sample[0][1])
            )
        for batch in self.table.batches:
            yield self._checked(self.sample if batch is self.table.first else self._pick(batch))

    def _pick(self, batch: pl.DataFrame) -> pl.DataFrame:
        rows = batch.filter(pl.col("line") >= self.start)
        is_marked = cell(0).str.contains("^ *(#|```)")
        if not self.table.typed and not self.columns.is_prose and (marked := rows.filter(is_marked)).height:
            is_comment = cell(0).str.contains("^ *# ") | ~_filled_from(1)
            rows = rows.remove(is_marked & is_comment)
            logger.info("%s: passed over %d comment lines", self.table.name, len(marked.filter(is_comment)))
            for line in marked.remove(is_comment)["line"].head(1):
                logger.warning("%s %d is data, since a comment starts with '# '", self.table.place, line)
        values = dict.fromkeys(self.columns.headings, pl.lit(None, pl.String))
        rows = tidy(rows.with_columns(**values | {column: cell(i) for column, i in self.positions.items()}))
        if self.header and self.positions and not self.table.typed:  # it is repeated where files were joined
            rows = rows.remove(**{column: self.label(i) for column, i in self.positions.items()})
        return rdf.unwrap_terms(rows, self.columns.required) if self.has_terms or self._is_quoted else rows

    def _checked(self, rows: pl.DataFrame) -> pl.DataFrame:
        required = self.columns.required
        values = pl.col(required)
        excused = pl.any_horizontal(False, pl.col(self.columns.omissible).is_null())
        place = self.table.place
        is_short = pl.sum_horizontal(values.is_null()) > excused
        refuse(rows, is_short, place, f"a value is missing from {', '.join(required)}")
        is_nested = pl.any_horizontal(values.str.starts_with(NESTED))
        refuse(rows, is_nested, place, "a value is a JSON list or object, as in OpenNRE's format")
        remedy = "A value that holds the separator needs quotes"
        if self.width and (rows["cells"].list.len() > self.width).any():
            refuse(
                rows,
                _filled_from(self.width),
                place,
                f"more than the {self.width} values of other rows. {remedy}",
            )
        if self.table.separator == "," and (self.width or 0) > len(required) > 1:
            # A row whose last column is empty has room for one value too many. A lone ", " gives it away, and
            # so does a relation that has moved to the object's place.
            spaced = pl.sum_horizontal(
                cell(self.positions.get(c, 0) + 1).str.contains(r"^ \S") for c in required
            )
            is_split = (spaced == 1) & ((spaced > 0).mean() <= 0.5)
            if "relation" in required and "subject_name" not in self.header:  # which `discover` writes
                subject, relation, object_ = map(pl.col, required)
                moved = object_.is_in(relation.implode()) & ~subject.is_in(relation.implode())
                is_split |= moved & relation.is_unique() & object_.str.contains(r"\p{L}")
            refuse(rows, is_split, place, f"a comma splits a value. {remedy}")
        return rows


def refuse(
    rows: pl.DataFrame, is_faulty: pl.Expr | pl.Series, place: str, cause: str, shown: str = "cells"
) -> None:
    """Stop at the first faulty row, with `place`, its line, `cause`, and its value in the column `shown`."""
    for line, value in rows.filter(is_faulty).head(1).select("line", shown).iter_rows():
        raise KbzooError(f"{place} {line}: {cause}. Found {value!r:.300}")


def cell(position: int) -> pl.Expr:
    """Each row's cell at `position`, or null where the row is too short."""
    return pl.col("cells").list.get(position, null_on_oob=True)


def _filled_from(position: int) -> pl.Expr:
    return pl.col("cells").list.slice(position).list.join("").str.strip_chars(SPACES) != ""


def _is_numbered(rows: list[list[str]], width: int) -> bool:
    """Whether every row has more than `width` cells, and the first counts the rows from 0 or 1."""
    numbers = [row[0] if len(row) > width else "" for row in rows]
    return bool(rows) and any(numbers == [str(start + i) for i in range(len(rows))] for start in (0, 1))
