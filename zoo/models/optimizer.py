from typing import Any

import keras
import tensorflow as tf

from zoo.models.scorer import Tensor, serializable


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
        self,
        learning_rate: float = 0.3,
        dense_share: float = 0.1,
        l2: float = 0.0,
        epsilon: float = 1e-10,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.dense_share, self.l2, self.epsilon = dense_share, l2, epsilon

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        self.squares = [self.add_variable_from_reference(variable, "squares") for variable in variables]
        if self.l2:
            self.paid_until = [self.add_variable(variable.shape[:1], dtype="int64") for variable in variables]

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        index = self._get_variable_index(variable)
        weights = variable.value if isinstance(variable, keras.Variable) else variable
        slots = {"var": weights.handle, "accum": self.squares[index].value.handle, "epsilon": self.epsilon}
        if not isinstance(gradient, tf.IndexedSlices):
            gradient = gradient + 2 * self.l2 * weights if self.l2 else gradient
            tf.raw_ops.ResourceApplyAdagradV2(**slots, lr=learning_rate * self.dense_share, grad=gradient)
            return
        rows, positions = tf.unique(gradient.indices)
        merged = tf.math.unsorted_segment_sum(gradient.values, positions, tf.size(rows))
        if self.l2:
            paid, now = self.paid_until[index].value, tf.cast(self.iterations, tf.int64) + 1
            owed = tf.cast(now - tf.gather(paid, rows), merged.dtype)
            merged += 2 * self.l2 * owed[:, None] * tf.gather(weights, rows)
            tf.raw_ops.ResourceScatterUpdate(resource=paid.handle, indices=rows, updates=now)
        tf.raw_ops.ResourceSparseApplyAdagradV2(**slots, lr=learning_rate, grad=merged, indices=rows)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "dense_share": self.dense_share,
            "l2": self.l2,
            "epsilon": self.epsilon,
        }
