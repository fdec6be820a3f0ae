"""Fits in real processes: killed, interrupted, and spread over devices and workers."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import kbzoo

CLI = Path(__file__).parents[3] / "cli.py"
SETTINGS = {"evidence": False, "epochs": 60, "dimension": 32, "patience": 99}
THREADS = {"TF_NUM_INTEROP_THREADS": "4"}  # Devices and workers wait for each other, each in a thread.
OPTIONS = [
    "--no-export",
    *(part for name, value in SETTINGS.items() for part in ("--set", f"{name}={value}")),
]


@pytest.fixture
def start(clubs_dataset):
    processes = []

    def start(folder, *options, program=(CLI,), **environment):
        command = [sys.executable, *program, "fit", clubs_dataset.folder, "--out", "run", *options]
        process = subprocess.Popen(
            command, cwd=folder, env=os.environ | THREADS | environment, stderr=subprocess.PIPE, text=True
        )
        processes.append(process)
        return process

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture(scope="module")
def uninterrupted(clubs_dataset, tmp_path_factory):
    return kbzoo.fit(clubs_dataset, out=tmp_path_factory.mktemp("whole") / "run", export=False, **SETTINGS)


def wait_for_checkpoint(process, folder):
    while not list(folder.glob(".kbzoo-checkpoints/*.npz")):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)


def finished(process, code=0):
    errors = process.communicate(timeout=200)[1]
    assert process.returncode == code, errors
    return errors


@pytest.mark.parametrize("how", [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.slow)])
def test_a_stopped_fit_resumes_to_the_weights_of_an_uninterrupted_one(
    start, clubs_dataset, uninterrupted, tmp_path, how, caplog
):
    process = start(tmp_path, *OPTIONS)
    wait_for_checkpoint(process, tmp_path)
    process.send_signal(how)
    if how == signal.SIGINT:
        assert "Traceback" not in finished(process, 1)
        assert kbzoo.evaluate(tmp_path / "run")["mrr"] > 0.4
    else:
        finished(process, -signal.SIGKILL)
        assert not (tmp_path / "run").exists()
    with caplog.at_level("INFO", "kbzoo"):
        resumed = kbzoo.fit(clubs_dataset, out=tmp_path / "run", resume=True, export=False)
    assert "Resuming from step" in caplog.text
    assert all(
        map(np.array_equal, resumed.model.get_weights(), uninterrupted.model.get_weights(), strict=True)
    )
    assert not list(tmp_path.rglob(".kbzoo-checkpoints/*.npz"))


@pytest.mark.parametrize("command", ["fit", "export"])
def test_a_full_disk_gives_one_message_and_keeps_what_existed(
    command, uninterrupted, clubs_dataset, tmp_path
):
    run = shutil.copytree(uninterrupted.folder, tmp_path / "run")
    arguments = {"fit": [clubs_dataset.folder, "--out", run, *OPTIONS], "export": [run, "--to", "models"]}[
        command
    ]
    limited = ["bash", "-c", 'ulimit -f 24; exec "$@"', "-", sys.executable, CLI, command, *arguments]
    result = subprocess.run(limited, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False), result.stderr
    assert "File too large" in result.stderr.splitlines()[-1]
    assert kbzoo.open_run(run).record == uninterrupted.record
    assert not list(tmp_path.glob("models/[0-9]*"))


@pytest.mark.slow
def test_a_killed_export_leaves_no_version_and_the_next_one_clears_up(uninterrupted, tmp_path):
    with subprocess.Popen([sys.executable, CLI, "export", uninterrupted.folder, "--to", tmp_path]) as process:
        while process.poll() is None and not list(tmp_path.glob(".*/work/variables")):
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert kbzoo.export(uninterrupted, to=tmp_path).name == "1"
    assert [path.name for path in tmp_path.iterdir()] == ["1"]


TWO_DEVICES = f"""
import sys; sys.path.insert(0, {str(CLI.parent)!r})
import cli, kbzoo, keras, numpy as np, tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from kbzoo.src.zoo.models import optimizer
from kbzoo.src.zoo.training import embeddings
optimizer.WORTH_COMPILING = embeddings.WORTH_COMPILING = 0  # as for a large graph

class SameOnBoth(keras.callbacks.Callback):
    def on_train_end(self, logs=None):
        one, other = self.model.model.entities.vectors.value.values
        assert np.array_equal(one, other)

kbzoo.fit(sys.argv[2], out="run", export=False, strategy="mirrored", callbacks=[SameOnBoth()], **{SETTINGS})
"""


@pytest.mark.slow
def test_two_devices_stay_equal_and_match_one(start, uninterrupted, tmp_path):
    finished(start(tmp_path, program=("-c", TWO_DEVICES), CUDA_VISIBLE_DEVICES=""))
    assert kbzoo.evaluate(tmp_path / "run")["mrr"] == pytest.approx(
        kbzoo.evaluate(uninterrupted)["mrr"], abs=0.05
    )


@pytest.mark.slow
def test_two_workers_resume_after_one_is_killed_and_only_the_chief_writes(start, uninterrupted, tmp_path):
    def cluster(*options):
        with socket.socket() as one, socket.socket() as other:
            for listener in (one, other):
                listener.bind(("127.0.0.1", 0))
            workers = [f"127.0.0.1:{listener.getsockname()[1]}" for listener in (one, other)]
        configs = ({"cluster": {"worker": workers}, "task": {"type": "worker", "index": i}} for i in (0, 1))
        return [
            start(folder, *OPTIONS, "--strategy", "multi-worker", *options, TF_CONFIG=json.dumps(config))
            for folder, config in zip(folders, configs, strict=True)
        ]

    folders = [tmp_path / "chief", tmp_path / "other"]
    (folders[0] / ".kbzoo-checkpoints").mkdir(parents=True)
    folders[1].mkdir()
    (folders[1] / ".kbzoo-checkpoints").symlink_to(folders[0] / ".kbzoo-checkpoints")
    chief, other = cluster()
    wait_for_checkpoint(chief, folders[0])
    other.kill()
    assert "--resume" in finished(chief, 1)
    for process in cluster("--resume"):
        assert "Resuming from step" in finished(process)
    assert [path.name for path in folders[1].iterdir()] == [".kbzoo-checkpoints"]
    assert kbzoo.evaluate(folders[0] / "run")["mrr"] == pytest.approx(
        kbzoo.evaluate(uninterrupted)["mrr"], abs=0.05
    )
