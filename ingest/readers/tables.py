"""Any table, in a file or in memory, as numbered rows of text cells."""

import json
import logging
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers import sheets
from kbzoo.src.ingest.readers.columns import SPACES, Columns
from kbzoo.src.ingest.readers.delimited import batches, split_lines
from kbzoo.src.ingest.readers.files import display_name, open_bytes, read_lines, stem_and_format

logger = logging.getLogger("kbzoo")

_JSON = (".jsonl", ".ndjson", ".json")
SUFFIXES = (".tsv", ".csv", ".txt", ".tab", ".psv", *sheets.SUFFIXES, *_JSON, ".parquet")
_MAX_JSON = 1_000_000_000  # characters in one line of a file that is parsed whole
NESTED = "\x1f"  # starts the text of a list or a dictionary, which cannot be an id
_NO_ROWS = pl.DataFrame(schema={"line": pl.UInt32, "cells": pl.List(pl.String)})


class Table:
    """`batches` have `line` and `cells`. Where the format itself names the columns, they are line 0."""

    def __init__(
        self, source: Any, columns: Columns, encoding: str = "utf-8", name: str = "the table"
    ) -> None:
        self.path = source if isinstance(source, Path) else None
        self.name = display_name(self.path) if self.path else name
        self.separator = ""
        self.ordered = True  # unlike the keys of a dictionary
        suffix = stem_and_format(self.path)[1] if self.path else ".parquet"
        self.typed = suffix in (".parquet", *_JSON)  # such a table has no titles or comments
        self.place = f"{self.name}, {'row' if suffix in ('.parquet', '.json', *sheets.SUFFIXES) else 'line'}"
        if not self.path:
            source = source.collect() if isinstance(source, pl.LazyFrame) else source
            rows = self._frame(source) if hasattr(source, "columns") else self._records(self._items(source))
        elif suffix in (".parquet", *sheets.SUFFIXES):
            rows = self._binary(source, suffix, columns)
        elif suffix in _JSON:
            rows = self._records(self._json(source, encoding, suffix))
        else:
            self.separator, rows = split_lines(
                read_lines(source, encoding), columns, self.name, suffix == ".csv"
            )
        rows = (batch for batch in map(_without_empty_rows, rows) if batch.height)
        self.first = next(rows, _NO_ROWS)
        self.batches = chain([self.first], rows)
        self.sample = [(line, _trimmed(cells)) for line, cells in self.first.head(200).iter_rows()]

    def _binary(self, path: Path, suffix: str, columns: Columns) -> Iterator[pl.DataFrame]:
        """A Parquet file, or the sheet that has the header, or else the sheet with the most rows."""
        with open_bytes(path) as stream:
            content = stream.read()
        try:
            if suffix == ".parquet":
                return self._frame(pl.read_parquet(content))
            book = {name: rows for name, rows in sheets.read_sheets(content, suffix) if rows}
        except (Exception, pl.exceptions.PanicException) as error:  # a damaged file can raise almost any
            kind = "Parquet file" if suffix == ".parquet" else "spreadsheet"
            raise KbzooError(f"{path} is not a readable {kind}: {error}") from error
        headed = [
            name for name in book if any(columns.complete(columns.find(row)) for _, row in book[name][:20])
        ]
        if len(headed) > 1:  # they may be parts of one table, or a table and its rejects
            raise KbzooError(
                f"{path}: the sheets {headed} each have a header. Save each as a file of its own"
            )
        chosen = max(headed or book, key=lambda name: len(book[name]), default="")
        if others := [name for name in book if name != chosen]:
            logger.warning("%s: read the sheet %r and passed over %s", path, chosen, others)
        return batches(iter(book.get(chosen, ())))

    def _frame(self, frame: Any) -> Iterator[pl.DataFrame]:
        if not len(frame.columns):
            return
        series = frame if isinstance(frame, pl.DataFrame) else (values for _, values in frame.items())
        cells = pl.DataFrame({str(i): _texts(values) for i, values in enumerate(series)})
        header = pl.DataFrame([list(map(str, frame.columns))], cells.schema, orient="row")
        yield pl.concat([header, cells]).select(cells=pl.concat_list(pl.all())).with_row_index("line")

    def _items(self, rows: Any) -> Iterable[tuple[int, Any]]:
        if isinstance(rows, dict) and "bindings" in (rows.get("results") or ()):  # SPARQL results
            rows = [{f"?{k}": _term(v) for k, v in row.items()} for row in rows["results"]["bindings"]]
        if not isinstance(rows, Iterable) or isinstance(rows, Mapping):
            raise KbzooError(
                f"{self.name}: expected a file, a data frame or a list of rows, not {type(rows).__name__}"
            )
        return enumerate(rows, 1)

    def _json(self, path: Path, encoding: str, suffix: str) -> Iterator[tuple[int, Any]]:
        # Numbers keep their spelling: 1.10 and 1.1 are two ids.
        decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None).decode
        lines = read_lines(path, encoding, _MAX_JSON)
        for number, text in enumerate(["".join(lines)] if suffix == ".json" else lines, 1):
            try:
                if text.strip():
                    yield from self._items(decode(text)) if suffix == ".json" else [(number, decode(text))]
            except (json.JSONDecodeError, RecursionError) as error:
                line = getattr(error, "lineno", 1) if suffix == ".json" else number
                cause = getattr(error, "msg", "nested too deeply")
                raise KbzooError(
                    f"{path}, line {line}: not one JSON value ({cause}). .jsonl has one a line"
                ) from error

    def _records(self, records: Iterable[tuple[int, Any]]) -> Iterator[pl.DataFrame]:
        """Lists are rows as they are. The keys of dictionaries become the header."""
        keys: dict[str, None] = {}
        rows = []
        for number, record in records:
            if isinstance(record, Mapping):
                self.ordered = False
                keys.update(dict.fromkeys(record))
                record = map(record.get, keys)
            if isinstance(record, str) or not isinstance(record, Iterable):
                raise KbzooError(
                    f"{self.place} {number}: expected a list or a dictionary, not {record!r:.80}"
                )
            rows.append((number, [_text(value) for value in record]))
        try:
            yield from batches(chain([(0, list(map(str, keys)))], rows))
        except UnicodeError as error:  # JSON can spell half of a surrogate pair
            raise KbzooError(f"{self.name}: {error}") from error


def _without_empty_rows(batch: pl.DataFrame) -> pl.DataFrame:
    cells = batch["cells"]
    if (cells.list.first().str.strip_chars(SPACES) != "").fill_null(False).all():  # the usual case, and quick
        return batch
    return batch.filter(cells.list.join("").str.strip_chars(SPACES) != "")


def _trimmed(cells: Iterable[str | None]) -> list[str]:
    """The cells stripped, and without the empty ones at the end."""
    return "\0".join((cell or "").strip(SPACES) for cell in cells).rstrip("\0").split("\0")


def _term(binding: Mapping[str, str]) -> str:
    """A value of SPARQL's JSON results, as its TSV results write it."""
    value = binding.get("value", "")
    literal = f"{json.dumps(value, ensure_ascii=False)}@{binding.get('xml:lang', 'en')}"
    return {"uri": f"<{value}>", "bnode": f"_:{value}"}.get(binding.get("type", ""), literal)


def _texts(values: Any) -> pl.Series:
    """A polars or pandas column as text. pandas makes floats of whole numbers in a column that has a gap."""
    if not isinstance(values, pl.Series):
        values = pl.Series(
            values.map(_text, na_action="ignore").astype("string") if values.dtype == object else values
        )
    if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Duration, pl.Binary):
        return pl.Series(map(_text, values.to_list()), dtype=pl.String)
    return (
        values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        if values.dtype.is_float()
        else values.cast(pl.String)
    )


def _text(value: Any) -> str | None:
    if isinstance(value, str | bytes) or value is None:
        return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value
    if isinstance(value, Iterable):
        return NESTED + "|".join(map(str, value))
    return (
        None
        if str(value) in ("nan", "<NA>")
        else str(value).lower()
        if isinstance(value, bool)
        else str(value).removesuffix(".0")
    )
