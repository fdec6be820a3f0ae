"""Runs written by released versions. They are never regenerated: a new format adds a folder."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest

import kbzoo

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda folder: folder.name)
def test_a_released_run_and_its_dataset_open_whole(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("KBZOO_CACHE", str(tmp_path / "cache"))
    recorded, run = json.loads((folder / "recorded.json").read_text()), kbzoo.open_run(folder / "run")
    stored = {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    assert kbzoo.evaluate(run)["mrr"] > recorded["mrr"] - 0.01
    best = kbzoo.predict(run, **recorded["question"]).row(0, named=True)
    assert (best["id"], best["probability"] > 0.1) == (recorded["answers"][0]["id"], True)
    assert [piece["text"] for piece in best["evidence"]] == recorded["evidence"]
    with h5py.File(folder / "run/model.weights.h5") as weights:
        assert np.array_equal(kbzoo.embeddings(run)["vector"].to_numpy(), weights["entities/vars/0"])
    assert kbzoo.evaluate(folder / "run") == kbzoo.evaluate(run)  # from the cache
    refitted = kbzoo.fit(
        run.dataset, start_from=run, epochs=1, evidence=False, export=False, out=tmp_path / "run"
    )
    assert len(refitted.given) == recorded["facts"]
    updated = kbzoo.update(run.dataset, start_from=run, export=False, out=tmp_path / "updated")
    assert kbzoo.predict(updated.folder, **recorded["question"])["id"][0] == best["id"]
    assert stored == {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
