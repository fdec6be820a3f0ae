"""Any tabular file as batches of named text columns."""

import json
import logging
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import polars as pl

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers import delimited, layout
from kbzoo.src.ingest.readers.columns import LIST_SEPARATOR, Columns, from_frame, tidy
from kbzoo.src.ingest.readers.files import display_name, open_bytes, read_lines, stem_and_format

logger = logging.getLogger("kbzoo")

DELIMITED = (".tsv", ".csv", ".txt", ".tab", ".psv")
SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON_LINES = (".jsonl", ".ndjson")
SUFFIXES = (*DELIMITED, *SPREADSHEETS, *JSON_LINES, ".json", ".parquet")
_MAX_JSON = 1_000_000_000  # characters in one line of a file that is parsed whole


def read_batches(path: Path, columns: Columns, encoding: str) -> Iterator[pl.DataFrame]:
    """Batches of `line` and the tidy `columns`, null where a value is missing."""
    suffix, source = stem_and_format(path)[1], display_name(path)
    if suffix == ".parquet":
        yield from_frame(_parquet(path), columns, source)
    elif suffix in SPREADSHEETS:
        yield from layout.to_columns([_sheet(path, columns)], columns, source)
    elif suffix in (*JSON_LINES, ".json"):
        records = _json_array(path, encoding) if suffix == ".json" else _json_lines(path, encoding)
        for batch in delimited.batches(_json_rows(records, columns, path)):
            values = {name: pl.col("cells").list.get(i) for i, name in enumerate(columns.headings)}
            yield tidy(batch.select("line", **values))
    else:
        yield from layout.to_columns(delimited.read_cells(path, columns, encoding), columns, source)


def read_table(path: Path, columns: Columns, encoding: str) -> pl.DataFrame:
    empty = pl.DataFrame(schema={"line": pl.UInt32, **dict.fromkeys(columns.headings, pl.String)})
    return pl.concat([empty, *read_batches(path, columns, encoding)])


def place(path: Path) -> str:
    """What precedes a `line` value in a message: `kb.tsv, line` or `kb.xlsx, row`."""
    in_rows = stem_and_format(path)[1] in (*SPREADSHEETS, ".parquet", ".json")
    return f"{display_name(path)}, {'row' if in_rows else 'line'}"


def check_filled(rows: pl.DataFrame, columns: Columns, where: str) -> None:
    """Refuse rows that lack more values than `columns` allows."""
    bad = rows.filter(pl.sum_horizontal(pl.col(columns.required).is_null()) > columns.blanks)
    if bad.is_empty():
        return
    row = bad.row(0, named=True)
    missing = " and no ".join(name for name in columns.required if row[name] is None)
    found = ", ".join(repr(row[name][:80]) for name in columns.required if row[name] is not None)
    rule = "A query leaves out only one of" if columns.blanks else "Each row needs"
    raise KbzooError(
        f"{where} {row['line']}: no {missing} (found {found or 'nothing'}). {rule} {columns.describe()}"
    )


def _parquet(path: Path) -> pl.DataFrame:
    with open_bytes(path) as stream:
        content = stream.read()
    try:
        return pl.read_parquet(content)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise KbzooError(f"{path} is not a readable Parquet file: {error}") from error


def _sheet(path: Path, columns: Columns) -> pl.DataFrame:
    """The cells of the sheet that has the header, or else of the one with the most rows."""
    import fastexcel

    with open_bytes(path) as stream:
        content = stream.read()
    sheets = {}
    try:
        book = fastexcel.read_excel(content)
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.width and sheet.height:
                dates = pl.all().str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")
                cells = sheet.to_polars().select(dates).select(cells=pl.concat_list(pl.all()))
                sheets[name] = cells.with_row_index("line", offset=1)
    except fastexcel.FastExcelError as error:
        raise KbzooError(f"{path} is not a readable spreadsheet: {str(error).splitlines()[0]}") from error
    if not sheets:
        return pl.DataFrame(schema={"line": pl.UInt32, "cells": pl.List(pl.String)})
    headed = [n for n in sheets if any(columns.header(row) for _, row in layout.first_rows(sheets[n])[:20])]
    if len(headed) > 1:  # they may be parts of one table, or a table and its rejects
        raise KbzooError(
            f"{path}: the sheets {', '.join(map(repr, headed))} each have {columns.describe()}. "
            "Join them, or save each one that you want as a file of its own"
        )
    chosen = max(headed or sheets, key=lambda name: sheets[name].height)
    if others := [repr(name) for name in sheets if name != chosen]:
        logger.warning("%s: read the sheet %r and passed over %s", path, chosen, ", ".join(others))
    return sheets[chosen]


# Numbers keep their spelling: 1.10 and 1.1 are two ids.
_decoder = partial(json.JSONDecoder, parse_int=str, parse_float=str, parse_constant=lambda _: None)


def _json_lines(path: Path, encoding: str) -> Iterator[tuple[int, Any]]:
    decode = _decoder().decode
    for number, line in enumerate(read_lines(path, encoding), 1):
        if line.strip():
            try:
                yield number, decode(line)
            except (json.JSONDecodeError, RecursionError) as error:
                cause = getattr(error, "msg", "nested too deeply")
                raise KbzooError(f"{path}, line {number}: not one JSON value ({cause})") from error


def _json_array(path: Path, encoding: str) -> Iterator[tuple[int, Any]]:
    text = "".join(read_lines(path, encoding, _MAX_JSON))
    try:
        records = _decoder().decode(text) if text.strip() else []
    except json.JSONDecodeError as error:
        hint = ". A file with one value a line is named .jsonl" if error.msg == "Extra data" else ""
        raise KbzooError(f"{path}, line {error.lineno}: not JSON ({error.msg}){hint}") from error
    except RecursionError as error:
        raise KbzooError(f"{path}: nested too deeply") from error
    if not isinstance(records, list):
        raise KbzooError(f"{path}: expected a JSON list with one item for each row")
    return enumerate(records, 1)


def _json_rows(
    records: Iterator[tuple[int, Any]], columns: Columns, path: Path
) -> Iterator[tuple[int, list[str | None]]]:
    where = place(path)

    @cache
    def keys_of(fields: tuple[str, ...]) -> list[str | None]:
        # The order of an object's keys means nothing, so each column needs a known heading.
        found = columns.header(fields) or columns.find(fields)
        return [fields[found[name]] if name in found else None for name in columns.headings]

    for number, record in records:
        if isinstance(record, list) and len(record) <= len(columns.positional):
            if number == 1 and columns.names_two(fields := [str(value) for value in record]):
                if columns.of_fields(fields, f"{where} 1") != {
                    n: i for i, n in enumerate(columns.positional)
                }:
                    raise KbzooError(f"{where} 1: lists must be in the order {columns.describe()}")
                continue
            record = dict(zip(columns.positional, record, strict=False))
        if not isinstance(record, dict):
            raise KbzooError(f"{where} {number}: expected an object or a list with {columns.describe()}")
        keys = keys_of(tuple(record))
        if not any(keys):
            raise KbzooError(
                f"{where} {number}: expected the keys {columns.describe()}; found {list(record)}"
            )
        try:
            yield (
                number,
                [_json_text(record.get(key), n) for key, n in zip(keys, columns.headings, strict=True)],
            )
        except (TypeError, UnicodeError) as error:
            raise KbzooError(f"{where} {number}: {error}") from error


def _json_text(value: Any, column: str) -> str | None:
    if isinstance(value, str):
        value.encode()  # refuses half of a surrogate pair, which JSON can spell
        return value
    if isinstance(value, list) and column == "aliases":
        return LIST_SEPARATOR.join(value)
    if isinstance(value, list | dict):
        raise TypeError(f"the {column} is a list or an object, not text")
    return None if value is None else json.dumps(value)
