"""The `download` command."""

from pathlib import Path

import click

from kbzoo.src.ingest.catalog.benchmarks import BENCHMARKS
from kbzoo.src.ingest.console import json_option, print_json, printable


@click.command("download", epilog=f"NAME is one of {', '.join(BENCHMARKS)}.")
@click.argument("name")
@click.option("--out", type=Path, metavar="DIR", help="The corpus folder to make.  [default: NAME]")
@click.option("--archive", type=Path, metavar="FILE", help="Read this copy of the release; fetch nothing.")
@json_option
def download_command(name: str, out: Path | None, archive: Path | None, as_json: bool) -> None:
    """Write a published benchmark as a corpus folder."""
    from kbzoo.src.ingest.catalog.download import download

    folder = download(name, out, archive=archive)
    files = sorted(path.name for path in folder.iterdir())
    if as_json:
        print_json({"folder": str(folder), "files": files})
    else:
        click.echo(printable(f"Wrote {folder}: {', '.join(files)}"))
