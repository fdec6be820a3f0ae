"""An index of facts, similarities and textual relations as edges, and of the short paths along them."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from kbzoo.src.zoo.arrays import Arrays, constant, pick, read
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.keyset import Groups, expand, group_arrays, key, stable_order, starts_of_runs
from kbzoo.src.zoo.ranking.features.similarity import Links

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


def edge_arrays(graph: Graph, links: list[tuple[Channel, Links]]) -> dict[str, Any]:
    """Edges in both directions. Their kinds are the directed relations, then two for each entry of `links`.

    `target` is padded, so that `FAN_OUT` edges can be read from any start.
    """
    relation_count = graph.relation_count
    subject, relation, object = graph.facts.T
    parts: list[tuple[Any, ...]] = [
        (subject, object, relation, 1),
        (object, subject, graph.inverse(relation), 1),
    ]
    channels = [Channel.FACT] * (2 * relation_count)
    for channel, (source, target, weight) in links:
        for ends in ((source, target), (target, source)):
            parts.append((*ends, len(channels), weight))
            channels.append(channel)
    dtypes: tuple[Any, ...] = np.int32, np.int32, np.int32, np.float32
    source, target, kind, weight = (
        np.concatenate([np.broadcast_to(part[i], len(part[0])) for part in parts], dtype=dtype)
        for i, dtype in enumerate(dtypes)
    )
    channel_of = np.array(channels, np.int32)
    soft = np.arange(2 * relation_count, len(channels))
    inverse = np.concatenate([graph.inverse(np.arange(2 * relation_count)), soft ^ 1])

    degree = np.bincount(source, minlength=graph.entity_count + 1)  # The last entity stands for unknown ones.
    strength = weight * (np.log(degree + 2, dtype=np.float32) ** -0.25)[target]
    order = _in_turns(source, kind, strength, channel_of)
    source, target, kind, weight = (column[order] for column in (source, target, kind, weight))
    order = stable_order(source, target)
    return {
        "starts": np.append(0, np.cumsum(degree)).astype(np.int32),
        "target": np.pad(target, (0, FAN_OUT)),
        "kind": kind,
        "weight": weight,
        "by_pair": order,
        "pairs": group_arrays(key(source[order], target[order])),
        "channel": channel_of,
        "inverse": inverse.astype(np.int32),
    }


def _in_turns(source: np.ndarray, kind: np.ndarray, strength: np.ndarray, channel: np.ndarray) -> np.ndarray:
    """An order in which each entity's edges take turns by channel and direction, the strongest first.

    So the first `FAN_OUT` of a hub are a varied sample. Facts get three turns to the others' one.
    """
    direction, is_fact = np.arange(len(channel)) % 2, channel == Channel.FACT
    queue = np.where(is_fact, 0, 2 * channel + direction).astype(np.int32)[kind] + source * 2 * len(Channel)
    order = stable_order(queue, (4096 * (strength.max(initial=0) - strength)).astype(np.int16))
    starts = starts_of_runs(queue[order])
    turn = np.arange(len(order), dtype=np.int32) - np.repeat(starts[:-1], np.diff(starts))
    turn *= np.where(is_fact, 1, 3 * (1 + direction)).astype(np.int8)[kind[order]]
    return order[stable_order(source[order], np.minimum(turn, 6 * FAN_OUT))]


class EdgeIndex:
    def __init__(self, arrays: Arrays) -> None:
        self.unknown = len(arrays["starts"]) - 2
        self.kind_count = len(arrays["channel"])
        self.columns = {
            name: constant(arrays[name])
            for name in ("starts", "target", "kind", "weight", "by_pair", "channel", "inverse")
        }
        self.pairs = Groups(arrays["pairs"])

    def get(self, column: str, rows: tf.Tensor) -> tf.Tensor:
        return pick(read(self.columns[column]), rows)

    def degree(self, entity: tf.Tensor) -> tf.Tensor:
        entity = tf.minimum(entity, self.unknown)
        return self.get("starts", entity + 1) - self.get("starts", entity)

    def _edges(self, owner: tf.Tensor, rows: tf.Tensor) -> Edges:
        return Edges(owner, *(self.get(column, rows) for column in ("target", "kind", "weight")))

    def _start(self, entity: tf.Tensor) -> tf.Tensor:
        return self.get("starts", tf.minimum(entity, self.unknown))

    def leaving(self, entity: tf.Tensor) -> Edges:
        return self._edges(*expand(self._start(entity), tf.minimum(self.degree(entity), FAN_OUT)))

    def between(self, source: tf.Tensor, target: tf.Tensor) -> Edges:
        pair, rows = self.pairs.rows(*self.pairs.keys.find(key(source, target)))
        return self._edges(pair, self.get("by_pair", rows))

    def two_steps(self, source: tf.Tensor, target: tf.Tensor) -> TwoSteps:
        """The paths between each pair. It takes at most `FAN_OUT` look-ups, however large the hubs on the way."""
        degrees = self.degree(source), self.degree(target)
        flipped = (degrees[1] < degrees[0]) | ((degrees[1] == degrees[0]) & (target < source))
        start, end = tf.where(flipped, target, source), tf.where(flipped, source, target)
        starts, places = self._start(start), tf.range(FAN_OUT)
        middle = self.get("target", starts[:, None] + places)
        found = self.pairs.keys.find_among(end, middle, places < tf.minimum(*degrees)[:, None])
        cell, rows = self.pairs.rows(*found)
        pair, back = cell // FAN_OUT, self.get("by_pair", rows)
        first = self._edges(pair, pick(starts, pair) + cell - pair * FAN_OUT)
        second, weight = self.get("inverse", self.get("kind", back)), first.weight * self.get("weight", back)
        return TwoSteps(pair, pick(flipped, pair), first.kind, first.target, second, weight)

    def from_source(self, paths: TwoSteps) -> tuple[tf.Tensor, tf.Tensor]:
        """The kinds of each path's two steps, read from its pair's first end."""
        first = tf.where(paths.flipped, self.get("inverse", paths.second), paths.first)
        return first, tf.where(paths.flipped, self.get("inverse", paths.first), paths.second)
