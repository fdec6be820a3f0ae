"""Lines of text to rows of cells: TSV, CSV and their relatives."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import polars as pl

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.columns import Columns
from kbzoo.src.ingest.readers.files import MAX_LINE

BATCH = 100_000  # rows
# Spreadsheets and pandas quote a value of a TSV file if it holds a comma, a semicolon or a quote.
ESCAPED = r'^"[^",;]*(?:[,;]|"")(?:[^"]|"")*"$'
_QUOTED = re.compile(r'(?<![^\n\t;,|]) *"(?:[^"]|"")*+" *(?![^\n\t;,|])')
_QUOTED_CELL = re.compile(r'(?<![^\n\t])"(?:[^"\t\n]|"")*+"(?![^\n\t])')
_ALL_QUOTED = re.compile(r"\0?(\t(\0|[-+.\d]*|true|false))+")


def split_lines(
    lines: Iterator[str], columns: Columns, name: str, is_csv: bool
) -> tuple[str, Iterator[pl.DataFrame]]:
    """The separator that suits the first lines, and batches of `line` and `cells`."""
    head = list(islice(lines, BATCH))
    text = "".join(head)
    if re.match(r'\s*\{\s*"', text):
        raise KbzooError(f"{name} seems to be JSON Lines. If so, end its name in .jsonl")
    # A quoted value becomes one null character. Quotes may span tabs and lines only if the lines are ragged.
    masked = text
    if '"' in text:
        is_tsv = len(tabs := {line.count("\t") for line in head if line.strip()}) == 1 and min(tabs) >= 2
        masked = (_QUOTED_CELL if is_tsv else _QUOTED).sub("\0", text)
    sample = [line for line in masked.split("\n", 1000)[:1000] if line.strip() and line[:2] != "# "][:200]
    is_prose = "text" in columns.required  # then only the header tells what separates
    separator = _separator(sample[:1] if is_prose else sample, columns, is_csv)
    # In TSV a quote may be part of an id, unless all text is quoted or a quoted value spans cells.
    all_quoted = all(_ALL_QUOTED.fullmatch(line) and line.count("\0") > 1 for line in sample[1:] or sample)
    spans = '"' not in masked and any(masked.count(mark) < text.count(mark) for mark in "\t\n")
    if separator == " " or (separator == "\t" and not (is_csv or all_quoted or spans)):
        return separator, _split_plainly(chain(head, lines), separator)
    return separator, batches(_quoted_rows(chain(head, lines), separator, name, is_prose))


def _separator(sample: Sequence[str], columns: Columns, is_csv: bool) -> str:
    """The separator that gives the most lines enough values. Ties go to the one that is rarer in values."""
    counts = {mark: sum(line.count(mark) >= columns.fewest - 1 for line in sample) for mark in "\t;,|"}
    headed = [m for m in counts if any(len(columns.find(line.split(m))) > 1 for line in sample[:20])]
    best = max(headed or counts, key=lambda mark: counts[mark])
    prose = not is_csv and 2 * sum(bool(re.search(r" [^,;]*[a-z][.!?]$", line)) for line in sample) > len(
        sample
    )
    if headed or (2 * counts[best] > len(sample) and not prose):
        return best
    if (
        not is_csv
        and not prose
        and len(columns.required) > 1
        and all("\t" not in line and len(line.split()) <= 3 for line in sample)
    ):
        return " " if len(columns.required) == 3 or all(line.count(" ") == 1 for line in sample) else "\t"
    return best if counts[best] and not prose else "," if is_csv else "\t"


def _split_plainly(lines: Iterator[str], separator: str) -> Iterator[pl.DataFrame]:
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


def batches(rows: Iterator[tuple[int, Sequence[str | None]]]) -> Iterator[pl.DataFrame]:
    """Numbered rows as batches of `line` and `cells`."""
    import pyarrow as pa  # converts nested lists many times faster than polars does

    while batch := list(islice(rows, BATCH)):
        cells = pl.Series(pa.array([cells for _, cells in batch], pa.list_(pa.string())))
        yield pl.DataFrame({"line": pl.Series([line for line, _ in batch], dtype=pl.UInt32), "cells": cells})


def _quoted_rows(
    lines: Iterable[str], mark: str, name: str, is_prose: bool
) -> Iterator[tuple[int, list[str]]]:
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
        raise KbzooError(
            f"{name}, line {start}: a quote is not closed where its value ends ({error}). "
            'In CSV, a value with a quote in it is written "like ""this"""'
        ) from error
