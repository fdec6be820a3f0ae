"""What a GPU would be given, going by the traced graphs and TensorFlow's list of kernels."""

from functools import cache

import pytest
import tensorflow as tf
from tensorflow.python.eager.context import context
from tensorflow.python.eager.polymorphic_function.concrete_function import ConcreteFunction
from tensorflow.python.framework import kernels

import kbzoo
from kbzoo.src.zoo import batching
from kbzoo.src.zoo.arrays import constant, on_host, read
from kbzoo.src.zoo.batching import IDS
from kbzoo.src.zoo.evaluation.ranks import Ranker
from kbzoo.src.zoo.models.registry import SCORERS
from kbzoo.src.zoo.ranking import featurizer, search
from kbzoo.src.zoo.serving.signatures import Signatures
from kbzoo.src.zoo.training.data import TrainingData
from kbzoo.src.zoo.training.devices import Devices
from kbzoo.src.zoo.training.embeddings import EmbeddingFit
from kbzoo.src.zoo.training.presets import choose_settings

assert kbzoo.fit  # starts TensorFlow as a fit would
VIEWS = ("ReadVariableOp", "Identity", "Reshape")
CALLS = ("PartitionedCall", "StatefulPartitionedCall")
BODIES = {
    "While": ["body"],
    "StatelessWhile": ["body"],
    "If": ["then_branch"],
    "StatelessIf": ["then_branch"],
}


def unpinned(graph, tables):
    """Each op that is not held to the CPU, and whether it takes one of the host's `tables` whole."""
    tables = set(tables)
    for op in graph.get_operations():
        takes = [tensor.name in tables for tensor in op.inputs]
        if op.type in VIEWS and takes[0]:
            tables.add(op.outputs[0].name)
        elif "CPU" in op.device:
            continue
        elif op.type in CALLS or op.type in BODIES:
            inner = graph._get_function(op.get_attr(*BODIES.get(op.type, ["f"])).name).graph
            passed = takes[len(takes) - len(inner.inputs) :]
            yield from unpinned(
                inner, (t.name for t, is_table in zip(inner.inputs, passed, strict=True) if is_table)
            )
        else:
            yield op, any(takes)


def ops_of(function):
    on_the_host = {id(variable.handle) for variable in function.variables if variable.name == "table:0"}
    captures = function.graph.captures
    return list(
        unpinned(function.graph, (inner.name for outer, inner in captures if id(outer) in on_the_host))
    )


@cache
def gpu_kernels(op_type):
    return [k for k in kernels.get_registered_kernels_for_op(op_type).kernel if k.device_type != "CPU"]


def has_gpu_kernel(op):
    attributes = op.node_def.attr
    return any(
        all(
            attributes[limit.name].type in limit.allowed_values.list.type
            for limit in kernel.constraint
            if limit.allowed_values.list.type
        )
        for kernel in gpu_kernels(op.type)
        if kernel.device_type in ("GPU", "DEFAULT")
    )


def without_kernels(ops):
    """Strings are always on the host."""
    numeric = (op for op, _ in ops if all(t.dtype != tf.string for t in (*op.inputs, *op.outputs)))
    return {(op.type, *(t.dtype.name for t in op.inputs)) for op in numeric if not has_gpu_kernel(op)}


needs_kernels = pytest.mark.skipif(not tf.test.is_built_with_cuda(), reason="this build lists no GPU kernels")


@needs_kernels
def test_the_checks_find_a_copied_table_and_a_missing_dtype():
    table = constant(tf.range(9, dtype=tf.int32))

    def look_up(ids):
        return tf.gather(read(table), ids), tf.cumsum(tf.cast(ids, tf.uint8))

    free, pinned = (ops_of(tf.function(f).get_concrete_function(IDS)) for f in (look_up, on_host()(look_up)))
    assert [op.type for op, copies in free if copies] == ["GatherV2"]
    assert without_kernels(free) == {("Cumsum", "uint8", "int32")}
    assert not any(copies for _, copies in pinned) and not without_kernels(pinned)


@needs_kernels
@pytest.mark.parametrize("model", SCORERS)
def test_every_op_of_training_and_validation_has_a_gpu_kernel_for_its_dtypes(model, example_dataset):
    data = TrainingData.of(example_dataset)
    fit = EmbeddingFit(data, choose_settings(data, {"model": model, "contexts": "uniform"}), Devices())
    step = tf.function(fit.trainer.train_step, autograph=False)
    ops = ops_of(step.get_concrete_function(fit.batches.dataset().element_spec))
    ops += ops_of(Ranker(fit.result.score, data.graph).rank.get_concrete_function(IDS, IDS, IDS))
    assert "ResourceScatterAdd" in {op.type for op, _ in ops}
    assert without_kernels(ops) == set()
    assert not any(copies for _, copies in ops)


@needs_kernels
def test_no_signature_copies_a_table_to_the_gpu_or_lacks_a_kernel_there(example_run):
    ops = [
        op for function in Signatures(example_run, 10, False, True).all().values() for op in ops_of(function)
    ]
    assert {"MatMul", "TopKV2"} <= {op.type for op, _ in ops}
    assert [(op.name, op.inputs[0].dtype.name) for op, copies in ops if copies] == []
    assert without_kernels(ops) == set()


@needs_kernels
@pytest.mark.slow
def test_no_stage_of_a_fit_with_a_reader_and_a_search_copies_a_table_or_lacks_a_kernel(
    example_dataset, write_checkpoint, tmp_path, monkeypatch
):
    monkeypatch.setenv("KBZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(batching, "WORTH_TRACING", 0)
    monkeypatch.setattr(featurizer, "SEARCHED_FROM", 10)
    for name, value in {"HUBS": 32, "BLOCK": 16, "PROBES": 2}.items():
        monkeypatch.setattr(search, name, value)
    called, call = {}, ConcreteFunction._call_flat

    def recorded(function, *arguments, **options):
        if tf.executing_eagerly() and "CPU" not in context().device_name and function not in called:
            called[function] = ops_of(function)
        return call(function, *arguments, **options)

    monkeypatch.setattr(ConcreteFunction, "_call_flat", recorded)
    encoder = write_checkpoint(tmp_path / "bert")
    run = kbzoo.fit(example_dataset, out=tmp_path / "run", export=False, epochs=1, encoder=encoder, walks=16)
    kbzoo.evaluate(run), kbzoo.evaluate(run, protocol="2015"), kbzoo.discover(run)

    assert {"_take_step", "_step", "step", "describe", "rank"} <= {f.graph.name for f in called}
    assert [(f.graph.name, op.name) for f, ops in called.items() for op, copies in ops if copies] == []
    assert {f.graph.name: lacking for f, ops in called.items() if (lacking := without_kernels(ops))} == {}
