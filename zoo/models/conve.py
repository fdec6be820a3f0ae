import math
from typing import Any

import keras
from keras import ops

from kbzoo.src.zoo.models.scorer import DotProductScorer, Statistics, Tensor, serializable, unit_scale
from kbzoo.src.zoo.settings import Settings

FILTERS = 8
GAIN = 8.0  # Rows stay short under the N3 penalty, and this brings the scores back to a useful size.


@serializable
class ConvE(DotProductScorer):
    """f(s, r, o) = (vec(relu([s; r] ∗ ω)) W) · o, after Dettmers et al. (2018).

    The rows of the subject's image and the relation's alternate, so every 3 × 3 window sees both. Weights of a fixed
    scale and the N3 penalty take the place of the paper's batch normalisation and dropout.
    """

    def __init__(self, dimension: int, **kwargs: Any) -> None:
        super().__init__(dimension, **kwargs)
        self.filters = self.add_weight(
            (3, 3, 1, FILTERS), keras.initializers.RandomNormal(0, 1), name="filters"
        )
        shape = 2 * dimension * FILTERS, dimension
        self.projection = self.add_weight(shape, keras.initializers.RandomNormal(0, 0.1), name="projection")

    def query(self, subject: Tensor, relation: Tensor) -> Tensor:
        width = math.gcd(self.dimension, 16)
        halves = [ops.reshape(rows, (-1, self.dimension // width, width)) for rows in (subject, relation)]
        image = ops.reshape(ops.stack(halves, axis=2), (-1, 2 * self.dimension // width, width, 1))
        hidden = ops.relu(
            ops.conv(image, unit_scale(self.filters), padding="same", data_format="channels_last")
        )
        return GAIN * ops.matmul(
            ops.reshape(hidden, (-1, self.projection.shape[0])), unit_scale(self.projection)
        )

    def invert(self, relation: Tensor) -> Tensor:
        """No row is an exact inverse. The network learns to read a negated one as such."""
        return -relation

    @classmethod
    def defaults(cls, preset: Settings, data: Statistics) -> dict[str, Any]:
        """The projection's cost grows with the square of the dimension."""
        return {"dimension": min(preset.dimension, 128)}
