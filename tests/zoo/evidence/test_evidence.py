import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tensorflow as tf

import kbzoo
from kbzoo.src.zoo.evidence.features import PairFeatures
from kbzoo.src.zoo.evidence.graph import FAN_OUT, Graph, graph_arrays
from kbzoo.src.zoo.evidence.likeness import alike_in_words
from kbzoo.src.zoo.evidence.rules import PRIOR, rule_arrays
from kbzoo.src.zoo.evidence.term import fit_term
from kbzoo.src.zoo.facts import directed
from kbzoo.src.zoo.keyset import Groups


def ids(*values):
    return tf.constant(values, tf.int32)


def features_of(facts, entity_count, relation_count):
    arrays = graph_arrays(facts, entity_count, relation_count, [])
    return PairFeatures(arrays | rule_arrays(facts, arrays, 0), facts, relation_count)


@pytest.mark.parametrize("seed", range(4))
def test_groups_find_exactly_the_rows_with_a_key(seed):
    rng = np.random.default_rng(seed)
    keys, asked = np.sort(rng.integers(0, 50, 20 * seed)) * 10**10, rng.integers(-1, 60, 200) * 10**10
    which, rows = Groups(keys).rows(tf.constant(asked))
    assert np.stack([which, rows], 1).tolist() == np.argwhere(asked[:, None] == keys).tolist()


@pytest.mark.parametrize("seed", range(4))
def test_routes_are_all_the_two_step_paths_of_a_small_graph(seed):
    facts = np.unique(np.random.default_rng(seed).integers(0, [8, 3, 8], (25, 3), np.int32), axis=0)
    graph, edges, pairs = (
        Graph(graph_arrays(facts, 8, 3, [])),
        directed(facts, 3).tolist(),
        np.array(list(np.ndindex(8, 8)), np.int32),
    )
    routes = graph.routes(*map(tf.constant, pairs.T))
    found = np.column_stack([pairs[routes.pair], routes.middle, *graph.from_source(routes)]).tolist()
    assert sorted(found) == sorted([a, c, m, r, q] for a, r, m in edges for n, q, c in edges if m == n)


def test_two_hubs_cost_a_bounded_number_of_routes():
    facts = np.array([(hub, 0, leaf) for hub in (0, 1) for leaf in range(2, 5000)], np.int32)
    assert len(Graph(graph_arrays(facts, 5000, 1, [])).routes(ids(0), ids(1)).pair) == FAN_OUT


def test_a_rules_confidence_is_its_closed_routes_over_all_from_either_end():
    born, within, citizen = 0, 1, 2
    facts = [(person, born, 10) for person in range(5)] + [(10, within, 11)]
    facts += [(person, citizen, 11) for person in range(3)]
    features = features_of(np.array(facts, np.int32), 12, 3)
    confidence = features.confidence(
        ids(citizen, citizen + 3, born), ids(born, within + 3, born), ids(within, born + 3, within)
    )
    assert confidence.numpy() == pytest.approx([3 / (5 + PRIOR), 3 / (5 + PRIOR), 0])


def test_a_description_links_to_the_names_it_holds_and_names_to_their_relatives():
    names = pl.Series(["sparrow", "bird", "statistics", "statistician", "stone"])
    _, named, spelled = alike_in_words(names, pl.Series(["one of the small birds", "", "", "", "a rock"]), 4)
    assert list(zip(named.source, named.target, strict=True)) == [(0, 1)]
    assert set(zip(spelled.source, spelled.target, strict=True)) == {(2, 3), (3, 2)}


def test_evidence_gains_where_the_graph_knows_the_answer_and_not_where_it_is_noise():
    rng = np.random.default_rng(0)
    pairs = rng.permutation(600).reshape(-1, 2)
    forward, back = (np.insert(p, 1, 0, axis=1).astype(np.int32) for p in (pairs, pairs[:, ::-1]))
    features = features_of(np.concatenate([forward, back[100:]]), 600, 1)
    table = tf.constant(rng.normal(size=(600, 600)), tf.float32)
    symmetric = fit_term(lambda entity, _: tf.gather(table, entity), features, back[:100], 1, 0)
    assert symmetric.mrr_without < 0.1 < 0.9 < symmetric.mrr_with

    unrelated = np.insert(rng.permutation(600)[:80].reshape(-1, 2), 1, 0, axis=1).astype(np.int32)
    noise = fit_term(lambda entity, _: tf.gather(table, entity), features, unrelated, 1, 0)
    assert noise.mrr_with < 0.1


def test_text_evidence_finds_a_stated_fact_and_names_its_sentence(example_run):
    evidence = example_run.record["evidence"]
    assert evidence["used"]
    assert evidence["mrr_with"] > evidence["mrr_without"] + 0.02
    best = kbzoo.predict(example_run, subject="Marie Curie", relation="born_in").row(0, named=True)
    assert best["id"] == "Warsaw"
    assert "Marie Curie was born in Warsaw." in [piece["text"] for piece in best["evidence"]]


def corpus_with(folder, parts, documents=True):
    shutil.copytree(
        Path(__file__).parents[3] / "corpus",
        folder,
        ignore=shutil.ignore_patterns("kb.tsv", *["documents", "names.tsv"] * (not documents)),
    )
    for part, rows in parts.items():
        (folder / f"{part}.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    return kbzoo.ingest(folder, out=folder.with_suffix(".dataset"))


def everything_computed(dataset, **settings):
    run = kbzoo.fit(
        dataset, out=dataset.folder.with_suffix(".run"), export=False, epochs=2, dimension=16, **settings
    )
    assert run.record["evidence"]["used"]
    facts = np.random.default_rng(0).integers(
        0, [run.sizes.entities, 12, run.sizes.entities], (200, 3), np.int32
    )
    facts = np.concatenate([facts, dataset.triples("valid")])
    return [run.predictor.scores(*map(tf.constant, facts.T[:2])), *run.predictor.judge_facts(facts)]


def test_other_test_facts_change_no_score(example_dataset, tmp_path):
    parts = {part: kbzoo.dump(example_dataset, part).rows() for part in ("train", "valid", "test")}
    subjects, relations, objects = zip(*parts["test"], strict=True)
    others = list(zip(subjects, relations, objects[7:] + objects[:7], strict=True))
    one = everything_computed(corpus_with(tmp_path / "one", parts))
    other = everything_computed(corpus_with(tmp_path / "other", parts | {"test": others}))
    assert all(map(np.array_equal, one, other))


def test_text_none_uses_no_document_and_no_name(example_dataset, tmp_path):
    parts = {part: kbzoo.dump(example_dataset, part).rows() for part in ("train", "valid", "test")}
    one = everything_computed(corpus_with(tmp_path / "one", parts), text="none")
    other = everything_computed(corpus_with(tmp_path / "other", parts, documents=False), text="none")
    assert all(map(np.array_equal, one, other))
