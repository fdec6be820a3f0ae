from pathlib import Path
from typing import Any

import click

from kbzoo.src.ingest.console import json_option, print_json, printable
from kbzoo.src.zoo.commands.display import PATH, print_table


@click.command("update")
@click.argument("dataset", type=PATH, default="dataset")
@click.option("--from", "start_from", type=PATH, metavar="RUN", help="[default: the dataset's newest run]")
@click.option("--out", type=PATH, help="[default: the next runs/<dataset>-<model>/<n>]")
@click.option("--export/--no-export", default=True, help="Write a SavedModel under saved_models/.")
@json_option
def update_command(dataset: Path, as_json: bool, **options: Any) -> None:
    """Bring a run up to date with a changed dataset, without training again."""
    import kbzoo

    run = kbzoo.update(dataset, **options)
    changes = run.record["update"]
    if as_json:
        print_json({"run": str(run.folder), **changes})
        return
    click.echo(printable(f"Wrote {run.folder}, from {changes['from']}"))
    kinds = ("added", "removed")
    print_table(
        ("", *kinds), ([name, *(f"{changes[kind][name]:,}" for kind in kinds)] for name in changes["added"])
    )
