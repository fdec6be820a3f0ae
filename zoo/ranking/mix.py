"""Learning how to make shortlists: how far each source's hints lift an answer, and how long the lists must be."""

from typing import Any

import numpy as np
import tensorflow as tf
from scipy.optimize import minimize
from scipy.special import log_softmax

from kbzoo.src.zoo.batching import GONE, in_batches, leave_out, queries_per_batch
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.ranking.featurizer import SHORTLIST, WRONG_TYPE, Featurizer, Mix, lifted

POOL = 8 * SHORTLIST  # answers to a query that are compared
QUERIES = 1000
START = 0.5  # each weight's value before it has learned, to which few queries keep it close
WORTH_ASKING = 0.01  # the share of the answers that a costly hint must add to the shortlists
DEPTHS = (16, 24, 32, 48)
NEGLIGIBLE, ENOUGH_QUERIES = 0.001, 2000  # a loss of MRR, and the queries that it takes to show one


def choose_mix(featurizer: Featurizer, hidden: Graph, effort: float) -> Mix:
    """The weights under which hidden answers are likeliest, by a softmax over each query's best candidates."""
    entity_count = featurizer.model.entity_count
    count = int(QUERIES * effort**0.5)
    queries, width = np.random.default_rng(0).permutation(hidden.queries())[:count], min(POOL, entity_count)

    def pooled(entity: tf.Tensor, relation: tf.Tensor, answer: tf.Tensor) -> tuple[Any, ...]:
        pool = featurizer.contenders(entity, relation, width, featurizer.sources)
        scores = leave_out(pool.scores, pool.excluded)
        hints = {
            name: lifted(tf.zeros_like(scores), 1.0, hint, suggested)
            for name, (hint, suggested) in pool.hints.items()
            if hint is not None or suggested
        }
        columns = tf.math.top_k(scores + START * sum(hints.values()), width).indices
        hints, scores = tf.nest.map_structure(lambda x: tf.gather(x, columns, batch_dims=1), (hints, scores))
        return hints, scores, (pool.entities(columns) == answer[:, None]) & (scores > WRONG_TYPE / 2)

    size = max(queries_per_batch(entity_count), 200 if entity_count < 2**16 else 0)
    hints, scores, is_answer = in_batches(pooled, queries, size)
    found = is_answer.any(axis=1)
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


def reciprocal_ranks(scores: np.ndarray, label: np.ndarray) -> np.ndarray:
    """Of the one answer in each of `[n, C]` shortlists, whose `label` is as in `Examples`."""
    target = scores[label > 0][:, None]
    return np.asarray(1 / (1 + ((label == 0) * ((scores > target) + (scores == target) / 2)).sum(axis=1)))


def enough_depth(scores: np.ndarray, label: np.ndarray, asked: int) -> int:
    """The shortest lists that do about as well as whole ones. Of `asked` queries, these have their answer listed."""
    if asked < ENOUGH_QUERIES:
        return SHORTLIST

    def mrr(depth: int) -> float:
        places = np.arange(label.shape[1])
        return float(reciprocal_ranks(np.where(places < depth, scores, GONE * places), label).sum() / asked)

    least = mrr(SHORTLIST) - NEGLIGIBLE
    return next((depth for depth in DEPTHS if mrr(depth) > least), SHORTLIST)
