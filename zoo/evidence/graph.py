"""A graph of facts, likenesses and textual relations, and the routes of one or two steps between a pair."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from kbzoo.src.zoo.evidence.likeness import Links
from kbzoo.src.zoo.facts import directed
from kbzoo.src.zoo.keyset import Groups, constant, expand, key, read, stable_order

Arrays = Mapping[str, np.ndarray]
FAN_OUT = 64  # edges of an entity that a route may start with


class Channel(IntEnum):
    """Where an edge comes from."""

    FACT = 0
    ALIKE = 1
    DESCRIBED_ALIKE = 2
    NAMED = 3
    NAMED_ALIKE = 4
    PATH = 5


class Edges(NamedTuple):
    owner: tf.Tensor  # which of the entities or pairs asked about
    target: tf.Tensor
    kind: tf.Tensor
    weight: tf.Tensor


class Routes(NamedTuple):
    """Two-step routes, each from its pair's end with fewer edges; `flipped` where that is the second."""

    pair: tf.Tensor
    flipped: tf.Tensor
    first: tf.Tensor
    middle: tf.Tensor
    second: tf.Tensor
    weight: tf.Tensor


def graph_arrays(
    train: np.ndarray, entity_count: int, relation_count: int, links: list[tuple[Channel, Links]]
) -> dict[str, np.ndarray]:
    """Edges in both directions. Kinds are the directed relations, then two for each entry of `links`."""
    source, kind, target = directed(train, relation_count).T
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
    inverse = np.concatenate([np.roll(np.arange(2 * relation_count), relation_count), soft ^ 1])

    # An entity's edges take turns by channel and direction, the strongest and least common first,
    # so that the first FAN_OUT of a hub are a varied sample. Facts get three turns to the others' one.
    queue = np.where(channel_of[kind] == Channel.FACT, 0, 2 * channel_of[kind] + kind % 2).astype(np.int64)
    queue += source.astype(np.int64) * 2 * len(Channel)
    degree = np.bincount(source, minlength=entity_count)
    strength = weight / np.log(degree[target] + 2.0) ** 0.25
    order = stable_order(queue - strength / 2)
    position = np.arange(len(order))
    turn = position - np.maximum.accumulate(np.where(np.diff(queue[order], prepend=-1), position, 0))
    turn *= np.where(channel_of[kind[order]] == Channel.FACT, 1, 3 * (1 + kind[order] % 2))
    order = order[stable_order((source[order].astype(np.int64) << 32) + turn)]
    source, target = source[order], target[order]
    return {
        "starts": np.append(0, np.cumsum(degree)).astype(np.int32),
        "target": target,
        "kind": kind[order],
        "weight": weight[order],
        "by_pair": stable_order(source.astype(np.int64) * entity_count + target).astype(np.int32),
        "channel": channel_of,
        "inverse": inverse.astype(np.int32),
    }


def edge_sources(arrays: Arrays) -> np.ndarray:
    return np.repeat(np.arange(len(arrays["starts"]) - 1), np.diff(arrays["starts"]))


class Graph:
    def __init__(self, arrays: Arrays) -> None:
        self.entity_count, self.kind_count = len(arrays["starts"]) - 1, len(arrays["channel"])
        self.columns = {
            name: constant(arrays[name])
            for name in ("starts", "target", "kind", "weight", "by_pair", "channel", "inverse")
        }
        self.pairs = Groups((edge_sources(arrays) * self.entity_count + arrays["target"])[arrays["by_pair"]])

    def get(self, column: str, rows: tf.Tensor) -> tf.Tensor:
        return tf.gather(read(self.columns[column]), rows)

    def degree(self, entity: tf.Tensor) -> tf.Tensor:
        return self.get("starts", entity + 1) - self.get("starts", entity)

    def _edges(self, owner: tf.Tensor, rows: tf.Tensor) -> Edges:
        return Edges(owner, *(self.get(column, rows) for column in ("target", "kind", "weight")))

    def _leaving(self, entity: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return expand(self.get("starts", entity), tf.minimum(self.degree(entity), FAN_OUT))

    def leaving(self, entity: tf.Tensor) -> Edges:
        return self._edges(*self._leaving(entity))

    def between(self, source: tf.Tensor, target: tf.Tensor) -> Edges:
        pair, rows = self.pairs.rows(key(source, target, self.entity_count))
        return self._edges(pair, self.get("by_pair", rows))

    def routes(self, source: tf.Tensor, target: tf.Tensor) -> Routes:
        """At most FAN_OUT look-ups a pair, however large the hubs at its ends or in between."""
        degrees = self.degree(source), self.degree(target)
        flipped = (degrees[1] < degrees[0]) | ((degrees[1] == degrees[0]) & (target < source))
        start, end = tf.where(flipped, target, source), tf.where(flipped, source, target)
        pair, rows = self._leaving(start)
        second = self.between(self.get("target", rows), tf.gather(end, pair))
        first = self._edges(tf.gather(pair, second.owner), tf.gather(rows, second.owner))
        weight = first.weight * second.weight
        return Routes(
            first.owner, tf.gather(flipped, first.owner), first.kind, first.target, second.kind, weight
        )

    def from_source(self, routes: Routes) -> tuple[tf.Tensor, tf.Tensor]:
        """The kinds of each route's two steps, read from its pair's first end."""
        first = tf.where(routes.flipped, self.get("inverse", routes.second), routes.first)
        return first, tf.where(routes.flipped, self.get("inverse", routes.first), routes.second)
