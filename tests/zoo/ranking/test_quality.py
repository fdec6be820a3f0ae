"""How well a fit ranks, calibrates and discovers on a planted KB, of whose truth it is given 70%."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import kbzoo
from kbzoo.src.zoo.evaluation.ranks import Ranker
from kbzoo.src.zoo.ranking import calibrator
from kbzoo.src.zoo.training import reranking
from kbzoo.src.zoo.training.data import TrainingData
from kbzoo.src.zoo.training.devices import Devices
from kbzoo.src.zoo.training.embeddings import EmbeddingFit
from kbzoo.src.zoo.training.folds import choose_folds
from kbzoo.src.zoo.training.presets import choose_settings

SLOTS = ["subject", "relation", "object"]
QUICK = {"export": False, "epochs": 6, "dimension": 32}


def path(verb):
    return f"[XXX]:<-nsubj>:{verb}:<dobj>:[YYY]"


def world(people):
    """The true facts and the text. Only text tells an employer, and only the graph a spouse or a nation."""
    rng = np.random.default_rng(0)
    facts = [(f"town{town}", "in", f"land{town % 6}") for town in range(30)]
    paths = []
    for number in range(people):
        person, town, firm = f"p{number}", rng.integers(30), f"firm{rng.integers(60)}"
        facts += [(person, "born_in", f"town{town}"), (person, "citizen_of", f"land{town % 6}")]
        facts += [(person, "spouse", f"p{number ^ 1}"), (person, "works_at", firm)]
        paths += [
            (person, path("born"), f"town{town}", 1),
            (person, path("visited"), f"town{rng.integers(30)}", 1),
        ]
        # "Left" is as often said of another firm.
        paths += [(person, path("joined"), firm, 1)] if number % 3 else []
        paths += [(person, path("left"), firm if number % 2 else f"firm{rng.integers(60)}", 1)] * (
            number % 3 == 0
        )
    return [facts[row] for row in rng.permutation(len(facts))], paths


@pytest.fixture(scope="module")
def planted(make_dataset, tmp_path_factory):
    facts, paths = world(400)
    given, withheld = facts[: len(facts) * 7 // 10], facts[len(facts) * 7 // 10 :]
    run = kbzoo.fit(
        make_dataset(kb=given, paths=paths),
        all_facts=True,
        out=tmp_path_factory.mktemp("planted") / "run",
        **QUICK,
    )
    return run, withheld


@pytest.fixture(scope="module")
def found(planted):
    run, withheld = planted
    rows = kbzoo.discover(run, top=3000)
    return rows.with_columns(true=pl.Series([row in set(withheld) for row in rows.select(SLOTS).rows()]))


def test_reranking_lifts_the_missing_facts_well_above_the_embeddings(planted):
    run, withheld = planted
    rows = [{id_: row for row, id_ in enumerate(table["id"])} for table in (run.entities, run.relations)]
    facts = [(rows[0][s], rows[1][r], rows[0][o]) for s, r, o in withheld if s in rows[0] and o in rows[0]]
    missing = run.graph.with_facts(np.array(facts, np.int32))
    known = run.graph.with_facts(np.concatenate([run.graph.facts, missing.facts]))
    plain, reranked = (
        np.mean(1 / Ranker(scores, known)(missing.queries()))
        for scores in (run.model.score, run.pipeline.entity_scores)
    )
    assert reranked > max(plain + 0.15, 0.8)


def test_discover_lists_the_missing_facts_first_and_in_order_of_probability(planted, found):
    hits = found["true"].to_numpy()
    average_precision = (hits.cumsum() / np.arange(1, len(hits) + 1))[hits].sum() / len(planted[1])
    assert average_precision > 0.75
    assert found["probability"].is_sorted(descending=True)
    assert set(found.head(300).filter("true")["relation"]) >= {"born_in", "citizen_of", "spouse", "works_at"}


def test_a_probability_is_the_share_of_such_facts_that_are_true(planted, found):
    probability = pl.col("probability")
    assert found.filter(probability >= 0.8)["true"].mean() > 0.9
    assert found.filter(probability < 0.05)["true"].mean() < 0.05
    assert found["probability"].sum() == pytest.approx(found["true"].sum(), rel=0.25)
    assert planted[0].record["completeness"] == pytest.approx(0.7, abs=0.12)


def test_a_kb_of_a_hundred_facts_gets_a_reranker_and_probabilities(make_dataset, tmp_path):
    facts, paths = world(28)
    run = kbzoo.fit(make_dataset(kb=facts[:100], paths=paths), out=tmp_path / "run", **QUICK)
    best = kbzoo.discover(run, top=8)
    assert run.pipeline.reranks and best["probability"].min() > 0.3
    assert len(set(best.select(SLOTS).rows()) & set(facts[100:])) >= 7


def test_a_reranker_that_does_worse_than_the_embeddings_does_not_order_answers(
    clubs_dataset, monkeypatch, tmp_path
):
    def random_outputs(reranker, examples, *_):
        return np.random.default_rng(0).normal(size=examples.label.shape)

    monkeypatch.setattr(reranking, "fit_reranker", random_outputs)
    assert not kbzoo.fit(clubs_dataset, out=tmp_path / "run", **QUICK).pipeline.reranks


def test_the_embeddings_learn_the_fold_only_after_the_reranker_s_copy_is_taken(make_dataset):
    pairs = np.random.default_rng(0).integers(0, 150, (800, 2))
    dataset = make_dataset(
        train=[(s, "r", o) for s, o in pairs[2:]], valid=[(s, "r", o) for s, o in pairs[:2]]
    )
    data = TrainingData.of(dataset)
    data = TrainingData(data.graph, data.valid[:0], data.text)
    (fold,) = choose_folds(dataset, data, reranks=True)
    assert (
        len(fold.visible) + len(fold.hidden) == len(data.graph)
        and not fold.visible.contains(fold.hidden.facts).any()
    )
    fit = EmbeddingFit(data, choose_settings(data, {"epochs": 24, "n3": 0.0}), Devices(), fold=fold)
    fit.run()
    ranker = Ranker(fit.result.score, data.graph)
    after = np.mean(1 / ranker(fold.hidden.queries()))
    fit.result.set_weights(fit.validation.before_fold)
    assert np.mean(1 / ranker(fold.hidden.queries())) < 0.1 < 0.3 < after


def test_folds_avoid_linked_pairs_only_where_the_users_validation_facts_do(make_dataset):
    alone = [(f"a{i}", "r", f"b{i}") for i in range(600)]
    paired = [(f"c{i}", relation, f"d{i}") for i in range(300) for relation in ("p", "q")]

    def linked_share(**files):
        dataset = make_dataset(**files)
        (fold,) = choose_folds(dataset, TrainingData.of(dataset), reranks=True)
        return fold.visible.links(fold.hidden.facts).mean()

    assert linked_share(train=alone[100:] + paired, valid=alone[:100]) == 0
    assert linked_share(train=alone + paired[::2] + paired[201::2], valid=paired[1:200:2]) > 0.2


@pytest.mark.parametrize("completeness", [0.2, 0.7])
def test_the_calibrator_recovers_the_chance_of_truth_from_which_facts_were_hidden(completeness):
    rng = np.random.default_rng(0)
    odds = rng.normal(-6, 6, 200_000)
    true = rng.random(len(odds)) < 1 / (1 + np.exp(-odds))
    in_kb = true & (rng.random(len(odds)) < completeness)
    hidden = in_kb & (rng.random(len(odds)) < 0.2)
    candidate = hidden | ~in_kb
    # Among the candidates that the KB lacks, true ones are rarer by the share that it holds.
    chance = expit(odds[candidate] + np.log(1 - completeness))
    output, hidden = np.log(chance) - 3, hidden[candidate]  # what a perfect reranker would give
    stated = np.ones(len(output), bool)
    estimate = calibrator.completeness(output, hidden, stated, ~stated, 0.2)
    assert estimate == pytest.approx(completeness, abs=0.03)
    fitted = calibrator.fit_on_hidden(output, hidden, estimate, 0.2)
    chances = np.array([0.02, 0.1, 0.3, 0.5])
    assert expit(fitted(np.log(chances) - 3)) == pytest.approx(chances, abs=0.1)


def test_completeness_lies_between_that_of_the_best_candidates_and_that_of_the_plainest_statements():
    # A fifth of the KB is hidden. It lacks 800 of the best candidates and 1,800 of the plain, for each 1,000 it has.
    hidden = np.concatenate([np.arange(4000) % 5 == 0, np.arange(2000) % 10 == 0])
    place = np.arange(len(hidden))
    estimate = calibrator.completeness(-place, hidden, place >= 0, place >= 4000, 0.2)
    assert estimate == pytest.approx((1000 / 1800 + 1000 / 2800) / 2, abs=0.01)
