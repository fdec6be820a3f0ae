"""What the commands on runs share."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kbzoo.src.ingest.console import printable

if TYPE_CHECKING:
    import polars as pl

    from kbzoo.src.zoo.run import Run

_EVIDENCE_SHOWN = 2
PATH = click.Path(path_type=Path, allow_dash=True)
run_argument = click.argument("run", type=PATH, required=False)
target_option = click.option(
    "--target", multiple=True, metavar="RELATION", help="Validate on this relation only. May be repeated."
)
encoding_option = click.option("--encoding", default="utf-8", help="Encoding of files that are not Unicode.")


def _table_lines(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[str]:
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
    click.echo("\n".join(_table_lines(header, rows)))


def print_with_evidence(frame: pl.DataFrame, columns: Sequence[str]) -> None:
    """A table with the best of each row's `evidence` below it."""
    header, *lines = _table_lines(columns, frame.select(columns).rows())
    click.echo(header)
    for line, evidence in zip(lines, frame["evidence"].to_list(), strict=True):
        click.echo("\n".join([line, *map(_evidence_line, evidence[:_EVIDENCE_SHOWN])]))


def _evidence_line(record: Mapping[str, Any]) -> str:
    text = " ".join(record["text"].split())
    if record["kind"] == "sentence":
        stance = "" if record["stance"] == "states" else f"{record['stance']}: "
        page = "" if record["page"] is None else f", page {record['page']}"
        text = f'{stance}"{text}" ({record["document"]}{page})'
    return printable(f"      {text}")


def note_if_uncalibrated(run: Run) -> None:
    if not run.pipeline.calibrator:
        click.echo("The run had too few facts to give probabilities.", err=True)
