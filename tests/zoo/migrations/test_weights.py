"""Tiny runs of format 1, each beside the scores that its own release gave. They are never regenerated."""

import tarfile
from pathlib import Path

import numpy as np
import pytest

import kbzoo

ARCHIVE = Path(__file__).with_name("format_1_models.tar.xz")
RUNS = [
    "f-conv-tuned",
    "cake-basic-tuned",
    "cake-none-paper",
    "f+e+distmult-conv-paper",
    "cake+f+transh-basic-tuned",
    "rotate-none-tuned",
    "complex+transe-conv-tuned",
]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format_1")
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize("name", RUNS)
def test_a_model_of_format_1_gives_the_scores_that_it_gave(stored, name):
    model, recorded = kbzoo.open_run(stored / name).model, np.load(stored / f"{name}.npz")
    entity, relation = np.int32(list(np.ndindex(6, 4))).T
    np.testing.assert_allclose(model.score(entity, relation), recorded["facts"], atol=1e-4, rtol=1e-5)
    if "-none-" not in name:
        scores = model.score_path(entity, np.int32([[2, 3, 1]] * 24), relation >= 2)
        np.testing.assert_allclose(scores, recorded["paths"], atol=1e-4, rtol=1e-5)
