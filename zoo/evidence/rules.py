"""How often a route of one or two steps is closed by each relation, counted on the training facts."""

from typing import Any

import numpy as np
import scipy.sparse
import tensorflow as tf

from kbzoo.src.zoo.evidence.graph import Arrays, Graph, edge_sources
from kbzoo.src.zoo.facts import IDS

SAMPLE = 400_000  # facts whose routes are followed; counts are scaled up from them
PRIOR = 5.0  # routes assumed not to close, which shrinks rare rules towards zero


def rule_key(relation: Any, first: Any, second: Any, kind_count: int) -> Any:
    """For int64 values. A one-step rule has `kind_count` as its second step."""
    return (relation * kind_count + first) * (kind_count + 1) + second


def graph_rule_key(relation: tf.Tensor, first: tf.Tensor, second: Any, kind_count: int) -> tf.Tensor:
    return rule_key(
        tf.cast(relation, tf.int64), tf.cast(first, tf.int64), tf.cast(second, tf.int64), kind_count
    )


def rule_arrays(train: np.ndarray, arrays: Arrays, seed: int) -> dict[str, np.ndarray]:
    """Sorted `rule_keys`, and each rule's confidence: its closed routes over all of its routes."""
    graph, inverse = Graph(arrays), arrays["inverse"].astype(np.int64)
    kinds = graph.kind_count

    @tf.function(input_signature=[IDS, IDS, IDS], autograph=False)
    def closed(subject: tf.Tensor, relation: tf.Tensor, object: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        edges, routes = graph.between(subject, object), graph.routes(subject, object)
        first, second = graph.from_source(routes)
        parts = (
            tf.gather(relation, tf.concat([edges.owner, routes.pair], 0)),
            tf.concat([edges.kind, first], 0),
            tf.concat([tf.fill(tf.shape(edges.kind), kinds), second], 0),
        )
        keys, which = tf.unique(graph_rule_key(*parts, kinds))
        return keys, tf.math.unsorted_segment_sum(
            tf.concat([edges.weight, routes.weight], 0), which, tf.size(keys)
        )

    facts = np.random.default_rng(seed).permutation(train[train[:, 0] != train[:, 2]])[:SAMPLE]
    found = [closed(*chunk.T) for chunk in np.array_split(facts, len(facts) // 20_000 + 1)]
    keys, which = np.unique(np.concatenate([keys for keys, _ in found]), return_inverse=True)
    counts = np.bincount(which, np.concatenate([counts for _, counts in found]), len(keys))
    relation, first, second = keys // (kinds + 1) // kinds, keys // (kinds + 1) % kinds, keys % (kinds + 1)

    # All routes of two kinds: each middle entity's edges of the one, times its edges of the other.
    sources, weight = edge_sources(arrays), arrays["weight"].astype(np.float64)
    spread = scipy.sparse.csr_array((weight, (sources, arrays["kind"])), (graph.entity_count, kinds))
    totals = spread.sum(axis=0)
    returning = scipy.sparse.diags_array(np.bincount(arrays["kind"], weight**2, kinds))
    two_steps = (spread.T @ spread - returning).tocsr()
    single = second == kinds
    routes = totals[first]
    if not single.all():
        routes[~single] = two_steps[inverse[first[~single]], second[~single]]
    confidence = np.minimum(counts * max(len(train) / SAMPLE, 1) / (routes + PRIOR), 1)

    # The same rule read from the object's end. A fact is no evidence for itself.
    back_first = inverse[np.where(single, first, second)]
    back_keys = rule_key(inverse[relation], back_first, np.where(single, kinds, inverse[first]), kinds)
    kept = np.tile(~(single & (first == relation)), 2)
    keys, confidence = np.concatenate([keys, back_keys])[kept], np.tile(confidence, 2)[kept]
    order = np.argsort(keys)
    return {"rule_keys": keys[order], "rule_confidence": confidence[order].astype(np.float32)}
