"""The commands that clean a KB."""

import gc
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from kbzoo.src.ingest.console import json_option, print_json, printable
from kbzoo.src.zoo.commands.display import PATH, print_table, run_argument
from kbzoo.src.zoo.commands.review import output_options, printer


@click.command("audit")
@run_argument
@click.option("--top", type=click.IntRange(min=1), default=50, show_default=True)
@output_options
def audit_command(run: Path | None, top: int, format: str | None, out: Path | None, as_json: bool) -> None:
    """List the KB's own facts that are likeliest to be wrong, with reasons. RUN defaults to the newest."""
    import kbzoo

    show = printer(format, out, as_json)
    show(kbzoo.audit(run, top=top), "probability")


@click.command("duplicates")
@run_argument
@click.option("--top", type=click.IntRange(min=1), default=100, show_default=True)
@json_option
def duplicates_command(run: Path | None, top: int, as_json: bool) -> None:
    """List the pairs of ids that are likeliest to be one entity. RUN defaults to the newest."""
    import kbzoo
    from kbzoo.src.zoo.queries.spreadsheet import delimited

    pairs = kbzoo.duplicates(run, top=top)
    if as_json:
        print_json(pairs.to_dicts())
    elif sys.stdout.isatty():
        print_table(pairs.columns, pairs.rows())
    else:
        click.echo(printable(delimited(pairs, "\t")), nl=False)


@click.command("review", context_settings={"show_default": True})
@run_argument
@click.option(
    "--corpus", type=PATH, metavar="FOLDER", help="Where decisions are kept.  [default: the run's corpus]"
)
@click.option("--port", type=click.IntRange(0, 65535), default=8600, help="0 takes a free port.")
@click.option("--top", type=click.IntRange(min=1), default=20_000, help="Proposals to queue.")
@click.option("--browser/--no-browser", default=True, help="Open the page.")
@json_option
def review_command(run: Path | None, browser: bool, as_json: bool, **options: Any) -> None:
    """Accept, reject and correct facts on a local page, until Ctrl-C. RUN defaults to the newest."""
    import kbzoo

    with suppress(KeyboardInterrupt), kbzoo.ReviewPage(run, **options) as page:
        if as_json:
            print_json({"url": page.url, "log": str(page.session.log.file)})
        gc.freeze()  # or a collection of all that the start made would now and then hold up a card
        page.announce(browser)
        page.wait()
