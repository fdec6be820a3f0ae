"""The whole stage, with the default pipeline and real processes."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.text import parser, stage, workers
from kbzoo.src.ingest.text.phrase import phrase_to_path
from kbzoo.src.ingest.text.pipeline import find_pipeline
from kbzoo.src.ingest.text.shard import ShardReader
from kbzoo.src.ingest.text.stage import TextOptions, read_text

NAMES = {"ada": "Ada Quill", "cy": "Cy Marsh", "oslo": "Oslo", "rome": "Rome", "poet": "poet"}
BORN = "[XXX]:<-nsubjpass>:born:<prep>:in:<pobj>:[YYY]"
MANY = [{"text": f"Ada Quill met Cy Marsh in Oslo in {1900 + n}. She left for Rome."} for n in range(60)]


@pytest.fixture(scope="module")
def pipeline():
    return str(find_pipeline(None).folder)


@pytest.fixture
def read(tmp_path, monkeypatch, pipeline):
    monkeypatch.setenv("KBZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(stage, "SHARD_CHARACTERS", 200)
    monkeypatch.setattr(stage, "_FILE_ROWS", 20)

    def read(documents, names=NAMES, **options):
        file = tmp_path / "docs.jsonl"
        file.write_text("\n".join(map(json.dumps, documents)))
        schema = {"id": pl.String, "name": pl.String, "aliases": pl.List(pl.String)}
        entities = pl.DataFrame([(id_, name, []) for id_, name in names.items()], schema, orient="row")
        # Each entity is in several facts, so no new names are sought.
        train = pl.DataFrame({"subject": entities["id"], "object": entities["id"]})
        options = TextOptions(**{"pipeline": pipeline, "workers": 1, **options})
        return read_text([(file, file.name)], entities, train, Path(tempfile.mkdtemp(dir=tmp_path)), options)

    return read


@pytest.fixture
def parsed(monkeypatch):
    """The sentences that reach the parser in this process."""
    seen, parse = [], parser.parse
    monkeypatch.setattr(parser, "parse", lambda texts, *a, **k: seen.extend(texts) or parse(texts, *a, **k))
    return seen


def contents(tables):
    return tables.occurrences.collect().rows(), tables.sentences.collect().rows(), tables.report


def test_an_occurrence_points_at_its_sentence_and_only_useful_sentences_are_parsed(read, parsed):
    tables = read(
        [
            {"id": "a", "text": "It rained in Rome. Ada Quill was born in Oslo."},
            {"id": "b", "entity": "cy", "text": "a poet"},
        ]
    )
    occurrences, sentences, report = contents(tables)
    assert occurrences == [
        ("ada", BORN, "oslo", 1, 0, 9, 22, 26, "states", 1),
        ("cy", "[XXX]:<gloss>:[YYY]", "poet", 2, -1, -1, 2, 6, "states", 1),
    ]
    assert sentences == [
        ("a", 0, "It rained in Rome.", 0),
        ("a", 1, "Ada Quill was born in Oslo.", 0),
        ("b", 0, "a poet", 1),
    ]
    assert parsed == ["Ada Quill was born in Oslo.", "a poet"]
    assert tables.passages.collect().rows() == [("a", None, None), ("b", "cy", None)]
    mentions = [(0, 13, 17, "rome"), (1, 0, 9, "ada"), (1, 22, 26, "oslo"), (2, 2, 6, "poet")]
    assert tables.mentions.select("sentence", "start", "end", "entity").collect().rows() == mentions
    assert tables.descriptions.rows() == [("cy", "a poet")]
    assert (report["documents"], report["entities_found"]) == (2, 4)


@pytest.mark.parametrize("new_entities", [False, True])
def test_a_corpus_that_says_nothing_gives_empty_tables(read, new_entities):
    assert contents(read([{"text": ""}], new_entities=new_entities))[:2] == ([], [])


def test_a_phrase_gives_the_path_that_ingestion_gives(pipeline):
    assert phrase_to_path("X was born in Y", pipeline) == BORN
    assert phrase_to_path("Y hired X", pipeline) == "[XXX]:<-dobj>:hired:<nsubj>:[YYY]"
    with pytest.raises(KbzooError, match="one X and one Y"):
        phrase_to_path("X was born", pipeline)


def test_the_users_mentions_replace_linking_and_unknown_ids_are_reported(read, caplog):
    spans = [(0, 3, "cy"), (16, 20, "rome"), (4, 7, "typo")]
    mentions = [{"start": start, "end": end, "entity": entity} for start, end, entity in spans]
    occurrences, _, _ = contents(read([{"text": "Zed was born in Oslo.", "mentions": mentions}]))
    assert [row[:3] for row in occurrences] == [
        ("cy", "[XXX]:<-nsubjpass>:born:<auxpass>:[YYY]", "typo"),
        ("cy", BORN, "rome"),
        ("typo", "[XXX]:<-auxpass>:born:<prep>:in:<pobj>:[YYY]", "rome"),
    ]
    assert "'typo'" in caplog.text


def test_only_new_sentences_are_parsed_again_and_linking_is_afresh(read, parsed):
    first = contents(read(MANY[:5]))
    parsed.clear()
    assert contents(read(MANY[:5])) == first
    tables = read(MANY[:6], {"quill": "Ada Quill", "oslo": "Oslo"})
    assert parsed == ["Ada Quill met Cy Marsh in Oslo in 1905."]
    assert set(tables.occurrences.collect()["subject"]) == {"quill"}


def test_a_damaged_cache_is_passed_over(read, tmp_path, caplog):
    expected = contents(read(MANY[:2]))
    next((tmp_path / "cache").rglob("*.sqlite")).write_bytes(b"damaged" * 1000)
    assert contents(read(MANY[:2])) == expected
    assert "without the cache" in caplog.text


def test_ner_adds_entities_without_dates_and_keeps_namesakes_apart(read):
    texts = [
        "John Carter moved to the U.S. in 1990. Carter later visited France.",
        "Mary Carter left the US for Spain on Monday. The US thanked her.",
        "Carter visited Spain.",
    ]
    tables = read([{"text": text} for text in texts], {}, new_entities=True)
    occurrences, _, _ = contents(tables)
    assert tables.new_entities.filter(~pl.col("is_value"))["id"].to_list() == [
        "France",
        "John Carter",
        "Mary Carter",
        "Spain",
        "US",
    ]
    assert {("John Carter", "US"), ("John Carter", "France")} <= {(row[0], row[2]) for row in occurrences}
    assert tables.mentions.collect().filter(sentence=4)["entity"].to_list() == ["Spain"]


def test_a_pool_gives_the_result_of_one_process(read, parsed, monkeypatch, tmp_path):
    pooled = contents(read(MANY, workers=2))
    assert not parsed
    monkeypatch.setenv("KBZOO_CACHE", str(tmp_path / "other"))
    assert pooled == contents(read(MANY))
    assert all(pooled[1][row[3]][2][row[6] : row[7]] == NAMES[row[2]] for row in pooled[0])
    assert [row[3] for row in pooled[1]] == [n // 2 for n in range(120)]


def test_a_script_needs_no_main_guard_and_no_tensorflow(tmp_path, pipeline):
    (tmp_path / "script.py").write_text(f"""
import sys, numpy
from kbzoo.src.ingest.text.records import Passage, Sentence
from kbzoo.src.ingest.text.shard import ShardReader
from kbzoo.src.ingest.text.workers import read_shards
reader = ShardReader(["a", "b"], [["Ada"], ["Oslo"]], numpy.empty((0, 2)), {pipeline!r}, False)
work = [[Passage("d", None, 0, [Sentence("Ada saw Oslo.")])]] * 4
reader.read(work[0])
shards = read_shards(reader, work, 2, None)
print(sum(len(shard.occurrences) for shard in shards), "tensorflow" in sys.modules)
""")
    env = {**os.environ, "KBZOO_CACHE": str(tmp_path), "PYTHONPATH": str(Path(stage.__file__).parents[2])}
    done = subprocess.run([sys.executable, tmp_path / "script.py"], env=env, capture_output=True, text=True)
    assert done.stdout == "4 False\n", done.stderr


def test_a_killed_ingest_keeps_its_parses_and_leaves_no_worker(read, parsed, tmp_path, pipeline):
    texts = [f"Ada Quill saw Oslo {n} times." for n in range(40)]
    (tmp_path / "script.py").write_text(f"""
import numpy, psutil
from kbzoo.src.ingest.text.records import Passage, Sentence
from kbzoo.src.ingest.text.shard import ShardReader
from kbzoo.src.ingest.text.workers import read_shards
reader = ShardReader(["a", "b"], [["Ada Quill"], ["Oslo"]], numpy.empty((0, 2)), {pipeline!r}, False)
for _ in read_shards(reader, [[Passage("d", None, 0, [Sentence(t)])] for t in {texts!r}], 2, None):
    psutil.Process().kill()
""")
    env = {**os.environ, "PYTHONPATH": str(Path(stage.__file__).parents[2])}
    # The pipes close only once the workers, which inherit them, have gone too.
    done = subprocess.run([sys.executable, tmp_path / "script.py"], env=env, capture_output=True, timeout=60)
    assert done.returncode != 0

    assert len(contents(read([{"text": text} for text in texts]))[0]) == len(texts)
    assert texts[0] not in parsed
    assert texts[-1] in parsed


def test_a_scheduler_without_dask_gives_the_install_line(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(KbzooError, match=r"pip install .\.\[cluster\]"):
        read(MANY, scheduler="unused")


def test_a_lost_scheduler_gives_one_message(monkeypatch, caplog, pipeline):
    monkeypatch.setattr("kbzoo.src.ingest.cluster.CONNECT_SECONDS", 1)
    distributed = pytest.importorskip("distributed")
    reader = ShardReader([], [], np.empty((0, 2)), pipeline, False)
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with distributed.LocalCluster(n_workers=0, **loopback) as cluster:

        def work():
            yield []
            cluster.close()
            yield from [[]] * 9

        with pytest.raises(KbzooError, match="Lost the Dask scheduler"):
            list(workers.read_shards(reader, work(), None, cluster.scheduler_address))
    assert "reconnect" not in caplog.text


def test_a_cluster_gives_the_local_result_even_when_a_worker_is_killed(read, monkeypatch, tmp_path):
    distributed = pytest.importorskip("distributed")
    expected = contents(read(MANY))
    env = {
        **os.environ,
        "KBZOO_CACHE": str(tmp_path / "far"),
        "PYTHONPATH": str(Path(stage.__file__).parents[2]),
    }
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with distributed.LocalCluster(n_workers=0, **loopback) as cluster, distributed.Client(cluster) as client:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard", "--no-nanny"]
        processes = [subprocess.Popen([*command, "--nthreads=1"], env=env) for _ in range(2)]

        def killing_one(*arguments):
            for shard in workers.read_shards(*arguments):
                processes[0].kill()
                yield shard

        try:
            client.wait_for_workers(2, timeout=60)
            assert contents(read(MANY[:30], scheduler=cluster.scheduler_address)) == contents(read(MANY[:30]))
            monkeypatch.setattr(stage, "read_shards", killing_one)
            assert contents(read(MANY, scheduler=cluster.scheduler_address)) == expected
        finally:
            for process in processes:
                process.kill()
                process.wait()
