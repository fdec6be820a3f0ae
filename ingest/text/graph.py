"""Choosing among the entities that share a name, by their place in the training graph."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

import numpy as np

MAX_NEIGHBOURS = 100
# The winner needs this much support, and this many times the runner-up's.
_MIN_SUPPORT = 0.05
_MIN_LEAD = 2.0
_OWN_WEIGHT = 4.0


class Graph:
    """Each entity's neighbours, without direction or relation. A hub keeps its most specific ones."""

    def __init__(self, pairs: np.ndarray, entities: int) -> None:
        pairs = pairs.astype(np.int64)
        codes = np.unique(np.concatenate([pairs @ [entities, 1], pairs @ [1, entities]]))
        sources, targets = np.divmod(codes, max(entities, 1))
        self.degrees = np.bincount(sources, minlength=entities)
        order = np.argsort(sources * (entities + 1) + self.degrees[targets], kind="stable")
        self._targets = targets[order].astype(np.int32)
        self._starts = np.cumsum(self.degrees) - self.degrees

    def neighbours(self, entity: int) -> list[int]:
        start = self._starts[entity]
        neighbours: list[int] = self._targets[
            start : start + min(self.degrees[entity], MAX_NEIGHBOURS)
        ].tolist()
        return neighbours


class Context:
    """The entities that a passage surely mentions, and the one it is about."""

    def __init__(self, graph: Graph, anchors: Iterable[int], own: int | None) -> None:
        self._graph = graph
        self._weights = dict.fromkeys(anchors, 1.0)
        if own is not None:
            self._weights[own] = _OWN_WEIGHT
        self._ranked: dict[tuple[int, ...], list[tuple[float, int]]] = {}

    def choose(self, candidates: tuple[int, ...]) -> int | None:
        """The only candidate, or the one that is clearly the nearest, if there is one."""
        if len(candidates) == 1:
            return candidates[0]
        (best, winner), (second, _), *_ = self._rank(candidates)
        return winner if best >= _MIN_SUPPORT and best >= _MIN_LEAD * second else None

    def likeliest(self, candidates: tuple[int, ...], limit: int) -> list[int]:
        """All the candidates if they are within `limit`, or else the nearest of those with any support."""
        if len(candidates) <= limit:
            return list(candidates)
        return [candidate for support, candidate in self._rank(candidates)[:limit] if support >= _MIN_SUPPORT]

    def _rank(self, candidates: tuple[int, ...]) -> list[tuple[float, int]]:
        if candidates not in self._ranked:
            self._ranked[candidates] = sorted(((self._support(c), c) for c in candidates), reverse=True)
        return self._ranked[candidates]

    @cached_property
    def _adjacent(self) -> Counter[int]:
        adjacent: Counter[int] = Counter()
        for anchor, weight in self._weights.items():
            for neighbour in self._graph.neighbours(anchor):
                adjacent[neighbour] += weight  # type: ignore[assignment]
        return adjacent

    def _support(self, candidate: int) -> float:
        """Being mentioned counts most, then facts with the context, then neighbours shared with it."""
        neighbours = self._graph.neighbours(candidate)
        direct = max(self._adjacent[candidate], sum(self._weights.get(n, 0.0) for n in neighbours))
        shared = sum(
            self._adjacent[n] / self._graph.degrees[n] ** 0.5 for n in neighbours if n in self._adjacent
        )
        return float(_OWN_WEIGHT * self._weights.get(candidate, 0.0) + direct + min(shared, 4.0) / 4)
