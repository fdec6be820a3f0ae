import os
from typing import Any

from keras import ops

from zoo.models.scorer import Candidates, Query, Scorer, Tensor, inner, serializable, squared_distance

X = os.environ.get("CAKE", "")


@serializable
class CAKE(Scorer):
    def __init__(self, dimension: int, contexts: int, stretch: bool = False, **kwargs: Any) -> None:
        super().__init__(dimension, **kwargs)
        self.contexts, self.stretch = contexts, stretch
        self.normals = self.add_weight((contexts, dimension), "random_normal", name="normals")
        if stretch:
            self.gains = self.add_weight((contexts, dimension), "zeros", name="gains")
            self.relation_vectors = 2 if "r" in X else 1

    def score(self, query: Query, candidates: Candidates) -> Tensor:
        asked, offered = ops.normalize(query.context, order=1, epsilon=1e-30), candidates.context
        subject, relation = query.subject, query.relation
        if "r" in X:
            relation, gain = ops.split(relation, 2, axis=-1)
            subject = subject * (1 + gain)
        if self.stretch and "g" in X:
            subject = subject * (1 + 10 * ops.matmul(asked, self.gains))
        moved, normals = subject + relation, ops.transpose(ops.normalize(self.normals))
        u, v = ops.matmul(moved, normals), ops.matmul(ops.cast(candidates.vector, moved.dtype), normals)
        along = inner(
            ops.concatenate([asked * u * u, -2 * asked * u, asked], axis=-1),
            ops.concatenate([offered, offered * v, offered * v * v], axis=-1),
        )
        return along / inner(asked, offered) - squared_distance(moved, candidates.vector)

    def invert(self, relation: Tensor) -> Tensor:
        return -relation

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "contexts": self.contexts, "stretch": self.stretch}
