"""Any table, in a file or in memory, as numbered rows of text cells."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers import sheets
from kbzoo.src.ingest.readers.columns import SPACES, Columns
from kbzoo.src.ingest.readers.delimited import batches, split_lines
from kbzoo.src.ingest.readers.files import display_name, parsing, read_lines, stem_and_format

_JSON = (".jsonl", ".ndjson", ".json")
SUFFIXES = (".tsv", ".csv", ".txt", ".tab", ".psv", *sheets.SUFFIXES, *_JSON, ".parquet")
_MAX_JSON = 1_000_000_000  # characters in one line of a file that is parsed whole
NESTED = "\x1f"  # starts the text of a list or a dictionary, which cannot be an id
# Numbers keep their spelling: 1.10 and 1.1 are two ids.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)


class Table:
    """A file, a data frame or a list of rows, which should hold `columns`. `name` stands for one in memory.

    `batches` have `line` and `cells`. Where the format itself names the columns, they are line 0.
    """

    def __init__(self, source: Any, columns: Columns, encoding: str | None, name: str = "the table") -> None:
        self.columns = columns
        self.path = source if isinstance(source, Path) else None
        self.name = display_name(self.path) if self.path else name
        self.separator = ""
        self.ordered = True  # unlike the keys of a dictionary
        suffix = stem_and_format(self.path)[1] if self.path else ".parquet"
        self.typed = suffix in (".parquet", *_JSON)  # such a table has no titles or comments
        self.place = f"{self.name}, {'row' if suffix in ('.parquet', '.json', *sheets.SUFFIXES) else 'line'}"
        if not self.path:
            rows = _frame(source) if hasattr(source, "columns") else self._records(source)
        elif suffix == ".parquet":
            with parsing(source, "Parquet file") as content:
                rows = _frame(pl.read_parquet(content))
        elif suffix in sheets.SUFFIXES:
            rows = batches(iter(sheets.read_sheet(source, columns)))
        elif suffix in _JSON:
            rows = self._records(self._json(read_lines(source, encoding, _MAX_JSON), suffix == ".json"))
        else:
            self.separator, rows = split_lines(
                read_lines(source, encoding), columns, self.name, suffix == ".csv"
            )
        rows = (batch for batch in map(_without_empty_rows, rows) if batch.height)
        self.first = next(rows, pl.DataFrame(schema={"line": pl.UInt32, "cells": pl.List(pl.String)}))
        self.batches = chain([self.first], rows)
        self.sample = [(line, _trimmed(cells)) for line, cells in self.first.head(200).iter_rows()]

    def _json(self, lines: Iterator[str], is_whole: bool) -> Iterator[Any]:
        """The rows of one JSON value, or of one on each line."""
        for before, text in enumerate(["".join(lines)] if is_whole else lines):
            try:
                value = _DECODER.decode(text.rstrip() or "[]")
            except (json.JSONDecodeError, RecursionError) as error:
                place = f"{self.name}, line {before + getattr(error, 'lineno', 1)}"
                cause = getattr(error, "msg", "nested too deeply")
                raise KbzooError(f"{place}: not one JSON value ({cause}). .jsonl has one a line") from error
            if is_whole and isinstance(value, dict) and "bindings" in (value.get("results") or ()):
                value = [{f"?{k}": _term(v) for k, v in row.items()} for row in value["results"]["bindings"]]
            yield from value if is_whole and isinstance(value, list) else [value]

    def _records(self, records: Any) -> Iterator[pl.DataFrame]:
        """Lists are rows as they are. The keys of dictionaries become the header."""
        if not isinstance(records, Iterable) or isinstance(records, Mapping):
            raise KbzooError(f"{self.name}: expected a file, a frame or rows, not {type(records).__name__}")
        keys: dict[str, None] = {}
        rows = []
        for number, record in enumerate(records, 1):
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


def _term(binding: Mapping[str, str]) -> str:
    """A value of SPARQL's JSON results, as its TSV results write it."""
    value = binding.get("value", "")
    literal = f"{json.dumps(value, ensure_ascii=False)}@{binding.get('xml:lang', 'en')}"
    return {"uri": f"<{value}>", "bnode": f"_:{value}"}.get(binding.get("type", ""), literal)


def _frame(frame: Any) -> Iterator[pl.DataFrame]:
    """A polars or pandas frame, with its headings as line 0."""
    frame = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    texts = []
    for values in frame if isinstance(frame, pl.DataFrame) else (values for _, values in frame.items()):
        is_plain = isinstance(values, pl.Series) and (values.dtype == pl.String or values.dtype.is_integer())
        column = (
            values.cast(pl.String) if is_plain else pl.Series(map(_text, values.to_list()), dtype=pl.String)
        )
        texts.append(pl.Series([str(values.name)]).append(column))
    if texts:
        yield pl.select(cells=pl.concat_arr(texts).arr.to_list()).with_row_index("line")


def _text(value: Any) -> str | None:
    """A value as an id. pandas makes floats of the whole numbers in a column that has a gap."""
    if isinstance(value, str | bytes) or value is None:
        return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value
    if isinstance(value, Iterable):
        return NESTED + "|".join(map(str, value))
    text = str(value).lower() if isinstance(value, bool) else str(value).removesuffix(".0")
    return None if text in ("nan", "<NA>", "NaT") else text


def _without_empty_rows(batch: pl.DataFrame) -> pl.DataFrame:
    cells = batch["cells"]
    if (cells.list.first().str.strip_chars(SPACES) != "").fill_null(False).all():  # the usual case, and quick
        return batch
    return batch.filter(cells.list.join("").str.strip_chars(SPACES) != "")


def _trimmed(cells: Iterable[str | None]) -> list[str]:
    """The cells stripped, and without the empty ones at the end."""
    return "\0".join((cell or "").strip(SPACES) for cell in cells).rstrip("\0").split("\0")
