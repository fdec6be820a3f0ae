"""Rules of one or two steps: how often each relation holds between the ends of such a path."""

from typing import Any

import numpy as np
import scipy.sparse
import tensorflow as tf

from kbzoo.src.zoo.arrays import Arrays, on_host
from kbzoo.src.zoo.batching import in_batches
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.ranking.features.edges import EdgeIndex

SAMPLE = 400_000  # The paths of this many facts are followed, and their counts are scaled up.
ENTITIES_AT_ONCE = 50_000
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


def rule_arrays(graph: Graph, edges: Arrays, seed: int, effort: float = 1.0) -> dict[str, np.ndarray]:
    """Sorted `rule_keys`, and the number (support) and share (confidence) of each rule's paths that a fact closes."""
    index = EdgeIndex(edges)
    kinds = index.kind_count
    inverse = edges["inverse"].astype(np.int64)

    @on_host()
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

    size = min(int(effort * SAMPLE), len(graph))
    facts = graph.facts[np.sort(np.random.default_rng(seed).choice(len(graph), size, replace=False))]
    keys, counts = in_batches(closed, facts[facts[:, 0] != facts[:, 2]], 4096)
    keys, which = np.unique(keys, return_inverse=True)
    counts = np.bincount(which, counts, len(keys)) * (len(graph) / size)
    relation, first, second = rule_parts(keys, kinds)

    # The number of paths of two kinds is each middle entity's edges of the one times its edges of the other.
    totals, two_steps = np.zeros(kinds), scipy.sparse.csr_array((kinds, kinds))
    for entity in range(0, len(edges["starts"]) - 1, ENTITIES_AT_ONCE):
        starts = edges["starts"][entity : entity + ENTITIES_AT_ONCE + 1]
        weight, kind = (edges[name][starts[0] : starts[-1]] for name in ("weight", "kind"))
        spread = scipy.sparse.csr_array(
            (weight, kind, starts - starts[0]), (len(starts) - 1, kinds), float, True
        )
        spread.sum_duplicates()
        there_and_back = np.bincount(kind, np.square(weight, dtype=float), kinds)
        two_steps += spread.T @ spread - scipy.sparse.diags_array(there_and_back, dtype=float)
        totals += spread.sum(axis=0)
    single = second == kinds
    paths = totals[first]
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
