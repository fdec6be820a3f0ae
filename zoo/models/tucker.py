from typing import Any

import keras
from keras import ops

from kbzoo.src.zoo.models.scorer import DotProductScorer, Statistics, Tensor, serializable, unit_scale
from kbzoo.src.zoo.settings import Settings


@serializable
class TuckER(DotProductScorer):
    """f(s, r, o) = W ×₁ s ×₂ r ×₃ o, from Balažević et al. (2019). Each slice of the core W starts diagonal."""

    relation_scale = 0.3

    def __init__(self, dimension: int, **kwargs: Any) -> None:
        super().__init__(dimension, **kwargs)
        self.core = self.add_weight((self.relation_width, dimension, dimension), "zeros", name="core")
        self.core.assign(
            keras.random.normal((self.relation_width, dimension, 1)) * ops.eye(dimension) * dimension**0.5
        )

    @property
    def relation_width(self) -> int:
        return 32

    def query(self, subject: Tensor, relation: Tensor) -> Tensor:
        core = unit_scale(ops.reshape(self.core, (-1, self.dimension)))
        return ops.matmul(ops.reshape(relation[:, :, None] * subject[:, None], (-1, core.shape[0])), core)

    def invert(self, relation: Tensor) -> Tensor:
        """No row is an exact inverse. The core learns to read a reversed one as such."""
        return relation[:, ::-1]

    @classmethod
    def defaults(cls, preset: Settings, data: Statistics) -> dict[str, Any]:
        """The core's cost grows with the square of the dimension."""
        return {"dimension": min(preset.dimension, 128)}
