"""From entity ids to vectors."""

from typing import Protocol, Self

import numpy as np

from kbzoo.src.zoo.models.scorer import Tensor


class EntityEncoder(Protocol):
    """A Keras layer through which everything gets its entity vectors. The default is a `Table`."""

    def call(self, ids: Tensor, training: bool = False) -> Tensor:
        """The vectors of `ids` of any shape."""

    def all(self) -> Tensor:
        """The `[entities, dimension]` vectors of all entities. Ranking asks for them once for each batch."""

    def inherit(self, earlier: Self, rows: np.ndarray) -> None:
        """Start from an earlier run's encoder. `rows` has the new row of each of its entities, or -1."""
