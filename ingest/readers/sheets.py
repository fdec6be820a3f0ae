"""The rows of a workbook's table, with numbers as the spreadsheet shows them."""

import io
import logging
import re
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Decimal, localcontext
from pathlib import Path
from typing import Any

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.columns import Columns
from kbzoo.src.ingest.readers.files import parsing, stem_and_format

logger = logging.getLogger("kbzoo")

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_LITERAL = r'(?:"[^"]*"|\\.|[^0#?"\\])*'
_NUMBER_FORMAT = re.compile(rf"({_LITERAL})([#0,](?:[-#0, ()\\]*0)?)(?:\.(0*)(#*))?({_LITERAL})")


def read_sheet(path: Path, columns: Columns) -> list[tuple[int, list[str]]]:
    """The numbered rows of the sheet that has a header for `columns`, or else of the longest sheet."""
    with parsing(path, "spreadsheet") as content:
        sheets = _sheets(content, stem_and_format(path)[1])
        book = {name: [(n, row) for n, row in enumerate(rows, 1) if any(row)] for name, rows in sheets}
    headed = [name for name in book if any(columns.complete(columns.find(row)) for _, row in book[name][:20])]
    if len(headed) > 1:  # they may be parts of one table, or a table and its rejects
        raise KbzooError(f"{path}: the sheets {headed} each have a header. Save each as a file of its own")
    chosen = max(headed or book, key=lambda name: len(book[name]), default="")
    if others := [name for name in book if book[name] and name != chosen]:
        logger.warning("%s: read the sheet %r and passed over %s", path, chosen, others)
    return book.get(chosen, [])


def _sheets(content: io.BytesIO, suffix: str) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """Each sheet's name and rows. Only openpyxl tells a cell's format, and only calamine reads the others."""
    import openpyxl
    import python_calamine

    if suffix in (".xlsx", ".xlsm"):
        for sheet in openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # or one far cell makes every row as long as its own
            yield (
                sheet.title,
                ([_shown(cell.value, cell.number_format) for cell in row] for row in sheet.rows),
            )
    else:
        book = python_calamine.load_workbook(content)
        for name in book.sheet_names:
            rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(False)
            yield name, ([_shown(value, None) for value in row] for row in rows)


def _shown(value: Any, number_format: str | None) -> str:
    """A date is in ISO form. A number follows its format if that is made of digits and literal text."""
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, int | float):
        return "" if value is None else str(value).removesuffix(" 00:00:00")
    plain = str(value) if isinstance(value, int) else f"{value:.15G}"
    pattern = re.sub(r"\[\$([^-\]]*)[^\]]*\]|\[[^\]]*\]|[_*].|;.*", r"\1", number_format or "")
    if not (parts := _NUMBER_FORMAT.fullmatch(pattern)):
        return plain
    before, whole, fixed, optional, after = (re.sub(r'["\\]', "", part or "") for part in parts.groups())
    with localcontext(rounding=ROUND_HALF_UP):
        number = abs(Decimal(plain)) * (100 if "%" in before + after else 1)
        digits, _, decimals = f"{number:{',' * (',' in whole)}.{len(fixed + optional)}f}".partition(".")
    digits = digits.zfill(whole.count("0"))
    for place, mark in enumerate(reversed(whole)):  # as in 000-00-0000
        digits = digits if mark in "#0," else digits[:-place] + mark + digits[-place:]
    decimals = decimals.rstrip("0").ljust(len(fixed), "0")
    return f"{'-' * (value < 0)}{before}{digits}{'.' * bool(decimals)}{decimals}{after}"
