"""Proposed facts as files that `ingest` reads back, written without replacing anything."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

import polars as pl
import pyoxigraph as ox

from kbzoo.src.ingest import storage
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.ingest.readers.rdf import PLAIN_ID_PREFIX
from kbzoo.src.zoo.queries.spreadsheet import delimited

FORMATS = ("tsv", "csv", "json", "nt")


def format_of(file: Path) -> str:
    if (suffix := file.suffix.lower().removeprefix(".")) not in FORMATS:
        raise KbzooError(f"cannot tell a format from the name {file}: end it in .{', .'.join(FORMATS)}")
    return suffix


def write_facts(facts: pl.DataFrame, out: str | Path, *, format: str | None = None) -> None:
    """Write the rows of `discover` or `extract` to a new file, by default in the format of its extension."""
    text = formatted(facts, format or format_of(Path(out)))
    with storage.staged_file(Path(out)) as file:
        file.write_bytes(text.encode())


def formatted(facts: pl.DataFrame, format: str) -> str:
    if format not in FORMATS:
        raise KbzooError(f"format must be one of {', '.join(FORMATS)}, not {format!r}")
    if format == "json":
        return json.dumps(records(facts), indent=2) + "\n"
    if format == "nt":
        return "".join(f"{' '.join(map(_term, row))} .\n" for row in facts.select(SLOTS).drop_nulls().rows())
    best = pl.col("evidence").list.first().struct
    flat = facts.with_columns(
        evidence=best.field("text"), document=best.field("document"), page=best.field("page")
    )
    prose = pl.col(pl.String).exclude(*SLOTS).str.replace_all(r"\s+", " ")
    return delimited(flat.with_columns(prose), "\t" if format == "tsv" else ",")


def records(frame: pl.DataFrame) -> list[dict[str, Any]]:
    """Rows for JSON, with each piece of `evidence` cut down to the fields that its kind has."""
    return [
        {**row, "evidence": [{k: v for k, v in piece.items() if v is not None} for piece in row["evidence"]]}
        for row in frame.to_dicts()
    ]


def _term(id: str) -> str:
    """An id that is an IRI as itself, and any other in the form that `ingest` turns back into it."""
    plain = PLAIN_ID_PREFIX + quote(id)
    try:
        return str(ox.NamedNode(plain if id.startswith(PLAIN_ID_PREFIX) else id))
    except ValueError:
        return f"<{plain}>"
