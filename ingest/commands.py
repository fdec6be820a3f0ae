"""The `ingest` and `dump` commands."""

import sys
from pathlib import Path
from typing import Any

import click

from kbzoo.src.ingest.console import json_option, print_json, printable

_PATH = click.Path(path_type=Path, allow_dash=True)
_SHOWN = 5


@click.command("ingest")
@click.argument("corpus", nargs=-1, type=_PATH)
@click.option("--kb", type=_PATH, help="Facts: subject, relation, object. They are split for you.")
@click.option("--valid", type=_PATH, help="Facts to validate on.")
@click.option("--test", type=_PATH, help="Facts to test on.")
@click.option("--names", type=_PATH, help="Id and name. An id's first name is its label, the rest aliases.")
@click.option("--paths", type=_PATH, help="Ready-made textual relations: subject, path, object, count.")
@click.option("--columns", help="Columns by heading or number, such as subject=x_id,relation=2,object=y_id.")
@click.option(
    "--out", type=click.Path(path_type=Path), default="dataset", show_default=True, help="Folder to write."
)
@click.option("--workers", type=click.IntRange(min=1), help="Parsing processes.  [default: all cores]")
@click.option(
    "--encoding", default="utf-8", help="Encoding of the files that are not Unicode.  [default: detected]"
)
@click.option("--seed", type=int, default=0, show_default=True, help="Decides which facts are held out.")
@click.option("--pipeline", help="spaCy pipeline, by name or folder.  [default: en_core_web_sm]")
@click.option("--new-entities", is_flag=True, help="Also train on the names that only the text knows.")
@click.option("--scheduler", metavar="ADDRESS", help="Parse on the Dask cluster with this scheduler.")
@json_option
def ingest_command(corpus: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """Build a dataset from facts and documents.

    CORPUS is a folder or a file. A file's stem gives its role: kb, train, valid, test, names,
    relation_names, types, paths, valid_negatives, test_negatives, rejected, same or decisions.
    Other .txt, .md, .html, .pdf, .docx, .jsonl, .conllu and .spacy files are documents, and so are tables with
    a text column. A kbzoo.toml in the folder can give each file its role, columns and encoding.
    """
    from kbzoo.src.ingest.build import ingest

    dataset = ingest(*corpus, **options)
    if as_json:
        print_json(dataset.summary)
    else:
        click.echo(printable("\n".join([f"Wrote {dataset.folder}", *_describe(dataset.summary)])))


def _describe(summary: dict[str, Any]) -> list[str]:
    triples = summary["triples"]
    origin = ", read from the text" if summary["facts_from_text"] else ""
    lines = [
        f"  entities      {summary['entities']:,}",
        f"  relations     {summary['relations']:,}",
        f"  facts         {', '.join(f'{count:,} {part}' for part, count in triples.items())}{origin}",
    ]
    if summary["documents"]:
        lines.append(
            f"  documents     {summary['documents']:,}, naming {summary['entities_found']:,} entities"
        )
    if summary.get("new_names") or summary.get("new_values"):
        lines.append(f"  not in the KB {summary['new_names']:,} names, {summary['new_values']:,} values")
    if titled := summary.get("titled_documents"):
        lines.append(f"  by title      {titled:,} of them about one entity")
    if summary["text_triples"]:
        share = summary["train_facts_with_path"] / max(triples["train"], 1)
        covered = (
            f"  coverage      {summary['train_facts_with_path']:,} training facts ({share:.1%}) have a path"
        )
        lines += [
            f"  text triples  {summary['text_triples']:,}, over {summary['paths']:,} paths",
            *([] if summary["facts_from_text"] or not triples["train"] else [covered]),
            "Commonest paths, by entity pairs",
            *(f"  {row['pairs']:>7,}  {row['path']}" for row in summary["commonest_paths"][:_SHOWN]),
        ]
    if ambiguous := list(summary.get("ambiguous_names", {}).items())[:_SHOWN]:
        lines += [
            "Ambiguous names left unsettled, by mentions",
            *(f"  {n:>7,}  {name}" for name, n in ambiguous),
        ]
    if cuts := [f"{n:,} {limit.replace('_', ' ')}" for limit, n in summary.get("cut", {}).items() if n]:
        lines.append(f"Cut at the limits: {', '.join(cuts)}")
    return lines


@click.command("dump")
@click.argument("dataset", type=click.Path(path_type=Path), default="dataset")
@click.option(
    "--part", type=click.Choice(["train", "valid", "test", "paths"]), default="train", show_default=True
)
@json_option
def dump_command(dataset: Path, part: str, as_json: bool) -> None:
    """Print a part of a dataset as TSV: subject, relation, object, and a count for paths."""
    from kbzoo.src.ingest.dump import dump_text

    for text in dump_text(dataset, part, as_json=as_json):
        # Bytes, so that a file gets UTF-8 and the exact ids whatever the locale.
        click.echo(printable(text) if sys.stdout.isatty() else text.encode(), nl=False)


COMMANDS: list[click.Command] = [ingest_command, dump_command]
