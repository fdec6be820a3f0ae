"""Which word pieces each of an instance's vectors is the mean of."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from kbzoo.src.ingest.path_syntax import tokenize
from kbzoo.src.zoo.reading.instances import ENDS, Chunk, ranges
from kbzoo.src.zoo.reading.word_pieces import Pieces

# Two for each end: the entity's mentions in the passage, and the words around them. Five for the pair: all the
# passage's mentions, and the words after the first mention, before the second, between them and on the path.
END_SLOTS, PAIR_SLOTS = 2, 5
SLOTS = 2 * END_SLOTS + PAIR_SLOTS
MARGIN = 3  # pieces beside a mention
MAX_BETWEEN = 32  # pieces before the second mention
_NOT_A_LETTER = re.compile(r"\W")


class Pooling(NamedTuple):
    """`(weights @ states)[rows]` is the `[instances, SLOTS, width]` vectors. Instances share many of them."""

    weights: sparse.csr_array  # [vectors, pieces]
    rows: np.ndarray  # [instances, SLOTS]

    def of(self, instances: np.ndarray) -> Pooling:
        """The part that the rows `instances` need."""
        needed, rows = np.unique(self.rows[instances], return_inverse=True)
        return Pooling(self.weights[needed], rows.reshape(-1, SLOTS))


def pool(chunk: Chunk, pieces: Pieces, paths: pl.Series) -> Pooling:
    """The pooling of the `chunk`'s instances, given the `pieces` of its sentences and the text's `paths`."""
    sentence = chunk.mentions["sentence"].to_numpy()
    start, stop = mention_pieces(chunk, pieces).T
    opening, closing = pieces.bounds[sentence], pieces.bounds[sentence + 1]
    first, second = (chunk.instances[f"{end}_mention"].to_numpy() for end in ENDS)
    entity, passage = (
        chunk.mentions.select(pl.struct(columns).rank("dense")).to_series().to_numpy().astype(int) - 1
        for columns in (("passage", "entity"), ("passage",))
    )

    def spans(starts: np.ndarray, stops: np.ndarray) -> sparse.csr_array:
        return _means(*ranges(starts, stops), (len(starts), len(pieces.ids)))

    def over(groups: np.ndarray, by_mention: sparse.csr_array) -> sparse.csr_array:
        named = np.flatnonzero(stop > start)
        return _means(groups[named], named, (groups.max() + 1, len(groups))) @ by_mention

    names = spans(start, stop)
    before = spans(np.maximum(start - MARGIN, opening), start)
    after = spans(stop, np.minimum(stop + MARGIN, closing))
    from_first = np.where(sentence[first] == sentence[second], stop[first], opening[second])
    between = spans(np.maximum(from_first, start[second] - MAX_BETWEEN), start[second])
    instance, words = _path_words(chunk, pieces, paths)
    on_path = _means(instance, np.arange(len(words)), (len(first), len(words))) @ spans(*words.T)
    tables = [
        over(entity, names),
        over(entity, before + after),
        3 * over(passage, names),
        after,
        before,
        between,
        on_path,
    ]
    origin = np.cumsum([0, *(table.shape[0] for table in tables)])
    each = np.arange(len(first))
    slots = [(0, entity[first]), (1, entity[first]), (0, entity[second]), (1, entity[second])]
    slots += [(2, passage[first]), (3, first), (4, second), (5, each), (6, each)]
    rows = np.stack([origin[table] + row for table, row in slots], axis=1)
    return Pooling(sparse.vstack(tables, format="csr"), rows).of(each)


def mention_pieces(chunk: Chunk, pieces: Pieces) -> np.ndarray:
    """`[mentions, 2]` ranges of pieces. That of an unnamed entity is empty, at the start of its sentence."""
    return pieces.locate(*chunk.mentions.select("sentence", "start", "end").to_numpy().T)


def _means(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """The matrix in which each of the `rows` averages the `columns` that are listed with it."""
    shares = (1 / np.bincount(rows, minlength=shape[0]).clip(1)).astype(np.float32)
    return sparse.csr_array((shares[rows], (rows, columns)), shape=shape)


def _path_words(chunk: Chunk, pieces: Pieces, paths: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each path word's instance and range of pieces. A repeated word is the last before the second mention."""

    def blanked(text: str) -> str:
        return f" {_NOT_A_LETTER.sub(' ', text.lower())} "

    used = chunk.instances["path"].drop_nulls().unique()
    words = {
        row: [blanked(word) for word in tokenize(path)[2:-1:2]]
        for row, path in zip(used, paths.gather(used), strict=True)
    }
    texts = [blanked(text) for text in chunk.sentences["text"]]
    rows = (
        chunk.instances.select("path", "sentence", chunk.end("object", "start")).with_row_index().drop_nulls()
    )
    found = []
    for instance, path, sentence, limit in rows.iter_rows():
        for word in words[path]:
            place = texts[sentence].rfind(word, 0, limit + 1)
            if place >= 0 or (place := texts[sentence].find(word)) >= 0:
                found.append((instance, sentence, place, place + len(word) - 2))
    instances, *spans = np.array(found, int).reshape(-1, 4).T
    return instances, pieces.locate(*spans)
