import json
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import keras
import numpy as np
import pytest

import kbzoo
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.models.cake_contexts import fit_contexts
from kbzoo.src.zoo.training import memory
from kbzoo.src.zoo.training.presets import choose_settings
from kbzoo.src.zoo.training.warm_start import copy_dataset

QUICK = {"export": False, "evidence": False, "epochs": 12, "dimension": 32}


@pytest.fixture(scope="module")
def plain(clubs_dataset, tmp_path_factory):
    return kbzoo.fit(clubs_dataset, out=tmp_path_factory.mktemp("plain") / "run", **QUICK)


def same_weights(one, other):
    return all(map(np.array_equal, one.model.get_weights(), other.model.get_weights(), strict=True))


def test_a_seed_repeats_exactly_and_another_does_not(plain, clubs_dataset, tmp_path):
    assert same_weights(plain, kbzoo.fit(clubs_dataset, out=tmp_path / "same", **QUICK))
    assert not same_weights(plain, kbzoo.fit(clubs_dataset, out=tmp_path / "other", seed=1, **QUICK))


def test_mixed_precision_keeps_accuracy(plain, clubs_dataset, tmp_path):
    mixed = kbzoo.fit(clubs_dataset, out=tmp_path / "run", mixed_precision=True, **QUICK)
    assert not same_weights(plain, mixed)
    assert kbzoo.evaluate(mixed)["mrr"] == pytest.approx(kbzoo.evaluate(plain)["mrr"], abs=0.04)


def test_a_moved_run_gives_the_figures_that_the_fit_ended_with(example_run, tmp_path):
    shutil.copytree(example_run.folder, tmp_path / "moved")
    assert kbzoo.evaluate(tmp_path / "moved") == kbzoo.evaluate(example_run)


def test_a_fit_that_goes_wrong_ends_early_and_learns_its_fold_from_the_best_weights(
    clubs_dataset, tmp_path, monkeypatch
):
    monkeypatch.setattr("kbzoo.src.zoo.training.stages.JOINS_LATE", 0)  # so that the fold joins late

    class Sabotage(keras.callbacks.Callback):
        def on_epoch_begin(self, epoch, logs=None):
            if epoch >= 12:
                table = self.model.model.entities.vectors
                table.assign(np.random.default_rng(epoch).normal(size=table.shape))

    run = kbzoo.fit(
        clubs_dataset, out=tmp_path / "run", callbacks=[Sabotage()], patience=2, **QUICK | {"epochs": 24}
    )
    marks = [mark["valid_mrr"] for mark in run.record["history"]]
    assert max(marks[6:8]) < 0.3 < min(*marks[8:], kbzoo.evaluate(run, split="valid")["mrr"])


def test_a_loss_that_is_not_finite_stops_the_fit_and_leaves_no_run(clubs_dataset, tmp_path):
    with pytest.raises(kbzoo.KbzooError, match=r"the loss became (nan|inf).*learning_rate"):
        kbzoo.fit(clubs_dataset, out=tmp_path / "run", learning_rate=1e30, **QUICK)
    assert not (tmp_path / "run").exists()


def test_a_time_budget_runs_the_whole_schedule(clubs_dataset, tmp_path):
    run = kbzoo.fit(clubs_dataset, out=tmp_path / "run", export=False, evidence=False, time=2, patience=99)
    assert run.record["history"][-1]["progress"] == 1
    assert run.settings.epochs is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dimention": 8}, "did you mean dimension"),
        ({"dimension": 7}, "dimension must be a multiple of 2"),
        ({"epochs": 0}, "epochs must be greater than 0"),
        ({"tau": float("nan")}, "tau must be a finite number"),
        ({"kappa": 0.1}, "complex has no kappa"),
        ({"text": "con"}, "did you mean conv"),
        ({"model": "complx"}, "did you mean complex"),
        ({"strategy": "mirror"}, "did you mean mirrored"),
        ({"epochs": 1, "time": 1}, "not both"),
        ({"model": "distmult+nope"}, "unknown model 'nope'"),
        ({"text": "conv"}, "this dataset has none"),
        ({"dimension": 10**9}, r"needs about .* GB .* dimension \d+ would fit"),
        ({"device": "gpu:99"}, "device must be one of"),
    ],
)
def test_bad_settings_are_refused_by_name(clubs_dataset, tmp_path, settings, message):
    with pytest.raises(kbzoo.KbzooError, match=message):
        kbzoo.fit(clubs_dataset, out=tmp_path / "run", **settings)


def test_the_memory_check_counts_the_evidence_that_follows_training(clubs_dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "EVIDENCE_BYTES", 1e12)
    with pytest.raises(kbzoo.KbzooError, match="dimension 16 would fit with graph_evidence=false"):
        kbzoo.fit(clubs_dataset, out=tmp_path / "run", dimension=16)


def test_out_never_replaces_a_folder_of_the_users(clubs_dataset, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(kbzoo.KbzooError, match="not a kbzoo run"):
        kbzoo.fit(clubs_dataset, out=tmp_path, **QUICK)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_damaged_or_newer_run_is_named_as_such(plain, tmp_path):
    damaged, newer = (shutil.copytree(plain.folder, tmp_path / name) for name in ("damaged", "newer"))
    (damaged / "weights/0.npy").write_bytes(b"cut short")
    (newer / "manifest.json").write_text(json.dumps(plain.record | {"version": 99}))
    for folder, message in ((damaged, "is damaged"), (newer, "newer kbzoo")):
        with pytest.raises(kbzoo.KbzooError, match=message):
            kbzoo.evaluate(folder)


@pytest.mark.parametrize(
    "edit",
    [
        lambda record: record.pop("sizes"),
        lambda record: record["settings"].update(note="mine"),
        lambda record: record["settings"].update(dimension=64),
    ],
)
def test_an_edited_manifest_is_named_as_the_cause(plain, tmp_path, edit):
    manifest = shutil.copytree(plain.folder, tmp_path / "run") / "manifest.json"
    record = json.loads(manifest.read_text())
    edit(record)
    manifest.write_text(json.dumps(record))
    with pytest.raises(kbzoo.KbzooError, match=r"manifest\.json does not describe it"):
        kbzoo.evaluate(tmp_path / "run")


class CtrlC(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        signal.raise_signal(signal.SIGINT)


def test_ctrl_c_leaves_a_finished_run_in_its_place(plain, clubs_dataset, tmp_path):
    good = shutil.copytree(plain.folder, tmp_path / "good")
    with pytest.raises(KeyboardInterrupt):
        kbzoo.fit(clubs_dataset, out=good, callbacks=[CtrlC()], **QUICK)
    assert kbzoo.open_run(good).record == plain.record
    assert list(tmp_path.glob(".kbzoo-checkpoints/*.npz"))


def test_a_partial_run_is_never_the_default_and_says_what_it_is(
    plain, clubs_dataset, tmp_path, monkeypatch, caplog
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        kbzoo.fit(clubs_dataset, callbacks=[CtrlC()], **QUICK)
    with pytest.raises(kbzoo.KbzooError, match="no finished run"):
        kbzoo.open_run()
    older = shutil.copytree(plain.folder, Path("runs/older/1"))
    assert kbzoo.open_run().folder == older
    caplog.clear()
    partial = kbzoo.open_run("runs/dataset-complex/1")
    assert partial.record["partial"] and "partial=True" in repr(partial) and "partial run" in caplog.text
    caplog.clear()
    assert json.loads((kbzoo.export(partial) / "assets.extra/manifest.json").read_text())["partial"]
    assert "partial run" in caplog.text


def test_a_fit_suits_a_program_with_its_own_keras_habits(plain, clubs_dataset, tmp_path):
    """NumPy's numbers, one mirrored device, a float16 policy, and EarlyStopping on the loss."""
    settings = QUICK | {"dimension": np.int64(32), "evidence": np.False_, "strategy": "mirrored"}
    history, stopping = keras.callbacks.History(), keras.callbacks.EarlyStopping("loss", patience=3)
    keras.config.set_dtype_policy("mixed_float16")
    try:
        kbzoo.fit(clubs_dataset, out=tmp_path / "run", callbacks=[history, stopping], **settings)
        assert same_weights(plain, kbzoo.open_run(tmp_path / "run"))
        assert keras.config.dtype_policy().name == "mixed_float16"
    finally:
        keras.config.set_dtype_policy("float32")
    assert history.history["loss"][0] > history.history["loss"][-1] > 0


@pytest.mark.slow
def test_all_facts_gives_a_run_that_predicts_and_leaves_nothing_to_measure_on(example_dataset, tmp_path):
    run = kbzoo.fit(example_dataset, out=tmp_path / "run", all_facts=True, export=False, epochs=4)
    assert len(run.dataset.triples("train")) == sum(example_dataset.summary["triples"].values())
    best = kbzoo.predict(tmp_path / "run", subject="Marie Curie", relation="born_in").row(0, named=True)
    assert best["id"] == "Warsaw"
    assert best["probability"] > 0.1
    with pytest.raises(kbzoo.KbzooError, match="fitted on all facts"):
        kbzoo.evaluate(run)


def test_a_fit_from_an_earlier_run_matches_by_name_and_holds_out_nothing_it_saw(
    plain, make_dataset, clubs, tmp_path
):
    new = [("aaa", "a-first-relation", "p1"), ("aaa", "city", "city1")]  # these shift every row number
    grown = make_dataset(train=[*clubs[150:], *new], valid=clubs[:60], test=clubs[60:150])
    run = kbzoo.fit(
        grown,
        out=tmp_path / "run",
        start_from=plain,
        export=False,
        evidence=False,
        epochs=1,
        learning_rate=1e-9,
    )
    assert run.dataset.summary["triples"]["test"] == 60
    for name in ("p7", "sport3"):
        old, now = (r.model.entities.vectors[r.entities["id"].index_of(name)] for r in (plain, run))
        np.testing.assert_allclose(now, old, atol=1e-6)
    assert kbzoo.evaluate(run)["mrr"] == pytest.approx(kbzoo.evaluate(plain)["mrr"], abs=0.02)


@pytest.mark.slow
def test_a_fit_from_a_run_of_f_keeps_the_vectors_of_its_pairs(clubs_dataset, make_dataset, clubs, tmp_path):
    settings = QUICK | {"model": "f+cake", "contexts": "uniform", "epochs": 1}
    first = kbzoo.fit(clubs_dataset, out=tmp_path / "first", **settings)
    grown = make_dataset(kb=[("aaa", "city", "city1"), *clubs[120:]])
    second = kbzoo.fit(grown, out=tmp_path / "second", start_from=first, learning_rate=1e-9, **settings)
    old, new = (run.model.scorer.parts[0].pairs.vectors.numpy() for run in (first, second))
    np.testing.assert_allclose(new[-len(old) :], old, atol=1e-6)  # the new entity's pair comes first


def test_a_fact_that_moves_to_train_takes_its_mirror_along(make_dataset, tmp_path):
    dataset = make_dataset(
        train=[("a", "r", "c")], valid=[("b", "r", "c")], test=[("a", "r", "b"), ("b", "r", "a")]
    )
    earlier = SimpleNamespace(dataset=dataset, graph=SimpleNamespace(facts=dataset.triples("test")[:1]))
    copy = copy_dataset(dataset, tmp_path / "copy", earlier, all_facts=False)
    assert copy.summary["triples"] == {"train": 3, "valid": 1, "test": 0}


@pytest.mark.slow
def test_tensorboard_gets_the_loss_and_the_validation_figure(clubs_dataset, tmp_path):
    kbzoo.fit(clubs_dataset, out=tmp_path / "run", tensorboard=tmp_path / "logs", **QUICK | {"epochs": 2})
    logged = b"".join(file.read_bytes() for file in (tmp_path / "logs").rglob("events.*"))
    assert b"epoch_loss" in logged
    assert b"epoch_mrr" in logged


def test_without_tensorboard_the_error_gives_its_install_line(clubs_dataset, tmp_path, monkeypatch):
    monkeypatch.setattr("kbzoo.src.zoo.training.fit.find_spec", lambda name: None)
    with pytest.raises(kbzoo.KbzooError, match=r'pip install "\.\[tensorboard\]"'):
        kbzoo.fit(clubs_dataset, out=tmp_path / "run", tensorboard=tmp_path / "logs", **QUICK)


@pytest.mark.parametrize(("shift", "text"), [(0, "conv"), (7, "none")])
def test_text_is_trained_on_only_if_it_agrees_with_the_facts_more_than_chance(make_data, shift, text):
    facts = np.random.default_rng(0).integers(0, [100, 1, 100], (2000, 3), np.int32)
    paths = np.column_stack([facts[:, :2], (facts[:, 2] + shift) % 100])
    data = make_data(facts, 100, 1, paths)
    assert choose_settings(data, {}).text == text


def test_a_million_entities_get_a_table_that_fits(make_data):
    facts = np.random.default_rng(0).integers(0, [10**6, 20, 10**6], (10**5, 3), np.int32)
    data = make_data(facts, 10**6, 20)
    assert choose_settings(data, {}).dimension == 128


@pytest.mark.parametrize("count", [2, "hdp"])
def test_contexts_tell_two_communities_apart_past_an_entity_without_facts(count):
    facts = np.array([(s, group, o) for group in (0, 1) for s, o in np.ndindex(10, 10)], np.int32)
    facts[:, ::2] += 1 + 10 * facts[:, 1:2]  # entity 0 has no facts
    contexts = fit_contexts(Graph(facts, 21, 2), count, seed=0)
    np.testing.assert_allclose(contexts.mixtures.sum(axis=1), 1, rtol=1e-5)
    assert np.ptp(contexts.mixtures[0]) == 0
    favourite = contexts.mixtures.argmax(axis=1)
    assert set(favourite[1:11]).isdisjoint(favourite[11:])
    np.testing.assert_array_equal(
        contexts.mixtures, fit_contexts(Graph(facts, 21, 2), count, seed=0).mixtures
    )
