import keras
import numpy as np
import pytest

import kbzoo
from kbzoo.src.zoo.models.registry import SCORERS


class Shifted(kbzoo.DotProductScorer):
    def query(self, subject, relation):
        return subject * relation + relation


def test_a_users_scorer_trains_and_is_needed_to_open_its_run(clubs_dataset, tmp_path):
    kbzoo.register("shifted", Shifted)
    try:
        run = kbzoo.fit(
            clubs_dataset, model="shifted", evidence=False, epochs=10, out=tmp_path / "run", export=False
        )
        assert kbzoo.evaluate(run)["mrr"] > 0.5
    finally:
        del SCORERS["shifted"]
    with pytest.raises(kbzoo.KbzooError, match=r"unknown model 'shifted'.*register"):
        kbzoo.evaluate(tmp_path / "run")


def test_a_model_can_be_compiled_and_fitted_as_any_keras_model():
    model = kbzoo.KnowledgeModel(kbzoo.ComplEx(8), 3, 1, scale=0.3)
    model.compile("adam", keras.losses.BinaryCrossentropy(from_logits=True))
    facts, labels = np.array([[0, 0, 1], [1, 0, 0], [1, 0, 2], [2, 0, 1]]), np.array([1, 0, 1, 0])
    model.fit(np.tile(facts, (400, 1)), np.tile(labels, 400), batch_size=4, verbose=0)
    assert (model.predict(facts, verbose=0) > 0).tolist() == [True, False, True, False]
