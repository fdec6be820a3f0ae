"""Which column of a table holds what, and the one way that values are tidied."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from kbzoo.src.ingest.errors import KbzooError

# Unicode's spaces, and the invisible marks that come along with pasted text and joined files.
SPACES = " \t\n\r\v\f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff\u2060\u200e\u200f" + "".join(
    map(chr, range(0x2000, 0x200C))
)
LIST_SEPARATOR = "|"


@dataclass(frozen=True)
class Columns:
    """The columns of one kind of table, in their order in a file without a header."""

    headings: Mapping[str, Sequence[str]]  # column -> the headings that it goes by, best first
    optional: Sequence[str] = ()
    by_heading_only: Sequence[str] = ()
    blanks: int = 0  # how many required values a row may leave out

    @property
    def required(self) -> list[str]:
        return [column for column in self.headings if column not in self.optional]

    @property
    def positional(self) -> list[str]:
        return [column for column in self.headings if column not in self.by_heading_only]

    def describe(self) -> str:
        return ", ".join(self.required)

    def find(self, cells: Sequence[str | None]) -> dict[str, int]:
        """The position of each column whose heading is among `cells`."""
        keys = [_key(cell or "") for cell in cells]
        found: dict[str, int] = {}
        for column, headings in self.headings.items():
            matches = [keys.index(heading) for heading in headings if heading in keys]
            if free := [position for position in matches if position not in found.values()]:
                found[column] = free[0]
        return found

    def header(self, cells: Sequence[str | None]) -> dict[str, int] | None:
        """The columns' positions if `cells` is a header. One column of three may go by any heading."""
        found = self.find(cells)
        missing = [column for column in self.required if column not in found]
        others = [i for i, cell in enumerate(cells) if cell and cell.strip() and i not in found.values()]
        if len(missing) == len(others) == 1 and self.names_two(cells):
            return {**found, missing[0]: others[0]}
        return None if missing else found

    def names_two(self, cells: Sequence[str | None]) -> bool:
        """Whether two cells are headings, not counting single letters, which are as likely to be ids."""
        return sum(len(_key(cells[i] or "")) > 1 for i in self.find(cells).values()) >= 2

    def of_fields(self, fields: Sequence[str], source: str) -> dict[str, int]:
        """The columns' positions among named fields. Fields with other names are taken in order."""
        if found := self.header(fields):
            return found
        in_order = {column: i for i, column in enumerate(self.positional[: len(fields)])}
        fits = len(self.required) - self.blanks <= len(fields) <= len(self.positional)
        found = self.find(fields)
        if self.blanks and len(found) >= len(self.required) - self.blanks:
            return found
        if not fits or any(in_order.get(column) != i for column, i in found.items()):
            raise KbzooError(f"{source}: expected the columns {self.describe()}; found {', '.join(fields)}")
        return in_order


def _key(heading: str) -> str:
    """`Subject (required)*` and `subject` are one heading."""
    return re.sub(r"[\W_]", "", re.sub(r"\(.*\)", "", heading[:100])).casefold()


def tidy(rows: pl.DataFrame) -> pl.DataFrame:
    """Strip the text columns, compose accents, make no-break spaces plain and empty values null."""
    columns = []
    for column in rows.select(pl.col(pl.String)):
        values = column.str.strip_chars(SPACES)
        if (values.str.len_bytes() != values.str.len_chars()).any():
            values = values.str.normalize("NFC").str.replace_all("[\xa0\u202f]", " ")
        columns.append(values)
    return rows.with_columns(columns).with_columns(
        pl.when(pl.col(column.name) != "").then(pl.col(column.name)) for column in columns
    )


def from_frame(frame: Any, columns: Columns, source: str) -> pl.DataFrame:
    """A polars or pandas frame as tidy text columns, with `line` counting its rows from 1."""
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if not hasattr(frame, "columns"):
        raise KbzooError(f"{source}: expected a file name or a data frame, not {type(frame).__name__}")
    positions = columns.of_fields([str(name) for name in frame.columns], source)
    picked = pl.DataFrame([_text(_series(frame, i), source).alias(name) for name, i in positions.items()])
    absent = (pl.lit(None, pl.String).alias(name) for name in columns.headings if name not in positions)
    return tidy(picked.with_columns(absent).select(*columns.headings).with_row_index("line", offset=1))


def _series(frame: Any, position: int) -> pl.Series:
    if isinstance(frame, pl.DataFrame):
        return frame.to_series(position)
    values = frame.iloc[:, position]
    if values.dtype == object:  # any mixture of text, numbers and lists
        values = values.map(_cell_text, na_action="ignore").astype("string")
    return pl.Series(str(values.name), values)


def _cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if hasattr(value, "__iter__"):
        return LIST_SEPARATOR.join(map(str, value))
    return str(value).removesuffix(".0")


def _text(values: pl.Series, source: str) -> pl.Series:
    try:
        if values.dtype == pl.List:
            return values.cast(pl.List(pl.String)).list.join(LIST_SEPARATOR)
        if values.dtype.is_float():  # whole numbers become floats in a column that has a gap
            return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        if values.dtype != pl.Struct:
            return values.cast(pl.String)
    except pl.exceptions.PolarsError:
        pass
    raise KbzooError(f"{source}: the column {values.name!r} holds {values.dtype}, not text")
