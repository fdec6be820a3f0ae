from pathlib import Path
from typing import Any

import click

from kbzoo.src.ingest.console import json_option, print_json, printable
from kbzoo.src.zoo.commands.display import (
    PATH,
    encoding_option,
    note_if_uncalibrated,
    print_table,
    print_with_evidence,
    run_argument,
)

_KNOWN_SHOWN = 10


@click.command("predict")
@run_argument
@click.option("--subject", help="An id or a name.")
@click.option("--relation", help='An id, a name, a dependency path, or words such as "X was born in Y".')
@click.option("--object", help="An id or a name.")
@click.option("--queries", type=PATH, help="Many queries: facts with one slot empty or `?`. `-` is stdin.")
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
        from kbzoo.src.zoo.review.output import records

        print_json(records(answers))
        return
    note_if_uncalibrated(opened)
    probable = answers["probability"].is_not_null().any()
    if options["queries"]:
        columns = ["query", "subject", "relation", "object", "name", "score", *["probability"] * probable]
        print_table(columns, answers.select(columns).rows())
    else:
        slots = {slot: options[slot] for slot in ("subject", "relation", "object")}
        if known := kbzoo.known_answers(opened, **slots)["name"].to_list():
            more = f" and {len(known) - _KNOWN_SHOWN:,} more" if len(known) > _KNOWN_SHOWN else ""
            click.echo(printable(f"Known: {', '.join(known[:_KNOWN_SHOWN])}{more}"))
        named = any((table["id"] != table["name"]).any() for table in (opened.entities, opened.relations))
        print_with_evidence(answers, ["name", *["id"] * named, "score", *["probability"] * probable])


@click.command("score")
@click.argument("run", type=PATH)
@click.argument("file", type=PATH)
@encoding_option
@json_option
def score_command(run: Path, file: Path, encoding: str, as_json: bool) -> None:
    """Score each fact in FILE (`-` is stdin), as TSV. A note marks known facts and unknown names."""
    import kbzoo
    from kbzoo.src.zoo.queries.spreadsheet import delimited

    opened = kbzoo.open_run(run)
    scored = kbzoo.score(opened, file, encoding=encoding)
    if as_json:
        print_json(scored.to_dicts())
    else:
        note_if_uncalibrated(opened)
        note = scored["known"].replace_strict({None: "unknown name", True: "known", False: None})
        click.echo(printable(delimited(scored.drop("known").with_columns(note=note), "\t")), nl=False)
