"""What the benchmarks share: timing a whole process, and printing a table for the docs."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

ROOT = Path(__file__).resolve().parent.parent
DATA = click.argument(
    "data", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
)


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # the peak of the process, or of its largest worker
    output: str


def python(*arguments: object, cwd: Path = ROOT, **environment: str) -> Cost:
    """Run one Python process, start-up included."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(
            command, cwd=cwd, env=os.environ | environment, stdout=output, stderr=errors
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        output.seek(0), errors.seek(0)
        if status:
            raise click.ClickException(f"{' '.join(command)} failed:\n{errors.read()[-3000:]}")
        return Cost(seconds, usage.ru_maxrss * 1024 / 1e9, output.read())


def cli(folder: Path, *arguments: object, **environment: str) -> Cost:
    return python(ROOT / "cli.py", *arguments, cwd=folder, **environment)


def facts_only(corpus: Path, folder: Path) -> Path:
    """Ingest a benchmark's facts, without its names and text, into a dataset under `folder`."""
    train, valid, test = (next(corpus.glob(f"{split}.tsv*")) for split in ("train", "valid", "test"))
    cli(folder, "ingest", "--kb", train, "--valid", valid, "--test", test, "--out", corpus.name)
    return folder / corpus.name


def show(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    click.echo(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        click.echo(f"| {' | '.join(map(str, row))} |")
