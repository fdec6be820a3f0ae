import json
import shutil
import sys
import tomllib
from types import SimpleNamespace

import polars as pl
import pytest
from click.testing import CliRunner

import cli
import kbzoo
from kbzoo.src.zoo.settings import Settings
from kbzoo.src.zoo.training import tune as tuning
from kbzoo.src.zoo.training.data import TrainingData
from kbzoo.src.zoo.training.presets import choose_settings
from kbzoo.src.zoo.training.tune_files import open_study

FIXED = {"epochs": 2, "dimension": 16, "evidence": False}


@pytest.fixture(scope="module")
def found(clubs_dataset, tmp_path_factory):
    return kbzoo.tune(
        clubs_dataset, time=600, trials=2, out=tmp_path_factory.mktemp("tune") / "t.toml", **FIXED
    )


@pytest.fixture
def scripted(monkeypatch):
    """Replaces training: each fit has 12 steps of a second, and takes its validation MRR from the list."""
    mrrs, clock = [], SimpleNamespace(now=0.0)

    class Fit:
        def __init__(self, data, settings, devices):
            self.validation, self.mrr = SimpleNamespace(history=[]), mrrs.pop(0)

        def run(self, callbacks):
            if self.mrr is None:
                raise kbzoo.KbzooError("the loss became nan")
            (callback,), model = callbacks, SimpleNamespace(stop_training=False)
            callback.set_model(model)
            callback.set_params({"steps": 10})
            while not model.stop_training:
                clock.now += 1
                self.validation.history.append({"valid_mrr": self.mrr})
                model.stop_training = len(self.validation.history) == 12
                callback.on_train_batch_end(0)

    monkeypatch.setattr(tuning, "EmbeddingFit", Fit)
    monkeypatch.setattr(tuning, "monotonic", lambda: clock.now)
    return mrrs


def test_the_first_trial_is_the_preset_and_fixed_settings_are_not_searched(found, clubs_dataset):
    preset = choose_settings(TrainingData.of(clubs_dataset), FIXED)
    first = found.trials.drop("trial", "state", "valid_mrr").row(0, named=True)
    assert first == {name: getattr(preset, name) for name in first}
    assert "learning_rate" in first and "dimension" not in first
    assert found.valid_mrr == found.trials["valid_mrr"].max() >= found.preset_mrr


def test_fit_takes_the_file_and_uses_its_settings(found, clubs_dataset, tmp_path):
    options = [f"--config={found.file}", f"--out={tmp_path / 'run'}", "--no-export"]
    assert CliRunner().invoke(cli.main, ["fit", str(clubs_dataset.folder), *options]).exit_code == 0
    assert found.settings.items() <= kbzoo.open_run(tmp_path / "run").record["settings"].items()


def test_the_command_resumes_from_the_journal_whatever_the_test_facts(
    found, make_dataset, clubs, scripted, tmp_path
):
    folder = shutil.copytree(found.file.parent, tmp_path / "moved")
    dataset = make_dataset(train=clubs[120:], valid=clubs[:60], test=clubs[60:70])
    scripted.append(1.0)
    options = ["--time=600", "--trials=1", f"--out={folder / 't.toml'}", "--json"]
    options += [f"--set={name}={value}" for name, value in FIXED.items()]
    report = json.loads(CliRunner().invoke(cli.main, ["tune", str(dataset.folder), *options]).stdout)
    assert report["trials"][:2] == found.trials.to_dicts()
    assert (len(report["trials"]), report["valid_mrr"]) == (3, 1.0)
    assert tomllib.loads((folder / "t.toml").read_text()) == report["settings"]


def test_other_fixed_settings_start_another_search(clubs_dataset, scripted, tmp_path):
    scripted += [0.9, 0.2]
    for epochs in (1, 2):
        found = kbzoo.tune(clubs_dataset, time=600, trials=1, out=tmp_path / "t.toml", epochs=epochs)
    assert found.trials["valid_mrr"].to_list() == [0.2]


def test_trials_that_lag_or_diverge_are_pruned_and_the_deadline_ends_the_last(
    clubs_dataset, scripted, tmp_path
):
    scripted += [0.5, 0.6, 0.1, None, 0.7, 0.9]  # 12 + 12 + 4 + 0 + 12 seconds, which leaves 5 for the last
    found = kbzoo.tune(clubs_dataset, time=45, out=tmp_path / "t.toml", epochs=1)
    assert found.trials["state"].to_list() == ["complete", "complete", "pruned", "pruned", "complete"]
    assert (found.valid_mrr, found.preset_mrr, scripted) == (0.7, 0.5, [])
    best = found.trials.filter(pl.col("trial") == 4).drop("trial", "state", "valid_mrr").row(0, named=True)
    assert found.settings == {"model": "complex", "epochs": 1, **best}


def test_trials_are_shortened_to_the_budget_but_the_fit_is_not(clubs_dataset, scripted, tmp_path):
    scripted += [0.0, 0.5]  # an epoch takes 10 seconds, and a trial gets a sixth of 200
    found = kbzoo.tune(clubs_dataset, time=200, trials=1, out=tmp_path / "t.toml")
    assert "after 3 epochs" in found.file.read_text() and "epochs" not in found.settings


def test_a_preset_trial_that_ran_out_of_time_is_tried_again(clubs_dataset, scripted, tmp_path):
    scripted += [0.5, 0.5]
    with pytest.raises(kbzoo.KbzooError, match="longer --time"):
        kbzoo.tune(clubs_dataset, time=5, out=tmp_path / "t.toml", epochs=1)
    found = kbzoo.tune(clubs_dataset, time=60, trials=1, out=tmp_path / "t.toml", epochs=1)
    preset = choose_settings(TrainingData.of(clubs_dataset), {"epochs": 1})
    assert found.settings == {name: getattr(preset, name) for name in found.settings}


def test_a_preset_that_diverges_late_has_no_mrr(clubs_dataset, scripted, tmp_path, monkeypatch):
    class Diverging(tuning.EmbeddingFit):
        def run(self, callbacks):
            super().run(callbacks)
            if self.mrr == 0.9:
                raise kbzoo.KbzooError("the loss became nan")

    monkeypatch.setattr(tuning, "EmbeddingFit", Diverging)
    scripted += [0.9, 0.5]
    found = kbzoo.tune(clubs_dataset, time=600, trials=2, out=tmp_path / "t.toml", epochs=1)
    assert (found.preset_mrr, found.valid_mrr) == (None, 0.5)


@pytest.mark.slow
def test_a_killed_trial_steers_the_search_no_more_than_one_out_of_time(clubs_dataset, scripted, tmp_path):
    def search(name, seconds, mrrs):
        scripted[:] = mrrs
        return kbzoo.tune(clubs_dataset, time=seconds, trials=len(mrrs), out=tmp_path / name, epochs=1)

    earlier, later = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6], [0.7, 0.8, 0.9]
    for name in ("killed.toml", "late.toml"):
        search(name, 600, earlier)
    search("late.toml", 1, [0.6])
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(tuning.EmbeddingFit, "run", lambda *_: sys.exit())
        search("killed.toml", 600, [0.6])
    assert search("killed.toml", 600, later).trials.rows() == search("late.toml", 600, later).trials.rows()


def test_terms_that_a_model_lacks_are_not_searched():
    space = tuning.search_space(Settings(model="rotate", dimension=64, learning_rate=0.123), {"negatives": 8})
    assert space.keys() == {"learning_rate", "negative_power", "dimension", "batch_size"}
    assert space["dimension"] == [32, 64, 128] and 0.123 in space["learning_rate"]


def test_files_that_tune_did_not_write_stay(found, clubs_dataset, tmp_path):
    files = {
        "mine.toml": "dimension = 8\n",
        "edited.toml": found.file.read_text() + "patience = 9\n",
        "notes.trials.jsonl": '{"mine": true}\n',
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)
        with pytest.raises(kbzoo.KbzooError, match="not a kbzoo tuning file"):
            kbzoo.tune(clubs_dataset, time=600, trials=1, out=tmp_path / f"{name.split('.')[0]}.toml")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_mistakes_are_explained(clubs_dataset, make_dataset, clubs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(kbzoo.KbzooError, match="time must be greater than 0"):
        kbzoo.tune(clubs_dataset, time=0)
    with pytest.raises(kbzoo.KbzooError, match="validation facts"):
        kbzoo.tune(make_dataset(train=clubs[:3]), time=1)
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(kbzoo.KbzooError, match=r'pip install "\.\[tune\]"'):
        kbzoo.tune(clubs_dataset, time=1)


def test_the_lock_of_a_killed_search_is_not_waited_for(tmp_path, monkeypatch):
    (tmp_path / "tuned.trials.jsonl.lock").symlink_to("gone")  # as Optuna's own lock leaves it
    monkeypatch.setattr("os.symlink", lambda *arguments: pytest.fail("Windows would refuse a link"))
    assert open_study(tmp_path / "tuned.toml", "key", None).ask().number == 0
