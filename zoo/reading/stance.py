"""Whether a sentence states, hedges or denies what it says of a pair, judged from the encoder's states."""

from collections.abc import Sequence

import keras
import numpy as np
import polars as pl
import tensorflow as tf
from keras import ops

from kbzoo.src.ingest.text.stance import DENIES, HEDGES, STATES
from kbzoo.src.zoo.models.scorer import Tensor
from kbzoo.src.zoo.reading import stance_examples
from kbzoo.src.zoo.reading.encoder import TextEncoder
from kbzoo.src.zoo.reading.instances import ENDS, UNNAMED, Chunk
from kbzoo.src.zoo.reading.pooling import mention_pieces
from kbzoo.src.zoo.reading.states import Projection, Windows
from kbzoo.src.zoo.reading.training import schedule
from kbzoo.src.zoo.reading.word_pieces import Pieces

STANCES = (STATES, HEDGES, DENIES)
GENERATED = 600
CONTEXT, AFTER = 40, 10  # the pieces that are read, and how many of them may follow the second mention
UNITS, STEPS, BATCH = 48, 250, 64
PLACE_GAIN = 8.0  # so that a place, which is one input, learns as fast as a state's many
RATE, DROPOUT = 6e-3, 0.2
SURE = 0.7  # the chance of a hedge or a denial from which it overrules the rules' "states"
_DISTANCES = (-12, -7, -4, -2, -1, 0, 1, 2, 3, 5, 8, 13)
_ABSENT = len(_DISTANCES) + 1
_PLACES = _ABSENT + 1


class StanceHead(keras.Model):
    """Looks for cues: each piece's state meets its distances from the two mentions, and the strongest count."""

    def __init__(self, dimensions: int, seed: int = 0) -> None:
        super().__init__()
        keras.utils.set_random_seed(seed)
        self.cues = self.add_weight((dimensions, UNITS), keras.initializers.RandomNormal(stddev=0.02))
        self.places = self.add_weight((2 * _PLACES, UNITS), "zeros")
        self.stances = keras.layers.Dense(len(STANCES))
        self.stances.build((None, UNITS))
        self.built = True

    def call(self, cues: Tensor, places: Tensor, is_read: Tensor) -> Tensor:
        """`[B, 3]` logits from `cues`, the `[B, CONTEXT, UNITS]` product of states and `self.cues`."""
        hidden = ops.relu(cues + PLACE_GAIN * ops.sum(ops.take(self.places, places, axis=0), axis=2))
        return self.stances(ops.max(hidden * is_read[:, :, None], axis=1))

    def judge(self, chunk: Chunk, pieces: Pieces, states: np.ndarray) -> pl.Series:
        """Each instance's stance: that of the rules if they found a cue, or else the head's if it is sure."""
        cues = states @ self.cues.numpy()
        index, places, is_read = _contexts(*_spans(chunk, pieces))
        batches = (slice(start, start + 2048) for start in range(0, len(index), 2048))
        chances = np.concatenate(
            [ops.softmax(self.call(cues[index[b]], places[b], is_read[b])) for b in batches]
        )
        learned = pl.Series(STANCES).gather(
            np.where(1 - chances[:, 0] > SURE, 1 + chances[:, 1:].argmax(axis=1), 0)
        )
        ruled = chunk.instances["stance"].fill_null(STATES)
        return learned.zip_with(ruled == STATES, ruled).alias("stance")


def fit_stance(
    encoder: TextEncoder, projection: Projection, chunk: Chunk, relations: Sequence[str], seed: int
) -> StanceHead:
    """Teach a head with generated sentences, and with a sample of the `chunk`'s as ones that state."""
    rng = np.random.default_rng(seed)
    plain = chunk.only(np.flatnonzero(chunk.instances["stance"].fill_null(STATES) == STATES))
    names = chunk.mentions.filter(pl.col("start") != UNNAMED)["surface"].unique(maintain_order=True).to_list()
    generated = stance_examples.generate(names, relations, _clauses(plain), GENERATED)
    texts, firsts, seconds, stances = zip(*generated, strict=True)
    windows = Windows.of(encoder, pl.DataFrame({"text": texts, "passage": range(len(texts))}))
    sentence = np.arange(len(texts))
    first, second = (windows.pieces.locate(sentence, *np.array(spans).T) for spans in (firsts, seconds))
    first[rng.random(len(first)) < 0.15] = UNNAMED  # as for a pair that spans sentences
    parts = [_read(encoder, projection, windows, first, second, sentence)]
    # The rules miss some of the corpus's denials, so the head sees few of its sentences.
    sentences = plain.instances["sentence"].to_numpy()
    sample = np.flatnonzero(
        (rng.random(len(chunk.sentences)) < min(len(chunk.sentences) / 1000, 0.8))[sentences]
    )
    if len(sample):
        real = plain.only(rng.permutation(sample)[: 2 * GENERATED])
        windows = Windows.of(encoder, real.sentences)
        first, second, _ = _spans(real, windows.pieces)
        parts.append(
            _read(encoder, projection, windows, first, second, real.instances["sentence"].to_numpy())
        )
    states, places, is_read = map(np.concatenate, zip(*parts, strict=True))
    labels = np.zeros(len(states), np.int32)
    labels[: len(stances)] = [STANCES.index(stance) for stance in stances]

    head = StanceHead(states.shape[-1], seed)
    optimizer = keras.optimizers.AdamW(weight_decay=0.3)
    optimizer.build(head.trainable_variables)

    @tf.function(autograph=False)
    def step(states: Tensor, places: Tensor, is_read: Tensor, labels: Tensor, rate: Tensor) -> None:
        with tf.GradientTape() as tape:
            logits = head.call(ops.matmul(states, head.cues), places, is_read)
            loss = ops.mean(ops.sparse_categorical_crossentropy(labels, logits, from_logits=True))
        optimizer.learning_rate = rate
        optimizer.apply([tf.convert_to_tensor(g) for g in tape.gradient(loss, head.trainable_variables)])

    for rate in schedule(STEPS):
        rows = np.concatenate([rng.integers(limit, size=BATCH // 2) for limit in (len(stances), len(states))])
        kept = (rng.random(states.shape[-1], np.float32) > DROPOUT) / np.float32(1 - DROPOUT)
        step(
            states[rows] * kept, places[rows], is_read[rows], labels[rows], np.array(RATE * rate, np.float32)
        )
    return head


def _clauses(chunk: Chunk) -> list[str]:
    """The short sentences in which a path joins two named entities."""
    rows = chunk.instances.select(
        "path",
        chunk.sentences["text"].gather(chunk.instances["sentence"]),
        *(chunk.end(end, side).alias(f"{end}_{side}") for end in ENDS for side in ("start", "end")),
    ).filter(
        pl.col("path").is_not_null(),
        pl.col("text").str.len_chars() < 120,
        pl.col("subject_start") != UNNAMED,
        pl.col("subject_end") <= pl.col("object_start"),
    )
    rows = rows.unique("text", keep="first", maintain_order=True)
    return [stance_examples.mark(text, (a, b), (c, d)) for _, text, a, b, c, d in rows.iter_rows()]


def _read(
    encoder: TextEncoder,
    projection: Projection,
    windows: Windows,
    first: np.ndarray,
    second: np.ndarray,
    sentence: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    index, places, is_read = _contexts(first, second, windows.pieces.bounds[sentence[:, None] + [0, 1]])
    return projection.states(encoder, windows, index.ravel())[index], places, is_read


def _spans(chunk: Chunk, pieces: Pieces) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ranges of pieces of each instance's two mentions, and of the second one's sentence."""
    spans = mention_pieces(chunk, pieces)
    first, second = (spans[chunk.instances[f"{end}_mention"].to_numpy()] for end in ENDS)
    sentence = pieces.bounds[chunk.instances["sentence"].to_numpy()[:, None] + [0, 1]]
    first[first[:, 1] <= sentence[:, 0]] = UNNAMED
    return first, second, sentence


def _contexts(
    first: np.ndarray, second: np.ndarray, sentence: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pieces to read for each instance, their distances from its mentions, and whether each one counts."""
    index = np.minimum(second[:, 1:] + AFTER, sentence[:, 1:]) + np.arange(-CONTEXT, 0)
    is_read = index >= sentence[:, :1]
    places = []
    for span in (first, second):
        distance = np.minimum(index - span[:, :1], 0) + np.maximum(index - span[:, 1:] + 1, 0)
        is_read &= distance != 0  # a name may hold a cue
        places.append(np.where(span[:, :1] == UNNAMED, _ABSENT, np.digitize(distance, _DISTANCES)))
    return (
        index.clip(sentence[:, :1]),
        np.stack([places[0], places[1] + _PLACES], axis=2),
        is_read.astype(np.float32),
    )
