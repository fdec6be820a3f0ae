"""Filtered ranks: all entities are candidates, and ties share their mean rank."""

from collections.abc import Callable, Iterator

import numpy as np
import tensorflow as tf

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.facts import IDS, KnownAnswers, leave_out
from kbzoo.src.zoo.keyset import key

# (entity [B], directed relation [B]) -> scores [B, entities]
ScoreAll = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]
TIE = 1e-6  # scores closer than this share of their size differ by rounding alone


def chunks(rows: np.ndarray, entity_count: int) -> Iterator[np.ndarray]:
    """Slices of `rows` whose score matrices stay near 30 MB, yet tall enough for a fast product."""
    size = int(np.clip(2**23 // entity_count, 32, 1024))
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _ahead(scores: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
    """1 where a score beats the target, 1/2 where it ties, and NaN for NaN."""
    gap = scores - target
    return tf.where(tf.abs(gap) <= TIE * tf.abs(target), 0.5, tf.maximum(tf.sign(gap), 0.0)) + 0 * gap


@tf.function(jit_compile=True, autograph=False)
def _count_ahead(scores: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(_ahead(scores, target[:, None]), axis=1)


class Ranker:
    """Ranks answers among all entities, leaving out the other answers in `known`."""

    def __init__(self, score_all: ScoreAll, known: KnownAnswers, entity_count: int) -> None:
        self.entity_count = entity_count

        @tf.function(input_signature=[IDS, IDS, IDS], autograph=False)
        def rank(entity: tf.Tensor, relation: tf.Tensor, answer: tf.Tensor) -> tf.Tensor:
            distinct, which = tf.unique(key(entity, relation, 2**31))  # repeated questions are scored once
            first = tf.math.unsorted_segment_min(tf.range(tf.size(which)), which, tf.size(distinct))
            asked = tf.gather(entity, first), tf.gather(relation, first)
            scores, own = score_all(*asked), tf.stack([which, answer], axis=1)
            target = tf.gather_nd(scores, own)
            with tf.control_dependencies([target]):  # so that the scores are changed in place
                rivals = leave_out(scores, known.cells(*asked))
            return (
                1 + _count_ahead(tf.gather(rivals, which), target) - _ahead(tf.gather_nd(rivals, own), target)
            )

        self.rank = rank

    def __call__(self, questions: np.ndarray) -> np.ndarray:
        """The rank of each (entity, directed relation, answer), from 1."""
        order, ranks = np.lexsort(questions.T[1::-1]), np.empty(len(questions))
        parts = list(chunks(order, self.entity_count))
        for part in parts:
            padded = np.resize(part, len(parts[0]))  # XLA compiles once for each shape
            ranks[padded] = self.rank(*questions[padded].T)
        if np.isnan(ranks).any():
            raise KbzooError("the model gave a score that is not a finite number, so it cannot be ranked")
        return ranks


def rank_metrics(ranks: np.ndarray) -> dict[str, float | int | None]:
    values = {"mrr": 1 / ranks, **{f"hits@{k}": ranks <= k for k in (1, 3, 10)}, "mean_rank": ranks}
    return {
        **{name: float(v.mean()) if len(v) else None for name, v in values.items()},
        "queries": len(ranks),
    }
