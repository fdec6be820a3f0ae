from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ingest.console import json_option, print_json, printable
from zoo.commands.display import PATH, encoding_option, evidence_line, print_table, run_argument, table_lines

if TYPE_CHECKING:
    import polars as pl

_KNOWN_SHOWN = 10


def records(frame: "pl.DataFrame") -> list[dict[str, Any]]:
    """Rows for JSON, with each piece of evidence cut down to the fields that its kind has."""
    rows = frame.to_dicts()
    for row in rows:
        row["evidence"] = [{k: v for k, v in piece.items() if v is not None} for piece in row["evidence"]]
    return rows


@click.command("predict")
@run_argument
@click.option("--subject", help="An id or a name.")
@click.option("--relation", help='An id, a name, a dependency path, or words such as "X was born in Y".')
@click.option("--object", help="An id or a name.")
@click.option("--queries", type=PATH, help="Many questions: facts with one slot empty or `?`. `-` is stdin.")
@click.option("--top", type=click.IntRange(min=1), default=10, show_default=True)
@click.option("--keep-known", is_flag=True, help="Also rank the facts that you gave.")
@click.option("--candidates", type=PATH, help="A file with the answers to allow, one id or name a line.")
@click.option("--seen-only", is_flag=True, help="Allow only entities that the relation has in that slot.")
@encoding_option
@json_option
def predict_command(run: Path | None, as_json: bool, **options: Any) -> None:
    """Fill the slot left out: give two of --subject, --relation and --object. RUN defaults to the newest."""
    import kbzoo

    opened = kbzoo.open_run(run)
    answers = kbzoo.predict(opened, **options)
    if as_json:
        print_json(records(answers))
    elif options["queries"]:
        columns = ["query", "subject", "relation", "object", "name", "score", "probability"]
        print_table(columns, answers.select(columns).rows())
    else:
        slots = {slot: options[slot] for slot in ("subject", "relation", "object")}
        if known := kbzoo.known_answers(opened, **slots)["name"].to_list():
            more = f" and {len(known) - _KNOWN_SHOWN:,} more" if len(known) > _KNOWN_SHOWN else ""
            click.echo(printable(f"Known: {', '.join(known[:_KNOWN_SHOWN])}{more}"))
        columns = ["name", "id", "score", "probability"]
        header, *lines = table_lines(columns, answers.select(columns).rows())
        click.echo(header)
        for line, evidence in zip(lines, answers["evidence"].to_list(), strict=True):
            click.echo("\n".join([line, *map(evidence_line, evidence[:2])]))


@click.command("score")
@click.argument("run", type=PATH)
@click.argument("file", type=PATH)
@encoding_option
@json_option
def score_command(run: Path, file: Path, encoding: str, as_json: bool) -> None:
    """Score each fact in FILE (`-` is stdin), as TSV. A row with an unknown name says so."""
    import kbzoo
    from zoo.asking.spreadsheet import delimited

    scored = kbzoo.score(run, file, encoding=encoding)
    if as_json:
        print_json(scored.to_dicts())
    else:
        note = scored["score"].is_null().replace_strict({True: "unknown name", False: None})
        click.echo(printable(delimited(scored.with_columns(note=note), "\t")), nl=False)
