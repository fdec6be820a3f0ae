from collections.abc import Mapping
from typing import Any, Self

from keras import ops

from kbzoo.src.zoo.models.scorer import Candidates, Query, Scorer, Statistics, Tensor, inner, serializable
from kbzoo.src.zoo.settings import Settings


@serializable
class E(Scorer):
    """f(s, r, o) = r_s · s + r_o · o, from Riedel et al. (2013). A relation's row is r_s and r_o divided by `pace`."""

    relation_vectors = 2

    def __init__(self, dimension: int, pace: float = 1.0, **kwargs: Any) -> None:
        super().__init__(dimension, **kwargs)
        self.pace = pace

    def score(self, query: Query, candidates: Candidates) -> Tensor:
        for_subject, for_object = ops.split(self.pace * query.relation, 2, axis=-1)
        subject_term = ops.sum(for_subject * query.subject, axis=-1, keepdims=True)
        return subject_term + inner(for_object, candidates.vector)

    def invert(self, relation: Tensor) -> Tensor:
        return ops.roll(relation, self.dimension, axis=-1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "pace": self.pace}

    @classmethod
    def defaults(cls, preset: Settings, data: Statistics) -> dict[str, Any]:
        """At full pace, E learns before a product of three small rows can, and takes over the entities' vectors."""
        return {"e_pace": 0.005} if preset.preset == "tuned" and not data.alone else {}

    @classmethod
    def from_settings(cls, settings: Settings, sizes: Mapping[str, int]) -> Self:
        return cls(settings.dimension, settings.e_pace)
