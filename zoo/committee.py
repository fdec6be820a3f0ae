"""A small network over features, fitted on few facts without being judged on them."""

from collections.abc import Callable, Mapping

import keras
import numpy as np
import tensorflow as tf

from kbzoo.src.zoo.keyset import constant, read

MEMBERS = 4
HIDDEN = 32
BATCH = 128
RATE = 0.012
PASSES, MOST_STEPS = 20, 1500
# The precision of each weight's Gaussian prior, whose pull fades as the rows grow in number.
DECAY = {"hidden": 5.0, "bias": 0.0, "relation": 5.0, "output": 5.0, "linear": 2.0, "offset": 0.0}

Weights = Mapping[str, tf.Tensor]
# (outputs [B, C, members], rows of the batch) -> losses [B, members]
Loss = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


def _outputs(weights: Weights, features: tf.Tensor, relation: tf.Tensor) -> tf.Tensor:
    """`[B, C, members]` from `[B, C, F]` features and `[B]` relations: a linear term and one hidden layer."""
    shape = tf.shape(features)
    flat = tf.reshape(features, [-1, features.shape[-1]]) - weights["mean"]
    hidden = tf.reshape(tf.matmul(flat, weights["hidden"]), [shape[0], shape[1], MEMBERS * HIDDEN])
    hidden = tf.nn.relu(hidden + (weights["bias"] + tf.gather(weights["relation"], relation))[:, None])
    membership = np.repeat(np.eye(MEMBERS, dtype=np.float32), HIDDEN, axis=0)
    outputs = tf.matmul(tf.reshape(hidden, [-1, MEMBERS * HIDDEN]), weights["output"] * membership)
    outputs += tf.matmul(flat, weights["linear"]) + weights["offset"]
    return tf.reshape(outputs, [shape[0], shape[1], MEMBERS])


class Committee:
    """The mean of `MEMBERS` networks. A relation shifts their hidden units, and starts from no shift."""

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.weights = {name: constant(values) for name, values in arrays.items()}

    def __call__(self, features: tf.Tensor, relation: tf.Tensor) -> tf.Tensor:
        weights = {name: read(variable) for name, variable in self.weights.items()}
        return tf.reduce_mean(_outputs(weights, features, relation), axis=-1)


def fit_committee(
    features: np.ndarray,
    relation: np.ndarray,
    relation_count: int,
    fact: np.ndarray,
    loss: Loss,
    seed: int,
    most_steps: int = MOST_STEPS,
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Fit each member without the rows of one fold of `fact`.

    Returns the weights, and each row's `[C]` outputs from the member that never saw it.
    """
    rng, (count, _, width) = np.random.default_rng(seed), features.shape
    sample = features[:: max(count // 2000, 1)].reshape(-1, width).astype(np.float32)
    mean, scale = sample.mean(axis=0), 1 / np.maximum(sample.std(axis=0), 0.5)[:, None]
    shapes = {
        "hidden": (width, MEMBERS * HIDDEN),
        "bias": (MEMBERS * HIDDEN,),
        "relation": (relation_count, MEMBERS * HIDDEN),
        "output": (MEMBERS * HIDDEN, 1),
        "linear": (width, MEMBERS),
        "offset": (MEMBERS,),
    }
    sizes = [int(np.prod(shape)) for shape in shapes.values()]
    start = np.zeros(sum(sizes), np.float32)
    start[: sizes[0]] = rng.normal(0, width**-0.5, sizes[0])
    pull = np.repeat([DECAY[name] / count for name in shapes], sizes).astype(np.float32)

    def unpack(flat: tf.Tensor) -> dict[str, tf.Tensor]:
        parts = zip(shapes.items(), tf.split(flat, sizes), strict=True)
        weights = {name: tf.reshape(part, shape) for (name, shape), part in parts}
        scaled = {name: weights[name] * scale for name in ("hidden", "linear")}
        return {**weights, **scaled, "mean": tf.constant(mean)}

    data, relations = tf.constant(features), tf.constant(relation)
    unseen = tf.one_hot(fact % MEMBERS, MEMBERS)

    steps, flat = int(np.clip(PASSES * count / BATCH, 150, most_steps)), keras.Variable(start)
    optimizer = keras.optimizers.Adam(
        keras.optimizers.schedules.PolynomialDecay(RATE, steps, 0.0), beta_2=0.99
    )
    optimizer.build([flat])

    def outputs(rows: tf.Tensor) -> tf.Tensor:
        return _outputs(
            unpack(read(flat)), tf.cast(tf.gather(data, rows), tf.float32), tf.gather(relations, rows)
        )

    def descend(step: tf.Tensor) -> tuple[tf.Tensor]:
        rows = tf.gather(batches, step)
        with tf.GradientTape() as tape:
            total = tf.reduce_sum(loss(outputs(rows), rows) * (1 - tf.gather(unseen, rows))) / BATCH
        optimizer.apply([tape.gradient(total, flat.value) + pull * read(flat)], [flat])
        return (step + 1,)

    batches = tf.constant(rng.integers(0, count, (steps, BATCH)))
    tf.function(
        lambda: tf.while_loop(lambda step: step < steps, descend, (0,), parallel_iterations=1),
        autograph=False,
    )()
    slices = count * features.shape[1] // 32_768 + 1
    held_out = [
        tf.reduce_sum(outputs(rows) * tf.gather(unseen, rows)[:, None], axis=-1)
        for rows in np.array_split(np.arange(count), slices)
    ]
    return {name: value.numpy() for name, value in unpack(read(flat)).items()}, np.concatenate(held_out)
