"""How `time` is shared out. No test here depends on how fast the machine is."""

import math

import numpy as np
import pytest

import kbzoo
from kbzoo.src.zoo.batching import in_batches
from kbzoo.src.zoo.training.budget import Budget, plan
from kbzoo.src.zoo.training.data import TrainingData
from kbzoo.src.zoo.training.folds import choose_folds
from kbzoo.src.zoo.training.pace import Pace
from kbzoo.src.zoo.training.presets import choose_settings

SLOW = Pace(30, 30, 30)


def planned(dataset, pace, exports=True, **overrides):
    data = TrainingData.of(dataset)
    return plan(
        data, choose_settings(data, overrides, pace), choose_folds(dataset, data, True), pace, 0, exports
    )


def test_a_slower_machine_does_less_and_stops_sooner(clubs_dataset):
    fast, slow = (planned(clubs_dataset, pace, time=2) for pace in (Pace(), SLOW))
    assert slow.effort < fast.effort and slow.deadline < fast.deadline < 2
    assert planned(clubs_dataset, Pace(), exports=False, time=2).deadline > fast.deadline


def test_a_fit_without_time_has_no_deadline(clubs_dataset):
    assert planned(clubs_dataset, SLOW) == Budget() and Budget().share_of_rest(0.5) == math.inf


def test_a_slower_machine_gets_shorter_vectors_and_at_last_no_paths(make_data):
    data = make_data(np.random.default_rng(0).integers(0, [3000, 20, 3000], (100_000, 3), np.int32), 3000, 20)
    fast, slow = (choose_settings(data, {"time": 20}, pace) for pace in (Pace(0.2, 0.2, 0.2), SLOW))
    assert slow.dimension < fast.dimension and (fast.graph_evidence, slow.graph_evidence) == (True, False)
    assert choose_settings(data, {"time": 20, "graph_evidence": True}, SLOW).graph_evidence


def test_only_the_first_batch_starts_after_the_deadline():
    assert in_batches(lambda column: column, np.arange(10)[:, None], 4, deadline=0).tolist() == [0, 1, 2, 3]


def test_a_sample_keeps_its_exact_ranks_and_says_that_it_is_one(example_run, tmp_path):
    whole, part = (kbzoo.evaluate(example_run, sample=n, ranks=tmp_path / f"{n}.tsv") for n in (None, 20))
    assert part["queries"] == 40 and "sample" not in whole["protocol"]
    assert part["protocol"].startswith(f"a sample of 20 of the {whole['queries'] // 2} test facts")
    assert set((tmp_path / "20.tsv").read_text().splitlines()) < set(
        (tmp_path / "None.tsv").read_text().splitlines()
    )
    assert kbzoo.evaluate(example_run, time=1e9)["mrr"] == pytest.approx(whole["mrr"])


def test_no_time_left_still_measures_some_facts(example_run, monkeypatch):
    facts = np.tile(example_run.dataset.triples("test"), (50, 1))
    monkeypatch.setattr("kbzoo.src.zoo.evaluation.evaluate.held_out", lambda *_: facts)
    assert 0 < kbzoo.evaluate(example_run, time=-1, side="object")["queries"] < len(facts)
