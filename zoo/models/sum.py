from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.models.scorer import Candidates, Query, Scorer, Tensor, serializable


@serializable
class Sum(Scorer):
    """The sum of several models' scores. They share entity vectors and split the relation's row."""

    def __init__(self, parts: Sequence[Scorer], **kwargs: Any) -> None:
        super().__init__(parts[0].dimension, **kwargs)
        self.parts = list(parts)
        self.fixed_shapes = all(part.fixed_shapes for part in parts)
        self.built = True

    @property
    def relation_width(self) -> int:
        return sum(part.relation_width for part in self.parts)

    def _shares(self, relation: Tensor) -> Iterator[tuple[Scorer, Tensor]]:
        start = 0
        for part in self.parts:
            yield part, relation[:, start : start + part.relation_width]
            start += part.relation_width

    def score(self, query: Query, candidates: Candidates) -> Tensor:
        shares = self._shares(query.relation)
        return sum(part.score(query._replace(relation=share), candidates) for part, share in shares)

    def score_relations(self, subject: Tensor, object: Tensor, relations: Tensor) -> Tensor:
        shares = (pair for pair in self._shares(relations) if pair[0].interchangeable)
        return sum(part.score_relations(subject, object, share) for part, share in shares)

    def relation_cubed_norm(self, rows: Tensor) -> Tensor:
        return sum(part.relation_cubed_norm(share) for part, share in self._shares(rows))

    def invert(self, relation: Tensor) -> Tensor:
        return ops.concatenate([part.invert(share) for part, share in self._shares(relation)], axis=-1)

    def add_tables(self, entity_count: int, relation_count: int, scale: float) -> None:
        for part in self.parts:
            part.add_tables(entity_count, relation_count, scale)

    def fill_tables(self, arrays: Mapping[str, np.ndarray]) -> None:
        for part in self.parts:
            part.fill_tables(arrays)

    def observe(self, graph: Graph) -> None:
        for part in self.parts:
            part.observe(graph)

    def inherit(self, earlier: Self, entities: np.ndarray) -> None:
        for part, source in zip(self.parts, earlier.parts, strict=True):
            part.inherit(source, entities)

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "parts": keras.saving.serialize_keras_object(list(self.parts))}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Sum:
        return cls(**{**config, "parts": keras.saving.deserialize_keras_object(config["parts"])})


def parts_of(scorer: Scorer) -> list[Scorer]:
    return list(scorer.parts) if isinstance(scorer, Sum) else [scorer]
