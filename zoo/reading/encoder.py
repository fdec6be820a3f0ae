"""A pretrained encoder, from texts to token states."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from itertools import batched, chain
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from safetensors import SafetensorError

from kbzoo.src.ingest.cache import Cache
from kbzoo.src.ingest.cluster import Cluster
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.progress import with_bar
from kbzoo.src.zoo.arrays import read
from kbzoo.src.zoo.models.scorer import Tensor
from kbzoo.src.zoo.reading.bert import Bert
from kbzoo.src.zoo.reading.checkpoint import TOKENIZER, find_checkpoint
from kbzoo.src.zoo.reading.word_pieces import WordPieces
from kbzoo.src.zoo.runtime import float32_layers, import_tensorflow, set_xla_flags

ROW_LENGTH = 128  # tokens, which is also the most that the sentence encoders were trained on
CPU_ROWS, GPU_ROWS = 4, 64  # in a batch
WORTH_COMPILING = 120  # rows
TEXTS_AT_ONCE = 2048
WINDOWS_IN_A_TASK = 128  # of a cluster's worker
_LOADING = threading.Lock()  # A worker's threads share one encoder.


class Rows(NamedTuple):
    """Windows packed into the rows that `Bert` reads."""

    ids: np.ndarray  # [rows, length]
    positions: np.ndarray  # [rows, length]
    cells: np.ndarray  # for each piece of the windows in turn, its place in the flattened rows


class Task(NamedTuple):
    """What is asked of an encoder, wherever it runs."""

    encoder: str
    fingerprint: str
    layers: tuple[int, ...]
    is_pooled: bool
    is_long: bool  # whether all its parts together are worth compiling for


class TextEncoder:
    """A BERT-style model, such as MiniLM or E5.

    Args:
        name: a folder, or a hub model as `owner/model` or `owner/model@revision`. It needs `config.json`,
            `tokenizer.json` and `model.safetensors`. `checkpoint.default_encoder` chooses one for a text.
        cluster: where to encode, if not in this process. Its workers must find the same encoder by that name.

    Raises:
        EncoderUnavailableError: the model has yet to be downloaded, and the hub is out of reach.
    """

    def __init__(self, name: str, cluster: Cluster | None = None) -> None:
        set_xla_flags()
        self.cluster = cluster
        self.batch_rows = GPU_ROWS if tf.config.get_visible_devices("GPU") else CPU_ROWS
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

    def _encode(
        self, windows: Sequence[np.ndarray], layers: tuple[int, ...], is_long: bool = False
    ) -> np.ndarray:
        rows = self.pack(windows)
        ids, positions = (
            np.pad(x, ((0, -len(x) % self.batch_rows), (0, 0))) for x in (rows.ids, rows.positions)
        )
        batches = (slice(start, start + self.batch_rows) for start in range(0, len(ids), self.batch_rows))
        call = self._compiled if is_long or len(ids) > WORTH_COMPILING else self._traced
        return np.concatenate([call(ids[b], positions[b], layers) for b in batches])[rows.cells]

    def _record(self, layers: tuple[int, ...]) -> np.dtype:
        return np.dtype([("step", "<f4"), ("steps", "i1", len(layers) * self.width)])

    def records(self, task: Task, windows: Sequence[np.ndarray]) -> list[bytes]:
        """What the cache keeps for each window: its states in 8 bits, or their mean as a unit vector."""
        states = self._encode(windows, task.layers, task.is_long)
        bounds = np.cumsum([len(window) for window in windows])[:-1]
        if task.is_pooled:
            sums = np.stack([window.sum(axis=0) for window in np.split(states, bounds)])
            vectors = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-9)
            return [vector.tobytes() for vector in vectors.astype("<f2")]
        rounded = np.empty(len(states), self._record(task.layers))
        rounded["step"] = np.abs(states).max(axis=1) / 127
        rounded["steps"] = np.rint(states / rounded["step"][:, None])
        return [part.tobytes() for part in np.split(rounded, bounds)]

    def _encoded(
        self, windows: dict[bytes, np.ndarray], layers: tuple[int, ...], is_pooled: bool = False
    ) -> dict[bytes, bytes]:
        """The `records` of the windows, by their keys."""
        listed = list(windows.values())
        is_long = sum(map(len, listed)) > WORTH_COMPILING * self.row_length
        task = Task(self.checkpoint.name, self.checkpoint.fingerprint, layers, is_pooled, is_long)
        if self.cluster:
            parts = self.cluster.map(_on_worker, task, batched(listed, WINDOWS_IN_A_TASK, strict=False))
            return dict(zip(windows, chain.from_iterable(parts), strict=True))
        return dict(zip(windows, self.records(task, listed), strict=True))

    def states(self, windows: Sequence[np.ndarray], layers: tuple[int, ...]) -> np.ndarray:
        """`[pieces, len(layers) * width]` states of the pieces of `windows` in turn, rounded to 8 bits.

        Args:
            windows: piece ids, at most `window_length` in each. A window that was encoded before, by any
                process, is read from the cache.
            layers: the blocks whose outputs are wanted, counted from 1. Later blocks are not run.
        """
        cache = Cache("states", f"{self.checkpoint.fingerprint} {layers}")
        keys = [window.astype("<i4").tobytes() for window in windows]
        found = cache.get(keys)
        if missing := {key: window for key, window in zip(keys, windows, strict=True) if key not in found}:
            encoded = self._encoded(missing, layers)
            cache.put(encoded)
            found |= encoded
        rounded = np.frombuffer(b"".join(found[key] for key in keys), self._record(layers))
        return rounded["steps"] * rounded["step"][:, None]

    def embeddings(self, ids: np.ndarray) -> np.ndarray:
        """`[pieces, width]` states that take no account of a piece's place or neighbours, and cost next to nothing."""
        return np.asarray(self.bert.norm(tf.gather(read(self.bert.words), ids)))

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """`[texts, width]` unit vectors: the mean last state of each text's first `window_length` pieces."""
        cache = Cache("texts", self.checkpoint.fingerprint)
        keys = [text.encode() for text in texts]
        found = cache.get(keys)
        missing = [key for key in dict.fromkeys(keys) if key not in found]
        for start in with_bar(range(0, len(missing), TEXTS_AT_ONCE), "Encoding"):
            part = missing[start : start + TEXTS_AT_ONCE]
            pieces = self.word_pieces.split([key.decode() for key in part])
            windows = [ids[: self.window_length] for ids in np.split(pieces.ids, pieces.bounds[1:-1])]
            encoded = self._encoded(dict(zip(part, windows, strict=True)), (self.depth,), is_pooled=True)
            cache.put(encoded)
            found |= encoded
        vectors = np.frombuffer(b"".join(found[key] for key in keys), "<f2")
        return vectors.reshape(-1, self.width).astype(np.float32)


def _on_worker(task: Task, windows: Sequence[np.ndarray]) -> list[bytes]:
    with _LOADING:
        encoder = _workers_encoder(task.encoder, task.fingerprint)
    return encoder.records(task, windows)


@lru_cache(maxsize=2)
def _workers_encoder(name: str, fingerprint: str) -> TextEncoder:
    import_tensorflow()
    encoder = TextEncoder(name)
    if encoder.checkpoint.fingerprint != fingerprint:
        raise KbzooError(f"a worker's copy of the encoder {name} differs from this machine's")
    return encoder


class TunableEncoder(TextEncoder):
    """An encoder whose weights may change, and which therefore never touches the cache."""

    def states(self, windows: Sequence[np.ndarray], layers: tuple[int, ...]) -> np.ndarray:
        return self._encode(windows, layers)

    def variables(self, depth: int) -> list[keras.Variable]:
        """The weights of the first `depth` blocks."""
        return [variable for block in self.bert.blocks[:depth] for variable in block.trainable_variables]
