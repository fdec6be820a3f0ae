import errno
import os
import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from kbzoo.src.ingest import storage
from kbzoo.src.ingest.errors import KbzooError

ROOT = Path(__file__).parents[2]
WRITER = """
import os, signal, sys
from pathlib import Path
from kbzoo.src.ingest import storage

def write(target, text):
    with storage.staged(Path(target), "dataset") as stage:
        for name in "ab":
            (stage / name).write_text(text)
        storage.write_manifest(stage, "dataset", 1, {})
"""
# Forks a writer for each line of input, which dies just before that many changes to the file system.
KILLER = """
for line in sys.stdin:
    if child := os.fork():
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        continue
    left = int(line)
    def count_down(event, arguments):
        global left
        if event in ("os.rename", "os.mkdir", "os.remove", "os.rmdir", "os.chmod"):
            left -= 1
            if not left:
                os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(count_down)
    write(sys.argv[1], "new")
    os._exit(0)
"""


def python(code, *arguments, **options):
    return subprocess.Popen([sys.executable, "-c", code, *arguments], cwd=ROOT, text=True, **options)


def write(target, text="old", kind="dataset", version=1):
    with storage.staged(target, kind) as stage:
        for name in "ab":
            (stage / name).write_text(text)
        storage.write_manifest(stage, kind, version, {})
    return target


def content(folder):
    storage.read_manifest(folder, "dataset", 1)
    return {(folder / name).read_text() for name in "ab"}


def test_a_kill_at_any_step_leaves_the_old_folder_or_the_new(tmp_path):
    target, outcomes = tmp_path / "dataset", []
    with python(WRITER + KILLER, target, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as killer:
        for step in count(1):
            write(target)
            assert not list(tmp_path.glob(".*/*/")), "what the killed process wrote was not swept"
            print(step, file=killer.stdin, flush=True)
            if (status := int(killer.stdout.readline())) == 0:
                break
            assert status == -signal.SIGKILL
            outcomes.append((target.exists(), *content(target)))
    assert set(outcomes) == {(True, "old"), (False, "old"), (True, "new")}


def test_a_full_disk_leaves_the_old_dataset_and_one_message(tmp_path):
    target = write(tmp_path / "dataset")
    (tmp_path / "kb.tsv").write_text("".join(f"e{i * 7919}\tr\te{i}\n" for i in range(5000)))
    code = "import resource, cli; resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)); cli.main()"
    process = python(code, "ingest", tmp_path / "kb.tsv", "--out", target, stderr=subprocess.PIPE)
    errors = process.communicate()[1]
    assert (process.returncode, "Traceback" in errors, "too large" in errors) == (1, False, True)
    assert f"cannot write in {tmp_path}" in errors
    assert content(target) == {"old"}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["dataset", "kb.tsv"]


def test_concurrent_writers_neither_mix_nor_share_a_number(tmp_path):
    code = """
for _ in range(25):
    write(sys.argv[1] + "/dataset", sys.argv[2])
    storage.read_manifest(Path(sys.argv[1], "dataset"), "dataset", 1)
    with storage.scratch(Path(sys.argv[1], "runs")) as stage:
        (stage / "a").write_text(sys.argv[2])
        storage.publish_next(stage, Path(sys.argv[1], "runs"))
"""
    writers = [python(WRITER + code, tmp_path, text) for text in ("x", "yy", "zzz")]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert len(content(tmp_path / "dataset")) == 1
    assert sorted(int(path.name) for path in (tmp_path / "runs").iterdir()) == list(range(1, 76))


def test_work_in_progress_is_not_swept(tmp_path):
    with storage.scratch(tmp_path) as first, storage.scratch(tmp_path):
        assert first.is_dir()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["notes.txt", ".env", "mine/notes.txt"])
@pytest.mark.parametrize("inside_dataset", [False, True])
def test_a_users_file_is_never_replaced(tmp_path, name, inside_dataset):
    file = (write(tmp_path / "out") if inside_dataset else tmp_path / "out") / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("mine")
    with pytest.raises(KbzooError, match="will not"), storage.staged(tmp_path / "out", "dataset"):
        pytest.fail("the refusal comes before the work")
    assert file.read_text() == "mine"


def test_a_file_that_arrives_during_the_work_is_kept(tmp_path):
    target = write(tmp_path / "out")
    with pytest.raises(KbzooError, match="holds notes"), storage.staged(target, "dataset"):
        (target / "notes").write_text("mine")
    assert (target / "notes").exists()


def test_a_run_with_a_nested_dataset_replaces_a_run_and_not_a_dataset(tmp_path):
    for text in ("first", "second"):
        with storage.staged(tmp_path / "run", "run") as stage:
            write(stage / "dataset", text)
            storage.write_manifest(stage, "run", 1, {})
    assert content(tmp_path / "run" / "dataset") == {"second"}
    with pytest.raises(KbzooError, match="is a kbzoo run, not a dataset"):
        storage.check_replaceable(tmp_path / "run", "dataset")


def test_a_link_to_a_dataset_stays_a_link(tmp_path):
    (tmp_path / "link").symlink_to(write(tmp_path / "real"))
    write(tmp_path / "link", "new")
    assert (tmp_path / "link").is_symlink()
    assert content(tmp_path / "real") == {"new"}


def test_the_dataset_inside_a_run_is_not_replaced(tmp_path):
    with storage.staged(tmp_path / "run", "run") as stage:
        write(stage / "dataset")
        storage.write_manifest(stage, "run", 1, {})
    (tmp_path / "link").symlink_to(tmp_path / "run" / "dataset")
    for target in ("run/dataset", "link"):
        with pytest.raises(KbzooError, match="is part of the run"):
            write(tmp_path / target, "new")
    assert content(tmp_path / "run" / "dataset") == {"old"}


def test_a_shared_folder_that_refuses_chmod_and_fsync_keeps_the_work(tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError(errno.EPERM, "Operation not permitted")

    for call in ("chmod", "fchmod", "fsync"):
        monkeypatch.setattr(os, call, refuse)
    assert content(write(tmp_path / "out")) == {"old"}


def test_data_that_does_not_reach_the_disk_replaces_nothing(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write(tmp_path / "out")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(KbzooError, match=f"cannot write in {tmp_path}: No space"):
        write(tmp_path / "out", "new")
    assert content(tmp_path / "out") == {"old"}


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda folder: (folder / "a").unlink(), "damaged: a is missing"),
        (lambda folder: (folder / "a").write_text("o"), "damaged: a has 1 bytes instead of 3"),
        (lambda folder: (folder / "a").write_text("odd"), "damaged: a has changed"),
        (lambda folder: (folder / "manifest.json").write_text('{"format'), "damaged"),
        (lambda folder: (folder / "manifest.json").unlink(), "not a kbzoo dataset"),
        (lambda folder: write(folder, version=2), "newer kbzoo"),
    ],
)
def test_a_damaged_or_newer_folder_is_named_as_such(tmp_path, harm, message):
    harm(write(tmp_path / "out"))
    with pytest.raises(KbzooError, match=message):
        content(tmp_path / "out")
