import keras
import numpy as np
import pytest

import kbzoo
from kbzoo.src.zoo.models.registry import SCORERS
from kbzoo.src.zoo.training.data import TrainingData
from kbzoo.src.zoo.training.devices import Devices
from kbzoo.src.zoo.training.embeddings import EmbeddingFit


class Shifted(kbzoo.DotProductScorer):
    def query(self, subject, relation):
        return subject * relation + relation

    @classmethod
    def defaults(cls, preset, data):
        return {"patience": 7, "epochs": 1}


def test_a_users_scorer_trains_and_is_needed_to_open_its_run(clubs_dataset, tmp_path):
    kbzoo.register("shifted", Shifted)
    try:
        run = kbzoo.fit(
            clubs_dataset, model="shifted", evidence=False, epochs=10, out=tmp_path / "run", export=False
        )
        assert kbzoo.evaluate(run)["mrr"] > 0.5
        assert (run.settings.patience, run.settings.epochs) == (7, 10)
    finally:
        del SCORERS["shifted"]
    with pytest.raises(kbzoo.KbzooError, match=r"unknown model 'shifted'.*register"):
        kbzoo.evaluate(tmp_path / "run")


class Layered(kbzoo.DotProductScorer):
    """With a rate of almost 1, nothing but the bias reaches the score while dropout is on."""

    def __init__(self, dimension, **options):
        super().__init__(dimension, **options)
        self.dropout = keras.layers.Dropout(1 - 1e-9)
        self.dense = keras.layers.Dense(dimension)

    def query(self, subject, relation):
        return self.dense(self.dropout(subject * relation))


def test_a_scorers_layers_train_with_dropout_and_are_carried_over(clubs_dataset, tmp_path, monkeypatch):
    monkeypatch.setitem(SCORERS, "layered", Layered)
    quick = {"evidence": False, "export": False, "epochs": 1, "n3": 0}
    first = kbzoo.fit(clubs_dataset, model="layered", dimension=8, scale=0.5, out=tmp_path / "first", **quick)
    kernel, bias = first.model.scorer.dense.get_weights()
    assert np.abs(bias).max() > 0.01
    assert np.ptp(first.model.score(np.int32([0, 1]), np.int32([0, 0])), axis=0).max() > 0, (
        "dropout is off outside training"
    )
    untrained = EmbeddingFit(TrainingData.of(clubs_dataset), first.settings, Devices()).model
    np.testing.assert_array_equal(kernel, untrained.scorer.dense.kernel)
    second = kbzoo.fit(clubs_dataset, start_from=first, learning_rate=1e-9, out=tmp_path / "second", **quick)
    np.testing.assert_allclose(second.model.scorer.dense.bias, bias, atol=1e-6)


def test_a_model_can_be_compiled_and_fitted_as_any_keras_model():
    model = kbzoo.KnowledgeModel(kbzoo.ComplEx(8), 3, 1, scale=0.3)
    model.compile("adam", keras.losses.BinaryCrossentropy(from_logits=True))
    facts, labels = np.array([[0, 0, 1], [1, 0, 0], [1, 0, 2], [2, 0, 1]]), np.array([1, 0, 1, 0])
    model.fit(np.tile(facts, (400, 1)), np.tile(labels, 400), batch_size=4, verbose=0)
    assert (model.predict(facts, verbose=0) > 0).tolist() == [True, False, True, False]


def test_entity_vectors_can_come_from_another_encoder():
    class Digits(keras.layers.Layer):
        def all(self):
            return self.call(np.arange(100))

        def call(self, ids, training=False):
            return keras.ops.cast(keras.ops.stack([ids // 10, ids % 10], axis=-1), "float32")

    model = kbzoo.KnowledgeModel(kbzoo.DistMult(2), 100, 1, entities=Digits())
    model.relations.vectors.assign(np.ones((2, 2)))
    assert (
        model(np.array([[12, 0, 34]]))[0]
        == model.score(np.array([12]), np.array([0]))[0, 34]
        == 1 * 3 + 2 * 4
    )
