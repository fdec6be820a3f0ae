"""A study of one relation: `target`, the user's own facts, intervals and ranks."""

import numpy as np
import polars as pl
import pytest
import scipy.stats

import kbzoo

SLOTS = ["subject", "relation", "object"]


@pytest.fixture(scope="module")
def run(clubs_dataset, tmp_path_factory):
    options = {"epochs": 12, "dimension": 32, "evidence": False, "export": False}
    return kbzoo.fit(clubs_dataset, out=tmp_path_factory.mktemp("study") / "run", target="City", **options)


def test_a_target_is_what_is_validated_and_reported(run, clubs):
    results, everything = kbzoo.evaluate(run), kbzoo.evaluate(run, all_relations=True)
    assert results["target"] == list(results["by_relation"]) == ["city"] and "of city" in results["protocol"]
    assert results["mrr"] == everything["by_relation"]["city"]["mrr"] > everything["mrr"] + 0.1
    validated = max(mark["valid_mrr"] for mark in run.record["history"])
    on_target, on_all = (kbzoo.evaluate(run, split="valid", all_relations=a)["mrr"] for a in (False, True))
    assert abs(validated - on_target) < abs(validated - on_all)


def test_an_unknown_target_is_refused_with_the_nearest(clubs_dataset, tmp_path):
    with pytest.raises(kbzoo.KbzooError, match="Did you mean city"):
        kbzoo.fit(clubs_dataset, out=tmp_path / "run", target=["cty"])


def test_own_facts_give_the_splits_figures_and_those_that_cannot_count_are_announced(run, clubs, caplog):
    facts = [*clubs[60:120], clubs[60], clubs[200], ("nobody", "city", "city1")]
    results = kbzoo.evaluate(run, facts=facts)
    assert results["mrr"] == pytest.approx(kbzoo.evaluate(run, all_relations=True)["mrr"])
    assert list(results["left_out"].values()) == [1, 1, 1] and "'nobody'" in caplog.text
    with pytest.raises(kbzoo.KbzooError, match="none of the 1 facts"):
        kbzoo.evaluate(run, facts=[clubs[200]])


def test_the_written_ranks_give_the_mrr_and_its_interval_and_replace_no_file(run, tmp_path):
    results = kbzoo.evaluate(run, all_relations=True, ranks=tmp_path / "ranks.tsv")
    ranks = pl.read_csv(tmp_path / "ranks.tsv", separator="\t")
    assert ranks.columns == [*SLOTS, "asked", "rank"] and len(ranks) == results["queries"] == 120
    by_fact = ranks.group_by(SLOTS).agg(mean=(1 / pl.col("rank")).mean())["mean"].to_numpy()
    assert results["mrr"] == pytest.approx(np.mean(by_fact))
    assert results["mrr_interval"] == pytest.approx(scipy.stats.ttest_1samp(by_fact, 0).confidence_interval())
    with pytest.raises(kbzoo.KbzooError, match="already exists"):
        kbzoo.evaluate(run, ranks=tmp_path / "ranks.tsv")


def test_the_reranker_learns_from_validation_facts_only_when_set_to(run, clubs, clubs_dataset, tmp_path):
    options = {
        "epochs": 1,
        "dimension": 8,
        "export": False,
        "graph_evidence": False,
        "learn_from_valid": True,
    }
    taught = kbzoo.fit(clubs_dataset, out=tmp_path / "run", **options)
    own, others = (set(fitted.fold_ranks.select(SLOTS).rows()) for fitted in (taught, run))
    assert set(clubs[:60]) <= own and not set(clubs[60:120]) & own and not set(clubs[:120]) & others
