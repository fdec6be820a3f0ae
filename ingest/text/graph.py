"""Choosing among the entities that share a name, by their place in the training graph."""

from collections import Counter
from collections.abc import Collection, Iterable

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
        self._adjacent: Counter[int] = Counter()
        for anchor, weight in self._weights.items():
            for neighbour in graph.neighbours(anchor):
                self._adjacent[neighbour] += weight  # type: ignore[assignment]

    def choose(self, candidates: Collection[int]) -> int | None:
        """The candidate that is clearly the nearest, if there is one."""
        (best, winner), (second, _), *_ = sorted(((self._support(c), c) for c in candidates), reverse=True)
        return winner if best >= _MIN_SUPPORT and best >= _MIN_LEAD * second else None

    def _support(self, candidate: int) -> float:
        """Being mentioned counts most, then facts with the context, then neighbours shared with it."""
        neighbours = self._graph.neighbours(candidate)
        direct = max(self._adjacent[candidate], sum(self._weights.get(n, 0.0) for n in neighbours))
        shared = sum(
            self._adjacent[n] / self._graph.degrees[n] ** 0.5 for n in neighbours if n in self._adjacent
        )
        return float(_OWN_WEIGHT * self._weights.get(candidate, 0.0) + direct + min(shared, 4.0) / 4)
