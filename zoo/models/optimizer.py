from typing import Any

import keras
import tensorflow as tf

from kbzoo.src.zoo.arrays import read
from kbzoo.src.zoo.models.scorer import Tensor, serializable

WORTH_COMPILING = 200_000  # floats in a gradient of fixed shape


def _step(gradient: Tensor, squares: Tensor, rate: Tensor) -> Tensor:
    return -rate * gradient * tf.math.rsqrt(squares + 1e-20)


def _update(weights: tf.Variable, squares: tf.Variable, rows: Tensor, values: Tensor, rate: Tensor) -> None:
    """A repeated row gets its summed gradient at its first occurrence and zero after, so shapes stay fixed."""
    first = tf.math.unsorted_segment_min(tf.range(tf.size(rows)), rows, weights.shape[0])
    merged = tf.math.unsorted_segment_sum(values, tf.gather(first, rows), tf.size(rows))
    squares.scatter_add(tf.IndexedSlices(tf.square(merged), rows))
    weights.scatter_add(tf.IndexedSlices(_step(merged, tf.gather(squares, rows), rate), rows))


@serializable
class RowAdagrad(keras.optimizers.Optimizer):
    """Adagrad that sums the gradients of repeated rows, then touches only those rows.

    Keras's own squares them before summing, and reads the whole table on every step.

    Args:
        learning_rate: for rows of tables.
        dense_share: the share of that rate at which other weights, which every step moves, learn.
        l2: each step's weight of ‖θ‖². A row pays for the steps it missed when it is next touched.
    """

    def __init__(
        self, learning_rate: float = 0.3, dense_share: float = 0.1, l2: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.dense_share, self.l2 = dense_share, l2
        # A traced function keeps the tables that it was given, so one that all optimizers shared would leak them.
        self._compiled_update = tf.function(_update, jit_compile=True, autograph=False)

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        self.squares = [self.add_variable_from_reference(variable, "squares") for variable in variables]
        if self.l2:
            self.paid_until = [self.add_variable(variable.shape[:1], dtype="int64") for variable in variables]

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        index = self._get_variable_index(variable)
        weights = variable.value if isinstance(variable, keras.Variable) else variable
        squares, rate = self.squares[index].value, read(learning_rate)
        if not isinstance(gradient, tf.IndexedSlices):
            gradient = gradient + 2 * self.l2 * weights if self.l2 else gradient
            squares.assign_add(tf.square(gradient))
            weights.assign_add(_step(gradient, squares, rate * self.dense_share))
            return
        rows, values = gradient.indices, gradient.values
        if self.l2:
            paid, now = self.paid_until[index].value, tf.cast(self.iterations, tf.int64) + 1
            _, which, repeats = tf.unique_with_counts(rows)
            missed = now - tf.gather(paid, rows)
            owed = tf.cast(missed / tf.cast(tf.gather(repeats, which), tf.int64), tf.float32)
            values += 2 * self.l2 * owed[:, None] * tf.gather(weights, rows)
            tf.raw_ops.ResourceScatterUpdate(resource=paid.handle, indices=rows, updates=now)
        compiled = (values.shape.num_elements() or 0) > WORTH_COMPILING
        (self._compiled_update if compiled else _update)(weights, squares, rows, values, rate)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "dense_share": self.dense_share, "l2": self.l2}
