from pathlib import Path
from typing import Any

import click

from ingest.console import json_option, print_json, printable
from zoo.commands.display import PATH, run_argument


@click.command("export")
@run_argument
@click.option("--to", type=PATH, metavar="MODEL_DIR", help="[default: saved_models/<dataset>-<model>]")
@click.option(
    "--top", type=click.IntRange(min=1), default=10, show_default=True, help="Answers per question."
)
@click.option("--keep-known", is_flag=True, help="Also rank the facts that you gave.")
@json_option
def export_command(run: Path | None, as_json: bool, **options: Any) -> None:
    """Write a run as the next version of a SavedModel. RUN defaults to the newest."""
    import kbzoo

    folder = kbzoo.export(run, **options)
    if as_json:
        print_json({"path": str(folder), "version": int(folder.name)})
    else:
        click.echo(printable(str(folder)))
