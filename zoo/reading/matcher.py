"""A small network that learns from the facts which descriptions answer which. It needs no entity's own vector."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from kbzoo.src.zoo.graph import Graph

Weights = Mapping[str, Any]
# The weights that have a row for each directed relation.
BY_RELATION = ("shift", "gain", "offset", "likeness")
WIDTH = 256
EPOCHS, STEPS, BATCH_SIZES = 4, (50, 500), (64, 1024)
LEARNING_RATE = 2.5e-3
DROPOUT = 0.15
LIKENESS = 20.0  # the starting weight of the cosine


def as_question(weights: Weights, descriptions: tf.Tensor) -> tf.Tensor:
    """`[B, WIDTH]`: the part of `asked` that does not depend on the relation."""
    return tf.matmul(descriptions * descriptions.shape[1] ** 0.5, weights["question"])


def as_answer(weights: Weights, descriptions: tf.Tensor) -> tf.Tensor:
    """`[B, WIDTH]`."""
    scaled = descriptions * descriptions.shape[1] ** 0.5
    return tf.matmul(
        tf.concat([scaled, tf.nn.relu(tf.matmul(scaled, weights["hidden"]))], 1), weights["answer"]
    )


def asked(weights: Weights, question: tf.Tensor, relation: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """A query's score for an answer is the first · `as_answer`, plus the second × their descriptions' cosine."""
    shift, gain, offset, likeness = (tf.gather(tf.identity(weights[name]), relation) for name in BY_RELATION)
    # The factors let these rows, which few queries move, learn faster than the shared weights.
    vector = tf.nn.relu(question + 4 * shift) + 8 * gain * question + 4 * offset
    return vector / WIDTH**0.5, LIKENESS * (1 + 2 * likeness)


def fit_matcher(graph: Graph, descriptions: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    """Learn to tell each query's answer from the other answers of its batch, by their centred `descriptions`."""
    keras.utils.set_random_seed(seed)
    rng, width = np.random.default_rng(seed), descriptions.shape[1]
    start = {name: rng.normal(0, width**-0.5, (width, WIDTH)) for name in ("question", "hidden")}
    start["answer"] = np.zeros((width + WIDTH, WIDTH))
    start |= {
        name: np.zeros((2 * graph.relation_count, 1 if name == "likeness" else WIDTH)) for name in BY_RELATION
    }
    weights = {name: tf.Variable(values, dtype=tf.float32) for name, values in start.items()}
    queries, table = graph.queries(), tf.constant(descriptions)
    size = int(np.clip(EPOCHS * len(queries) / STEPS[0], *BATCH_SIZES))
    steps = int(np.clip(EPOCHS * len(queries) / size, *STEPS))
    optimizer = keras.optimizers.Adam(keras.optimizers.schedules.PolynomialDecay(LEARNING_RATE, steps, 0.0))
    optimizer.build(list(weights.values()))

    @tf.function(autograph=False)
    def step(batch: tf.Tensor) -> None:
        entity, relation, answer = tf.unstack(batch, axis=1)
        own, others = tf.gather(table, entity), tf.gather(table, answer)
        cosines = tf.matmul(own, others, transpose_b=True)
        own, others = tf.nn.dropout(own, DROPOUT), tf.nn.dropout(others, DROPOUT)
        with tf.GradientTape() as tape:
            vector, likeness = asked(weights, as_question(weights, own), relation)
            scores = tf.matmul(vector, as_answer(weights, others), transpose_b=True) + likeness * cosines
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(tf.range(size), scores))
        optimizer.apply(list(map(tf.convert_to_tensor, tape.gradient(loss, list(weights.values())))))

    for rows in np.resize(rng.permutation(len(queries)), (steps if len(queries) else 0, size)):
        step(queries[rows])
    return {name: values.numpy() for name, values in weights.items()}


def for_relations(weights: Weights, rows: np.ndarray) -> dict[str, np.ndarray]:
    """The weights for other directed relations. `rows` has each one's row here, or −1 for one that starts afresh."""
    return {
        name: values[rows] * (rows >= 0)[:, None] if name in BY_RELATION else values
        for name, values in weights.items()
    }
