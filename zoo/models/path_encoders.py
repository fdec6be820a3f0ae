"""From a textual relation to a relation's row. Both encoders take `[B, L]` token ids, padded with 0."""

from typing import Any

import keras
from keras import ops

from kbzoo.src.zoo.models.scorer import Tensor, serializable
from kbzoo.src.zoo.models.table import Table


class PathEncoder(keras.layers.Layer):
    words: Table

    @property
    def dense_weights(self) -> list[keras.Variable]:
        return [weight for weight in self.trainable_weights if weight is not self.words.vectors]


@serializable
class BasicEncoder(PathEncoder):
    """One vector per path: a path is its own single token."""

    def __init__(self, vocabulary: int, width: int, scale: float = 1e-3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.words = Table(vocabulary, width, scale)
        self.built = True

    def call(self, tokens: Tensor, training: bool = False) -> Tensor:
        return self.words.call(tokens[:, 0], training)

    def get_config(self) -> dict[str, Any]:
        words = self.words
        return {**super().get_config(), "vocabulary": words.rows, "width": words.width, "scale": words.scale}


@serializable
class ConvEncoder(PathEncoder):
    """r = max_t tanh(W⁻¹ v_{t−1} + W⁰ v_t + W¹ v_{t+1} + b), from Toutanova et al. (2015).

    With `filters`, the convolution is that narrow and a linear map widens its maximum to `width`.
    """

    def __init__(
        self, vocabulary: int, width: int, word_dimension: int = 50, filters: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.width, self.filters = width, filters
        self.words = Table(vocabulary, word_dimension, 0.1)
        self.convolution = keras.layers.Conv1D(
            filters or width, 3, padding="same", data_format="channels_last"
        )
        self.convolution.build((None, None, word_dimension))
        self.widen = keras.layers.Dense(width) if filters else keras.layers.Identity()
        self.widen.build((None, filters or width))
        self.built = True

    def call(self, tokens: Tensor, training: bool = False) -> Tensor:
        vectors = self.words.call(tokens, training)
        present = ops.cast(tokens > 0, vectors.dtype)[..., None]
        hidden = self.convolution(vectors * present) + (present - 1) * 1e4
        return self.widen(ops.tanh(ops.max(hidden, axis=1)))  # tanh is monotone, so it may come last

    def get_config(self) -> dict[str, Any]:
        sizes = {"vocabulary": self.words.rows, "word_dimension": self.words.width}
        return {**super().get_config(), **sizes, "width": self.width, "filters": self.filters}
