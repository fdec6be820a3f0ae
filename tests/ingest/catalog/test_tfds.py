import polars as pl
import pytest
import tensorflow_datasets as tfds
from tensorflow_datasets.core.utils import gcs_utils

import kbzoo
from kbzoo.src.ingest.catalog.ingested import as_tfds
from kbzoo.src.ingest.dataset import write_tables
from kbzoo.src.ingest.errors import KbzooError

SPLITS = {"train", "validation", "test"}
NEGATIVES = {"validation_negatives", "test_negatives"}
TRAIN = [("007", "knows", "7", 1), ("NA", "knows", '"nan', 1)]
PATH = "[XXX]:<-nsubj>:café:<dobj>:[YYY]"
REGISTERED = kbzoo.register_tfds()


@pytest.fixture(autouse=True)
def fail_on_cloud_look_ups(monkeypatch):
    """TFDS builds an address in its bucket before each look-up, whether or not look-ups are enabled."""
    monkeypatch.setattr(gcs_utils, "gcs_path", lambda *path: pytest.fail(f"looked for {path} in the cloud"))


def rows(split):
    return sorted(
        (row["subject"].decode(), row["relation"].decode(), row["object"].decode(), row["count"])
        for row in tfds.as_numpy(split)
    )


@pytest.mark.parametrize(
    ("name", "splits", "author", "licence"),
    [
        ("fb15k237", SPLITS, "Toutanova", "non-commercial"),
        ("wn18rr", SPLITS, "Dettmers", "WordNet"),
        ("codex", SPLITS | NEGATIVES, "Safavi", "MIT"),
        ("codex/m", SPLITS | NEGATIVES, "Safavi", "MIT"),
        ("codex/l", SPLITS, "Safavi", "MIT"),
    ],
)
def test_tfds_loads_a_benchmark_with_its_credit(name, splits, author, licence, tmp_path):
    data, info = tfds.load(name, data_dir=tmp_path, with_info=True)
    assert set(data) == splits
    assert rows(data["train"]) == TRAIN
    assert author in info.citation
    assert licence in info.redistribution_info.license


def test_textual_mentions_keep_their_counts_and_share_the_download(mirror, tmp_path):
    tfds.load("fb15k237", data_dir=tmp_path)
    assert rows(tfds.load("fb15k237/text", split="text", data_dir=tmp_path)) == [("007", PATH, "7", 3)]
    assert len(mirror.requests) == 1


def test_tfds_reads_an_archive_on_disk(mirror, tmp_path):
    archive = tmp_path / "WN18RR.tar.gz"
    archive.write_bytes(mirror.files[mirror.paths["wn18rr"]])
    train = tfds.load("wn18rr", split="train", data_dir=tmp_path, builder_kwargs={"archive": archive})
    assert rows(train) == TRAIN
    assert mirror.requests == []


def test_tfds_refuses_a_changed_file(mirror, tmp_path):
    mirror.files[mirror.paths["wn18rr"]] = b"changed"
    with pytest.raises(KbzooError, match="not the published file"):
        tfds.load("wn18rr", data_dir=tmp_path)


def write_dataset(folder, entities):
    def named(ids):
        return pl.DataFrame({"id": ids, "name": ids, "aliases": [[]] * len(ids), "description": ""})

    tables = {
        "entities": named(entities),
        "relations": named(["knows"]),
        "train": pl.DataFrame({"subject": [1], "relation": [0], "object": [0]}),
        "paths": pl.DataFrame({"path": ["unused", PATH]}),
        "text": pl.DataFrame({"subject": [0], "relation": [1], "object": [1], "count": [4]}),
    }
    folder.mkdir(exist_ok=True)
    write_tables(folder, tables, summary={})
    return folder


def test_an_ingested_dataset_opens_with_ids_and_without_its_empty_parts(tmp_path):
    data = as_tfds(write_dataset(tmp_path / "dataset", ["007", "7"]), data_dir=tmp_path).as_dataset()
    assert {name: rows(split) for name, split in data.items()} == {
        "train": [("7", "knows", "007", 1)],
        "text": [("007", PATH, "7", 4)],
    }


def test_records_are_reused_until_the_dataset_changes(tmp_path):
    dataset = write_dataset(tmp_path / "dataset", ["a", "b"])
    first = as_tfds(dataset, data_dir=tmp_path)
    assert as_tfds(dataset, data_dir=tmp_path).data_dir == first.data_dir
    assert set(as_tfds(dataset, text=False, data_dir=tmp_path).info.splits) == {"train"}
    rebuilt = as_tfds(write_dataset(dataset, ["a", "c"]), data_dir=tmp_path)
    assert rows(rebuilt.as_dataset(split="train")) == [("c", "knows", "a", 1)]


def test_the_registered_names_are_known_to_tfds():
    assert [tfds.builder_cls(name).name for name in REGISTERED] == ["fb15k237", "wn18rr", "codex"]
