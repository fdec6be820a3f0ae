"""Filtered ranks: all entities are candidates, and ties share their mean rank."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl
import tensorflow as tf
from scipy.special import stdtrit

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.arrays import on_host
from kbzoo.src.zoo.batching import IDS, leave_out, queries_per_batch
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.keyset import KeySet, all_cells, first_occurrences, key, key_arrays
from kbzoo.src.zoo.runtime import set_xla_flags

# From `[B]` entities and directed relations to `[B, entities]` scores.
ScoreAll = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]
TIE = 1e-6  # Scores closer than this share of their size differ by rounding alone.


def _ahead(scores: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
    """1 where a score beats the target, 1/2 where it ties, and NaN for NaN."""
    gap = scores - target
    return tf.where(tf.abs(gap) <= TIE * tf.abs(target), 0.5, tf.maximum(tf.sign(gap), 0.0)) + 0 * gap


@tf.function(jit_compile=True, autograph=False)
def _count_ahead(scores: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(_ahead(scores, target[:, None]), axis=1)


def filtered_ranks(scores: tf.Tensor, row: tf.Tensor, answer: tf.Tensor, known: tf.Tensor) -> tf.Tensor:
    """The rank of each `answer` in its `row` of `scores`, without the other answers in the cells `known`."""
    own = tf.stack([row, answer], axis=1)
    target = tf.gather_nd(scores, own)
    with tf.control_dependencies([target]):  # so that the scores are changed in place
        rivals = leave_out(scores, known)
    return 1 + _count_ahead(tf.gather(rivals, row), target) - _ahead(tf.gather_nd(rivals, own), target)


class Ranker:
    """Ranks answers among all entities, leaving out the other answers that the `known` graphs have.

    With `of_relations`, a query is a subject and an object, and its answers are ranked among all relations.
    With `among`, the scores are those of these sorted entities, which include every answer that is asked about.
    """

    def __init__(
        self, score_all: ScoreAll, *known: Graph, of_relations: bool = False, among: np.ndarray | None = None
    ) -> None:
        set_xla_flags()
        count = known[0].relation_count if of_relations else known[0].entity_count
        self.batch_size = queries_per_batch(count if among is None else len(among))
        answers = [graph.relations if of_relations else graph.answers for graph in known]

        listed = None if among is None else KeySet.of(key_arrays(among.astype(np.int64)))

        @tf.function(input_signature=[IDS, IDS, IDS], autograph=False)
        def rank(entity: tf.Tensor, relation: tf.Tensor, answer: tf.Tensor) -> tf.Tensor:
            first, row = first_occurrences(key(entity, relation))  # A repeated query is scored once.
            query = tf.gather(entity, first), tf.gather(relation, first)
            cells = all_cells(answers, *query)
            if listed:
                with on_host():
                    (found, columns), (_, answer) = (
                        listed.find(tf.cast(ids, tf.int64)) for ids in (cells[:, 1], answer)
                    )
                cells = tf.stack([tf.gather(cells[:, 0], found), columns], axis=1)
            return filtered_ranks(score_all(*query), row, answer, cells)

        self.rank = rank

    def __call__(self, queries: np.ndarray) -> np.ndarray:
        """The rank, from 1, of each row of entity, directed relation and answer."""
        order = np.lexsort(queries.T[1::-1])
        size = min(self.batch_size, len(queries))
        ranks = np.empty(len(queries))
        for start in range(0, len(queries), size):
            rows = np.resize(order[start : start + size], size)  # XLA compiles once for each shape.
            ranks[rows] = self.rank(*queries[rows].T)
        if np.isnan(ranks).any():
            raise KbzooError("the model gave a score that is not a finite number, so it cannot be ranked")
        return ranks


def rank_metrics(ranks: pl.DataFrame) -> dict[str, Any]:
    """Of queries with a `rank`, and the `fact` that each asks about. A fact's two ranks are not independent."""
    rank = ranks["rank"].to_numpy()
    values = {"mrr": 1 / rank, **{f"hits@{k}": rank <= k for k in (1, 3, 10)}, "mean_rank": rank}
    bounds = interval(by_fact(ranks)["reciprocal_rank"].to_numpy())
    return {
        **{name: float(v.mean()) if len(v) else None for name, v in values.items()},
        "mrr_interval": bounds and np.clip(bounds, 0, 1).tolist(),
        "queries": len(ranks),
    }


def by_fact(ranks: pl.DataFrame, keys: Sequence[str] = ("fact",)) -> pl.DataFrame:
    """Each fact's mean `reciprocal_rank`."""
    return ranks.group_by(keys, maintain_order=True).agg(reciprocal_rank=(1 / pl.col("rank")).mean())


def interval(values: np.ndarray) -> tuple[float, float] | None:
    """The 95% interval of the mean of independent `values`, by Student's t, or None for fewer than two."""
    if len(values) < 2:
        return None
    margin = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values))
    return float(values.mean() - margin), float(values.mean() + margin)
