"""Rules of one or two steps: how often each relation holds between the ends of such a path."""

from typing import Any

import numpy as np
import scipy.sparse
import tensorflow as tf

from kbzoo.src.zoo.batching import in_batches
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.ranking.features.edges import EdgeIndex, edge_sources
from kbzoo.src.zoo.ranking.features.source import Arrays

SAMPLE = 400_000  # The paths of this many facts are followed, and their counts are scaled up.
SMOOTHING = 5.0  # Each rule is charged with this many failures, which shrinks rare ones towards zero.


def rule_key(relation: Any, first: Any, second: Any, kind_count: int) -> Any:
    """One int64 for a relation and the kinds of two edges. A one-step rule has `kind_count` as its second."""
    if tf.is_tensor(relation):
        relation, first, second = (tf.cast(value, tf.int64) for value in (relation, first, second))
    return (relation * kind_count + first) * (kind_count + 1) + second


def rule_parts(keys: np.ndarray, kind_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What `rule_key` was given."""
    rest, second = np.divmod(keys, kind_count + 1)
    return rest // kind_count, rest % kind_count, second


def rule_arrays(graph: Graph, edges: Arrays, seed: int) -> dict[str, np.ndarray]:
    """Sorted `rule_keys`, and the number (support) and share (confidence) of each rule's paths that a fact closes."""
    index = EdgeIndex(edges)
    kinds = index.kind_count
    inverse = edges["inverse"].astype(np.int64)

    def closed(subject: tf.Tensor, relation: tf.Tensor, object: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        direct = index.between(subject, object)
        paths = index.two_steps(subject, object)
        first, second = index.from_source(paths)
        rules = rule_key(
            tf.gather(relation, tf.concat([direct.owner, paths.pair], 0)),
            tf.concat([direct.kind, first], 0),
            tf.concat([tf.fill(tf.shape(direct.kind), kinds), second], 0),
            kinds,
        )
        keys, which = tf.unique(rules)
        weights = tf.concat([direct.weight, paths.weight], 0)
        return keys, tf.math.unsorted_segment_sum(weights, which, tf.size(keys))

    facts = np.random.default_rng(seed).permutation(graph.facts[graph.facts[:, 0] != graph.facts[:, 2]])
    keys, counts = in_batches(closed, facts[:SAMPLE], 20_000)
    keys, which = np.unique(keys, return_inverse=True)
    counts = np.bincount(which, counts, len(keys)) * max(len(graph) / SAMPLE, 1)
    relation, first, second = rule_parts(keys, kinds)

    # The number of paths of two kinds is each middle entity's edges of the one times its edges of the other.
    weight = edges["weight"].astype(np.float64)
    shape = len(edges["starts"]), kinds
    spread = scipy.sparse.csr_array((weight, (edge_sources(edges), edges["kind"])), shape)
    there_and_back = scipy.sparse.diags_array(np.bincount(edges["kind"], weight**2, kinds), dtype=float)
    two_steps = (spread.T @ spread - there_and_back).tocsr()
    single = second == kinds
    paths = spread.sum(axis=0)[first]
    if not single.all():
        paths[~single] = two_steps[inverse[first[~single]], second[~single]]
    confidence = np.minimum(counts / (paths + SMOOTHING), 1)

    # Each rule is also read from the object's end. A fact is no evidence for itself.
    back_first = inverse[np.where(single, first, second)]
    back_keys = rule_key(inverse[relation], back_first, np.where(single, kinds, inverse[first]), kinds)
    kept = np.tile(~(single & (first == relation)), 2)
    keys = np.concatenate([keys, back_keys])[kept]
    order = np.argsort(keys)
    return {
        "rule_keys": keys[order],
        "rule_support": np.tile(counts, 2)[kept][order].round().astype(np.int32),
        "rule_confidence": np.tile(confidence, 2)[kept][order].astype(np.float32),
    }
