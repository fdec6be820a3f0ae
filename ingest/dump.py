"""A part of a dataset as text that `ingest` reads back."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from ingest.dataset import Dataset
from ingest.readers.facts import SLOTS

_BATCH = 50_000


def dump(folder: str | Path, part: str, *, as_json: bool = False) -> Iterator[str]:
    """Pieces of text that add up to `part` ("train", "valid", "test" or "paths") as TSV or a JSON list."""
    dataset = Dataset(folder)
    entities = dataset.column("entities", "id")
    relations = dataset.column("paths", "path") if part == "paths" else dataset.column("relations", "id")
    ids = dict(zip(SLOTS, (entities, relations, entities), strict=True))
    batches = (
        rows.with_columns(ids[slot].gather(rows[slot]).alias(slot) for slot in SLOTS)
        for rows in dataset.table("text" if part == "paths" else part).iter_slices(_BATCH)
    )
    if as_json:
        yield "["
        for index, rows in enumerate(batches):
            yield ("," if index else "") + "\n" + rows.write_ndjson().rstrip("\n").replace("\n", ",\n")
        yield "\n]\n"
    else:
        # Plain TSV cannot hold a tab or a line break in a value. The reader accepts quotes around all values.
        plain = not pl.concat([entities, relations.alias("id")]).str.contains(r"[\t\r\n]").any()
        for rows in batches:
            yield rows.write_csv(
                separator="\t", include_header=False, quote_style="never" if plain else "always"
            )
