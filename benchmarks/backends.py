"""Compare the models' losses and gradients between backends and devices: python -m benchmarks.backends FILE

If FILE does not exist, this writes TensorFlow's values to it. If it does, JAX computes them on its default device
and this prints the largest differences. That needs JAX installed beside kbzoo.
"""

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

FILE = Path(sys.argv[1])
os.environ["KERAS_BACKEND"] = "jax" if FILE.exists() else "tensorflow"

from keras import ops  # noqa: E402

from benchmarks.measure import show  # noqa: E402
from kbzoo.src.zoo.models.f import F  # noqa: E402
from kbzoo.src.zoo.models.registry import SCORERS, make_scorer  # noqa: E402
from kbzoo.src.zoo.models.scorer import Candidates, Query, Rows, Scorer  # noqa: E402
from kbzoo.src.zoo.settings import Settings  # noqa: E402
from kbzoo.src.zoo.training import losses  # noqa: E402

QUERIES, ANSWERS, NEGATIVES, DIMENSION, CONTEXTS = 128, 4, 256, 64, 8
CASES = {name: (name, True) for name in (*SCORERS, "e+distmult")} | {
    "cake, the appendix's loss": ("cake", False)
}


def objective(scorer: Scorer, dtype: str, subject: Any, relation: Any, answers: Any, negatives: Any) -> Any:
    """Every loss that the model trains with, on fixed contexts, pairs and masks."""
    rng, row = np.random.default_rng(1), np.arange(QUERIES)

    def uniform(*shape: int) -> Any:
        return ops.convert_to_tensor(rng.random(shape, np.float32))

    # These stand in for the tables that CAKE and F look up, which need TensorFlow.
    cells = ops.convert_to_tensor(np.stack([row, row % ANSWERS], axis=1), "int32")
    asked = uniform(QUERIES, CONTEXTS)
    if isinstance(scorer, F):
        looked_up = {"answers": (cells, answers[:, 0]), "negatives": (cells, subject)}
    else:
        looked_up = {
            "answers": (asked, uniform(QUERIES, ANSWERS, CONTEXTS)),
            "negatives": (asked, uniform(NEGATIVES, CONTEXTS)),
        }
    scorer.look_up = lambda query, candidates: looked_up[candidates.ids]
    rows = Rows(
        Query(subject, relation),
        Candidates(answers, "answers"),
        Candidates(ops.cast(negatives, dtype), "negatives"),
    )
    weights, is_answer = uniform(QUERIES, ANSWERS), uniform(QUERIES, NEGATIVES) < 0.01
    if not getattr(scorer, "stretch", True):
        return scorer.appendix_loss(rows, weights, is_answer, 0.02)
    loss = losses.softmax_loss(scorer, rows, weights, ops.ones_like(weights), is_answer, uniform(NEGATIVES))
    if scorer.interchangeable:
        loss += losses.relation_loss(scorer, rows, weights, ops.arange(QUERIES), relation)
    return loss + 0.05 * losses.n3_penalty(scorer, rows, weights)


def differentiate(function: Callable[..., Any], rows: list[np.ndarray]) -> list[Any]:
    if FILE.exists():
        import jax

        with jax.default_matmul_precision("float32"):
            loss, gradients = jax.jit(jax.value_and_grad(function, range(len(rows))))(*rows)
        return [loss, *gradients]
    import tensorflow as tf

    variables = [tf.Variable(values) for values in rows]
    with tf.GradientTape() as tape:
        loss = function(*map(tf.convert_to_tensor, variables))
    return [loss, *map(tf.convert_to_tensor, tape.gradient(loss, variables, unconnected_gradients="zero"))]


def values(case: str, dtype: str) -> Iterator[tuple[str, np.ndarray]]:
    (model, stretch), rng = CASES[case], np.random.default_rng(0)
    scorer = make_scorer(
        Settings(model, "tuned" if stretch else "paper", dimension=DIMENSION), {"contexts": CONTEXTS}
    )
    scorer.set_weights([rng.normal(0, 0.2, weight.shape) for weight in scorer.weights])
    shapes = (QUERIES, DIMENSION), (QUERIES, scorer.relation_width), (QUERIES, ANSWERS, DIMENSION)
    rows = [rng.normal(0, 0.2, shape).astype(np.float32) for shape in (*shapes, (NEGATIVES, DIMENSION))]
    for number, value in enumerate(differentiate(partial(objective, scorer, dtype), rows)):
        yield f"{case} {number}", np.asarray(value)


def largest_error(case: str, dtype: str) -> str:
    """Of the loss and of each gradient, relative to the norm of TensorFlow's in float32."""
    norm = np.linalg.norm
    with np.load(FILE) as expected:
        errors = [
            norm(value - expected[key]) / (norm(expected[key]) or 1) for key, value in values(case, dtype)
        ]
    return f"{np.max(errors):.0e}"


if __name__ == "__main__":
    if FILE.exists():
        dtypes, device = ("float32", "bfloat16"), ops.ones(1).device.device_kind
        show((device, *dtypes), ((case, *(largest_error(case, dtype) for dtype in dtypes)) for case in CASES))
    else:
        arrays: dict[str, Any] = {key: value for case in CASES for key, value in values(case, "float32")}
        np.savez(FILE, **arrays)
