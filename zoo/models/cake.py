import os
from typing import Any

import keras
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
            self.gains = self.add_weight(
                (contexts, dimension),
                keras.initializers.RandomNormal(stddev=0.1 if "i" in X else 1e-4),
                name="gains",
            )
            self.relation_vectors = 2 if "r" in X else 1
            if "b" in X:
                self.shifts = self.add_weight((contexts, dimension), "zeros", name="shifts")

    def score(self, query: Query, candidates: Candidates) -> Tensor:
        asked, offered = ops.normalize(query.context, order=1, epsilon=1e-30), candidates.context
        subject, relation = query.subject, query.relation
        vector = ops.cast(candidates.vector, subject.dtype)
        k = 30 if "K" in X else 3 if "k" in X else 10
        if "g" in X:
            subject = subject * (("z" not in X) + k * ops.matmul(asked, self.gains))
        if "r" in X:
            relation, gain = ops.split(relation, 2, axis=-1)
            subject = subject * 5 * gain
        if "b" in X:
            relation = relation + ops.matmul(asked, self.shifts)
        moved, normals = subject + relation, ops.transpose(ops.normalize(self.normals))
        u, v = ops.matmul(moved, normals), ops.matmul(vector, normals)
        low = candidates.vector.dtype
        if "q" in X:
            along = inner(
                ops.concatenate([-2 * asked * u, asked], -1), ops.cast(ops.concatenate([v, v * v], -1), low)
            )
            along += ops.sum(asked * u * u, -1, keepdims=True)
        else:
            total = inner(asked, ops.cast(offered, low))
            along = (
                inner(
                    ops.concatenate([asked * u * u, -2 * asked * u, asked], axis=-1),
                    ops.cast(ops.concatenate([offered, offered * v, offered * v * v], axis=-1), low),
                )
                / total
            )
            if "p" in X:
                along += 0.3 * ops.log(total)
        return along - squared_distance(moved, candidates.vector)

    def invert(self, relation: Tensor) -> Tensor:
        return -relation

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "contexts": self.contexts, "stretch": self.stretch}
