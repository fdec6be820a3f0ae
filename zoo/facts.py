"""Facts as questions and answers."""

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.zoo.keyset import Groups, constant, key, read, stable_order

GONE = -1e9  # the score of a candidate that is left out; finite, so that it survives JSON
IDS = tf.TensorSpec([None], tf.int32)


def directed(triples: np.ndarray, relation_count: int) -> np.ndarray:
    """`[2n, 3]` (entity, directed relation, answer): each fact asked for its object, then for its subject."""
    return np.concatenate([triples, triples[:, ::-1] + np.array([0, relation_count, 0], triples.dtype)])


def question_keys(questions: np.ndarray, relation_count: int) -> np.ndarray:
    return questions[:, 0].astype(np.int64) * (2 * relation_count) + questions[:, 1]


def answers_per_question(triples: np.ndarray, relation_count: int) -> np.ndarray:
    """The mean for each directed relation, and 0 for one without facts."""
    width, keys = (
        2 * relation_count,
        np.sort(question_keys(directed(triples, relation_count), relation_count)),
    )
    questions = np.bincount(keys[np.diff(keys, prepend=-1) > 0] % width, minlength=width)
    return np.bincount(keys % width, minlength=width) / np.maximum(questions, 1)


class Known:
    """The values that rows of (first, second, value) give to each (first, second); `base` exceeds any second."""

    def __init__(self, rows: np.ndarray, base: int) -> None:
        keys = rows[:, 0].astype(np.int64) * base + rows[:, 1]
        order = stable_order(keys)
        self.base, self.groups, self.values = base, Groups(keys[order]), constant(rows[order, 2])

    def cells(self, first: tf.Tensor, second: tf.Tensor, limit: int | None = None) -> tf.Tensor:
        """`[H, 2]` (question, value) in order of question, for indexing a matrix of scores."""
        question, rows = self.groups.rows(key(first, second, self.base), limit)
        return tf.stack([question, tf.gather(read(self.values), rows)], axis=1)

    def counts(self, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        return self.groups.sizes(key(first, second, self.base))


class KnownAnswers(Known):
    """The answers that facts give to each (entity, directed relation)."""

    def __init__(self, triples: np.ndarray, relation_count: int) -> None:
        super().__init__(directed(triples, relation_count), 2 * relation_count)


class KnownRelations(Known):
    """The relations that facts give to each (subject, object)."""

    def __init__(self, triples: np.ndarray, entity_count: int) -> None:
        super().__init__(triples[:, [0, 2, 1]], entity_count)


def is_among(triples: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Which rows of `triples` are also rows of `others`."""
    mine, theirs = (
        pl.DataFrame(rows, dict.fromkeys("sro", pl.Int32), orient="row") for rows in (triples, others)
    )
    marked = mine.join(
        theirs.unique().with_columns(found=True), on=list("sro"), how="left", maintain_order="left"
    )
    return marked["found"].is_not_null().to_numpy()


def mentioned(facts: np.ndarray, text: np.ndarray) -> np.ndarray:
    """Which facts' two entities a text triple connects, in either order."""

    def pairs(triples: np.ndarray) -> pl.Series:
        low, high = np.minimum(triples[:, 0], triples[:, 2]), np.maximum(triples[:, 0], triples[:, 2])
        return pl.Series(low.astype(np.int64) << 32 | high)

    return pairs(facts).is_in(pairs(text).implode()).to_numpy()


def beats_chance(links: np.ndarray, facts: np.ndarray) -> bool:
    """Whether `links` join the pairs of `facts` clearly more often than shuffled pairs, or too few to tell."""
    shuffled = facts.copy()
    shuffled[:, 2] = np.random.default_rng(0).permutation(shuffled[:, 2])
    return len(links) > 0 and bool(mentioned(facts, links).sum() + 5 > 1.5 * mentioned(shuffled, links).sum())


def cells_of(ids: tf.Tensor) -> tf.Tensor:
    """`[B · C, 2]` (row, id) for `[B, C]` ids."""
    rows = tf.broadcast_to(tf.range(tf.shape(ids)[0])[:, None], tf.shape(ids))
    return tf.reshape(tf.stack([rows, ids], axis=-1), [-1, 2])


def leave_out(scores: tf.Tensor, cells: tf.Tensor) -> tf.Tensor:
    return tf.tensor_scatter_nd_update(scores, cells, tf.fill(tf.shape(cells)[:1], GONE))
