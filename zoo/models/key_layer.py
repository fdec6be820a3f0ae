from typing import Any

import keras
import numpy as np

from kbzoo.src.zoo.keyset import KeySet, filter_size, key_arrays


class KeyLayer(keras.layers.Layer):
    """A `KeySet` of `size` keys among a model's weights."""

    def __init__(self, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.keys = self.add_weight((size + 1,), "zeros", "int64", trainable=False, name="keys")
        self.filter = self.add_weight((filter_size(size),), "zeros", "bool", trainable=False, name="filter")

    def fill(self, sorted_keys: np.ndarray) -> None:
        for name, values in key_arrays(sorted_keys).items():
            getattr(self, name).assign(values)

    def find(self, keys: Any) -> tuple[Any, Any]:
        return KeySet(self.keys, self.filter).find(keys)
