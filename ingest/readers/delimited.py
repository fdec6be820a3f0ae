"""Lines of text to rows of cells: TSV, CSV and their relatives."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import polars as pl

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.columns import Columns
from kbzoo.src.ingest.readers.files import MAX_LINE, display_name, read_lines, stem_and_format

SAMPLE = 200  # rows from which a file's layout is worked out
# How spreadsheets and pandas write a value with a quote in it, even in TSV: "Jim ""Big"" Thorpe".
CSV_ESCAPED = r'^"[^"]*(""[^"]*)+"$'
_BATCH = 100_000
_SEPARATORS = ("\t", ";", ",", "|")  # rarest inside a value first
_QUOTED_VALUE = re.compile(r'(?<![^\n\t;,|])"(?:[^"]|"")*"(?![^\n\t;,|])')
_ALL_QUOTED = re.compile(r'"([^"]|"")*"(\t("([^"]|"")*"|[-+.\d]*))+')


def read_cells(path: Path, columns: Columns, encoding: str) -> Iterator[pl.DataFrame]:
    """Batches of `line` and `cells`, split at the separator that suits the file's first lines."""
    lines = read_lines(path, encoding)
    head = list(islice(lines, _BATCH))
    opening = "\n".join(islice((line.rstrip("\n") for line in head if line.strip()), SAMPLE))
    sample = _QUOTED_VALUE.sub(lambda value: value[0].replace("\n", " "), opening).split("\n")
    if len(sample) > 1 and opening.count("\n") == SAMPLE - 1:
        sample.pop()  # it may end inside a quoted value
    is_csv = stem_and_format(path)[1] == ".csv"
    separator = _separator(sample, columns, is_csv)
    if separator == " " or (separator == "\t" and not is_csv and not _quotes_everything(sample)):
        yield from _split_plainly(chain(head, lines), separator)
    else:
        yield from batches(_quoted_rows(chain(head, lines), separator, display_name(path)))


def _split_plainly(lines: Iterator[str], separator: str) -> Iterator[pl.DataFrame]:
    first = 1
    while batch := list(islice(lines, _BATCH)):
        text = pl.Series("cells", batch, pl.String).str.strip_suffix("\n")
        cells = text.str.extract_all(r"[^ \t]+") if separator == " " else text.str.split("\t")
        if text.str.contains('""', literal=True).any():
            cells = cells.list.eval(_unescaped(pl.element()))
        yield cells.to_frame().with_row_index("line", offset=first)
        first += len(batch)


def _unescaped(cell: pl.Expr) -> pl.Expr:
    inner = cell.str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"')
    return pl.when(cell.str.contains(CSV_ESCAPED)).then(inner).otherwise(cell)


def batches(rows: Iterator[tuple[int, Sequence[str | None]]]) -> Iterator[pl.DataFrame]:
    """Numbered rows as batches of `line` and `cells`."""
    import pyarrow as pa  # converts nested lists many times faster than polars does

    while batch := list(islice(rows, _BATCH)):
        lines = pl.Series([line for line, _ in batch], dtype=pl.UInt32)
        cells = pl.Series(pa.array([cells for _, cells in batch], pa.list_(pa.string())))
        yield pl.DataFrame({"line": lines, "cells": cells})


def _separator(sample: Sequence[str], columns: Columns, is_csv: bool) -> str:
    """The separator that reveals a header, or else gives the most lines enough values."""
    needed = len(columns.required) - columns.blanks

    def merit(separator: str) -> tuple[bool, int]:
        rows = [re.sub(r'"[^"]*"', "q", line).split(separator) for line in sample]
        headed = any(columns.header(line.split(separator)) for line in sample[:20])
        return headed, sum(len(row) - row.count("") >= needed for row in rows)

    best = max(_SEPARATORS, key=merit)
    headed, enough = merit(best)
    if headed or 2 * enough > len(sample):
        return best
    # Spaces also occur inside values, so they separate only where no line has too many.
    widths = [len(line.split()) for line in sample if not line.startswith("#")]
    tabless = not any("\t" in line for line in sample)
    if tabless and not is_csv and widths and needed <= max(widths) <= len(columns.positional):
        return " "
    return best if enough else "," if is_csv else "\t"


def _quotes_everything(sample: Sequence[str]) -> bool:
    """Whether a TSV file has all its text in quotes, as R and some exporters write it."""
    rows = [line for line in sample if "\t" in line]
    return any('"' in line for line in rows) and all(_ALL_QUOTED.fullmatch(line) for line in rows)


def _quoted_rows(lines: Iterable[str], separator: str, source: str) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(max(MAX_LINE, csv.field_size_limit()))
    padding = re.compile(rf'((?:^|{re.escape(separator)}) *"(?:[^"]|"")*") +(?={re.escape(separator)}|$)')
    unpadded = (padding.sub(r"\1", line) if '" ' in line else line for line in lines)
    reader = csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True)
    start = 1
    try:
        for row in reader:
            yield start, row
            start = reader.line_num + 1
    except csv.Error as error:
        raise KbzooError(
            f"{source}, line {start}: a quote is not closed where its value ends ({error}). "
            'In CSV, a value with a quote in it is written "like ""this"""'
        ) from error
