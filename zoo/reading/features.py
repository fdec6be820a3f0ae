"""From instances to the head's inputs. Nothing here has seen a fact."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from kbzoo.src.zoo.reading.classes import Vocabulary
from kbzoo.src.zoo.reading.encoder import TextEncoder
from kbzoo.src.zoo.reading.head import Inputs
from kbzoo.src.zoo.reading.instances import Chunk
from kbzoo.src.zoo.reading.pooling import Pooling, pool
from kbzoo.src.zoo.reading.states import Projection, Windows


class Features(NamedTuple):
    """The inputs of many instances. `vectors[rows]` is `Inputs.vectors`."""

    vectors: np.ndarray
    rows: np.ndarray
    classes: np.ndarray
    path: np.ndarray

    def batch(self, instances: np.ndarray) -> Inputs:
        return Inputs(self.vectors[self.rows[instances]], self.classes[instances], self.path[instances])

    @classmethod
    def joined(cls, parts: list[Features]) -> Features:
        """The instances of `parts` in turn."""
        origins = np.cumsum([0, *(len(part.vectors) for part in parts)])
        moved = (part._replace(rows=part.rows + origin) for part, origin in zip(parts, origins, strict=False))
        return cls(*map(np.concatenate, zip(*moved, strict=True)))


class Encoded(NamedTuple):
    """A chunk's word pieces, their projected states, and how its instances pool them."""

    windows: Windows
    pooling: Pooling
    states: np.ndarray


@dataclass(frozen=True)
class InputBuilder:
    vocabulary: Vocabulary
    encoder: TextEncoder
    projection: Projection

    @property
    def dimensions(self) -> int:
        return len(self.projection.offset)

    def encode(self, chunk: Chunk, paths: pl.Series) -> Encoded:
        """Run the encoder over the windows that the chunk's instances need, or fetch them from the cache."""
        windows = Windows.of(self.encoder, chunk.sentences)
        pooling = pool(chunk, windows.pieces, paths)
        states = self.projection.states(self.encoder, windows, pooling.weights.indices)
        return Encoded(windows, pooling, states)

    def features(self, chunk: Chunk, paths: pl.Series, encoded: Encoded) -> Features:
        """The inputs of the chunk's instances, given what `encode` returned."""
        plain = (self.vocabulary.classes(chunk), self.vocabulary.path_tokens(chunk, paths))
        return Features(encoded.pooling.weights @ encoded.states, encoded.pooling.rows, *plain)
