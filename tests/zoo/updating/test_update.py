import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import cli
import kbzoo
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.ranking.features import newcomers
from kbzoo.src.zoo.settings import Settings
from kbzoo.src.zoo.training import folds
from kbzoo.src.zoo.training.folds import KEPT, Fold, with_newcomers
from kbzoo.src.zoo.training.newcomers import GUESS_WEIGHT, with_guesses

# Nothing else suggests these, so a model knows them only by heart.
ODD = [(f"p{person}", "sport", f"sport{(person + 5) % 10}") for person in range(20, 30)]
ADDED = [(f"new{club}", "club", f"club{club}") for club in range(10)]


@pytest.fixture(scope="module")
def parts(clubs):
    return {"train": clubs[120:] + ODD, "valid": clubs[:60], "test": clubs[60:120]}


@pytest.fixture(scope="module")
def fitted(parts, make_dataset, tmp_path_factory):
    out = tmp_path_factory.mktemp("fitted") / "run"
    return kbzoo.fit(make_dataset(**parts), out=out, export=False, epochs=20, dimension=64)


@pytest.fixture(scope="module")
def updated(make_dataset, tmp_path_factory):
    def update(run, **files):
        out = tmp_path_factory.mktemp("updated") / "run"
        return kbzoo.open_run(
            kbzoo.update(make_dataset(**files), start_from=run, out=out, export=False).folder
        )

    return update


@pytest.fixture(scope="module")
def grown(fitted, parts, updated):
    return updated(fitted, **parts | {"train": parts["train"] + ADDED})


def vectors(run, ids):
    return run.model.entities.vectors.numpy()[[run.entities["id"].index_of(id) for id in ids]]


def test_a_new_entity_is_asked_about_and_found_as_an_answer(grown):
    lacking = [(f"new{club}", "city", f"city{club}") for club in range(10)]
    sides = kbzoo.evaluate(grown, facts=lacking)["by_side"]
    assert sides["object"]["mrr"] > 0.9 and sides["subject"]["mrr"] > 0.5


def test_old_entities_keep_their_vectors_and_their_figures(fitted, grown):
    people = [f"p{person}" for person in range(120)]
    assert (vectors(grown, people) == vectors(fitted, people)).all()
    before, after = (kbzoo.evaluate(run)["by_side"]["object"]["mrr"] for run in (fitted, grown))
    assert after == pytest.approx(before, abs=0.04)


def test_it_counts_the_changes_and_advises_no_fit_for_a_few(grown):
    report = grown.record["update"]
    assert report["added"] == {"entities": 10, "relations": 0, "facts": 10, "documents": 0}
    assert not any(report["removed"].values()) and report["advice"] is None


def test_the_embeddings_forget_removed_facts(fitted, parts, updated):
    def lead(run):
        """How far the odd facts score above the same people with other sports that they never had."""
        others = [(s, r, f"sport{(int(o[-1]) + shift) % 10}") for s, r, o in ODD for shift in (1, 2, 3)]
        ids = run.entities["id"], run.relations["id"], run.entities["id"]
        rows = [
            np.array([[i.index_of(x) for i, x in zip(ids, f, strict=True)] for f in fs])
            for fs in (ODD, others)
        ]
        return np.mean(run.model(rows[0])) - np.mean(run.model(rows[1]))

    after = updated(fitted, **parts | {"train": parts["train"][: -len(ODD)]})
    assert lead(fitted) > 2 and lead(after) < 0.2 * lead(fitted)
    assert 0 < len(after.fold_ranks) < len(fitted.fold_ranks)
    scored = kbzoo.score(after, ODD)
    assert not scored["known"].any() and scored["probability"].max() < 0.2


def test_a_whole_graph_of_other_entities_is_answered_as_well_as_the_first(fitted, parts, updated):
    other = updated(
        fitted, **{part: [(f"x{s}", r, f"x{o}") for s, r, o in rows] for part, rows in parts.items()}
    )
    assert not other.entities["id"].is_in(fitted.entities["id"].implode()).any()
    assert kbzoo.evaluate(other)["mrr"] > 0.85 * kbzoo.evaluate(fitted)["mrr"]
    assert "facts have changed" in other.record["update"]["advice"]


def test_a_relation_may_come_and_another_go(fitted, parts, updated):
    renamed = {part: [(s, r.replace("city", "town"), o) for s, r, o in rows] for part, rows in parts.items()}
    run = updated(fitted, **renamed)
    assert run.relations["id"].to_list() == ["club", "knows", "sport", "town"]
    assert kbzoo.evaluate(run, side="object")["by_relation"]["town"]["mrr"] > 0.8
    assert "1 of the relations are new" in run.record["update"]["advice"]


@pytest.mark.parametrize("model", ["cake", pytest.param("f+distmult", marks=pytest.mark.slow)])
def test_a_model_with_tables_of_its_own_keeps_its_scores(model, parts, make_dataset, updated, tmp_path):
    options = {"model": model, "contexts": 3, "epochs": 3, "dimension": 16, "evidence": False}
    before = kbzoo.fit(make_dataset(**parts), out=tmp_path / "run", export=False, all_facts=True, **options)
    after = updated(before, **parts | {"train": parts["train"] + ADDED})
    assert len(after.graph) == len(before.graph) + len(ADDED)
    facts = before.graph.facts[before.graph.facts[:, 1] == before.relations["id"].index_of("knows")]
    moved = facts + np.array([1, 0, 1]) * len(ADDED)  # The new ids sort before the people's.
    assert after.model(moved).numpy() == pytest.approx(before.model(facts).numpy(), abs=1e-4)


def test_the_command_goes_on_from_the_datasets_newest_run_and_refuses_another_kb(
    fitted, parts, make_dataset, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs/dataset-complex").mkdir(parents=True)
    (tmp_path / "runs/dataset-complex/1").symlink_to(fitted.folder)
    result = CliRunner().invoke(
        cli.main, ["update", str(make_dataset(**parts).folder), "--no-export", "--json"]
    )
    assert json.loads(result.stdout)["run"] == "runs/dataset-complex/2"
    assert kbzoo.score("runs", ODD)["score"].to_list() == pytest.approx(
        kbzoo.score(fitted, ODD)["score"].to_list()
    )
    with pytest.raises(kbzoo.KbzooError, match="knows none of the relations"):
        kbzoo.update(make_dataset(kb=[("a", "likes", "b")]))


def test_a_newcomer_with_facts_is_held_back_in_lists_but_keeps_its_probability(
    parts, make_dataset, updated, tmp_path, monkeypatch
):
    monkeypatch.setattr(folds, "NEWCOMERS_FROM", 0)
    monkeypatch.setattr(folds, "NEWCOMERS_SHARE", 0.4)
    run = kbzoo.fit(make_dataset(**parts), out=tmp_path / "run", export=False, epochs=6, dimension=32)
    folder = updated(run, **parts | {"train": parts["train"] + ADDED}).folder
    lists = []
    for handicap in (0, 100):
        monkeypatch.setattr(newcomers, "HELD_BACK", handicap)
        lists.append(kbzoo.predict(folder, relation="city", object="city3", top=64))
    free, held = (
        found.with_row_index().row(by_predicate=pl.col("id") == "new3", named=True) for found in lists
    )
    assert free["index"] < 5 < 30 < held["index"] and free["probability"] == pytest.approx(
        held["probability"]
    )


def test_a_newcomers_vector_moves_towards_those_of_its_peers_and_its_description():
    # Entities 0, 1 and the newcomer 3 have one fact, with 2. The newcomer 4 has none, and is described like 0.
    graph = Graph(np.array([[0, 0, 2], [1, 0, 2], [3, 0, 2]], np.int32), 5, 1)
    start = np.array([[2, 0], [0, 2], [9, 9], [6, 6], [0, 0]], np.float32)
    is_new, share = np.arange(5) > 2, GUESS_WEIGHT / (GUESS_WEIGHT + 1)
    moved = with_guesses(start, graph, is_new, None)
    assert moved == pytest.approx(np.array([*start[:3], [6 - 5 * share] * 2, [0, 0]]))
    described = with_guesses(start, graph, is_new, np.eye(4)[[0, 1, 3, 3, 0]] * [1, 1, 1, 0])
    assert described[4, 0] > described[4, 1] > 0


def test_a_fold_takes_most_facts_from_a_few_entities_and_hides_only_a_part():
    facts = np.unique(np.random.default_rng(0).integers(0, [1500, 5, 1500], (16_000, 3), np.int32), axis=0)
    graph = Graph(np.random.default_rng(0).permutation(facts), 1500, 5)
    plain = Fold(graph.with_facts(graph.facts[1000:]), graph.with_facts(graph.facts[:1000]))
    visible, hidden, is_new = with_newcomers(plain, Settings())
    lost = plain.visible.facts[~visible.contains(plain.visible.facts)]
    assert is_new[lost[:, ::2]].any(axis=1).all() and 10 < is_new.sum() < 60
    assert visible.degrees[is_new].mean() == pytest.approx(np.mean(KEPT), abs=1.5)
    assert hidden.contains(plain.hidden.facts).all() and not visible.contains(hidden.facts).any()
    assert 0.15 < hidden.contains(lost).mean() < 0.4
    assert pl.Series(hidden.contains(lost)).sum() == len(hidden) - 1000
