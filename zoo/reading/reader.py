"""The fitted reader: from text to statements, and to and from a folder."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

import keras
import numpy as np
import polars as pl
import tensorflow as tf
from safetensors.numpy import load_file, save
from scipy.special import expit

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.progress import with_bar
from kbzoo.src.ingest.text.stance import STATES
from kbzoo.src.zoo.reading.classes import Vocabulary
from kbzoo.src.zoo.reading.encoder import TextEncoder, TunableEncoder
from kbzoo.src.zoo.reading.examples import FOLDS, fold_of
from kbzoo.src.zoo.reading.features import Features, InputBuilder
from kbzoo.src.zoo.reading.head import Head, with_outputs
from kbzoo.src.zoo.reading.instances import ENDS, FLOOR, Chunk, chunks
from kbzoo.src.zoo.reading.stance import StanceHead
from kbzoo.src.zoo.reading.states import Projection
from kbzoo.src.zoo.reading.text_tables import TextTables
from kbzoo.src.zoo.runtime import float32_layers, set_xla_flags

BATCH = 512
SETTINGS_FILE, WEIGHTS_FILE = "reader.json", "reader.safetensors"
READINGS = {
    **dict.fromkeys(("subject", "relation", "object", "passage"), pl.Int32),
    "confidence": pl.Float32,
    "link": pl.Float32,
    "stance": pl.String,
    **{f"{end}_{part}": pl.Int32 for end in ENDS for part in ("sentence", "start", "end")},
    "path": pl.Int32,
}


@dataclass(frozen=True)
class ReaderSettings:
    """`encoder` and `fingerprint` are those of the checkpoint."""

    relations: int
    reach: int
    least_link: float
    words: list[str]
    labels: list[str]
    encoder: str
    fingerprint: str


class Reader:
    """Scores each pair of entities in a passage, with the head that never saw a label of that pair.

    Args:
        settings: what the weights belong to.
        weights: lists of arrays, under `head{fold}`, `projection`, `stance` and, if the encoder was
            fine-tuned, `encoder{fold}`. There are none if the text had no pair to learn from.
        encoder: the one that `settings` names. By default it is loaded when text is first read.
    """

    def __init__(
        self,
        settings: ReaderSettings,
        weights: dict[str, list[np.ndarray]],
        encoder: TextEncoder | None = None,
    ) -> None:
        self.settings = settings
        self._weights = weights
        self._encoder = encoder

    def read(self, text: TextTables) -> pl.DataFrame:
        """The statements that `text` makes, with the columns of `READINGS`.

        A fact has one row for each sentence that holds both its entities, or else one for their closest
        mentions in the passage. `subject_sentence` and `object_sentence` are rows of `text.sentences`, and
        spans count their characters; they are -1 for a document's own entity where it is not named. `path`
        is the dependency path between the two, as a row of `text.paths`, or null. `confidence` is that the
        words are about the fact, and `stance` tells whether they state, hedge or deny it.
        `link` is the product of the two mentions' confidences, which `confidence` leaves aside.
        """
        return self.read_chunks(text, chunks(text, self.settings.reach, self.settings.least_link))

    @float32_layers()
    def read_chunks(self, text: TextTables, parts: Iterable[Chunk]) -> pl.DataFrame:
        """`read`, for a caller that has already found the instances."""
        set_xla_flags()
        parts = parts if self._weights else []  # The first text had no pair, or the KB no relation.
        found = (self._statements(text, chunk) for chunk in with_bar(parts, "Reading"))
        return pl.concat([pl.DataFrame(schema=READINGS), *found])

    def for_relations(self, rows: np.ndarray) -> Reader:
        """This reader for other relations. `rows` has each one's row here, or −1 for one that it never finds."""
        weights = dict(self._weights)
        for name in weights.keys() & {f"head{fold}" for fold in range(FOLDS)}:
            weights[name] = with_outputs(weights[name], rows)
        return Reader(replace(self.settings, relations=len(rows)), weights, self._encoder)

    def save(self, folder: Path) -> None:
        """Write `SETTINGS_FILE` and `WEIGHTS_FILE` into `folder`. The pretrained encoder is only named."""
        (folder / SETTINGS_FILE).write_text(json.dumps(asdict(self.settings)), encoding="utf-8")
        tensors = {
            f"{name}/{number:03}": np.ascontiguousarray(array)
            for name, arrays in self._weights.items()
            for number, array in enumerate(arrays)
        }
        (folder / WEIGHTS_FILE).write_bytes(save(tensors))

    @classmethod
    def load(cls, folder: Path) -> Reader:
        """The reader that was saved in `folder`."""
        weights: dict[str, list[np.ndarray]] = {}
        for key, array in sorted(load_file(folder / WEIGHTS_FILE).items()):
            weights.setdefault(key.partition("/")[0], []).append(array)
        return cls(ReaderSettings(**json.loads((folder / SETTINGS_FILE).read_bytes())), weights)

    def _statements(self, text: TextTables, chunk: Chunk) -> pl.DataFrame:
        encoded = self._builder.encode(chunk, text.paths)
        features = self._builder.features(chunk, text.paths, encoded)
        folds = fold_of(text, chunk.instances)
        found = []
        for fold in np.unique(folds):
            _assign(self._head.weights, self._weights[f"head{fold}"])
            if f"encoder{fold}" in self._weights:
                _assign(
                    self._tuned.variables(max(self._builder.projection.layers)),
                    self._weights[f"encoder{fold}"],
                )
                tuned = replace(self._builder, encoder=self._tuned)
                features = tuned.features(chunk, text.paths, tuned.encode(chunk, text.paths))
            found += self._score(features, np.flatnonzero(folds == fold))
        scores = pl.concat(found).sort("row", "is_backward", "relation")
        rows, which = np.unique(scores["row"].to_numpy(), return_inverse=True)
        stances = chunk.instances["stance"].fill_null(STATES).gather(rows)
        if len(rows):
            stances = self._stance.judge(chunk.only(rows), encoded.windows.pieces, encoded.states)
        return _as_statements(chunk.only(rows[which]), scores.with_columns(stances.gather(which)))

    def _score(self, features: Features, rows: np.ndarray) -> list[pl.DataFrame]:
        """The cells of the head's output that reach the floor."""
        found = []
        for batch in np.split(rows, range(BATCH, len(rows), BATCH)):
            logits = self._logits(features.batch(np.resize(batch, BATCH))).numpy()[: len(batch)]
            index, direction, relation = cells = np.nonzero(logits >= np.log(FLOOR / (1 - FLOOR)))
            columns = {"row": batch[index], "is_backward": direction == 1, "relation": relation}
            found.append(pl.DataFrame({**columns, "confidence": expit(logits[cells])}))
        return found

    @cached_property
    def _builder(self) -> InputBuilder:
        vocabulary = Vocabulary(self.settings.words, self.settings.labels)
        encoder = self._encoder or TextEncoder(self.settings.encoder)
        if encoder.checkpoint.fingerprint != self.settings.fingerprint:
            raise KbzooError(f"the encoder {self.settings.encoder} has changed since this run. Fit again")
        matrix, offset, layers = self._weights["projection"]
        return InputBuilder(vocabulary, encoder, Projection(tuple(layers.tolist()), matrix, offset))

    @cached_property
    def _tuned(self) -> TunableEncoder:
        return TunableEncoder(self.settings.encoder)

    @cached_property
    def _head(self) -> Head:
        return Head(self.settings.relations, len(self.settings.words), self._builder.dimensions)

    @cached_property
    def _logits(self) -> tf.types.experimental.PolymorphicFunction:
        return tf.function(self._head.call, jit_compile=True, autograph=False)

    @cached_property
    def _stance(self) -> StanceHead:
        head = StanceHead(self._builder.dimensions)
        head.set_weights(self._weights["stance"])
        return head


def _assign(variables: list[keras.Variable], values: list[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


def _as_statements(chunk: Chunk, scores: pl.DataFrame) -> pl.DataFrame:
    """Turn each instance the way that its score says, and number its sentences as the whole text does."""
    first, second = (chunk.instances[f"{end}_mention"] for end in ENDS)
    backward = scores["is_backward"]
    columns = []
    for end, rows in zip(
        ENDS, (second.zip_with(backward, first), first.zip_with(backward, second)), strict=True
    ):
        mentions = chunk.mentions.select("entity", "start", "end", pl.col("sentence") + chunk.first)[rows]
        columns += [
            column.alias(end if column.name == "entity" else f"{end}_{column.name}") for column in mentions
        ]
    table = scores.with_columns(
        *columns, chunk.instances["passage"], chunk.instances["path"], link=chunk.link()
    )
    return table.select(pl.col(name).cast(dtype) for name, dtype in READINGS.items())
