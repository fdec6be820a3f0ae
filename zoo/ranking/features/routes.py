"""Choosing paths as reasons, and putting them into words inside a TensorFlow graph."""

import tensorflow as tf

from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.ranking.features.source import ROUTE_STEPS, Reasons


def strongest(
    fact: tf.Tensor, middle: tf.Tensor, strength: tf.Tensor, size: tf.Tensor, count: int
) -> tf.Tensor:
    """The rows of each fact's `count` strongest paths, each through another `middle`, and none of strength 0."""
    chosen = []
    for _ in range(count):
        is_best = (strength > 0) & (
            strength == tf.gather(tf.math.unsorted_segment_max(strength, fact, size), fact)
        )
        row = tf.math.unsorted_segment_max(tf.where(is_best, tf.range(tf.size(fact)), -1), fact, size)
        chosen.append(tf.boolean_mask(row, row >= 0))
        strength = tf.where(middle == tf.gather(middle, tf.maximum(tf.gather(row, fact), 0)), 0.0, strength)
    return tf.concat(chosen, 0)


def fact_step(graph: Graph, relation: tf.Tensor, names: tf.Tensor) -> tf.Tensor:
    """An arrow for each directed relation."""
    name = tf.gather(names, relation % graph.relation_count)
    return tf.where(graph.is_inverse(relation), "<-[" + name + "]-", "-[" + name + "]->")


def worded(
    fact: tf.Tensor, entities: tf.Tensor, arrows: tf.Tensor, strength: tf.Tensor, steps: tf.Tensor
) -> Reasons:
    """From `[H, n + 1]` names of entities and the `[H, n]` arrows between them. Only the first `steps` are used."""
    count = arrows.shape[1]
    onward = tf.reshape(tf.stack([arrows, entities[:, 1:]], axis=2), [-1, 2 * count])
    is_used = tf.range(2 * count) < 2 * steps[:, None]
    text = entities[:, 0] + tf.strings.reduce_join(tf.where(is_used, " " + onward, ""), axis=1)
    padding = tf.fill([tf.size(fact), 2 * (ROUTE_STEPS - count)], "")
    return Reasons(
        fact, text, tf.concat([entities[:, :1], tf.where(is_used, onward, ""), padding], 1), strength, steps
    )
