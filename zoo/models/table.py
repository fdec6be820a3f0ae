from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from kbzoo.src.zoo.arrays import zeros
from kbzoo.src.zoo.models.scorer import Tensor, serializable


@serializable
class Table(keras.layers.Layer):
    """One vector per id. Unlike `Embedding`, gathering costs the same whatever the number of rows."""

    def __init__(self, rows: int, width: int, scale: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rows, self.width, self.scale = rows, width, scale
        initializer = keras.initializers.RandomNormal(stddev=scale) if scale else zeros
        self.vectors = self.add_weight((rows, width), initializer, name="vectors")

    def all(self) -> Tensor:
        return tf.convert_to_tensor(self.vectors.value)

    def call(self, ids: Tensor, training: bool = False) -> Tensor:
        # Gathering from the variable itself gives row gradients, but makes TensorFlow copy the whole
        # table at each later `all()`. So only training does it.
        return tf.gather(self.vectors.value if training else self.all(), ids)

    def inherit(self, earlier: Self, rows: np.ndarray) -> None:
        """Copy each vector of `earlier` to the row that `rows` gives for it, unless that is -1."""
        vectors = self.vectors.numpy()
        vectors[rows[rows >= 0]] = earlier.vectors.numpy()[rows >= 0]
        self.vectors.assign(vectors)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "rows": self.rows, "width": self.width, "scale": self.scale}
