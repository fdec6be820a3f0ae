"""A pretrained encoder, from texts to token states."""

from collections.abc import Sequence
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from safetensors import SafetensorError

from kbzoo.src.ingest.cache import Cache
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.models.scorer import Tensor
from kbzoo.src.zoo.reading.bert import Bert
from kbzoo.src.zoo.reading.checkpoint import TOKENIZER, find_checkpoint
from kbzoo.src.zoo.reading.word_pieces import WordPieces
from kbzoo.src.zoo.runtime import float32_layers, set_xla_flags

ROW_LENGTH = 128  # tokens, which is also the most that the sentence encoders were trained on
BATCH_ROWS = 4
WORTH_COMPILING = 120  # rows
TEXTS_AT_ONCE = 2048


class Rows(NamedTuple):
    """Windows packed into the rows that `Bert` reads."""

    ids: np.ndarray  # [rows, length]
    positions: np.ndarray  # [rows, length]
    cells: np.ndarray  # for each piece of the windows in turn, its place in the flattened rows


class TextEncoder:
    """A BERT-style model, such as MiniLM or E5.

    Args:
        name: a folder, or a hub model as `owner/model` or `owner/model@revision`. It needs `config.json`,
            `tokenizer.json` and `model.safetensors`. `checkpoint.default_encoder` chooses one for a text.

    Raises:
        EncoderUnavailableError: the model has yet to be downloaded, and the hub is out of reach.
    """

    def __init__(self, name: str) -> None:
        set_xla_flags()
        self.checkpoint = find_checkpoint(name)
        config = self.checkpoint.config
        try:
            self.word_pieces = WordPieces(self.checkpoint.folder / TOKENIZER)
            with float32_layers():
                self.bert = Bert(config, self.checkpoint.weights())
        except (KeyError, ValueError, TypeError, SafetensorError) as error:
            raise KbzooError(f"the encoder {name} is damaged or not a BERT model: {error!r}") from error
        self.width: int = config["hidden_size"]
        self.depth: int = config["num_hidden_layers"]
        self.row_length = min(ROW_LENGTH, self.bert.positions.shape[0])
        self.window_length = self.row_length - 2  # pieces, without the special tokens
        self._traced = tf.function(self.call, autograph=False)
        self._compiled = tf.function(self.call, jit_compile=True, autograph=False)

    def call(self, ids: Tensor, positions: Tensor, layers: tuple[int, ...]) -> Tensor:
        """The states of packed rows, as `[rows * length, len(layers) * width]`. Gradients pass through it."""
        states = self.bert.call(ids, positions, max(layers))
        return tf.concat([states[layer] for layer in layers], axis=1)

    def pack(self, windows: Sequence[np.ndarray]) -> Rows:
        """Put `windows` of piece ids into few rows: the longest first, each in the first row with room."""
        ids = np.zeros((len(windows), self.row_length), np.int32)
        positions = np.zeros_like(ids)
        used = np.zeros(len(windows), int)
        cells = [np.zeros(0, int)] * len(windows)
        for index in np.argsort([-len(window) for window in windows], kind="stable"):
            tokens = [self.word_pieces.opening, *windows[index], self.word_pieces.closing]
            row = np.argmax(used + len(tokens) <= self.row_length)
            places = used[row] + np.arange(len(tokens))
            ids[row, places] = tokens
            positions[row, places] = np.arange(len(tokens))
            cells[index] = row * self.row_length + places[1:-1]
            used[row] += len(tokens)
        return Rows(ids[used > 0], positions[used > 0], np.concatenate(cells))

    def _encode(self, windows: Sequence[np.ndarray], layers: tuple[int, ...]) -> np.ndarray:
        rows = self.pack(windows)
        ids, positions = (np.pad(x, ((0, -len(x) % BATCH_ROWS), (0, 0))) for x in (rows.ids, rows.positions))
        batches = (slice(start, start + BATCH_ROWS) for start in range(0, len(ids), BATCH_ROWS))
        call = self._compiled if len(ids) > WORTH_COMPILING else self._traced
        return np.concatenate([call(ids[b], positions[b], layers) for b in batches])[rows.cells]

    def states(self, windows: Sequence[np.ndarray], layers: tuple[int, ...]) -> np.ndarray:
        """`[pieces, len(layers) * width]` states of the pieces of `windows` in turn, rounded to 8 bits.

        Args:
            windows: piece ids, at most `window_length` in each. A window that was encoded before, by any
                process, is read from the cache.
            layers: the blocks whose outputs are wanted, counted from 1. Later blocks are not run.
        """
        cache = Cache("states", f"{self.checkpoint.fingerprint} {layers}")
        record = np.dtype([("step", "<f4"), ("steps", "i1", len(layers) * self.width)])
        keys = [window.astype("<i4").tobytes() for window in windows]
        found = cache.get(keys)
        if missing := {key: window for key, window in zip(keys, windows, strict=True) if key not in found}:
            states = self._encode(list(missing.values()), layers)
            rounded = np.empty(len(states), record)
            rounded["step"] = np.abs(states).max(axis=1) / 127
            rounded["steps"] = np.rint(states / rounded["step"][:, None])
            parts = np.split(rounded, np.cumsum([len(window) for window in missing.values()])[:-1])
            encoded = {key: part.tobytes() for key, part in zip(missing, parts, strict=True)}
            cache.put(encoded)
            found |= encoded
        rounded = np.frombuffer(b"".join(found[key] for key in keys), record)
        return rounded["steps"] * rounded["step"][:, None]

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """`[texts, width]` unit vectors: the mean last state of each text's first `window_length` pieces."""
        cache = Cache("texts", self.checkpoint.fingerprint)
        keys = [text.encode() for text in texts]
        found = cache.get(keys)
        missing = [key for key in dict.fromkeys(keys) if key not in found]
        for start in range(0, len(missing), TEXTS_AT_ONCE):
            part = missing[start : start + TEXTS_AT_ONCE]
            pieces = self.word_pieces.split([key.decode() for key in part])
            windows = [ids[: self.window_length] for ids in np.split(pieces.ids, pieces.bounds[1:-1])]
            states = np.split(self._encode(windows, (self.depth,)), np.cumsum([len(w) for w in windows])[:-1])
            sums = np.stack([window.sum(axis=0) for window in states])
            vectors = (sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-9)).astype("<f2")
            encoded = {key: vector.tobytes() for key, vector in zip(part, vectors, strict=True)}
            cache.put(encoded)
            found |= encoded
        vectors = np.frombuffer(b"".join(found[key] for key in keys), "<f2")
        return vectors.reshape(-1, self.width).astype(np.float32)


class TunableEncoder(TextEncoder):
    """An encoder whose weights may change, and which therefore never touches the cache."""

    def states(self, windows: Sequence[np.ndarray], layers: tuple[int, ...]) -> np.ndarray:
        return self._encode(windows, layers)

    def variables(self, depth: int) -> list[keras.Variable]:
        """The weights of the first `depth` blocks."""
        return [variable for block in self.bert.blocks[:depth] for variable in block.trainable_variables]
