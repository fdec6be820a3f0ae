"""The rows of a workbook's sheets, with numbers as the spreadsheet shows them."""

import io
import re
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Decimal, localcontext
from typing import Any

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_LITERAL = r'(?:"[^"]*"|\\.|[^0#?"\\])*'
_NUMBER_FORMAT = re.compile(rf"({_LITERAL})([#0,](?:[-#0, ()\\]*0)?)(?:\.(0*)(#*))?({_LITERAL})")


def read_sheets(content: bytes, suffix: str) -> Iterator[tuple[str, list[tuple[int, list[str]]]]]:
    """Each sheet's name, and its numbered rows that hold anything."""
    if suffix in (".xlsx", ".xlsm"):
        import openpyxl

        for sheet in openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # or one far cell makes every row as long as its own
            rows = ([_shown(cell.value, cell.number_format) for cell in row] for row in sheet.rows)
            yield sheet.title, [(number, row) for number, row in enumerate(rows, 1) if any(row)]
    else:
        from python_calamine import load_workbook

        book = load_workbook(io.BytesIO(content))
        for name in book.sheet_names:
            rows = (
                [_shown(value, None) for value in row]
                for row in book.get_sheet_by_name(name, load_merged_cells=False).to_python(False)
            )
            yield name, [(number, row) for number, row in enumerate(rows, 1) if any(row)]


def _shown(value: Any, number_format: str | None) -> str:
    """Dates are in ISO form, and so are numbers whose format is not made of digits and literal text."""
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, int | float):
        return (
            value if isinstance(value, str) else "" if value is None else str(value).removesuffix(" 00:00:00")
        )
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
