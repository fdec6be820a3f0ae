from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import polars as pl
from keras import ops

from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.models.scorer import (
    Candidates,
    Prepared,
    Query,
    Scorer,
    Statistics,
    Tensor,
    serializable,
)
from kbzoo.src.zoo.settings import MAX_TABLE, Settings


@serializable
class F(Scorer):
    """f(s, r, o) = r · v(s, o), from Riedel et al. (2013). A pair never seen in training scores 0.

    A pair's key is `subject * entity_count + object`.
    """

    fixed_shapes = False  # the number of seen pairs differs from batch to batch

    def __init__(self, dimension: int, pair_count: int = 0, **kwargs: Any) -> None:
        super().__init__(dimension, **kwargs)
        self.pair_count = pair_count

    def score(self, query: Query, candidates: Candidates) -> Tensor:
        cells, vectors = self.look_up(query, candidates)
        seen = ops.sum(ops.take(query.relation, cells[:, 0], axis=0) * vectors, axis=-1)
        return ops.scatter(cells, seen, (ops.shape(query.relation)[0], ops.shape(candidates.vector)[-2]))

    def look_up(self, query: Query, candidates: Candidates) -> tuple[Tensor, Tensor]:
        """The `[H, 2]` (query, candidate) positions of the seen pairs, and their `[H, dimension]` vectors."""
        import tensorflow as tf  # the formula itself also runs without TensorFlow

        assert query.entity_ids is not None, "F scores entity pairs: use it inside a KnowledgeModel"
        other = tf.cast(tf.range(self.entity_count) if candidates.ids is None else candidates.ids, tf.int64)
        count = tf.constant(self.entity_count, tf.int64)
        own_factor = tf.where(query.backward[:, None], tf.ones_like(count), count)
        keys = tf.cast(query.entity_ids, tf.int64)[:, None] * own_factor + other * (count // own_factor)
        found, rows = self.pair_keys.find(tf.reshape(keys, [-1]))
        width = tf.shape(keys)[1]
        return tf.stack([found // width, found % width], axis=1), self.pairs.call(rows, query.training)

    def invert(self, relation: Tensor) -> Tensor:
        return relation  # pairs are looked up in the fact's own order, whichever end is asked for

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "pair_count": self.pair_count}

    @classmethod
    def defaults(cls, preset: Settings, data: Statistics) -> dict[str, Any]:
        """Fewer dimensions and negatives, since each pair needs a row and each negative needs a look-up."""
        if preset.preset != "tuned":
            return {}
        most = MAX_TABLE // cls.extra_rows(data.facts, data.text_triples)
        return {"dimension": min(preset.dimension, most, 128), "negatives": 256}

    @classmethod
    def extra_rows(cls, fact_count: int, text_count: int) -> int:
        return fact_count + text_count

    @classmethod
    def prepare(cls, graph: Graph, text: Graph, settings: Settings) -> Prepared:
        seen = np.concatenate([graph.facts, text.facts])
        keys = pl.Series(seen[:, 0].astype(np.int64) * graph.entity_count + seen[:, 2]).unique().sort()
        return Prepared({"pairs": len(keys)}, {"pair_keys": keys.to_numpy()})

    @classmethod
    def from_settings(cls, settings: Settings, sizes: Mapping[str, int]) -> Self:
        return cls(settings.dimension, sizes.get("pairs", 0))

    def add_tables(self, entity_count: int, relation_count: int, scale: float) -> None:
        from kbzoo.src.zoo.models.key_layer import KeyLayer
        from kbzoo.src.zoo.models.table import Table

        self.entity_count = entity_count
        self.pairs = Table(self.pair_count, self.dimension, scale)
        self.pair_keys = KeyLayer(self.pair_count)

    def fill_tables(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.pair_keys.fill(arrays["pair_keys"])

    def inherit(self, earlier: Self, entities: np.ndarray) -> None:
        earlier_keys = earlier.pair_keys.keys.numpy()[:-1]
        subject, object = (entities[rows] for rows in np.divmod(earlier_keys, earlier.entity_count))
        keys = subject.astype(np.int64) * self.entity_count + object
        keys[(subject < 0) | (object < 0)] = -1
        known = self.pair_keys.keys.numpy()
        rows = np.searchsorted(known, keys)
        self.pairs.inherit(earlier.pairs, np.where(known[rows] == keys, rows, -1))
