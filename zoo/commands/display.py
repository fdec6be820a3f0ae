"""What the commands on runs share."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from ingest.console import printable

PATH = click.Path(path_type=Path, allow_dash=True)
run_argument = click.argument("run", type=PATH, required=False)
encoding_option = click.option("--encoding", default="utf-8", show_default=True, help="Encoding of the file.")


def table_lines(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[str]:
    """Aligned columns, with floats to three decimals and a dash for what is missing."""

    def cell(value: Any) -> str:
        text = "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
        return " ".join(printable(text).split())

    cells = [list(header), *([cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(text.ljust(width) for text, width in zip(row, widths, strict=True)).rstrip()
        for row in cells
    ]


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    click.echo("\n".join(table_lines(header, rows)))


def evidence_line(record: Mapping[str, Any]) -> str:
    text = " ".join(record["text"].split())
    return printable(
        f'      "{text}" ({record["document"]})' if record["kind"] == "sentence" else f"      {text}"
    )
