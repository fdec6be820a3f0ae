"""The token states of a chunk's sentences, in few dimensions."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from kbzoo.src.zoo.reading.encoder import TextEncoder
from kbzoo.src.zoo.reading.word_pieces import Pieces

DIMENSIONS = 256


@dataclass(frozen=True)
class Windows:
    """Runs of whole sentences of one passage, which the encoder reads together."""

    pieces: Pieces
    bounds: np.ndarray  # window i is the pieces from bounds[i] to bounds[i + 1]

    @classmethod
    def of(cls, encoder: TextEncoder, sentences: pl.DataFrame) -> Windows:
        """Fill the encoder's windows with `sentences`, given as `text` and `passage`. A longer one is cut."""
        pieces = encoder.word_pieces.split(sentences["text"].to_list())
        length = encoder.window_length
        bounds = [0]
        is_new = np.diff(sentences["passage"].to_numpy(), prepend=-1) != 0
        for start, stop, opens in zip(pieces.bounds[:-1], pieces.bounds[1:], is_new, strict=True):
            if start > bounds[-1] and (opens or stop - bounds[-1] > length):
                bounds.append(start)
            bounds += range(bounds[-1] + length, stop, length)
        return cls(pieces, np.array([*bounds, len(pieces.ids)]))

    def around(self, wanted: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """The ids of each window that holds one of the `wanted` pieces, and the numbers of all their pieces."""
        window = np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))
        is_needed = np.bincount(window[wanted], minlength=len(self.bounds) - 1) > 0
        ids = [self.pieces.ids[self.bounds[i] : self.bounds[i + 1]] for i in np.flatnonzero(is_needed)]
        return ids, np.flatnonzero(is_needed[window])


@dataclass(frozen=True)
class Projection:
    """The principal components of the states of two of an encoder's `layers`, or of its embeddings alone."""

    layers: tuple[int, ...]
    matrix: np.ndarray
    offset: np.ndarray

    @classmethod
    def fit(cls, encoder: TextEncoder, windows: list[np.ndarray], depth: int) -> Projection:
        """Fit to a sample of `windows`, read through the first `depth` blocks."""
        layers = (depth // 2, depth) if depth else (0,)
        states = encoder.states(windows, layers) if depth else encoder.embeddings(np.concatenate(windows))
        mean = states.mean(axis=0)
        centred = states - mean
        spread = (
            np.repeat(centred.reshape(len(states), len(layers), -1).std(axis=(0, 2)), encoder.width) + 1e-6
        )
        centred /= spread
        variances, axes = np.linalg.eigh(centred.T @ centred / len(states))
        variances = variances[-DIMENSIONS:].clip(0) + 0.01
        # Whitening half way keeps the strongest components from drowning the rest.
        scales = variances**-0.25 / np.sqrt(np.mean(variances**0.5))
        matrix = (axes[:, -DIMENSIONS:] * scales / spread[:, None]).astype(np.float32)
        return cls(layers, matrix, -mean @ matrix)

    def states(self, encoder: TextEncoder, windows: Windows, wanted: np.ndarray) -> np.ndarray:
        """`[pieces, dimensions]`. Windows that hold none of the `wanted` pieces may get zeros."""
        if not any(self.layers):
            distinct, which = np.unique(windows.pieces.ids, return_inverse=True)
            return np.asarray((encoder.embeddings(distinct) @ self.matrix + self.offset)[which])
        ids, numbers = windows.around(wanted)
        states = np.zeros((len(windows.pieces.ids), len(self.offset)), np.float32)
        if ids:
            states[numbers] = encoder.states(ids, self.layers) @ self.matrix + self.offset
        return states
