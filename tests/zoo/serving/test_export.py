import shutil
from pathlib import Path

import polars as pl
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

import kbzoo
from kbzoo.src.zoo.serving.stock_ops import unlisted_ops
from kbzoo.src.zoo.serving.warm_up import read_requests

ROOT = Path(__file__).parents[3]


def test_an_export_uses_only_stock_ops(example_version):
    assert unlisted_ops(example_version) == []


def test_python_calls_and_compiled_functions_are_not_stock(tmp_path):
    root, double = tf.Module(), tf.function(lambda x: 2 * x, jit_compile=True, autograph=False)
    root.call = tf.function(
        lambda x: tf.numpy_function(abs, [double(x)], tf.float32), [tf.TensorSpec([])], autograph=False
    )
    tf.saved_model.save(root, str(tmp_path))
    assert unlisted_ops(tmp_path) == ["PyFunc", "XLA"]


def test_each_signature_for_traffic_has_a_valid_warm_up_request(example_version, served):
    requests = dict(read_requests(example_version))
    assert requests.keys() == served.signatures.keys() - {"score_entities", "__saved_model_init_op"}
    assert all(
        served(signature, columns)["valid"].tolist() == [True] for signature, columns in requests.items()
    )


def test_an_answer_is_traced_to_the_sentences_in_the_corpus(example_version):
    sentences = pl.read_parquet(example_version / "assets.extra/sentences.parquet")
    found = sentences.filter(subject="Ottawa", object="Canada").row(0, named=True)
    assert found["text"][found["subject_start"] : found["subject_end"]] == "Ottawa"
    assert found["text"] in (ROOT / "corpus" / found["document"]).read_text(encoding="utf-8")


def test_a_version_is_the_next_number(tiny_run, tmp_path):
    (tmp_path / "9").mkdir()
    kbzoo.export(tiny_run, to=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["10", "9"]


def test_a_failed_export_leaves_no_version(tiny_run, tmp_path, monkeypatch):
    def fill_the_disk(root, folder, *_):
        Path(folder, "saved_model.pb").touch()
        raise tf.errors.ResourceExhaustedError(None, None, "No space left on device")

    monkeypatch.setattr(tf.saved_model, "save", fill_the_disk)
    with pytest.raises(kbzoo.KbzooError, match="No space"):
        kbzoo.export(tiny_run, to=tmp_path)
    assert not any(tmp_path.iterdir())


def test_a_version_or_a_run_is_not_a_place_for_versions(tiny_run, tiny_version):
    for folder in (tiny_version, tiny_run.folder):
        with pytest.raises(kbzoo.KbzooError, match="not a folder of versions"):
            kbzoo.export(tiny_run, to=folder)


def test_a_moved_version_also_loads_in_python(tiny_version, tmp_path):
    model = tf.saved_model.load(str(shutil.copytree(tiny_version, tmp_path / "moved")))
    answer = model.signatures["serving_default"](subject=tf.constant(["a"]), relation=tf.constant(["likes"]))
    assert answer["known_ids"][0, 0] == b"b"


def test_the_model_config_is_one_that_serving_parses():
    config = text_format.Parse((ROOT / "deploy/models.config").read_text(), ModelServerConfig())
    assert [model.name for model in config.model_config_list.config] == ["kb"]
