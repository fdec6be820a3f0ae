"""Runs written by released versions. They are never regenerated: a new format adds a folder."""

import json
from pathlib import Path

import polars as pl
import pytest

import kbzoo

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda folder: folder.name)
def test_a_released_run_and_its_dataset_open_whole(folder, tmp_path):
    recorded, run = json.loads((folder / "recorded.json").read_text()), kbzoo.open_run(folder / "run")
    assert kbzoo.evaluate(run)["mrr"] == pytest.approx(recorded["mrr"], abs=1e-3)
    answers, expected = kbzoo.predict(run, **recorded["question"]), pl.DataFrame(recorded["answers"])
    assert answers["id"].to_list() == expected["id"].to_list()
    for column in ("score", "probability"):
        assert answers[column].to_list() == pytest.approx(expected[column].to_list(), abs=1e-3)
    assert [piece["text"] for piece in answers["evidence"][0]] == recorded["evidence"]
    refitted = kbzoo.fit(
        run.dataset, start_from=run, epochs=1, evidence=False, export=False, out=tmp_path / "run"
    )
    assert len(refitted.given) == recorded["facts"]
