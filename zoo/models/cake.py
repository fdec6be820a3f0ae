from typing import Any

import keras
from keras import ops

from kbzoo.src.zoo.models.scorer import (
    Candidates,
    Query,
    Scorer,
    Tensor,
    inner,
    serializable,
    squared_distance,
)

STRETCH, MODULATION = 5.0, 3.0  # constant factors, which let these weights grow as fast as they need to


@serializable
class CAKE(Scorer):
    """f(s, r, o) = −Σ_c p_c ‖x − (w_c · x) w_c‖² with x = s + r − o, after Chen et al. (2022).

    Context c has the unit normal w_c and the weight p_c ∝ θ_c(s) φ_c(r) φ_c(o). That is a question's factor
    times a candidate's, so expanding the square scores all candidates by matrix products.

    With `stretch`, the subject is first scaled by its relation and its contexts, and p_c ∝ θ_c(s) φ_c(r):
    x = s ∘ g_r ∘ (1 + tanh(Σ_c p_c m_c) / 4) + r − o. Without it, rows are held inside the unit ball.
    """

    def __init__(self, dimension: int, contexts: int, stretch: bool = False, **kwargs: Any) -> None:
        super().__init__(dimension, **kwargs)
        self.contexts, self.stretch, self.relation_vectors = contexts, stretch, 1 + stretch
        self.normals = self.add_weight(
            (contexts, dimension), keras.initializers.RandomNormal(), name="normals"
        )
        if stretch:
            self.modulations = self.add_weight((contexts, dimension), "zeros", name="modulations")

    def score(self, query: Query, candidates: Candidates) -> Tensor:
        asked = query.context / ops.sum(query.context, axis=-1, keepdims=True)
        if self.stretch:
            translation, gain = ops.split(query.relation, 2, axis=-1)
            # Bounded, or it would grow to undo the penalty on the rows.
            gain = STRETCH * gain * (1 + ops.tanh(MODULATION * ops.matmul(asked, self.modulations)) / 4)
            moved, objects = query.subject * gain + translation, candidates.vector
        else:
            moved, objects = _in_ball(query.subject) + _in_ball(query.relation), _in_ball(candidates.vector)
        normals = ops.transpose(ops.normalize(self.normals))
        u, v = ops.matmul(moved, normals), ops.matmul(ops.cast(objects, moved.dtype), normals)
        offered = ops.ones_like(v) if self.stretch else candidates.context
        along = inner(  # Σ_c asked_c offered_c (u_c − v_c)²
            ops.concatenate([asked * u * u, -2 * asked * u, asked], axis=-1),
            ops.cast(ops.concatenate([offered, offered * v, offered * v * v], axis=-1), objects.dtype),
        )
        return (along if self.stretch else along / inner(asked, offered)) - squared_distance(moved, objects)

    def invert(self, relation: Tensor) -> Tensor:
        """Exact for the translation. A stretch has no inverse, and both directions share it."""
        return ops.concatenate([-relation[:, : self.dimension], relation[:, self.dimension :]], axis=-1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "contexts": self.contexts, "stretch": self.stretch}


def _in_ball(rows: Tensor) -> Tensor:
    return rows * ops.rsqrt(ops.maximum(ops.sum(ops.square(rows), axis=-1, keepdims=True), 1))
