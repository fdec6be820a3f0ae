import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from kbzoo.src.ingest.commands import COMMANDS
from kbzoo.src.ingest.console import Group, print_json, printable

ROOT = Path(__file__).parents[2]


@pytest.fixture
def kbzoo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line, **options: CliRunner().invoke(Group(commands=COMMANDS), line, **options)


def test_json_is_alone_on_stdout_and_notes_go_to_stderr(kbzoo):
    result = kbzoo("ingest --kb - --json", input="a\tr\tb\na\tr\tb\n")
    summary = json.loads(result.stdout)
    assert {
        key: summary[key] for key in ("entities", "relations", "triples", "documents", "text_triples")
    } == {
        "entities": 2,
        "relations": 1,
        "triples": {"train": 1, "valid": 0, "test": 0},
        "documents": 0,
        "text_triples": 0,
    }
    assert "Warning: 1 duplicate" in result.stderr
    assert kbzoo("dump --part train").stdout == "a\tr\tb\n"
    assert json.loads(kbzoo("dump --json").stdout) == [{"subject": "a", "relation": "r", "object": "b"}]
    assert json.loads(kbzoo("dump --part paths --json").stdout) == []


@pytest.mark.parametrize(("count", "reason"), [(3, "too few facts to split (3)"), (400, "too sparse")])
def test_the_warning_that_nothing_is_held_out_is_one_sentence(kbzoo, count, reason):
    facts = "".join(f"a{i}\tr\tb{i}\n" for i in range(count))
    warning = kbzoo("ingest --kb -", input=facts).stderr.splitlines()[-1].removeprefix("Warning: ")
    assert reason in warning and ":" not in warning


def test_a_file_titled_with_a_name_is_about_that_entity(kbzoo):
    Path("kb.tsv").write_text("irbesartan\ttargets\tAT1\nlosartan\tcauses\thyperkalemia\n")
    Path("notes.md").write_text("# Irbesartan\n\nHyperkalemia is rare. Its target is AT1.")
    Path("other.txt").write_text("Losartan is cheap.")
    assert "by title      1 of them about one entity" in kbzoo("ingest . --workers 1").stdout
    rows = [line.split("\t") for line in kbzoo("dump --part paths").stdout.splitlines()]
    assert [row[0] for row in rows if row[2] == "AT1"] == ["irbesartan"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ingest", "nothing to ingest"),
        ("ingest nowhere", "nowhere does not exist"),
        ("ingest kb.tsv --encoding klingon", "unknown encoding"),
        ("ingest kb.tsv --out kb.tsv", "will not replace"),
        ("ingest kb.tsv --out kb.tsv/dataset", "kb.tsv"),
        ("dump", "there is no dataset"),
    ],
)
def test_a_mistake_gives_one_message(kbzoo, line, message):
    Path("kb.tsv").write_text("a\tr\tb\n")
    result = kbzoo(line)
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (1, "", 1)
    assert message in result.stderr


def test_dump_ends_quietly_when_its_reader_does(kbzoo):
    kbzoo("ingest -", input="".join(f"e{i}\tr\te{i // 2}\n" for i in range(120_000)))
    command = [sys.executable, ROOT / "cli.py", "dump"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().count(b"\t") == 2
        process.stdout.close()
        assert process.stderr.read() == b""


def test_the_commands_load_nothing_heavy():
    code = (
        "import sys, kbzoo.src.ingest.commands; sys.exit('polars' in sys.modules or 'numpy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_text_cannot_command_the_terminal():
    assert printable("é\t\x1b[2J\r\u202e\n") == "é\t\\x1b[2J\\r\\u202e\n"


def test_json_has_no_bare_nan(capsys):
    print_json({"scores": [float("nan"), float("-inf"), 0.5]})
    assert json.loads(capsys.readouterr().out) == {"scores": [None, None, 0.5]}
