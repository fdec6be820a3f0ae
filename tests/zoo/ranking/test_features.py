import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tensorflow as tf

import kbzoo
from kbzoo.src.zoo.graph import Facts, Graph
from kbzoo.src.zoo.keyset import Groups, group_arrays, stable_order
from kbzoo.src.zoo.ranking.features.domains import Domains
from kbzoo.src.zoo.ranking.features.edges import FAN_OUT, EdgeIndex, edge_arrays
from kbzoo.src.zoo.ranking.features.graph_paths import GraphPaths
from kbzoo.src.zoo.ranking.features.registry import SOURCES
from kbzoo.src.zoo.ranking.features.rules import SMOOTHING, rule_arrays
from kbzoo.src.zoo.ranking.features.similarity import similar_in_words
from kbzoo.src.zoo.ranking.features.source import FeatureSource, Observations
from kbzoo.src.zoo.settings import Settings


def ids(*values):
    return tf.constant(values, tf.int32)


def graph_of(facts, entity_count, relation_count):
    return Graph(np.array(facts, np.int32), entity_count, relation_count)


def domains_of(*graph):
    return Domains(graph_of(*graph), Domains.fit(graph_of(*graph), Observations(Settings(), None, None)))


@pytest.mark.parametrize("seed", range(4))
def test_groups_find_exactly_the_rows_with_a_key(seed):
    rng = np.random.default_rng(seed)
    keys, asked = np.sort(rng.integers(0, 50, 20 * seed)) * 10**10, rng.integers(-1, 60, 200) * 10**10
    groups = Groups(group_arrays(keys))
    which, rows = groups.rows(*groups.keys.find(tf.constant(asked)))
    assert np.stack([which, rows], 1).tolist() == np.argwhere(asked[:, None] == keys).tolist()


@pytest.mark.parametrize(("count", "most"), [(0, 5), (1, 1), (500, 5), (500, 2**31 - 1)])
def test_the_stable_order_is_that_of_a_lexical_sort(count, most):
    columns = np.random.default_rng(0).choice(np.linspace(0, most, 7).astype(np.int32), (2, count))
    assert stable_order(*columns).tolist() == np.lexsort(columns[::-1]).tolist()


@pytest.mark.parametrize("seed", range(4))
def test_two_steps_are_all_such_paths_of_a_small_graph(seed):
    graph = graph_of(np.unique(np.random.default_rng(seed).integers(0, [8, 3, 8], (25, 3)), axis=0), 8, 3)
    index, edges = EdgeIndex(edge_arrays(graph, [])), graph.queries().tolist()
    pairs = np.array(list(np.ndindex(10, 10)), np.int32)  # The graph does not know entities 8 and 9.
    paths = index.two_steps(*map(tf.constant, pairs.T))
    found = np.column_stack([pairs[paths.pair], paths.middle, *index.from_source(paths)]).tolist()
    assert sorted(found) == sorted([a, c, m, r, q] for a, r, m in edges for n, q, c in edges if m == n)


def test_two_hubs_cost_a_bounded_number_of_paths():
    graph = graph_of([(hub, 0, leaf) for hub in (0, 1) for leaf in range(2, 5000)], 5000, 1)
    assert len(EdgeIndex(edge_arrays(graph, [])).two_steps(ids(0), ids(1)).pair) == FAN_OUT


def test_a_rules_confidence_is_its_closed_paths_over_all_from_either_end():
    born, within, citizen = 0, 1, 2
    facts = [(person, born, 10) for person in range(5)] + [(10, within, 11)]
    graph = graph_of(facts + [(person, citizen, 11) for person in range(3)], 12, 3)
    edges = edge_arrays(graph, [])
    confidence = GraphPaths(graph, edges | rule_arrays(graph, edges, 0)).confidence(
        ids(citizen, citizen + 3, born), ids(born, within + 3, born), ids(within, born + 3, within)
    )
    assert confidence.numpy() == pytest.approx([3 / (5 + SMOOTHING), 3 / (5 + SMOOTHING), 0])


def test_the_chance_of_another_answer_is_the_share_that_have_more():
    # Four subjects have 1, 2, 2 and 3 answers. Overall 1 − 5/10; of the three with two or more, one has more.
    facts = [(s, 0, 4 + o) for s, count in enumerate((1, 2, 2, 3)) for o in range(count)]
    chance, count = domains_of(facts, 7, 1).chance(ids(1), ids(0))
    assert (float(chance[0]), int(count[0])) == (pytest.approx((1 + 2 * 0.5) / (3 + 2)), 2)


def test_the_chance_of_a_first_answer_is_the_share_in_the_same_role_that_have_one():
    # Of 202 entities, 200 have relation 0, and 199 of those have relation 1.
    facts = [(s, 0, 200) for s in range(200)] + [(s, 1, 201) for s in range(1, 200)]
    domains = domains_of(facts, 202, 2)
    assert float(domains.chance(ids(0), ids(1))[0][0]) == pytest.approx((199 + 199 / 202) / (200 + 1))
    assert domains.open_queries(np.arange(200), np.array([0, 1]), 5, 5).tolist() == [[0, 1]]


@pytest.mark.parametrize("seed", range(3))
def test_an_answer_from_either_end_makes_the_same_fact(seed):
    graph = graph_of(np.random.default_rng(seed).integers(0, [9, 3, 9], (20, 3)), 9, 3)
    assert np.stack(graph.as_facts(*graph.queries().T), axis=1).tolist() == 2 * graph.facts.tolist()
    everything = np.array(list(np.ndindex(9, 3, 9)), np.int32)
    expected = [fact in graph.facts.tolist() for fact in everything.tolist()]
    assert graph.contains(everything).tolist() == graph.has(Facts(*everything.T)).numpy().tolist() == expected


def test_a_source_needs_one_class_and_one_line_to_be_learned_from_stored_and_exported(
    make_dataset, monkeypatch, tmp_path
):
    class Parity(FeatureSource):
        def features(self, facts):
            return {"same parity": tf.cast((facts.subject - facts.object) % 2 == 0, tf.float32)}

    monkeypatch.setitem(SOURCES, "parity", Parity)
    pairs = np.random.default_rng(0).permutation(800).reshape(-1, 2)
    facts = [(f"{2 * a + odd:04}", "r", f"{2 * b + odd:04}") for a, b in pairs for odd in (0, 1)]
    kbzoo.fit(
        make_dataset(kb=facts), out=tmp_path / "run", export=False, epochs=1, dimension=8, evidence=False
    )
    run = kbzoo.open_run(tmp_path / "run")
    assert "parity: same parity" in run.pipeline.reranker.feature_names
    served = tf.saved_model.load(kbzoo.export(run, to=tmp_path / "export")).signatures["score"]
    same, other = served(
        subject=tf.constant(["0000"] * 2),
        relation=tf.constant(["r"] * 2),
        object=tf.constant(["0002", "0003"]),
    )["score"]
    assert same > other + 0.5


def test_a_description_links_to_the_names_it_holds_and_names_to_their_relatives():
    names = pl.Series(["sparrow", "bird", "statistics", "statistician", "stone"])
    _, named, spelled = similar_in_words(
        names, pl.Series(["one of the small birds", "", "", "", "a rock"]), 4
    )
    assert list(zip(named.source, named.target, strict=True)) == [(0, 1)]
    assert set(zip(spelled.source, spelled.target, strict=True)) == {(2, 3), (3, 2)}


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
    if not documents:  # Each id in `names` is an entity, so the ids stay.
        ids = kbzoo.Dataset(folder.with_name("one.dataset")).column("entities", "id")
        (folder / "names.tsv").write_text("id\tname\n" + "".join(f"{id_}\t{id_}\n" for id_ in ids), "utf-8")
    for part, rows in parts.items():
        (folder / f"{part}.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))
    return kbzoo.ingest(folder, out=folder.with_suffix(".dataset"))


def everything_computed(dataset, **settings):
    run = kbzoo.fit(
        dataset, out=dataset.folder.with_suffix(".run"), export=False, epochs=1, dimension=16, **settings
    )
    assert run.record["evidence"]["used"]
    facts = np.random.default_rng(0).integers(
        0, [run.sizes.entities, 12, run.sizes.entities], (200, 3), np.int32
    )
    return [
        run.pipeline.entity_scores(*map(tf.constant, facts.T[:2])),
        run.pipeline.blind().score_all(facts).score,
    ]


def test_other_test_facts_change_no_score(example_dataset, tmp_path):
    parts = {part: kbzoo.dump(example_dataset, part).rows() for part in ("train", "valid", "test")}
    subjects, relations, objects = zip(*parts["test"], strict=True)
    others = list(zip(subjects, relations, objects[7:] + objects[:7], strict=True))
    others = [fact for fact in others if fact not in parts["valid"] + parts["train"]]
    one = everything_computed(corpus_with(tmp_path / "one", parts))
    other = everything_computed(corpus_with(tmp_path / "other", parts | {"test": others}))
    assert all(map(np.array_equal, one, other, strict=True))


@pytest.mark.slow
def test_text_none_uses_no_document_and_no_name(example_dataset, tmp_path):
    parts = {part: kbzoo.dump(example_dataset, part).rows() for part in ("train", "valid", "test")}
    one = everything_computed(corpus_with(tmp_path / "one", parts), text="none")
    other = everything_computed(corpus_with(tmp_path / "other", parts, documents=False), text="none")
    assert all(map(np.array_equal, one, other, strict=True))
