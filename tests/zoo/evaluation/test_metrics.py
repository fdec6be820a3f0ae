import numpy as np
import pytest
import tensorflow as tf

import kbzoo
from kbzoo.src.zoo.evaluation.classification import (
    Labelled,
    calibration_error,
    classification_metrics,
    thresholds,
)
from kbzoo.src.zoo.evaluation.evaluate import CATEGORIES, labelled_facts, relation_categories
from kbzoo.src.zoo.evaluation.negatives import corruptions
from kbzoo.src.zoo.evaluation.ranks import Ranker
from kbzoo.src.zoo.evaluation.typed import typed_objects
from kbzoo.src.zoo.graph import Graph


def directed(facts, relation_count):
    return Graph(facts, 0, relation_count).queries()


def brute_force_ranks(scores, facts, known, relation_count):
    """`scores(entity, directed relation)` is a row over all entities."""
    true, ranks = set(map(tuple, directed(known, relation_count).tolist())), []
    for entity, relation, answer in directed(facts, relation_count).tolist():
        row = scores(entity, relation)
        rivals = [row[other] for other in range(len(row)) if (entity, relation, other) not in true]
        ranks.append(1 + sum(r > row[answer] for r in rivals) + sum(r == row[answer] for r in rivals) / 2)
    return ranks


def ranks_of(table, facts, known):
    ranker = Ranker(lambda e, r: tf.gather_nd(np.float32(table), tf.stack([e, r], 1)), Graph(known, 9, 2))
    return ranker(directed(facts, 2))


def random_facts(seed):
    return np.unique(np.random.default_rng(seed).integers(0, [9, 2, 9], (30, 3), np.int32), axis=0)


@pytest.mark.parametrize("seed", range(8))
def test_ranks_equal_a_brute_force_count_ties_included(seed):
    table, known = np.random.default_rng(seed).integers(-2, 2, (9, 4, 9)), random_facts(seed)
    expected = brute_force_ranks(lambda e, r: table[e, r], known[::3], known, 2)
    assert ranks_of(table, known[::3], known).tolist() == expected


def test_equal_scores_give_the_middle_rank_even_with_float_noise():
    fact = np.array([[0, 0, 1]], np.int32)
    noisy = 3.7 * (1 + np.random.default_rng(0).uniform(-2e-7, 2e-7, (9, 4, 9)))
    assert ranks_of(noisy, fact, fact).tolist() == [5, 5]


def test_a_perfect_model_scores_one():
    table, known = np.zeros((9, 4, 9)), random_facts(0)
    table[tuple(directed(known, 2).T)] = 1
    assert (ranks_of(table, known, known) == 1).all()


def test_a_nan_score_is_an_error():
    table, fact = np.zeros((9, 4, 9)), np.array([[0, 0, 1]], np.int32)
    table[0, 0, 5] = np.nan
    with pytest.raises(kbzoo.KbzooError, match="not a finite number"):
        ranks_of(table, fact, fact)


def test_evaluate_agrees_with_brute_force_on_a_run_with_evidence(example_run):
    run, facts = example_run, example_run.dataset.triples("test")
    queries = directed(facts, run.sizes.relations)[:, :2]
    table = dict(
        zip(
            map(tuple, queries.tolist()),
            run.pipeline.entity_scores(*map(tf.constant, queries.T)).numpy(),
            strict=True,
        )
    )
    ranks = np.array(brute_force_ranks(lambda e, r: table[e, r], facts, run.given.facts, run.sizes.relations))
    pairs = {frozenset(pair) for pair in run.dataset.triples("text")[:, ::2].tolist()}
    mentioned = np.tile([frozenset(pair) in pairs for pair in facts[:, ::2].tolist()], 2)
    results = kbzoo.evaluate(run)
    assert results["mrr"] == pytest.approx(np.mean(1 / ranks))
    assert results["with_mentions"]["mean_rank"] == pytest.approx(ranks[mentioned].mean())
    assert results["without_mentions"]["queries"] == (~mentioned).sum()
    assert kbzoo.evaluate(run, side="subject")["hits@1"] == pytest.approx(np.mean(ranks[len(facts) :] == 1))
    for breakdown in ("by_side", "by_relation", "by_category"):
        assert sum(group["queries"] for group in results[breakdown].values()) == len(ranks)


def test_relations_are_ranked_as_their_scores_order_them(example_run):
    run, facts = example_run, example_run.dataset.triples("test")
    every = np.repeat(facts, run.sizes.relations, axis=0)
    every[:, 1] = np.tile(np.arange(run.sizes.relations), len(facts))
    scores = run.pipeline.blind().score_all(every).score.reshape(len(facts), -1)
    own, is_rival = (
        scores[np.arange(len(facts)), facts[:, 1], None],
        ~run.given.contains(every).reshape(scores.shape),
    )
    ranks = 1 + (is_rival * ((scores > own) + (scores == own) / 2)).sum(axis=1)
    results = kbzoo.evaluate(run, side="relation")
    assert (results["mrr"], results["queries"]) == (pytest.approx(np.mean(1 / ranks)), len(facts))


def test_an_object_is_of_the_right_type_if_it_plays_a_role_that_the_relation_s_objects_play():
    born, died, knows = 0, 1, 2
    facts = [(0, born, 4), (1, born, 5), (0, died, 5), (2, died, 6), (0, knows, 3)]
    assert np.flatnonzero(typed_objects(Graph(np.array(facts), 8, 3))[born]).tolist() == [4, 5, 6]


def test_the_2015_protocol_ranks_objects_among_those_of_the_right_type(make_dataset, tmp_path):
    born = [(f"p{n}", "born_in", f"town{n % 2}") for n in range(20)]
    dataset = make_dataset(train=[*born[2:], ("p0", "knows", "p1")], valid=born[:1], test=born[1:2])
    run = kbzoo.fit(dataset, out=tmp_path / "run", export=False, model="f", evidence=False, epochs=1)
    # F gives all unseen pairs the same score, so the answer ties with every candidate.
    typed = kbzoo.evaluate(run, protocol="2015")
    assert (typed["mean_rank"], typed["queries"], kbzoo.evaluate(run, side="object")["mean_rank"] > 10) == (
        1.5,
        1,
        True,
    )
    with pytest.raises(kbzoo.KbzooError, match="only objects"):
        kbzoo.evaluate(run, protocol="2015", side="subject")


def test_given_false_facts_count_even_if_no_true_one_has_their_relation(make_dataset, clubs, tmp_path):
    test = [fact for fact in clubs[:60] if fact[1] == "city"]
    false = [("p0", "city", "city1"), ("p0", "sport", "sport1")]
    dataset = make_dataset(train=clubs[120:], valid=clubs[60:120], test=test, test_negatives=false)
    run = kbzoo.fit(dataset, out=tmp_path / "run", export=False, evidence=False, epochs=1, dimension=8)
    assert (~labelled_facts(run, "test", dataset.triples("test")).true).sum() == 2


def test_categories_follow_how_many_answers_each_side_has():
    one_to_many, many_to_one = [(0, 1, 1), (0, 1, 2)], [(1, 2, 0), (2, 2, 0)]
    many_to_many = [(s, 3, o) for s in (0, 1) for o in (2, 3)]
    facts = np.array([(0, 0, 1), *one_to_many, *many_to_one, *many_to_many])
    assert [CATEGORIES[c] for c in relation_categories(Graph(facts, 4, 4))] == ["1-1", "1-N", "N-1", "N-N"]


def test_a_relation_gets_its_own_threshold_only_with_enough_examples():
    groups = [
        (0, 1.0, False, 30),
        (0, 3.0, True, 30),
        (1, 5.0, False, 10),
        (1, 7.0, True, 10),
        (2, 9.0, False, 2),
    ]
    relation, score, true, counts = zip(*groups, strict=True)
    valid = Labelled(*(np.repeat(column, counts) for column in (relation, score, true)))
    assert thresholds(valid, 4).tolist() == [2, 6, 2, 2]


def test_classification_figures_on_a_worked_example():
    judged = Labelled(
        np.zeros(5, int), np.array([3.0, 2, 0, 2, -1]), np.array([True, True, True, False, False])
    )
    # Of the six (true, false) pairs, four are in order and one is tied.
    assert classification_metrics(judged, np.array([1.0])) == pytest.approx(
        {"accuracy": 3 / 5, "f1": 2 / 3, "auc": 4.5 / 6}
    )
    assert calibration_error(np.array([0.25, 0.25, 0.95, 0.95]), np.array([1, 0, 1, 1])) == pytest.approx(
        0.15
    )


@pytest.mark.parametrize("seed", range(3))
def test_corruptions_are_false_and_respect_each_relations_types(seed):
    facts = random_facts(seed)
    facts[:, ::2] += 100 * facts[:, 1:2] + [0, 10]
    false = corruptions(facts, facts, Graph(facts, 200, 2), seed)
    assert len(false) >= 0.9 * len(facts)
    assert not set(map(tuple, false.tolist())) & set(map(tuple, facts.tolist()))
    assert (false[:, ::2] // 10 == 10 * false[:, 1:2] + [0, 1]).all()
