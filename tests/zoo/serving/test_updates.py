import json
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from click.testing import CliRunner

import cli
import kbzoo
from kbzoo.src.zoo.serving.gate import compare


def publish(run, model_dir):
    result = CliRunner().invoke(
        cli.main, ["export", str(run.folder), f"--to={model_dir}", "--if-better", "--json"]
    )
    return result.exit_code, json.loads(result.stdout)


@pytest.mark.slow
def test_three_weeks_of_updates_fail_no_request_and_publish_no_bad_model(clubs, quick_fit, tmp_path):
    corpus, model_dir, stop = tmp_path / "corpus", tmp_path / "kb", threading.Event()
    corpus.mkdir()

    def week(number, facts):
        (corpus / "kb.tsv").write_text("".join("\t".join(fact) + "\n" for fact in facts))
        news = (f"p{person} moved to city{person % 10}." for person in range(10 * number, 10 * number + 10))
        (corpus / f"week{number}.txt").write_text("\n\n".join(news))
        return kbzoo.ingest(corpus, out=tmp_path / "dataset", workers=1)

    def keep_asking(url):
        seen = []
        with httpx.Client(trust_env=False, timeout=60) as client:
            while not stop.wait(0.05):
                body = {"instances": [{"subject": "newcomer", "relation": "city"}]}
                seen.append(
                    client.post(f"{url}:predict", json=body).raise_for_status().json()["predictions"][0]
                )
                if seen[-1]["valid"]:
                    stop.set()
        return seen

    early = [fact for fact in clubs if fact[1] != "knows"] + [f for f in clubs if f[1] == "knows"][:100]
    assert publish(quick_fit(week(1, early), text="none", epochs=1, learning_rate=1e-4), model_dir)[0] == 0
    with kbzoo.Server(model_dir, port=0, poll_seconds=0.1) as server, ThreadPoolExecutor() as pool:
        asking = pool.submit(keep_asking, server.url)
        try:
            assert publish(quick_fit(week(2, clubs), text="none", dimension=4), model_dir)[0] == 0
            dataset = week(3, [*clubs, ("newcomer", "club", "club3")])
            code, report = publish(quick_fit(dataset, text="none", epochs=1, learning_rate=1e-9), model_dir)
            assert (code, report["version"]) == (3, None)
            assert report["comparison"]["mrr"] < report["comparison"]["published_mrr"]
            assert publish(quick_fit(dataset, text="none", epochs=20), model_dir)[1]["version"] == 3
            stop.wait(120)
        finally:
            stop.set()
        valid = [answer["valid"] for answer in asking.result()]
        assert len(valid) > 1 and valid[-1] and not any(valid[:-1])
    assert sorted(path.name for path in model_dir.iterdir()) == ["1", "2", "3"]


def test_a_run_ties_with_its_own_export_at_the_mrr_of_evaluate(example_run, example_version):
    with pytest.raises(kbzoo.Declined, match="not better") as declined:
        kbzoo.export(example_run, to=example_version.parent, if_better=True)
    results = kbzoo.evaluate(example_run)
    expected = (results["queries"] / 2, results["mrr"], results["mrr"])
    assert declined.value.comparison == pytest.approx(expected)


def test_only_facts_that_the_published_model_was_not_told_are_compared(
    clubs, make_dataset, quick_fit, tmp_path
):
    plain = [fact for fact in clubs if fact[1] != "knows"]
    told = [(o, "has", s) for s, _, o in plain[30:33]] + [(s, "likes", o) for s, _, o in plain[33:35]]
    old = quick_fit(make_dataset(train=plain[60:] + told, valid=plain[:30], test=plain[30:60]), epochs=1)
    # Of the 62 new test facts, the old model validated on 10, trained on 20, and cannot name 2. It saw the
    # mirrors of 3, and alone saw another fact about the pairs of 2. That leaves 25.
    novel = [("a", "club", "club1"), ("p1", "admires", "p2")]
    train = [*plain[80:], ("a", "admires", "p3")]
    new = quick_fit(make_dataset(train=train, valid=plain[:20], test=plain[20:80] + novel), epochs=1)
    assert compare(new, kbzoo.export(old, to=tmp_path)).facts == 25


def test_without_facts_to_compare_on_it_declines(tiny_run, tiny_version):
    code, report = publish(tiny_run, tiny_version.parent)
    assert (code, report["comparison"]) == (3, None) and "there are 0" in report["declined"]
    assert list(tiny_version.parent.iterdir()) == [tiny_version]


def test_a_version_that_kbzoo_did_not_write_is_not_replaced(example_run, tmp_path):
    (tmp_path / "1").mkdir()
    with pytest.raises(kbzoo.Declined, match="cannot be compared"):
        kbzoo.export(example_run, to=tmp_path, if_better=True)
