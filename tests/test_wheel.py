"""The main job from the wheel, outside the checkout, in a user's surroundings."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]
# One process runs every command, so that TensorFlow starts once.
JOB = """
import os, sys
from importlib.metadata import Distribution
site = os.environ["PYTHONPATH"]
main = next(Distribution.discover(name="kbzoo", path=[site])).entry_points["kbzoo"].load()
for line in sys.argv[1:]:
    main(line.split(), standalone_mode=False)
files = [module.__file__ for name, module in sys.modules.items() if name.split(".")[0] == "kbzoo"]
assert all(file.startswith(site) for file in files)
"""
COMMANDS = [
    "ingest corpus --workers 2",
    "fit --epochs 10 --set dimension=32",
    "predict --subject p1 --relation city --keep-known --top 1",
    "discover --top 3",
    "report",
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


@pytest.fixture(scope="module")
def job(site, clubs, tmp_path_factory):
    """With a private umask, Windows's encoding for pipes, another Keras backend, and stderr closed."""
    home = tmp_path_factory.mktemp("home")
    (home / "corpus").mkdir()
    (home / "corpus/kb.tsv").write_text("".join("\t".join(fact) + "\n" for fact in clubs))
    (home / "corpus/names.tsv").write_text("city1\tŁódź\np1\tAnna\n", encoding="utf-8")
    (home / "corpus/notes.txt").write_text("Anna lives in Łódź.", encoding="utf-8")
    for name in ("ingest", "zoo", "cli"):
        (home / f"{name}.py").write_text("raise SystemExit('the module of the user was imported')")
    environment = os.environ | {"PYTHONPATH": str(site), "PYTHONIOENCODING": "cp1252", "KERAS_BACKEND": "jax"}
    shown = "import sys, traceback; sys.excepthook = lambda *error: traceback.print_exception(*error, file=sys.stdout)"
    command = ["bash", "-c", 'exec "$@" 2>&-', "-", sys.executable, "-c", shown + JOB, *COMMANDS]
    result = subprocess.run(command, cwd=home, env=environment, umask=0o077, stdout=subprocess.PIPE)
    assert result.returncode == 0, result.stdout.decode(errors="replace")
    return home, result.stdout


def test_kbzoo_is_the_only_top_level_name_and_is_typed(site):
    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["kbzoo"]
    assert (site / "kbzoo/src/zoo/review_page/static/vendor/preact.mjs").exists()
    assert (site / "kbzoo/py.typed").exists() and (site / "kbzoo/__init__.pyi").exists()


def test_the_main_job_runs_and_prints_utf8(job):
    home, output = job
    assert "Anna lives in Łódź." in output.decode()
    assert "<html" in (home / "report.html").read_text(encoding="utf-8")


def test_all_that_is_written_follows_the_umask(job):
    home, _ = job
    tops = [home / name for name in ("dataset", "runs", "saved_models", "report.html")]
    written = [*tops, *(path for top in tops for path in top.rglob("*"))]
    assert [path for path in written if path.stat().st_mode & 0o077] == []
