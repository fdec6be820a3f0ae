from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from kbzoo.src.ingest.console import json_option, print_json, printable
from kbzoo.src.zoo.commands.display import PATH, run_argument
from kbzoo.src.zoo.serving.declined import Declined

DECLINED = 3  # 1 is a mistake in the input, and 2 one in the options


@click.command("export")
@run_argument
@click.option("--to", type=PATH, metavar="MODEL_DIR", help="[default: saved_models/<dataset>-<model>]")
@click.option("--top", type=click.IntRange(min=1), default=10, show_default=True, help="Answers per query.")
@click.option("--keep-known", is_flag=True, help="Also rank the facts that you gave.")
@click.option("--evidence/--no-evidence", default=True, help="Answer with the best sentence or graph path.")
@click.option(
    "--if-better", is_flag=True, help=f"Exit with {DECLINED} if it is clearly worse than the highest version."
)
@json_option
def export_command(run: Path | None, as_json: bool, **options: Any) -> None:
    """Write a run as the next version of a SavedModel. RUN defaults to the newest."""
    import kbzoo

    try:
        folder = kbzoo.export(run, **options)
    except Declined as declined:
        click.echo(printable(f"Declined: {declined}"), err=True)
        if as_json:
            comparison = declined.comparison and declined.comparison._asdict()
            print_json({"path": None, "version": None, "declined": str(declined), "comparison": comparison})
        raise click.exceptions.Exit(DECLINED) from declined
    if as_json:
        print_json({"path": str(folder), "version": int(folder.name)})
    else:
        click.echo(printable(str(folder)))


@click.command("serve", context_settings={"show_default": True})
@click.argument("model_dir", type=PATH)
@click.option("--name", help="The model's name in URLs.  [default: that of MODEL_DIR]")
@click.option("--host", default="127.0.0.1", help="There is no authentication: widen it with care.")
@click.option("--port", type=click.IntRange(0, 65535), default=8501, help="0 takes a free port.")
@click.option("--max-request-bytes", type=click.IntRange(min=1), default=2**20, help="The largest body.")
def serve_command(model_dir: Path, **options: Any) -> None:
    """Answer TF Serving's REST calls from the highest version in MODEL_DIR, until Ctrl-C."""
    import kbzoo

    with suppress(KeyboardInterrupt):
        kbzoo.serve(model_dir, **options)
