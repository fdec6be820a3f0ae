"""Learning how far each source's hints lift an answer towards a query's shortlist."""

from typing import Any

import numpy as np
import tensorflow as tf
from scipy.optimize import minimize
from scipy.special import log_softmax

from kbzoo.src.zoo.batching import in_batches, leave_out, queries_per_batch
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.ranking.featurizer import SHORTLIST, WRONG_TYPE, Featurizer, Mix

POOL = 8 * SHORTLIST  # answers to a query that are compared
QUERIES = 1000
START = 0.5  # each weight's value before it has learned, to which few queries keep it close
WORTH_ASKING = 0.01  # the share of the answers that a costly hint must add to the shortlists


def choose_mix(featurizer: Featurizer, hidden: Graph) -> Mix:
    """The weights under which hidden answers are likeliest, by a softmax over each query's best candidates."""
    entity_count = featurizer.model.entity_count
    queries = np.random.default_rng(0).permutation(hidden.queries())[
        : min(QUERIES, 2**27 // entity_count + 1)
    ]

    def pooled(entity: tf.Tensor, relation: tf.Tensor, answer: tf.Tensor) -> tuple[Any, ...]:
        scores = featurizer.embedding_scores(entity, relation)
        scores = leave_out(scores, featurizer.graph.answers.cells(entity, relation))
        hints = {}
        for name, source in featurizer.sources.items():
            if (hint := source.lift(tf.zeros_like(scores), entity, relation, 1.0)) is not None:
                hints[name] = hint
        ids = tf.math.top_k(scores + START * sum(hints.values()), min(POOL, entity_count)).indices
        hints, scores = tf.nest.map_structure(lambda x: tf.gather(x, ids, batch_dims=1), (hints, scores))
        return hints, scores, ids == answer[:, None]

    size = max(queries_per_batch(entity_count), 200 if entity_count < 2**17 else 0)
    hints, scores, is_answer = in_batches(pooled, queries, size)
    found = (is_answer & (scores > WRONG_TYPE / 2)).any(axis=1)
    columns, is_answer = np.stack([scores.clip(WRONG_TYPE), *hints.values()], -1)[found], is_answer[found]
    weights = _fitted(columns, is_answer)

    def listed(weights: np.ndarray) -> int:
        mixed = columns @ weights
        return int(((mixed > mixed[is_answer][:, None]).sum(axis=1) < SHORTLIST).sum())

    for place, name in enumerate(hints, 1):
        if featurizer.sources[name].has_costly_hint:
            without = np.insert(_fitted(np.delete(columns, place, -1), is_answer), place, 0)
            weights = weights if listed(weights) - listed(without) > WORTH_ASKING * len(queries) else without

    return {name: float(weight / weights[0]) for name, weight in zip(hints, weights[1:], strict=True)}


def _fitted(columns: np.ndarray, is_answer: np.ndarray) -> np.ndarray:
    """The weights of `[queries, candidates, columns]`. The first is the embeddings', and none is negative."""
    start = np.full(columns.shape[-1], START)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        likelihood = log_softmax(columns @ weights.astype(np.float32), axis=1)
        gradient = np.tensordot(np.exp(likelihood) - is_answer, columns, 2) + 2 * (weights - start)
        return float(np.sum((weights - start) ** 2) - likelihood[is_answer].sum()), gradient

    bounds = [(0.1, None)] + [(0, None)] * (len(start) - 1)
    return np.asarray(minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-4}).x)
