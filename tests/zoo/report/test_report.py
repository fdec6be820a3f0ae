import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest

import kbzoo
from kbzoo.src.zoo.evaluation.evaluate import ranked
from kbzoo.src.zoo.report.calibration import shares
from kbzoo.src.zoo.report.comparison import compared

MARKUP = "<script>document.title='ran'</script>$\\frac$"


@pytest.fixture(scope="module")
def tiny_run(make_dataset, tmp_path_factory):
    """Too small to hold facts out, with markup for names."""
    facts = [(f"{MARKUP}{i}", MARKUP, f"thing{i % 3}") for i in range(6)]
    out = tmp_path_factory.mktemp("tiny") / "run"
    return kbzoo.fit(make_dataset(kb=facts), out=out, export=False, model="cake", contexts=2, epochs=2)


@pytest.fixture(scope="module")
def page(example_run, tiny_run, tmp_path_factory):
    return kbzoo.report(example_run, tiny_run, out=tmp_path_factory.mktemp("report") / "report.html", top=60)


def test_the_page_has_every_section_and_needs_no_other_file(page):
    html = page.read_text(encoding="utf-8")
    sections = re.findall(r'<h2 id="(\w+)"', html)
    assert sections == ["facts", "runs", "learning", "errors", "map", "relations", "paths", "contexts"]
    assert "without mentions" in html and 'alt="Calibration plot"' in html
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="([^"]*)', html))


def test_a_report_in_the_corpus_folder_is_not_read_as_a_document(page, tmp_path):
    (tmp_path / "kb.tsv").write_text("Oslo\tcapital_of\tNorway\n")
    (tmp_path / "report.html").write_bytes(page.read_bytes())
    (tmp_path / "tuned.trials.jsonl").write_text('{"op_code": 0, "study_name": "kbzoo-tune-1"}\n')
    (tmp_path / "oslo.html").write_text("<p>Oslo lies by a fjord.</p>")
    dataset = kbzoo.ingest(tmp_path, out=tmp_path / "dataset")
    assert dataset.column("sentences", "document").to_list() == ["oslo.html"]
    assert [row["reason"] for row in dataset.summary["passed_over"]] == ["written by kbzoo"] * 2


def test_mentions_are_highlighted_in_their_sentence(page):
    sentence = '<mark class="subject">Oslo</mark> is the capital of <mark class="object">Norway</mark>.'
    assert sentence in page.read_text(encoding="utf-8")


def test_a_run_without_held_out_facts_replaces_an_earlier_report_and_its_names_stay_text(
    tiny_run, page, tmp_path
):
    html = kbzoo.report(tiny_run, out=shutil.copy(page, tmp_path)).read_text(encoding="utf-8")
    assert "No metrics" in html and "Oslo" not in html
    assert "&lt;script&gt;" in html and "<script" not in html


def test_another_file_is_not_replaced(tiny_run, tmp_path):
    (tmp_path / "mine.html").write_text("<p>mine</p>")
    with pytest.raises(kbzoo.KbzooError, match="not a kbzoo report"):
        kbzoo.report(tiny_run, out=tmp_path / "mine.html")
    assert (tmp_path / "mine.html").read_text() == "<p>mine</p>"


def test_runs_are_compared_on_the_facts_that_they_share_beside_a_baseline(example_run):
    own = ranked(example_run, example_run.dataset.triples("test"))
    fewer = own.filter(pl.col("fact") < 20).with_columns(rank=4.0)
    first, second, baseline = compared({"a": example_run, "b": example_run}, {"a": own, "b": fewer})
    shared = (1 / own.filter(pl.col("fact") < 20)["rank"]).mean()
    assert (first["facts"], first["mrr"], second["mrr"]) == pytest.approx((20, shared, 0.25))
    assert second["difference_interval"][0] < 0.25 - shared < second["difference_interval"][1] < 0
    assert 0 < baseline["mrr"] < shared - 0.3


def test_the_calibration_plot_finds_true_probabilities_from_a_sample_of_the_true_facts():
    rng = np.random.default_rng(0)
    said = rng.random(200_000)
    is_held_out = rng.random(len(said)) < said / 10
    probability, found, low, high = shares(said, is_held_out, 10).T
    assert found == pytest.approx(probability, abs=0.04) and ((low < found) & (found < high)).all()
    assert (shares(said**0.25, is_held_out, 10)[:-1, 3] < shares(said**0.25, is_held_out, 10)[:-1, 0]).any()


def test_the_calibration_plot_bins_by_tenths():
    from kbzoo.src.zoo.evaluation.classification import reliability

    points = reliability(np.array([0.02, 0.04, 0.9, 1.0]), np.array([False, True, True, True]))
    assert np.allclose(points, [(0.03, 0.5, 2), (0.95, 1, 2)])


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_a_browser_draws_every_figure_and_runs_no_name(page, tmp_path):
    # A copy without the policy that forbids scripts, so that one can report on the page.
    html = re.sub(r"<meta http-equiv[^>]*>", "", page.read_text(encoding="utf-8"))
    probe = (
        "onload = () => document.title += ' drew ' + [...document.images].filter(i => i.naturalWidth).length"
    )
    (tmp_path / "probe.html").write_text(f"{html}<script>{probe}</script>", encoding="utf-8")
    options = [
        "--headless",
        "--no-sandbox",
        "--disable-background-networking",
        f"--user-data-dir={tmp_path}/user",
    ]
    command = ["chromium", *options, "--dump-dom", (tmp_path / "probe.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=60, check=True).stdout
    assert "kbzoo report drew 3</title>" in dom
