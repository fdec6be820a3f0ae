import shutil
from pathlib import Path

import polars as pl
import pytest

from kbzoo import Dataset, KbzooError
from kbzoo.src.ingest import storage
from kbzoo.src.ingest.dataset import SCHEMAS

FORMAT_1 = Path(__file__).parents[1] / "stored/1/run/dataset"


def test_a_format_1_dataset_opens_whole_and_stays_unchanged():
    before = {file: file.read_bytes() for file in FORMAT_1.iterdir()}
    dataset = Dataset(FORMAT_1)
    assert {table: dict(dataset.table(table).schema) for table in SCHEMAS} == SCHEMAS
    for file in FORMAT_1.glob("*.parquet"):
        stored = pl.read_parquet(file)
        assert dataset.table(file.stem).select(stored.columns).equals(stored)
    assert {file: file.read_bytes() for file in FORMAT_1.iterdir()} == before


def test_format_1_gains_passages_mentions_and_stances(tmp_path):
    folder = shutil.copytree(FORMAT_1, tmp_path / "dataset")
    tables = {
        "paths": [("[XXX]:<-nsubj>:left:<dobj>:[YYY]",)],
        "sentences": [("a", 0, "Ada left Oslo."), ("a", 4, "Ada never left Rome."), ("b", 2, "Oslo")],
        "occurrences": [(0, 0, 1, 0, 0, 3, 9, 13), (0, 0, 2, 1, 0, 3, 15, 19), (3, 0, 1, 2, -1, -1, 0, 4)],
    }
    for table, rows in tables.items():
        file = folder / f"{table}.parquet"
        pl.DataFrame(rows, pl.read_parquet_schema(file), orient="row").write_parquet(file)
    storage.write_manifest(folder, "dataset", 1, {"summary": {}})
    dataset = Dataset(folder)
    assert dataset.table("passages").rows() == [("a", None, None), ("b", 3, None)]
    assert dataset.column("sentences", "passage").to_list() == [0, 0, 1]
    assert dataset.column("occurrences", "stance").to_list() == ["states", "denies", "states"]
    mentions = [(0, 0, 3, 0), (0, 9, 13, 1), (1, 0, 3, 0), (1, 15, 19, 2), (2, 0, 4, 1)]
    assert dataset.table("mentions").drop("type", "confidence").rows() == mentions


def test_a_dataset_prints_its_size_and_suggests_a_table(make_dataset):
    dataset = make_dataset(kb=[("a", "r", "b"), ("b", "r", "c")])
    assert repr(dataset).endswith("entities=3, relations=1, facts=2, documents=0)")
    with pytest.raises(KbzooError, match="Did you mean 'sentences'"):
        dataset.table("sentence")
