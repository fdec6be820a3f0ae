"""The public names, and what using them does to the user's process."""

import ast
import dataclasses
import inspect
import os
import pickle
import pydoc
import subprocess
import sys
from pathlib import Path

import keras
import pytest
import tensorflow as tf

import kbzoo
from kbzoo.src.zoo import runtime
from kbzoo.src.zoo.settings import Overrides

SETTINGS = {field.name for field in dataclasses.fields(kbzoo.Settings)}


def test_every_public_name_loads_and_can_be_sent_to_another_process():
    assert "fit" in dir(kbzoo)
    for name in dir(kbzoo):
        assert pickle.loads(pickle.dumps(getattr(kbzoo, name))).__name__ == name


def test_help_shows_every_option():
    assert Overrides.__annotations__.keys() == SETTINGS
    for function in (kbzoo.fit, kbzoo.tune):
        assert inspect.signature(function).parameters.keys() >= SETTINGS
        assert "negative_power: float" in pydoc.plain(pydoc.render_doc(function))
    assert inspect.signature(kbzoo.serve).parameters == inspect.signature(kbzoo.Server).parameters


def test_a_misspelt_name_or_keyword_gets_the_nearest():
    with pytest.raises(AttributeError, match="did you mean discover"):
        kbzoo.dicsover()
    with pytest.raises(kbzoo.KbzooError, match="predict has no option 'subjet': did you mean subject"):
        kbzoo.predict(subjet="Oslo")
    with pytest.raises(kbzoo.KbzooError, match="did you mean start_from"):
        kbzoo.fit(startfrom="run")


def test_a_run_prints_its_model_and_size(example_run):
    assert "model='complex'" in repr(example_run)
    assert f"entities={example_run.entities.height}" in repr(example_run)


LIBRARY = """
import os
os.dup2 = None
before = dict(os.environ)
import kbzoo
from kbzoo.src.zoo import runtime
runtime.XLA_FLAGS += " --xla_dump_to=dumped"
kbzoo.fit
from kbzoo.src.zoo.training.devices import Devices
Devices()
import tensorflow as tf
tf.function(lambda x: x * x, jit_compile=True)(tf.ones(77))
print([name for name in ("XLA_FLAGS", "TF_CPP_MIN_LOG_LEVEL", "KERAS_BACKEND") if os.getenv(name) != before.get(name)])
"""


def test_the_library_leaves_the_environment_alone_and_still_compiles_with_its_flags(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("XLA_", "TF_"))}
    environment |= {"KERAS_BACKEND": "jax", "PYTHONPATH": str(Path(__file__).parents[1])}
    result = subprocess.run(
        [sys.executable, "-c", LIBRARY], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert ast.literal_eval(result.stdout) == []
    assert any("f32[77]" in file.read_text() for file in tmp_path.glob("dumped/*.txt"))


def test_keras_on_another_backend_is_named_as_the_cause(monkeypatch):
    monkeypatch.setattr(keras.backend, "backend", lambda: "jax")
    with pytest.raises(kbzoo.KbzooError, match="started it on jax"):
        runtime.import_tensorflow.__wrapped__()


def test_starting_tensorflow_lets_each_gpus_memory_grow(monkeypatch):
    growing = {}
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: [f"{kind}:0", f"{kind}:1"])
    monkeypatch.setattr(tf.config.experimental, "set_memory_growth", growing.__setitem__)
    runtime.import_tensorflow.__wrapped__()
    assert growing == {"GPU:0": True, "GPU:1": True}
