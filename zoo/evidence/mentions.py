"""What the sentences that mention both entities of a pair say about each relation."""

from typing import NamedTuple

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.zoo.data import TrainingData
from kbzoo.src.zoo.evidence.graph import Arrays
from kbzoo.src.zoo.evidence.reader import PathReader
from kbzoo.src.zoo.facts import directed
from kbzoo.src.zoo.keyset import Groups, Lookup, constant, key, read

PATHS_PER_PAIR = 16
SHRINK = 2.0  # pairs' worth of weight that a shared estimate has against a path's or an entity's own


def mention_arrays(data: TrainingData, reader: PathReader) -> dict[str, np.ndarray]:
    """Text triples from both ends, and per relation how often a path, or a mention of an entity, holds."""
    width, path_count = 2 * data.relation_count, len(data.paths)
    columns = {"source": pl.Int64, "path": pl.Int64, "target": pl.Int64}
    text = pl.DataFrame(directed(data.text, path_count), columns, orient="row")
    facts = pl.DataFrame(directed(data.train, data.relation_count), columns, orient="row").rename(
        {"path": "relation"}
    )
    text = text.with_columns(pairs=pl.len().over("path"))
    text = text.sort("source", "target", "pairs", "path", descending=[False, False, True, False])

    stated = text.join(facts, on=["source", "target"]).group_by("path", "relation")
    by_path = stated.agg(value=pl.len() / (pl.first("pairs") + SHRINK))

    pairs = text.select("source", "target").unique().with_columns(pairs=pl.len().over("target"))
    held = pairs.join(facts, on=["source", "target"]).group_by("target", "relation")
    by_entity = held.agg(value=pl.len() / (pl.first("pairs") + SHRINK))

    cells, offset = [], 0
    for probabilities in reader.probabilities(data.tokens):
        path, relation = np.nonzero(probabilities > 0.005)
        cells.append(
            pl.DataFrame(
                {"path": path + offset, "relation": relation, "value": probabilities[path, relation]}
            )
        )
        offset += len(probabilities)
    forward = pl.concat(cells)
    backward = forward.with_columns(pl.col("path") + path_count, (pl.col("relation") + width // 2) % width)

    arrays = {
        "mention_keys": (text["source"] * data.entity_count + text["target"]).to_numpy(),
        "mention_path": text["path"].cast(pl.Int32).to_numpy(),
        "path_length": np.tile((data.tokens > 0).sum(axis=1) // 2, 2).astype(np.float32),
    }
    tables = {
        "counted": by_path,
        "read": pl.concat([forward, backward]),
        "held": by_entity.rename({"target": "path"}),
    }
    for name, table in tables.items():
        table = table.select("value", key=pl.col("path") * width + pl.col("relation")).sort("key")
        arrays |= {
            f"{name}_keys": table["key"].to_numpy(),
            f"{name}_values": table["value"].cast(pl.Float32).to_numpy(),
        }
    return arrays


class Said(NamedTuple):
    """One entry per path between a pair."""

    pair: tf.Tensor
    path: tf.Tensor  # past the path count when it runs from the target to the source
    counted: tf.Tensor  # the share of the path's pairs that have the relation
    read: tf.Tensor  # the path reader's probability of the relation


class Mentions:
    def __init__(self, arrays: Arrays, entity_count: int, relation_count: int) -> None:
        self.entity_count, self.width = entity_count, 2 * relation_count
        self.path_count = len(arrays["path_length"]) // 2
        self.pairs, self.paths = Groups(arrays["mention_keys"]), constant(arrays["mention_path"])
        self.lengths = constant(arrays["path_length"])
        self.counted, self.read, self.held = (
            Lookup(arrays[f"{name}_keys"], arrays[f"{name}_values"]) for name in ("counted", "read", "held")
        )

    def between(self, source: tf.Tensor, relation: tf.Tensor, target: tf.Tensor) -> Said:
        pair, rows = self.pairs.rows(key(source, target, self.entity_count), PATHS_PER_PAIR)
        path = tf.gather(read(self.paths), rows)
        keys = key(path, tf.gather(relation, pair), self.width)
        return Said(pair, path, self.counted(keys), self.read(keys))

    def holds_for(self, target: tf.Tensor, relation: tf.Tensor) -> tf.Tensor:
        """The share of the entities mentioned with `target` that have it as an answer for the relation."""
        return self.held(key(target, relation, self.width))
