"""The on-disk format of a dataset, and its only reader and writer.

A dataset is one Parquet file per entry of `SCHEMAS`, plus a manifest. Entities, relations, paths,
passages and sentences are referred to by their row number in their own table.
"""

import difflib
import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from kbzoo.src.ingest import storage
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.migration import from_format_1
from kbzoo.src.ingest.vocabulary import with_ids

VERSION = 2
SPLITS = ("train", "valid", "test")
FACT_PARTS = (*SPLITS, "valid_negatives", "test_negatives", "rejected")

_NAMED = {"id": pl.String, "name": pl.String, "aliases": pl.List(pl.String)}
_FACT = {"subject": pl.Int32, "relation": pl.Int32, "object": pl.Int32}
_SPANS = dict.fromkeys(("subject_start", "subject_end", "object_start", "object_end"), pl.Int32)
SCHEMAS: dict[str, dict[str, Any]] = {
    # Sorted by id. `description` is the opening of the documents about the entity, or empty.
    "entities": {**_NAMED, "description": pl.String, "types": pl.List(pl.String)},
    # Names and values that only the text knows, sorted by id. Their numbers follow those of `entities`, and only
    # `passages`, `mentions` and `occurrences` refer to them. `type` is a NER label, or null.
    "new_entities": {**_NAMED, "type": pl.String, "is_value": pl.Boolean},
    "relations": _NAMED,
    **dict.fromkeys(FACT_PARTS, _FACT),
    # The rejected facts that `rejected` cannot hold, because the KB lacks one of their ids.
    "rejected_ids": dict.fromkeys(_FACT, pl.String),
    # The paths of `text`, sorted, and then those that only `occurrences` has.
    "paths": {"path": pl.String},
    # Distinct text triples, from sure mentions of `entities`. `relation` is a row of `paths`.
    "text": {**_FACT, "count": pl.Int32},
    # Every path that was read. Spans count characters of the sentence; -1 where the entity is
    # the document's own and the sentence does not name it. `stance` is "states", "hedges" or "denies".
    # `confidence` is the product of the two mentions'.
    "occurrences": {**_FACT, "sentence": pl.Int32, **_SPANS, "stance": pl.String, "confidence": pl.Float32},
    # Runs of sentences that are linked together. `entity` is what the document is about, or null.
    "passages": {"document": pl.String, "entity": pl.Int32, "page": pl.Int32},
    # Every sentence, in order. `number` is its position in its document, from 0.
    "sentences": {"document": pl.String, "number": pl.Int32, "text": pl.String, "passage": pl.Int32},
    # Every linked name, value and pronoun, in order. `confidence` is 1 for a sure mention. A possible one has
    # at most 0.5, and may overlap others. `type` is a NER label, or null.
    "mentions": {
        **dict.fromkeys(("sentence", "start", "end", "entity"), pl.Int32),
        "type": pl.String,
        "confidence": pl.Float32,
    },
}


class Dataset:
    """A dataset folder, read table by table as needed. The tables are those of `SCHEMAS`."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.version = storage.read_manifest(self.folder, "dataset", VERSION)["version"]
        self._manifest = (self.folder / storage.MANIFEST).read_bytes()
        self.summary: dict[str, Any] = json.loads(self._manifest).get("summary")
        if not isinstance(self.summary, dict):
            raise KbzooError(f"the dataset {self.folder} is damaged: its manifest has no summary")

    def __repr__(self) -> str:
        counts = {**self.summary, "facts": sum(self.summary.get("triples", {}).values())}
        shown = (f"{key}={counts.get(key, 0):_}" for key in ("entities", "relations", "facts", "documents"))
        return f"Dataset({str(self.folder)!r}, {', '.join(shown)})"

    def scan(self, table: str) -> pl.LazyFrame:
        """The named table, not yet read."""
        if table not in SCHEMAS:
            (nearest,) = difflib.get_close_matches(str(table), SCHEMAS, n=1, cutoff=0)
            raise KbzooError(f"no table {table!r}. Did you mean {nearest!r}? There are {', '.join(SCHEMAS)}")
        if self.version > 1:
            return self._stored(table)
        is_new = table in ("new_entities", "rejected_ids")
        return pl.LazyFrame(schema=SCHEMAS[table]) if is_new else from_format_1(table, self._stored)

    def _stored(self, table: str) -> pl.LazyFrame:
        return pl.scan_parquet(self.folder / f"{table}.parquet", glob=False)

    def table(self, table: str) -> pl.DataFrame:
        return self._collect(self.scan(table))

    def column(self, table: str, column: str) -> pl.Series:
        return self._collect(self.scan(table).select(column)).to_series()

    def triples(self, table: str) -> np.ndarray:
        """`[n, 3]` int32 subject, relation and object of a part of the facts, or of `text`."""
        return self._collect(self.scan(table).select(*_FACT)).to_numpy(order="c").reshape(-1, 3)

    def with_ids(self, facts: pl.DataFrame) -> pl.DataFrame:
        """Numbered `facts` with the ids of their entities and relations. Other columns stay."""
        return with_ids(facts, self.column("entities", "id"), self.column("relations", "id"))

    def copy_to(self, folder: Path) -> Dataset:
        """Copy its files as they are into the new `folder`."""
        folder.mkdir()
        for name in SCHEMAS:
            shutil.copyfile(self.folder / f"{name}.parquet", folder / f"{name}.parquet")
        self._check_unchanged()
        (folder / storage.MANIFEST).write_bytes(self._manifest)
        return Dataset(folder)

    def _collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        try:
            return query.collect()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise KbzooError(f"the dataset {self.folder} is damaged: {error}") from error
        finally:
            self._check_unchanged()

    def _check_unchanged(self) -> None:
        """Row numbers mean nothing across two builds, so tables from both must never be mixed."""
        if (self.folder / storage.MANIFEST).read_bytes() != self._manifest:
            raise KbzooError(f"the dataset {self.folder} was rebuilt while in use. Start again")


def write_tables(
    folder: Path, tables: Mapping[str, pl.DataFrame | pl.LazyFrame], summary: dict[str, Any]
) -> None:
    """Fill the empty `folder` with a dataset. Tables left out are written empty."""
    for name, schema in SCHEMAS.items():
        table = tables.get(name, pl.DataFrame(schema=schema)).lazy()
        if name == "entities" and "types" not in table.collect_schema():
            table = table.with_columns(types=pl.lit([], schema["types"]))
        columns = (pl.col(column).cast(dtype) for column, dtype in schema.items())
        table.select(columns).sink_parquet(folder / f"{name}.parquet")
    storage.write_manifest(folder, "dataset", VERSION, {"summary": summary})
