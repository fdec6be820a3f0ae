import os
import socket
import sqlite3
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from kbzoo.src.ingest.cluster import Cluster
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.reading import checkpoint
from kbzoo.src.zoo.reading.checkpoint import EncoderUnavailableError, default_encoder
from kbzoo.src.zoo.reading.encoder import TextEncoder
from kbzoo.src.zoo.reading.states import Windows

LAYERS = (1, 2)


def windows(encoder, *texts):
    return [encoder.word_pieces.split([text]).ids for text in texts]


def test_the_default_encoder_agrees_with_onnx_runtime():
    try:
        encoder = TextEncoder(checkpoint.ENGLISH)
    except EncoderUnavailableError:
        pytest.skip("the hub is out of reach")
    vector = encoder.embed(["Siniša Quill (1941) wasn't born in Oslo."])[0]
    # ONNX Runtime's mean state of the same pieces, with the model's ONNX export.
    assert vector[:6] == pytest.approx([0.0353, 0.0945, -0.0393, -0.0609, 0.0156, 0.011], abs=2e-3)


def test_a_window_has_the_same_states_whatever_shares_its_row(tiny_encoder, tmp_path, monkeypatch):
    results = []
    for number, texts in enumerate((["born in Oslo"], ["Ada died there", "born in Oslo"])):
        monkeypatch.setenv("KBZOO_CACHE", str(tmp_path / str(number)))
        results.append(tiny_encoder.states(windows(tiny_encoder, *texts), LAYERS)[-3:])
    assert results[0].std() > 0.5
    np.testing.assert_allclose(*results, atol=0.03)


def test_characters_are_located_among_the_pieces(tiny_encoder):
    pieces = tiny_encoder.word_pieces.split(["Born in (Oslo),Åsa", "", "字 [SEP] in"])
    spans = np.array([(0, 9, 13), (0, 15, 18), (2, 8, 10), (2, -1, -1)])
    assert pieces.locate(*spans.T).tolist() == [[3, 4], [6, 9], [15, 16], [9, 9]]


def test_windows_hold_whole_sentences_of_one_passage_and_cut_only_longer_ones(tiny_encoder):
    texts = ["in " * length for length in (30, 30, 10, 5, 130)]
    found = Windows.of(tiny_encoder, pl.DataFrame({"text": texts, "passage": [0, 0, 0, 1, 1]}))
    assert np.diff(found.bounds).tolist() == [60, 10, 5, 62, 62, 6]


def test_only_new_windows_are_encoded(tiny_encoder, monkeypatch):
    old, new = windows(tiny_encoder, "Ada was born", "Bo died")
    before = tiny_encoder.states([old], LAYERS)
    again = TextEncoder(tiny_encoder.checkpoint.name)
    packed = []
    monkeypatch.setattr(again, "pack", lambda given: packed.append(given) or tiny_encoder.pack(given))
    states = again.states([new, old, new], LAYERS)
    assert [len(given) for given in packed] == [1]
    np.testing.assert_array_equal(states[len(new) : -len(new)], before)


def test_new_weights_in_the_same_folder_do_not_get_old_states(write_checkpoint, tmp_path, monkeypatch):
    monkeypatch.setenv("KBZOO_CACHE", str(tmp_path))
    first, second = (
        TextEncoder(write_checkpoint(tmp_path / "bert", seed)).embed(["Oslo"]) for seed in (1, 2)
    )
    assert (first * second).sum() < 0.9


@pytest.mark.skipif(os.name == "nt", reason="Windows has no umask")
def test_the_cache_follows_the_umask_and_drops_what_went_unused(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("KBZOO_CACHE", str(tmp_path))
    umask = os.umask(0o002)
    try:
        tiny_encoder.states(windows(tiny_encoder, "old", "older"), LAYERS)
    finally:
        os.umask(umask)
    (file,) = tmp_path.iterdir()
    assert file.stat().st_mode & 0o777 == 0o664
    with sqlite3.connect(file) as database:
        database.execute("UPDATE uses SET day = 0")
    tiny_encoder.states(windows(tiny_encoder, "old", "new"), LAYERS)
    assert database.execute("SELECT count(*) FROM blobs").fetchone() == (2,)


def test_a_damaged_cache_costs_one_warning(tiny_encoder, tmp_path, monkeypatch, caplog):
    given = windows(tiny_encoder, "Ada was born")
    expected = tiny_encoder.states(given, LAYERS)
    monkeypatch.setenv("KBZOO_CACHE", str(tmp_path))
    (tmp_path / "states.sqlite").write_text("no database" * 100)
    np.testing.assert_array_equal(tiny_encoder.states(given, LAYERS), expected)
    assert caplog.text.count("can be deleted") == 1


@pytest.mark.parametrize(
    ("changes", "file", "content", "message"),
    [
        ({"model_type": "mpnet"}, None, None, "model_type 'mpnet'"),
        ({"hidden_act": "relu"}, None, None, "hidden_act 'relu'"),
        ({"num_hidden_layers": 4}, None, None, "damaged.*layer.3"),
        ({}, "tokenizer.json", None, "has no tokenizer.json"),
        ({}, "tokenizer.json", "{", "damaged"),
        ({}, "model.safetensors", "cut short", "damaged"),
        ({}, "config.json", "[1", "config.json is not"),
    ],
)
def test_an_unusable_checkpoint_is_explained(write_checkpoint, tmp_path, changes, file, content, message):
    write_checkpoint(tmp_path, **changes)
    if content:
        (tmp_path / file).write_text(content)
    elif file:
        (tmp_path / file).unlink()
    with pytest.raises(KbzooError, match=message):
        TextEncoder(str(tmp_path))


def test_a_missing_folder_is_explained(tmp_path):
    with pytest.raises(KbzooError, match="neither a folder nor a model"):
        TextEncoder(str(tmp_path / "absent"))


def test_without_the_hub_the_default_is_unavailable(tmp_path):
    code = "from kbzoo.src.zoo.reading import checkpoint as c; c.find_checkpoint(c.ENGLISH)"
    with socket.socket() as closed:  # bound and not listening, so it refuses connections
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_HUB_CACHE": str(tmp_path), "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        environment = os.environ | hub | {"NO_PROXY": "127.0.0.1"}
        root = Path(__file__).parents[3]
        result = subprocess.run(
            [sys.executable, "-c", code], env=environment, cwd=root, capture_output=True, text=True
        )
    assert "EncoderUnavailableError: cannot download" in result.stderr
    assert "Retrying" not in result.stderr


def test_the_default_is_multilingual_for_other_languages():
    english = ["The river that flows through the town was named after its founder."] * 20
    german = ["Der Fluss, der durch die Stadt fließt, wurde nach ihrem Gründer benannt."] * 20
    assert default_encoder(pl.Series(english)) == checkpoint.ENGLISH
    assert default_encoder(pl.Series(english + german)) == checkpoint.MULTILINGUAL


@pytest.mark.slow
def test_a_cluster_encodes_as_this_process_does(tiny_encoder, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("kbzoo.src.zoo.reading.encoder.WINDOWS_IN_A_TASK", 2)
    texts = ["Ada was born", "Bo died", "in Oslo", "", "never"]
    expected = tiny_encoder.embed(texts), tiny_encoder.states(windows(tiny_encoder, *texts), LAYERS)
    monkeypatch.setenv("KBZOO_CACHE", str(tmp_path))
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **loopback) as workers,
        Cluster(workers.scheduler_address) as cluster,
    ):
        far = TextEncoder(tiny_encoder.checkpoint.name, cluster)
        far.bert = None  # so that nothing can be encoded here
        np.testing.assert_allclose(far.embed(texts), expected[0], atol=2e-3)
        np.testing.assert_allclose(far.states(windows(far, *texts), LAYERS), expected[1], atol=0.04)
        far.checkpoint = replace(far.checkpoint, fingerprint="other")
        with pytest.raises(KbzooError, match="differs from this machine's"):
            far.embed(texts)
