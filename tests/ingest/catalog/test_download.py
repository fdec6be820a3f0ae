import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from kbzoo.src.ingest.catalog.commands import download_command
from kbzoo.src.ingest.catalog.download import download
from kbzoo.src.ingest.console import Group
from kbzoo.src.ingest.errors import KbzooError

SPLITS = {"train", "valid", "test"}
NEGATIVES = {"valid_negatives", "test_negatives"}


@pytest.mark.parametrize(
    ("name", "stems"),
    [
        ("fb15k-237", SPLITS | {"text_emnlp"}),
        ("wn18rr", SPLITS),
        ("codex-s", SPLITS | NEGATIVES),
        ("codex-m", SPLITS | NEGATIVES),
        ("codex-l", SPLITS),
    ],
)
def test_a_benchmark_becomes_a_corpus_folder_with_its_files_unchanged(name, stems, mirror, tmp_path):
    folder = download(name, tmp_path / "corpus")
    assert {path.stem: path.read_bytes() for path in folder.glob("*.tsv")} == {
        stem: mirror.contents[stem] for stem in stems
    }
    assert list(tmp_path.iterdir()) == [folder]


def test_the_folder_carries_licence_and_citation(tmp_path):
    readme = (download("fb15k-237", tmp_path / "corpus") / "README.md").read_text()
    assert "non-commercial" in readme
    assert "Toutanova" in readme


@pytest.mark.parametrize("name", ["fb15k-237", "wn18rr"])
def test_an_archive_on_disk_replaces_the_download(name, mirror, tmp_path):
    archive = tmp_path / "any name"
    archive.write_bytes(mirror.files[mirror.paths[name]])
    folder = download(name, tmp_path / "corpus", archive=archive)
    assert (folder / "train.tsv").read_bytes() == mirror.contents["train"]
    assert mirror.requests == []


def test_a_zip_of_the_codex_repository_gives_the_size_asked_for(mirror, write_zip, tmp_path):
    members = {f"codex-master/data/triples/codex-s/{stem}.txt": "other" for stem in SPLITS}
    members |= {f"codex-master/data/triples/codex-l/{stem}.txt": mirror.contents[stem] for stem in SPLITS}
    folder = download("codex-l", tmp_path / "corpus", archive=write_zip(members))
    assert (folder / "train.tsv").read_bytes() == mirror.contents["train"]


def test_nothing_else_in_an_archive_is_written(mirror, write_zip, tmp_path):
    archive = write_zip(
        {"notes.txt": "x"} | {f"codex-l/{stem}.txt": mirror.contents[stem] for stem in SPLITS}
    )
    download("codex-l", tmp_path / "corpus", archive=archive)
    assert not list(tmp_path.rglob("*.txt"))


def test_what_is_already_there_is_kept(mirror, tmp_path):
    (tmp_path / "train.tsv").write_text("mine")
    with pytest.raises(KbzooError, match="already exists"):
        download("wn18rr", tmp_path)
    assert (tmp_path / "train.tsv").read_text() == "mine"
    assert mirror.requests == []


@pytest.mark.parametrize(
    ("name", "file", "content", "message"),
    [
        ("wn18rr", "", b"changed", "WN18RR.tar.gz is not the published file"),
        ("codex-s", "codex-s/test.txt", b"changed", "codex-s/test.txt from .* is not the published file"),
        ("fb15k-237", "", b"<html>Moved</html>", "not a whole zip archive"),
        ("codex-m", "codex-m/test.txt", None, "could not download .*test.txt: Not Found.*--archive"),
    ],
)
def test_a_bad_download_is_explained_and_leaves_nothing(name, file, content, message, mirror, tmp_path):
    mirror.files[mirror.paths[name] + file] = content
    with pytest.raises(KbzooError, match=message):
        download(name, tmp_path / "corpus")
    assert not list(tmp_path.iterdir())


def test_a_download_cut_short_is_refused_even_without_a_checksum(mirror, tmp_path):
    mirror.missing_bytes = 10
    with pytest.raises(KbzooError, match="cut short"):
        download("codex-l", tmp_path / "corpus")


def test_another_benchmarks_archive_is_refused(write_zip, tmp_path):
    with pytest.raises(KbzooError, match=r"does not hold Release/train\.txt"):
        download("fb15k-237", tmp_path / "corpus", archive=write_zip({"codex-l/train.txt": "x"}))


def run(*arguments):
    return CliRunner().invoke(Group(commands=[download_command]), ["download", *arguments])


def test_the_command_names_the_folder_after_the_benchmark(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    result = run("WN18RR", "--json")
    files = ["README.md", "test.tsv", "train.tsv", "valid.tsv"]
    assert json.loads(result.stdout) == {"folder": "wn18rr", "files": files}
    assert "WordNet" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["yago"], "choose from fb15k-237, wn18rr"), (["wn18rr", "--archive", "gone"], "gone is not a file")],
)
def test_the_command_explains_a_mistake(arguments, message, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    result = run(*arguments)
    assert result.exit_code == 1
    assert message in result.stderr


def test_downloading_imports_nothing_heavy():
    script = (
        "import sys, kbzoo.src.ingest.catalog.commands, kbzoo.src.ingest.catalog.download;"
        "assert not {'tensorflow', 'tensorflow_datasets', 'polars'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[3])
