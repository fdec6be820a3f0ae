"""An index of facts, similarities and textual relations as edges, and of the short paths along them."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.keyset import Groups, constant, expand, key, read, stable_order
from kbzoo.src.zoo.ranking.features.similarity import Links
from kbzoo.src.zoo.ranking.features.source import Arrays

FAN_OUT = 64  # A path may start with at most this many of an entity's edges.


class Channel(IntEnum):
    """Where an edge comes from."""

    FACT = 0
    SIMILAR_FACTS = 1
    SIMILAR_DESCRIPTION = 2
    SIMILAR_MEANING = 3
    NAMED_IN_DESCRIPTION = 4
    SIMILAR_NAME = 5
    TEXT = 6


class Edges(NamedTuple):
    owner: tf.Tensor  # which of the entities or pairs asked about
    target: tf.Tensor
    kind: tf.Tensor
    weight: tf.Tensor


class TwoSteps(NamedTuple):
    """Paths of two edges. Each starts from its pair's end with fewer edges, and is `flipped` if that is the second."""

    pair: tf.Tensor
    flipped: tf.Tensor
    first: tf.Tensor
    middle: tf.Tensor
    second: tf.Tensor
    weight: tf.Tensor


def edge_arrays(graph: Graph, links: list[tuple[Channel, Links]]) -> dict[str, np.ndarray]:
    """Edges in both directions. Their kinds are the directed relations, then two for each entry of `links`."""
    relation_count = graph.relation_count
    source, kind, target = graph.queries().T
    parts = [(source, target, kind, np.ones(len(source)))]
    channels = [Channel.FACT] * (2 * relation_count)
    for channel, (source, target, weight) in links:
        for ends in ((source, target), (target, source)):
            parts.append((*ends, np.full(len(source), len(channels)), weight))
            channels.append(channel)
    source, target, kind = (np.concatenate([part[i] for part in parts], dtype=np.int32) for i in range(3))
    weight = np.concatenate([part[3] for part in parts], dtype=np.float32)
    channel_of = np.array(channels, np.int32)
    soft = np.arange(2 * relation_count, len(channels))
    inverse = np.concatenate([graph.inverse(np.arange(2 * relation_count)), soft ^ 1])

    # An entity's edges take turns by channel and direction, the strongest and least common first,
    # so that the first FAN_OUT of a hub are a varied sample. Facts get three turns to the others' one.
    queue = np.where(channel_of[kind] == Channel.FACT, 0, 2 * channel_of[kind] + kind % 2).astype(np.int64)
    queue += source.astype(np.int64) * 2 * len(Channel)
    degree = np.bincount(source, minlength=graph.entity_count + 1)  # The last entity stands for unknown ones.
    strength = weight / np.log(degree[target] + 2.0) ** 0.25
    order = stable_order(queue - strength / 2)
    position = np.arange(len(order))
    turn = position - np.maximum.accumulate(np.where(np.diff(queue[order], prepend=-1), position, 0))
    turn *= np.where(channel_of[kind[order]] == Channel.FACT, 1, 3 * (1 + kind[order] % 2))
    order = order[stable_order(key(source[order], turn))]
    source, target = source[order], target[order]
    return {
        "starts": np.append(0, np.cumsum(degree)).astype(np.int32),
        "target": target,
        "kind": kind[order],
        "weight": weight[order],
        "by_pair": stable_order(key(source, target)).astype(np.int32),
        "channel": channel_of,
        "inverse": inverse.astype(np.int32),
    }


def edge_sources(arrays: Arrays) -> np.ndarray:
    return np.repeat(np.arange(len(arrays["starts"]) - 1), np.diff(arrays["starts"]))


class EdgeIndex:
    def __init__(self, arrays: Arrays) -> None:
        self.unknown = len(arrays["starts"]) - 2
        self.kind_count = len(arrays["channel"])
        self.columns = {
            name: constant(arrays[name])
            for name in ("starts", "target", "kind", "weight", "by_pair", "channel", "inverse")
        }
        self.pairs = Groups(key(edge_sources(arrays), arrays["target"])[arrays["by_pair"]])

    def get(self, column: str, rows: tf.Tensor) -> tf.Tensor:
        return tf.gather(read(self.columns[column]), rows)

    def degree(self, entity: tf.Tensor) -> tf.Tensor:
        entity = tf.minimum(entity, self.unknown)
        return self.get("starts", entity + 1) - self.get("starts", entity)

    def _edges(self, owner: tf.Tensor, rows: tf.Tensor) -> Edges:
        return Edges(owner, *(self.get(column, rows) for column in ("target", "kind", "weight")))

    def _leaving(self, entity: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        starts = self.get("starts", tf.minimum(entity, self.unknown))
        return expand(starts, tf.minimum(self.degree(entity), FAN_OUT))

    def leaving(self, entity: tf.Tensor) -> Edges:
        return self._edges(*self._leaving(entity))

    def between(self, source: tf.Tensor, target: tf.Tensor) -> Edges:
        pair, rows = self.pairs.rows(key(source, target))
        return self._edges(pair, self.get("by_pair", rows))

    def two_steps(self, source: tf.Tensor, target: tf.Tensor) -> TwoSteps:
        """The paths between each pair. It takes at most `FAN_OUT` look-ups, however large the hubs on the way."""
        degrees = self.degree(source), self.degree(target)
        flipped = (degrees[1] < degrees[0]) | ((degrees[1] == degrees[0]) & (target < source))
        start, end = tf.where(flipped, target, source), tf.where(flipped, source, target)
        pair, rows = self._leaving(start)
        second = self.between(self.get("target", rows), tf.gather(end, pair))
        first = self._edges(tf.gather(pair, second.owner), tf.gather(rows, second.owner))
        flipped = tf.gather(flipped, first.owner)
        weight = first.weight * second.weight
        return TwoSteps(first.owner, flipped, first.kind, first.target, second.kind, weight)

    def from_source(self, paths: TwoSteps) -> tuple[tf.Tensor, tf.Tensor]:
        """The kinds of each path's two steps, read from its pair's first end."""
        first = tf.where(paths.flipped, self.get("inverse", paths.second), paths.first)
        return first, tf.where(paths.flipped, self.get("inverse", paths.first), paths.second)
