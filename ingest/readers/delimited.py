"""Lines of text to rows of cells: TSV, CSV and their relatives."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import polars as pl

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.columns import Columns
from kbzoo.src.ingest.readers.files import MAX_LINE

Rows = Iterator[tuple[int, Sequence[str | None]]]  # each with its line
Batches = Iterator[pl.DataFrame]  # of `line` and `cells`

BATCH = 100_000  # rows
# Spreadsheets and pandas quote a value of a TSV file if it holds a comma, a semicolon or a quote.
ESCAPED = r'^"[^",;]*(?:[,;]|"")(?:[^"]|"")*"$'
_QUOTED = re.compile(r'(?<![^\n\t;,|]) *"(?:[^"]|"")*+" *(?![^\n\t;,|])')
_ALL_QUOTED = re.compile(r'(?=([^"]*+"){4})(("([^"]|"")*+"|[-+.\d]*|(?i:true|false)|NA)(\t|\n?\Z))++')
_SENTENCE = re.compile(r"[^\t]* [^\t ,;]*[a-z][.!?]")


def split_lines(lines: Iterator[str], columns: Columns, name: str, is_csv: bool) -> tuple[str, Batches]:
    """The separator that suits the first lines, and the rows. `is_csv` says that the file's name ends so."""
    head = list(islice(lines, BATCH))
    text = "".join(head)
    if re.match(r'\s*\{\s*"', text):
        raise KbzooError(f"{name} seems to be JSON Lines. If so, end its name in .jsonl")
    masked = _QUOTED.sub("\0", text) if '"' in text else text
    is_regular = len(tabs := {line.count("\t") for line in head if line.strip()}) == 1 and min(tabs) >= 2
    sample = [line for line in masked.split("\n", 1000)[:1000] if line.strip() and line[:2] != "# "]
    separator = "\t" if is_regular else _separator(sample[: 1 if columns.is_prose else 200], columns, is_csv)
    # In TSV a quote is part of an id, unless all text is quoted or a quoted value accounts for ragged lines.
    all_quoted = all(_ALL_QUOTED.fullmatch(line) for line in head[1:] or head if line.strip())
    spans = not is_regular and '"' not in masked and any(masked.count(c) < text.count(c) for c in "\t\n")
    if separator == " " or (separator == "\t" and not (is_csv or all_quoted or spans)):
        return separator, _split_plainly(chain(head, lines), separator)
    return separator, batches(_quoted_rows(chain(head, lines), separator, name, columns.is_prose))


def _separator(sample: Sequence[str], columns: Columns, is_csv: bool) -> str:
    """The separator that gives the most lines enough values. Ties go to the one that is rarer in values."""
    rows = [line for line in sample if is_csv or not _SENTENCE.fullmatch(line)]
    counts = {mark: sum(line.count(mark) >= columns.fewest - 1 for line in rows) for mark in "\t;,|"}
    best = max(counts, key=lambda mark: counts[mark])
    if is_csv or 2 * counts[best] > len(sample):
        return best
    words = max((len(line.split()) for line in rows), default=0)
    return " " if 1 < words <= len(columns.required) and "\t" not in "".join(sample) else "\t"


def _split_plainly(lines: Iterator[str], separator: str) -> Batches:
    first = 1
    while batch := list(islice(lines, BATCH)):
        text = pl.Series("cells", batch, pl.String).str.strip_suffix("\n")
        cells = text.str.extract_all(r"^# .*|[^ \t]+") if separator == " " else text.str.split("\t")
        if text.str.contains('"', literal=True).any():
            cell = pl.element()
            inner = cell.str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"')
            cells = cells.list.eval(pl.when(cell.str.contains(ESCAPED)).then(inner).otherwise(cell))
        yield cells.to_frame().with_row_index("line", offset=first)
        first += len(batch)


def batches(rows: Rows) -> Batches:
    """Numbered rows as batches of `line` and `cells`."""
    import pyarrow as pa  # converts nested lists many times faster than polars does

    while batch := list(islice(rows, BATCH)):
        cells = pl.Series(pa.array([cells for _, cells in batch], pa.list_(pa.string())))
        yield pl.DataFrame({"line": pl.Series([line for line, _ in batch], dtype=pl.UInt32), "cells": cells})


def _quoted_rows(lines: Iterator[str], mark: str, name: str, is_prose: bool) -> Rows:
    csv.field_size_limit(max(MAX_LINE, csv.field_size_limit()))
    padding = re.compile(rf'(^|[{mark}]) *("(?:[^"]|"")*+") *(?=[{mark}]|$)')
    unpadded = (padding.sub(r"\1\2", line) if '" ' in line or ' "' in line else line for line in lines)
    reader = csv.reader(unpadded, delimiter=mark, strict=True)
    start = 1
    try:
        for row in reader:
            if reader.line_num > start and not is_prose:
                widths = {line.count(mark) + 1 for line in mark.join(row).split("\n") if line}
                if len(widths) == 1 and min(widths) >= len(row):
                    raise csv.Error(f"it would swallow the rows down to line {reader.line_num}")
            yield start, row
            start = reader.line_num + 1
    except csv.Error as error:
        remedy = 'In CSV, a value with a quote in it is written "like ""this"""'
        raise KbzooError(f"{name}, line {start}: a quote is not closed ({error}). {remedy}") from error
