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
    scale and the N3 penalty take the place of the paper's batch normalisation and dropout. Each output starts by
    reading only its own place in the two images, so the subject reaches it from the first step.
    """

    def __init__(self, dimension: int, **kwargs: Any) -> None:
        super().__init__(dimension, **kwargs)
        self.filters = self.add_weight(
            (3, 3, 1, FILTERS), keras.initializers.RandomNormal(0, 1), name="filters"
        )
        self.width = math.gcd(dimension, 16)
        self.projection = self.add_weight((2 * dimension * FILTERS, dimension), "zeros", name="projection")
        own_pixel = ops.reshape(ops.eye(dimension), (-1, 1, self.width, 1, dimension))
        start = 3 * own_pixel * keras.random.normal((2, 1, FILTERS, 1))
        self.projection.assign(ops.reshape(start, self.projection.shape))

    def query(self, subject: Tensor, relation: Tensor) -> Tensor:
        width = self.width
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
        """The projection's cost grows with the square of the dimension, and the shared weights need a gentle rate."""
        if preset.preset != "tuned":
            return {}
        return {
            "dimension": min(preset.dimension, 128),
            "learning_rate": 0.1,
            "n3": min(preset.n3, 0.02),
            "scale": 0.05,
        }
