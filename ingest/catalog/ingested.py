"""An ingested dataset as a TFDS dataset."""

import hashlib
from pathlib import Path

import polars as pl
import tensorflow_datasets as tfds

from kbzoo.src.ingest.catalog.triple_builder import TripleBuilder
from kbzoo.src.ingest.dataset import FACT_PARTS, Dataset
from kbzoo.src.ingest.vocabulary import with_ids


def as_tfds(
    dataset: str | Path = "dataset", *, text: bool = True, data_dir: str | Path | None = None
) -> tfds.core.DatasetBuilder:
    """A prepared TFDS builder with one split per part of `dataset` that has rows.

    The records are written once, under `data_dir` (by default TFDS's own), and again only when the
    dataset's contents change. `text=False` leaves out the text triples.
    """
    source = Dataset(dataset)
    entities, relations = source.table("entities")["id"], source.table("relations")["id"]
    tables = {part: with_ids(source.table(part), entities, relations) for part in FACT_PARTS}
    if text:
        tables["text"] = with_ids(source.table("text"), entities, source.table("paths")["path"])
    builder = _IngestedBuilder(tables, data_dir)
    builder.download_and_prepare()
    return builder


class _IngestedBuilder(TripleBuilder, skip_registration=True):  # type: ignore[call-arg]
    name = "kbzoo_dataset"

    def __init__(self, tables: dict[str, pl.DataFrame], data_dir: str | Path | None) -> None:
        self._rows = tables
        # TFDS reuses whatever it finds under a config's name, so the name stands for the contents.
        self.BUILDER_CONFIGS = [tfds.core.BuilderConfig(name=_fingerprint(tables))]
        super().__init__(config=self.BUILDER_CONFIGS[0], data_dir=data_dir)

    def _credit(self) -> dict[str, str]:
        return {"description": "Facts and text triples ingested by kbzoo."}

    def _tables(self, dl_manager: tfds.download.DownloadManager) -> dict[str, pl.DataFrame]:
        return self._rows


def _fingerprint(tables: dict[str, pl.DataFrame]) -> str:
    digest = hashlib.sha256()
    for part, table in tables.items():
        digest.update(part.encode())
        for rows in table.iter_slices():  # not `hash_rows`, which changes with the version of polars
            digest.update(rows.write_csv().encode())
    return digest.hexdigest()[:16]
