"""Each entity's likeliest walks along the facts. Two walks that end at the same entity make a long path."""

from typing import NamedTuple

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.zoo.arrays import Arrays, constant, read
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.keyset import MIX, first_occurrences, key, stable_order
from kbzoo.src.zoo.ranking.features.source import ROUTE_STEPS

WALK_STEPS = 3  # the most in one walk
PATH_STEPS = (2, ROUTE_STEPS)  # the fewest and the most in a path


class Paths(NamedTuple):
    """Paths between pairs of entities. Each is a walk from either end, given as its cell in the table."""

    pair: tf.Tensor
    first: tf.Tensor
    second: tf.Tensor


def walk_arrays(graph: Graph, width: int) -> dict[str, np.ndarray]:
    """For each entity, one walk to each of the `width` entities that are cheapest to reach, itself included.

    A step costs 1, plus the logarithm of the number of answers that it chooses from, so a walk reaches a hub easily
    and rarely leaves one. Each table has a row for each entity, and one more for unknown ones:

    - `end`: where the walk ends. A row is sorted by it, and padded with the number of entities.
    - `entities` and `relations`: where each step starts and its directed relation, padded with −1.
    - `there` and `back`: the chance that a random walk along these relations goes this way, from either end.
    - `by_cost`: the row's places, cheapest first.
    - `steps`, the entity before the end (`previous`), and a hash of those `visited`.
    - `key` and `key_back`: hashes of the relations, there and back.
    """
    edges = _edges(graph, width)
    firsts = np.searchsorted(edges["start"].to_numpy(), np.arange(graph.entity_count + 1))
    own = pl.int_range(graph.entity_count, dtype=pl.Int32, eager=True)
    certain = pl.lit(1, pl.Float32)
    walks = newest = pl.select(start=own, end=own, cost=0 * certain, there=certain, back=certain)
    for step in range(WALK_STEPS):
        # The dearer a walk is among its entity's, the fewer of its continuations can make the cut.
        ends = newest["end"].to_numpy()
        counts = np.minimum(firsts[ends + 1] - firsts[ends], 2 * width // (_places(newest) + 1))
        taken = edges[np.arange(counts.sum()) + np.repeat(firsts[ends] - np.cumsum(counts) + counts, counts)]
        longer = newest[np.repeat(np.arange(len(ends)), counts)].with_columns(
            pl.col("end").alias(f"entities {step}"),
            taken["relation"].alias(f"relations {step}"),
            *(pl.col(name) * taken[name] for name in ("there", "back")),
            end=taken["end"],
            cost=pl.col("cost") + taken["cost"],
        )
        walks = _cheapest(pl.concat([walks, longer], how="diagonal"), width)
        newest = walks.filter(pl.col(f"relations {step}").is_not_null())
    walks = walks.with_columns(rank=_places(walks))
    walks = walks[stable_order(walks["start"].to_numpy(), walks["end"].to_numpy())]
    cells = walks["start"].to_numpy(), _places(walks)

    def table(columns: str, blank: int, dtype: type) -> np.ndarray:
        found = walks.select(columns).fill_null(blank).to_numpy()
        values: np.ndarray = np.full((graph.entity_count + 1, width, found.shape[1]), blank, dtype)
        values[cells] = found
        return values if found.shape[1] > 1 else values[..., 0]

    by_cost = np.tile(np.arange(width, dtype=np.int16), (graph.entity_count + 1, 1))
    by_cost[cells[0], walks["rank"].to_numpy()] = cells[1]
    entities, relations = (table(f"^{name} .$", -1, np.int32) for name in ("entities", "relations"))
    steps = (relations >= 0).sum(axis=-1, dtype=np.int32)
    return {
        "end": table("end", graph.entity_count, np.int32),
        "entities": entities,
        "relations": relations,
        **{name: table(name, 0, np.float32) for name in ("there", "back")},
        "by_cost": by_cost,
        "steps": steps,
        "previous": np.take_along_axis(entities, steps[..., None] - 1, -1)[..., 0],
        "visited": _scrambled(entities.astype(np.int64)).sum(axis=-1),
        "key": sequence_keys(relations),
        "key_back": sequence_keys(reversed_steps(graph, relations)),
    }


def _edges(graph: Graph, width: int) -> pl.DataFrame:
    """Each entity's cheapest steps. Of several relations between two entities, only the cheapest is kept."""
    edges = pl.DataFrame(graph.queries(), dict.fromkeys(("start", "relation", "end"), pl.Int32), orient="row")
    there, back = (1 / pl.len().over(end, "relation").cast(pl.Float32) for end in ("start", "end"))
    edges = edges.filter(pl.col("start") != pl.col("end")).with_columns(there=there, back=back)
    return _cheapest(edges.sort("relation", "end").with_columns(cost=1 - pl.col("there").log()), width)


def _cheapest(walks: pl.DataFrame, width: int) -> pl.DataFrame:
    """Sorted by `start` and `cost`, with at most `width` for each start, and one for each end."""
    start = walks["start"].to_numpy()
    cost = walks["cost"].to_numpy().view(np.int32)  # Floats that are not negative sort as their bits do.
    order = stable_order(start, cost)
    order = order[pl.Series(key(start, walks["end"].to_numpy())[order]).is_first_distinct().to_numpy()]
    return walks[order[_places(walks.select("start")[order]) < width]]


def _places(walks: pl.DataFrame) -> np.ndarray:
    """Each row's place among those of its `start`, by which they are sorted."""
    start = walks["start"].to_numpy()
    counts = np.bincount(start)
    return np.asarray(np.arange(len(start)) - (np.cumsum(counts) - counts)[start])


def sequence_keys(relations: np.ndarray) -> np.ndarray:
    """A hash of each row of relations, which skips any −1. `WalkIndex.joined` gives that of two rows in turn."""
    keys = np.zeros(relations.shape[:-1], np.int64)
    for relation in np.moveaxis(relations, -1, 0):
        keys = np.where(relation < 0, keys, keys * MIX + relation + 1)
    return keys


def reversed_steps(graph: Graph, relations: np.ndarray) -> np.ndarray:
    """The relations that lead back along each row."""
    return np.where(relations < 0, -1, graph.inverse(relations))[..., ::-1]


class WalkIndex:
    def __init__(self, graph: Graph, arrays: Arrays) -> None:
        self.unknown, self.width = graph.entity_count, arrays["end"].shape[1]
        self.tables = {name: constant(values) for name, values in arrays.items()}

    def get(self, table: str, cells: tf.Tensor) -> tf.Tensor:
        values = self.tables[table]
        return tf.gather(tf.reshape(read(values), [-1, *values.shape[2:]]), cells)

    def _rows(self, table: str, entity: tf.Tensor) -> tf.Tensor:
        return tf.gather(read(self.tables[table]), entity)

    def joined(self, first: tf.Tensor, second: tf.Tensor, table: str) -> tf.Tensor:
        """The `sequence_keys` of the first walks followed by the second, which `table` reads there or back."""
        shift = tf.gather(MIX ** np.arange(WALK_STEPS + 1), self.get("steps", second))
        return self.get("key", first) * shift + self.get(table, second)

    def between(self, source: tf.Tensor, target: tf.Tensor) -> Paths:
        """The paths that the walks of each pair's ends make. It costs one search for each of the first's walks."""
        source, target = tf.minimum(source, self.unknown), tf.minimum(target, self.unknown)
        ends = self._rows("end", source)
        place = tf.raw_ops.LowerBound(sorted_inputs=self._rows("end", target), values=ends)
        second = target[:, None] * self.width + tf.minimum(place, self.width - 1)
        meets = tf.reshape(self.get("end", second) == ends, [-1])
        cell = tf.cast(tf.where(meets)[:, 0], tf.int32)
        pair = cell // self.width
        first = tf.gather(source, pair) * self.width + cell % self.width
        paths = Paths(pair, first, tf.gather(tf.reshape(second, [-1]), cell))
        steps = self.steps(paths)
        is_path = self.get("previous", paths.first) != self.get("previous", paths.second)
        paths = take(paths, tf.where(is_path & (steps >= PATH_STEPS[0]) & (steps <= PATH_STEPS[1]))[:, 0])
        # The walks may meet at several entities of one path.
        visited = self.get("visited", paths.first) + self.get("visited", paths.second)
        visited += _scrambled(tf.cast(self.get("end", paths.first), tf.int64))
        return take(paths, first_occurrences(visited + tf.cast(paths.pair, tf.int64))[0])

    def steps(self, paths: Paths) -> tf.Tensor:
        return self.get("steps", paths.first) + self.get("steps", paths.second)

    def chances(self, paths: Paths) -> tf.Tensor:
        """`[H, 2]`: that a random walk along a path's relations follows it from its first end, and from its second."""
        orders = ((paths.first, paths.second), (paths.second, paths.first))
        return tf.stack([self.get("there", out) * self.get("back", home) for out, home in orders], axis=1)

    def onward(self, entity: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Two `[B, n]` cells: each entity's cheapest ways to take one of its walks, and then one from where it ends."""
        ranks = np.arange(1, self.width + 1)
        first, second = np.nonzero(np.outer(ranks, ranks) <= 2 * self.width)

        def by_cost(start: tf.Tensor, rank: np.ndarray) -> tf.Tensor:
            row = start * self.width
            return row + tf.cast(self.get("by_cost", row + rank.astype(np.int32)), tf.int32)

        first = by_cost(entity[:, None], first)
        return first, by_cost(self.get("end", first), second)


def take(paths: Paths, rows: tf.Tensor) -> Paths:
    return Paths(*(tf.gather(column, rows) for column in paths))


def _scrambled(entity: np.ndarray | tf.Tensor) -> np.ndarray | tf.Tensor:
    """A hash whose sum tells sets of entities apart. That of −1 is 0."""
    mixed = (entity + 1) * MIX
    return mixed * (mixed // 2**32)
