import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import httpx
import numpy as np
import pytest
from click.testing import CliRunner

import cli
import kbzoo
from kbzoo.src.zoo.serving import gate
from kbzoo.src.zoo.serving.declined import Comparison


def publish(run, model_dir):
    result = CliRunner().invoke(
        cli.main, ["export", str(run.folder), f"--to={model_dir}", "--if-better", "--json"]
    )
    return result.exit_code, json.loads(result.stdout)


@pytest.mark.slow
def test_three_rounds_of_edits_are_published_under_a_client_and_a_shuffled_kb_is_not(
    clubs, quick_fit, tmp_path
):
    corpus, model_dir, stop = tmp_path / "corpus", tmp_path / "kb", threading.Event()
    corpus.mkdir()
    latest = {}

    def ingested(facts, **others):
        for stem, rows in {"kb": facts, **others}.items():
            (corpus / f"{stem}.tsv").write_text("".join("\t".join(fact) + "\n" for fact in rows))
        return kbzoo.ingest(corpus, out=tmp_path / "dataset")

    def keep_asking(url):
        body = {"instances": [{"subject": "Newcomer", "relation": "city"}]}
        with httpx.Client(trust_env=False, timeout=60) as client:
            while not stop.wait(0.2):
                (answer,) = client.post(f"{url}:predict", json=body).raise_for_status().json()["predictions"]
                latest.update(answer)

    def round_of(run, dataset, holds):
        run = kbzoo.update(dataset, start_from=run, out=tmp_path / "run", export=False)
        assert not holds() and publish(run, model_dir)[0] == 0
        deadline = time.monotonic() + 120
        while not holds():
            assert time.monotonic() < deadline and not asking.done()
            time.sleep(0.05)
        return run

    run = quick_fit(ingested(clubs), epochs=15, all_facts=True)
    assert publish(run, model_dir)[0] == 0
    with kbzoo.Server(model_dir, port=0, poll_seconds=0.1) as server, ThreadPoolExecutor() as pool:
        asking = pool.submit(keep_asking, server.url)
        try:
            joined = [*clubs, ("newcomer", "club", "club3"), ("newcomer", "sport", "sport3")]
            run = round_of(run, ingested(joined), lambda: latest.get("ids", [""])[0] == "city3")
            rejected = [("newcomer", "city", "city3")]
            run = round_of(run, ingested(joined, rejected=rejected), lambda: "city3" not in latest["ids"])
            round_of(run, ingested(clubs, rejected=rejected), lambda: latest["unknown"] == "subject")
        finally:
            stop.set()
        asking.result()

    objects = np.random.default_rng(0).permutation([fact[2] for fact in clubs])
    shuffled = [(s, r, o) for (s, r, _), o in zip(clubs, objects, strict=True)]
    code, report = publish(quick_fit(ingested(shuffled), all_facts=True), model_dir)
    assert (code, report["version"]) == (3, None) and report["comparison"]["interval"][1] < 0
    assert sorted(path.name for path in model_dir.iterdir()) == ["1", "2", "3", "4"]


def test_a_run_ties_with_its_own_export_and_is_not_declined(example_run, example_version, monkeypatch):
    monkeypatch.setattr(gate, "PLENTY", 0)
    results, comparison = kbzoo.evaluate(example_run), gate.compare(example_run, example_version)
    assert comparison[:3] == pytest.approx((results["queries"] / 2, results["mrr"], results["mrr"]))
    gate.require_no_worse(example_run, example_version)


@pytest.mark.parametrize(
    ("mrr", "interval", "is_declined"),
    [(0.9, (-0.11, 0.01), False), (0.945, (-0.008, -0.002), False), (0.9, (-0.08, -0.02), True)],
)
def test_only_a_loss_that_is_both_sure_and_large_is_declined(
    mrr, interval, is_declined, tiny_run, monkeypatch
):
    monkeypatch.setattr(gate, "compare", lambda *_: Comparison(58, mrr, 0.95, interval))
    with pytest.raises(kbzoo.Declined) if is_declined else nullcontext():
        gate.require_no_worse(tiny_run, None)


@pytest.mark.slow
def test_only_facts_that_the_published_model_was_not_told_are_compared(
    clubs, make_dataset, quick_fit, tmp_path, monkeypatch
):
    plain = [fact for fact in clubs if fact[1] != "knows"]
    told = [(o, "has", s) for s, _, o in plain[30:33]] + [(s, "likes", o) for s, _, o in plain[33:35]]
    old = quick_fit(make_dataset(train=plain[60:] + told, valid=plain[:30], test=plain[30:60]), epochs=1)
    # Of the 62 new test facts, the old model validated on 10, trained on 20, and cannot name 2. It saw the
    # mirrors of 3, and alone saw another fact about the pairs of 2. That leaves 25.
    novel = [("a", "club", "club1"), ("p1", "admires", "p2")]
    train = [*plain[80:], ("a", "admires", "p3")]
    new = quick_fit(make_dataset(train=train, valid=plain[:20], test=plain[20:80] + novel), epochs=1)
    monkeypatch.setattr(gate, "PLENTY", 0)
    assert gate.compare(new, kbzoo.export(old, to=tmp_path)).facts == 25


def test_a_version_too_small_to_measure_is_replaced_but_another_kb_is_not(
    tiny_run, tiny_version, example_version
):
    assert gate.compare(tiny_run, tiny_version) is None
    code, report = publish(tiny_run, example_version.parent)
    assert (code, report["comparison"]) == (3, None) and "there are 0" in report["declined"]


def test_a_version_that_kbzoo_did_not_write_is_not_replaced(example_run, tmp_path):
    (tmp_path / "1").mkdir()
    with pytest.raises(kbzoo.Declined, match="cannot be compared"):
        kbzoo.export(example_run, to=tmp_path, if_better=True)
