import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kbzoo.src.ingest.console import json_option, print_json, printable
from kbzoo.src.zoo.commands.display import (
    PATH,
    encoding_option,
    note_if_uncalibrated,
    print_with_evidence,
    run_argument,
)

if TYPE_CHECKING:
    import polars as pl


def output_options(command: Callable[..., None]) -> Callable[..., None]:
    format_option = click.option(
        "--format",
        type=click.Choice(["table", "tsv", "csv", "json", "nt"]),
        help="[default: from the name of --out; a table on a terminal; else tsv]",
    )
    out_option = click.option("--out", type=PATH, metavar="FILE", help="A new file to write instead.")
    return format_option(out_option(json_option(command)))


def printer(format: str | None, out: Path | None, as_json: bool) -> Callable[[pl.DataFrame, str], None]:
    """Checks the output options before any work is done."""
    from kbzoo.src.ingest.storage import check_replaceable
    from kbzoo.src.zoo.review.output import format_of, formatted, write_facts

    out = None if str(out) == "-" else out
    if as_json and format not in (None, "json"):
        raise click.UsageError(f"give --json or --format {format}, not both")
    if out and format == "table":
        raise click.UsageError("--format table is for the terminal: give tsv, csv, json or nt with --out")
    if out:
        check_replaceable(out)
    chosen = (
        "json"
        if as_json
        else format or (format_of(out) if out else "table" if sys.stdout.isatty() else "tsv")
    )

    def show(facts: pl.DataFrame, otherwise: str) -> None:
        """A table shows the column `otherwise` if there are no probabilities."""
        if out:
            write_facts(facts, out, format=chosen)
            click.echo(printable(f"Wrote {len(facts):,} rows to {out}"), err=True)
        elif chosen == "table":
            _print_facts(facts, otherwise if facts["probability"].is_null().all() else "probability")
        else:
            click.echo(printable(formatted(facts, chosen)), nl=False)

    return show


def _print_facts(facts: pl.DataFrame, measure: str) -> None:
    named = facts.with_columns(**{slot: f"{slot}_name" for slot in ("subject", "relation", "object")})
    for end in ("subject", "object") if "new" in facts.columns else ():
        is_new = facts["new"].is_in([end, "both"]).fill_null(False)
        named = named.with_columns((named[end] + " (new)").zip_with(is_new, named[end]))
    print_with_evidence(
        named, ("subject", "relation", "object", measure, "reason" if "reason" in facts.columns else "kind")
    )


@click.command("discover")
@run_argument
@click.option("--top", type=click.IntRange(min=1), default=50, show_default=True)
@click.option("--relation", multiple=True, help="Only this relation, by id or name. May be repeated.")
@click.option("--entity", multiple=True, help="Only facts with this entity, by id or name. May be repeated.")
@click.option(
    "--min-probability", type=click.FloatRange(0, 1), default=0.0, help="Leave out the less probable."
)
@output_options
def discover_command(
    run: Path | None, format: str | None, out: Path | None, as_json: bool, **options: Any
) -> None:
    """List the most probable facts that the KB lacks, with evidence. RUN defaults to the newest."""
    import kbzoo

    show = printer(format, out, as_json)
    opened = kbzoo.open_run(run)
    facts = kbzoo.discover(opened, **options)
    if not as_json:
        note_if_uncalibrated(opened)
    show(facts, "score")


@click.command("why")
@run_argument
@click.option("--subject", required=True, help="An id or a name.")
@click.option("--relation", required=True, help="An id or a name.")
@click.option("--object", required=True, help="An id or a name.")
@json_option
def why_command(run: Path | None, as_json: bool, **fact: str) -> None:
    """Explain one fact, or say at which step it was lost. RUN defaults to the newest."""
    import kbzoo
    from kbzoo.src.zoo.review.output import records

    found = kbzoo.why(run, **fact)
    if as_json:
        print_json(records(found)[0])
    else:
        print_with_evidence(found, ("probability", "step", "reason"))


@click.command("extract")
@click.argument("run", type=PATH)
@click.argument("documents", type=PATH, nargs=-1, required=True)
@click.option("--threshold", type=click.FloatRange(0, 1), help="The least strength of a fact. [default: 0.3]")
@click.option("--keep-known", is_flag=True, help="Also list the facts that you gave.")
@click.option("--keep-unrelated", is_flag=True, help='Also list the pairs with "no relation".')
@click.option("--new-entities/--no-new-entities", default=True, help="Also read entities that the run lacks.")
@click.option("--check-sorts/--no-check-sorts", default=True, help="Drop known entities of the wrong type.")
@click.option("--pipeline", help="The spaCy pipeline that the run's dataset was built with.")
@click.option("--workers", type=click.IntRange(min=1), help="Parsing processes. [default: all cores]")
@encoding_option
@output_options
def extract_command(
    run: Path,
    documents: tuple[Path, ...],
    format: str | None,
    out: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Propose facts from new DOCUMENTS, files or folders, without fitting again."""
    import kbzoo

    show = printer(format, out, as_json)
    given = {name: value for name, value in options.items() if value is not None}
    show(kbzoo.extract(run, *documents, **given), "strength")
