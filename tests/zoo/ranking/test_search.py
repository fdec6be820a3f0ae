"""Shortlists from an index, as a large graph gets them."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

import kbzoo
from kbzoo.src.zoo import arrays
from kbzoo.src.zoo.evaluation.ranks import Ranker
from kbzoo.src.zoo.ranking import featurizer, search
from kbzoo.src.zoo.ranking.features import domains
from kbzoo.src.zoo.ranking.mix import enough_depth
from kbzoo.src.zoo.serving.servable import Servable
from kbzoo.src.zoo.serving.stock_ops import unlisted_ops
from kbzoo.src.zoo.training import embeddings


@pytest.fixture(scope="module", autouse=True)
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(featurizer, "SEARCHED_FROM", 100)
        patch.setattr(embeddings, "SEARCHED_FROM", 100)
        patch.setattr(embeddings, "RIVALS", 40)
        patch.setattr(domains, "SEARCHED_FROM", 100)
        patch.setattr(arrays, "LARGE", 0)  # so that every array is mapped and shared
        for name, value in {"HUBS": 32, "BLOCK": 16, "PROBES": 7}.items():
            patch.setattr(search, name, value)
        yield


@pytest.fixture(scope="module")
def run(clubs_dataset, tmp_path_factory):
    out = tmp_path_factory.mktemp("search") / "run"
    return kbzoo.open_run(kbzoo.fit(clubs_dataset, out=out, export=False, epochs=10, dimension=32).folder)


@pytest.mark.parametrize("spread", [0, 1])
def test_each_entity_has_one_place_even_if_all_vectors_are_the_same(spread):
    rng = np.random.default_rng(0)
    found = search.search_arrays(rng.normal(0, spread, (500, 8)).astype(np.float32), np.arange(500))
    listed = np.append(found["hubs"], found["members"])
    assert sorted(listed[listed >= 0]) == listed[found["places"]].tolist() == list(range(500))
    assert sorted(found["hubs"]) == list(range(468, 500))


def test_a_search_that_opens_every_block_gives_the_exact_shortlist(run, monkeypatch):
    own = run.pipeline.featurizer
    monkeypatch.setattr(search, "PROBES", len(own.search.arrays["members"]))
    entity, relation, _ = map(tf.constant, run.graph.queries()[::40].T)
    scores = own.embedding_scores(entity, relation)
    for mix in ({}, {"graph": 2.0}):
        exact, found = (
            own.shortlist(entity, relation, 60, mix=mix, scores=given) for given in (scores, None)
        )
        assert exact.listed.numpy()[:, 0].all()
        assert (
            np.where(found.listed, found.ids, -1).tolist() == np.where(exact.listed, exact.ids, -1).tolist()
        )


def test_known_answers_do_not_crowd_out_the_others(run):
    entity, relation, _ = map(tf.constant, run.graph.queries()[::40].T)
    known = run.graph.answers.cells(entity, relation)
    found = run.pipeline.featurizer.search.best(entity, relation, 3, known, run.model.score).numpy()
    assert not {(row, id) for row, ids in enumerate(found) for id in ids} & set(map(tuple, known.numpy()))


def test_evaluate_is_exact_and_says_what_the_search_costs(run):
    results = kbzoo.evaluate(run)
    plain = kbzoo.open_run(run.folder)
    own = run.pipeline.featurizer
    plain.pipeline = replace(
        run.pipeline, featurizer=featurizer.Featurizer(run.model, run.graph, own.sources, own.mix)
    )
    exact = kbzoo.evaluate(plain)
    assert (exact["mrr"], exact["searched_mrr"]) == (results["mrr"], None)
    assert results["searched_mrr"] == pytest.approx(results["mrr"], abs=0.03)


@pytest.mark.slow
def test_the_export_searches_as_predict_does(run, tmp_path):
    version = kbzoo.export(run, to=tmp_path, top=3, evidence=False)
    served = Servable(version)("predict_objects", {"subject": ["p7"], "relation": ["knows"]})
    expected = kbzoo.predict(run, subject="p7", relation="knows", top=3)
    assert [id.decode() for id in served["ids"][0]] == expected["id"].to_list()
    assert unlisted_ops(version) == []


@pytest.mark.parametrize(
    ("place", "asked", "depth"), [(3, 2000, 16), (30, 2000, 32), (60, 2000, 64), (3, 200, 64)]
)
def test_lists_are_cut_only_where_many_queries_show_that_nothing_is_lost(place, asked, depth):
    label = np.zeros((200, 64), int)
    label[:, place] = 1
    assert enough_depth(label.astype(float), label, asked) == depth


def test_validation_among_some_entities_ranks_as_if_the_others_were_gone(run):
    queries = run.graph.with_facts(run.dataset.triples("valid")).queries()[:30]
    among = np.union1d(np.arange(0, run.sizes.entities, 3), queries[:, 2]).astype(np.int32)
    is_among = np.isin(np.arange(run.sizes.entities), among)
    masked = Ranker(lambda e, r: tf.where(is_among, run.model.score(e, r), -1e9), run.given)
    few = Ranker(lambda e, r: run.model.score(e, r, among), run.given, among=among)
    assert few(queries).tolist() == masked(queries).tolist()


def test_a_relations_commonest_answers_are_suggested(run):
    relation = run.relations["id"].index_of("city")
    cells, strength = run.pipeline.featurizer.domains.suggest(tf.constant([0]), tf.constant([relation]))
    found = {
        id: round(count) for id, count in zip(cells.numpy()[:, 1], np.expm1(strength), strict=True) if count
    }
    assert found == Counter(run.graph.facts[run.graph.facts[:, 1] == relation, 2])
