"""Batches, the loss and the optimiser."""

import gc
import weakref
from collections import Counter

import keras
import numpy as np
import pytest
import tensorflow as tf

import kbzoo
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.training.batches import Batches, NegativeSampler, QueryRows
from kbzoo.src.zoo.training.data import TrainingData
from kbzoo.src.zoo.training.devices import Devices
from kbzoo.src.zoo.training.embeddings import EmbeddingFit
from kbzoo.src.zoo.training.presets import choose_settings
from kbzoo.src.zoo.training.trainer import Objective, Trainer

FACTS = np.unique(np.random.default_rng(0).integers(0, [12, 2, 12], (90, 3), np.int32), axis=0)
GRAPH = Graph(FACTS, 12, 2)


def answered(batch):
    columns = (np.asarray(part) for part in (batch.entity, batch.relation, batch.answers, batch.weights))
    return [(e, r, a) for e, r, answers, weights in zip(*columns, strict=True) for a in answers[weights > 0]]


@pytest.mark.parametrize("width", [1, 4])
def test_each_pass_holds_every_fact_once_in_each_direction_in_a_new_order(width):
    rows = QueryRows(GRAPH, width)
    first, second = (answered(rows.batch(tf.constant(n, tf.int64), rows.count, 0)) for n in (0, 1))
    assert sorted(first) == sorted(second) == sorted(map(tuple, GRAPH.queries()))
    assert first != second


def test_each_answer_of_a_row_comes_first_in_some_pass():
    rows = QueryRows(GRAPH, 4)
    batches = [rows.batch(tf.constant(n, tf.int64), rows.count, 0) for n in range(4)]
    firsts = np.concatenate([np.stack([b.entity, b.relation, b.answers[:, 0]], axis=1) for b in batches])
    assert np.array_equal(np.unique(firsts, axis=0), np.unique(GRAPH.queries(), axis=0))


def test_negatives_are_drawn_as_often_as_their_correction_says():
    sampler, drawn, expected = NegativeSampler(np.arange(1.0, 11), 4, seed=0), Counter(), {}
    for step in range(1000):
        ids, log_expected = (part.numpy() for part in sampler.sample(tf.constant(step, tf.int64), 0))
        drawn.update(ids)
        expected |= dict(zip(ids, np.exp(log_expected), strict=True))
    for entity in range(10):
        assert expected[entity] == pytest.approx(4 * (entity + 1) / 55)
        assert drawn[entity] / 1000 == pytest.approx(expected[entity], abs=0.05)


def test_with_all_entities_as_negatives_loss_and_gradients_are_the_full_softmax_s():
    model = kbzoo.KnowledgeModel(kbzoo.DistMult(4), 12, 2, scale=0.8)
    batches = Batches(QueryRows(GRAPH, 4), None, NegativeSampler(np.ones(12), 99, 0), 16, 0)
    batch = batches.batch(tf.constant(0, tf.int64))
    loss, gradients = Trainer(model, Objective()).gradients(batch)
    entities, relations = variables = [tf.Variable(weight.numpy()) for _, weight in gradients]
    with tf.GradientTape() as tape:
        expected = -sum(
            tf.nn.log_softmax(tf.linalg.matvec(entities, entities[e] * relations[r]))[a]
            for e, r, a in answered(batch["facts"])
        )
    assert float(loss) == pytest.approx(float(expected), rel=1e-5)
    for (sparse, _), dense in zip(gradients, tape.gradient(expected, variables), strict=True):
        assert isinstance(sparse, tf.IndexedSlices)
        np.testing.assert_allclose(tf.convert_to_tensor(sparse), dense, atol=1e-4)


@pytest.mark.parametrize("compiled_above", [0, 10**9])
def test_repeated_rows_are_summed_before_squaring_as_in_the_dense_update(compiled_above, monkeypatch):
    monkeypatch.setattr("kbzoo.src.zoo.models.optimizer.WORTH_COMPILING", compiled_above)
    rng = np.random.default_rng(0)
    expected, squares = rng.normal(size=(6, 3)), np.zeros((6, 3))
    table, optimizer = keras.Variable(np.float32(expected)), kbzoo.RowAdagrad(0.3)
    for _ in range(5):
        rows, values = rng.integers(0, 4, 20), rng.normal(size=(20, 3)).astype(np.float32)
        optimizer.apply_gradients([(tf.IndexedSlices(tf.constant(values), tf.constant(rows), (6, 3)), table)])
        dense = np.zeros((6, 3))
        np.add.at(dense, rows, values)
        squares += dense**2
        expected -= 0.3 * dense / (np.sqrt(squares) + 1e-10)
    np.testing.assert_allclose(table.numpy(), expected, atol=1e-5)


def test_a_table_is_freed_with_its_optimizer(monkeypatch):
    monkeypatch.setattr("kbzoo.src.zoo.models.optimizer.WORTH_COMPILING", 0)
    table = keras.Variable(np.ones((7, 5), np.float32))
    kbzoo.RowAdagrad().apply([tf.IndexedSlices(tf.ones([2, 5]), tf.constant([0, 3]))], [table])
    handle = weakref.ref(table.value.handle)
    del table
    gc.collect()
    assert handle() is None


def test_a_row_pays_the_l2_of_the_steps_that_missed_it():
    table, optimizer = keras.Variable([[2.0], [2.0]]), kbzoo.RowAdagrad(0.0, l2=0.5)
    for row in (0, 0, 1):  # a row that is named twice pays once
        optimizer.apply_gradients(
            [(tf.IndexedSlices(tf.zeros((2, 1)), tf.constant([row, row]), (2, 1)), table)]
        )
    # The gradient of 0.5 w² is 2: twice for the first row, and three steps' worth at once for the second.
    assert optimizer.squares[0].numpy().ravel().tolist() == [2**2 + 2**2, 6**2]


def test_a_whole_number_is_a_learning_rate(clubs_dataset):
    data = TrainingData.of(clubs_dataset)
    fit = EmbeddingFit(data, choose_settings(data, {"learning_rate": 1}), Devices())
    assert float(fit.trainer.optimizer.learning_rate) == 1


def test_a_brief_budget_drops_the_relation_loss_of_a_dense_graph(make_data):
    facts = np.random.default_rng(0).integers(0, [3000, 200, 3000], (100_000, 3), np.int32)
    data = make_data(facts, 3000, 200)
    assert [choose_settings(data, {"time": time}).relation_weight for time in (5, 100, None)] == [0, 1, 1]
