from collections.abc import Mapping
from typing import Any, Self

from keras import ops

from kbzoo.src.zoo.models.complex import cubed_moduli, multiply
from kbzoo.src.zoo.models.scorer import Candidates, DistanceScorer, Query, Statistics, Tensor, serializable
from kbzoo.src.zoo.settings import Settings


@serializable
class RotatE(DistanceScorer):
    """f(s, r, o) = −‖s ∘ exp(i r) − o‖², after Sun et al. (2019).

    The paper sums moduli; the Euclidean norm lets one matrix product score all candidates. With a `radius`, an
    entity's vector is its row x squashed into a ball: radius · x / √(1 + ‖x‖²).
    """

    relation_scale = 3.0  # phases start all round the circle

    def __init__(self, dimension: int, slope: float = 0.0, radius: float = 0.0, **kwargs: Any) -> None:
        super().__init__(dimension, slope, **kwargs)
        self.radius = radius

    @property
    def relation_width(self) -> int:
        return self.dimension // 2

    def query(self, subject: Tensor, relation: Tensor) -> Tensor:
        return multiply(
            self._squashed(subject), ops.concatenate([ops.cos(relation), ops.sin(relation)], axis=-1)
        )

    def squared_distance(self, query: Query, candidates: Candidates) -> Tensor:
        return super().squared_distance(query, candidates._replace(vector=self._squashed(candidates.vector)))

    def _squashed(self, rows: Tensor) -> Tensor:
        if not self.radius:
            return rows
        exact = ops.cast(rows, "float32")
        factor = self.radius * ops.rsqrt(1 + ops.sum(ops.square(exact), axis=-1, keepdims=True))
        return ops.cast(exact * factor, rows.dtype)

    def invert(self, relation: Tensor) -> Tensor:
        return -relation

    def cubed_norm(self, rows: Tensor) -> Tensor:
        return cubed_moduli(rows)

    def relation_cubed_norm(self, rows: Tensor) -> Tensor:
        """Phases have no size to penalise."""
        return ops.zeros_like(rows[..., 0])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "radius": self.radius}

    @classmethod
    def defaults(cls, preset: Settings, data: Statistics) -> dict[str, Any]:
        """In the ball it does not overfit as other distances do, so it keeps the preset's size and schedule."""
        if preset.preset != "tuned" or not data.alone:
            return super().defaults(preset, data)
        return {"radius": 2.65, "self_negative": True, "n3": min(preset.n3, 0.05), "learning_rate": 0.2}

    @classmethod
    def from_settings(cls, settings: Settings, sizes: Mapping[str, int]) -> Self:
        return cls(settings.dimension, settings.slope, settings.radius)
