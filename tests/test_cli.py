import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import cli
import kbzoo as api


def kbzoo(*arguments, code=0, input=None):
    result = CliRunner().invoke(cli.main, list(map(str, arguments)), input=input, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_help_imports_nothing_heavy():
    check = "import sys, cli, kbzoo; assert not {'numpy', 'polars', 'tensorflow', 'spacy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], cwd=Path(cli.__file__).parent, check=True)


def test_version_is_the_packages():
    assert kbzoo("--version").stdout == f"kbzoo {api.__version__}\n"


def test_a_tiny_graph_trains_says_why_it_has_no_metrics_and_answers_in_a_fresh_process(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("kb.tsv").write_text("a\tp\tb\na\tq\tc\n")
    kbzoo("ingest", "--kb", "kb.tsv")
    assert "There are no metrics" in kbzoo("fit").stderr
    assert Path("saved_models/dataset-complex/1/saved_model.pb").exists()
    assert "no test facts" in kbzoo("evaluate", code=1).stderr
    command = [
        sys.executable,
        cli.__file__,
        "predict",
        "--queries",
        "-",
        "--keep-known",
        "--top",
        "1",
        "--json",
    ]
    answered = subprocess.run(command, input="a\tq\t?\n?\tp\tb\n", capture_output=True, text=True, check=True)
    assert [answer["id"] for answer in json.loads(answered.stdout)] == ["c", "a"]
    assert answered.stderr == ""
    assert kbzoo("predict", "--subject", "a", "--relation", "q").stdout.startswith("Known: c\n")


def test_fit_takes_a_config_under_its_options_and_ends_with_evaluates_figures(clubs_dataset, tmp_path):
    (tmp_path / "best.toml").write_text('model = "transe"\ndimension = 16\ntime = 500\nevidence = false\n')
    options = ["--config", tmp_path / "best.toml", "--model", "distmult", "--epochs", 2, "--set", "n3=0.02"]
    fitted = json.loads(
        kbzoo(
            "fit", clubs_dataset.folder, *options, "--out", tmp_path / "run", "--no-export", "--json"
        ).stdout
    )
    assert {"model": "distmult", "dimension": 16, "time": None, "n3": 0.02}.items() <= fitted[
        "settings"
    ].items()
    assert json.loads(kbzoo("evaluate", tmp_path / "run", "--json").stdout) == fitted["test"]
    assert f"{fitted['test']['mrr']:.3f}" in kbzoo("evaluate", tmp_path / "run", "--by-relation").stdout


def test_predict_shows_the_sentence_and_score_marks_unknown_names(example_run):
    question = ["predict", example_run.folder, "--subject", "Marie Curie", "--relation", "born_in"]
    assert '"Marie Curie was born in Warsaw." (marie-curie)' in kbzoo(*question).stdout
    assert {"id", "name", "score", "probability", "evidence"} <= json.loads(
        kbzoo(*question, "--json").stdout
    )[0].keys()
    lines = kbzoo(
        "score", example_run.folder, "-", input="=1+1\tborn_in\tOslo\nOslo\tborders\tOslo\n"
    ).stdout.splitlines()
    assert [line.endswith("unknown name") for line in lines] == [False, True, False]
    assert not lines[1].startswith("=")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate"], "there is no run under runs/"),
        (["fit"], "there is no dataset at dataset"),
        (["fit", "--set", "dimension=big"], "dimension must be a valid integer"),
    ],
)
def test_a_mistake_gets_one_message(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = kbzoo(*arguments, code=1)
    assert message in result.stderr
    assert len(result.output.splitlines()) == 1
