"""A set of facts, and the queries that they answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import scipy.sparse
import tensorflow as tf

from kbzoo.src.ingest.text_tables import pair_key
from kbzoo.src.zoo.arrays import Arrays
from kbzoo.src.zoo.keyset import MultiMap

MIN_UNLISTED = 0.05
OVERLAP_SAMPLE = 150_000  # entities


class Facts(NamedTuple):
    """Facts as three columns of row numbers, either arrays or tensors."""

    subject: Any
    relation: Any
    object: Any


def as_frame(facts: np.ndarray) -> pl.DataFrame:
    """`[n, 3]` facts as a data frame with the columns of `Facts`."""
    return pl.DataFrame(facts, dict.fromkeys(Facts._fields, pl.Int32), orient="row")


def as_array(facts: pl.DataFrame) -> np.ndarray:
    return facts.select(Facts._fields).to_numpy(order="c").reshape(-1, 3)


@dataclass(frozen=True, eq=False)
class Graph:
    """Facts, as `[n, 3]` row numbers of subject, relation and object.

    A query is an entity and a directed relation. Relation r asks for the entity's objects, and its inverse,
    r + `relation_count`, asks for its subjects. Methods on relations take arrays and tensors alike.
    """

    facts: np.ndarray
    entity_count: int
    relation_count: int

    def __len__(self) -> int:
        return len(self.facts)

    def with_facts(self, facts: np.ndarray) -> Graph:
        """A graph of other facts about the same entities and relations."""
        return replace(self, facts=facts)

    def inverse(self, relation: Any) -> Any:
        return (relation + self.relation_count) % (2 * self.relation_count)

    def directed(self, rows: np.ndarray) -> np.ndarray:
        """The relations in `rows`, and then their inverses. −1 stands for none, and stays."""
        return np.append(rows, np.where(rows < 0, -1, self.inverse(rows)))

    def is_inverse(self, relation: Any) -> Any:
        return relation >= self.relation_count

    def as_facts(self, entity: Any, relation: Any, answer: Any) -> Facts:
        """The facts that these answers to queries would make."""
        swap = relation // self.relation_count * (answer - entity)
        return Facts(entity + swap, relation % self.relation_count, answer - swap)

    def queries(self) -> np.ndarray:
        """`[2n, 3]` entity, directed relation and answer: each fact asked for its object, then its subject."""
        backward = self.facts[:, ::-1] + np.array([0, self.relation_count, 0], self.facts.dtype)
        return np.concatenate([self.facts, backward])

    def queries_of(self, facts: Facts) -> tuple[tf.Tensor, tf.Tensor]:
        """The entities and directed relations of `queries`, for other facts and inside TensorFlow."""
        relation = tf.concat([facts.relation, self.inverse(facts.relation)], 0)
        return tf.concat([facts.subject, facts.object], 0), relation

    def query_keys(self, queries: np.ndarray) -> np.ndarray:
        """One number for each distinct entity and directed relation."""
        return queries[:, 0].astype(np.int64) * (2 * self.relation_count) + queries[:, 1]

    def answer_counts(self) -> pl.DataFrame:
        """The `entity` and directed `relation` of each query that has answers, in order, with their `count`."""
        keys, starts = (self.answers.arrays[name] for name in ("keys", "starts"))
        entity, relation = (part.astype(np.int32) for part in (keys[:-1] >> 31, keys[:-1] & 2**31 - 1))
        return pl.DataFrame({"entity": entity, "relation": relation, "count": np.diff(starts)})

    @cached_property
    def role_overlaps(self) -> scipy.sparse.csr_array:
        """For two directed relations, how many entities are an answer to both. A large graph's are sampled."""
        step = math.ceil(self.entity_count / OVERLAP_SAMPLE) or 1
        plays = (self.roles()[:, ::step] > 0).astype(np.float64)
        return step * (plays @ plays.T)

    def roles(self) -> scipy.sparse.csc_array:
        """Directed relations × entities: how many facts have each entity as an answer."""
        answer, relation, count = (column.to_numpy() for column in self.answer_counts())
        starts = np.searchsorted(answer, np.arange(self.entity_count + 1, dtype=np.int32)).astype(np.int32)
        shape = 2 * self.relation_count, self.entity_count
        return scipy.sparse.csc_array((count.astype(np.float64), self.inverse(relation), starts), shape)

    def mean_answers(self) -> np.ndarray:
        """For each directed relation, how many answers its queries have on average."""
        means = self.answer_counts().group_by("relation").agg(pl.mean("count"))
        return np.bincount(means["relation"], means["count"], 2 * self.relation_count)

    @cached_property
    def degrees(self) -> np.ndarray:
        return np.bincount(self.facts[:, ::2].ravel(), minlength=self.entity_count)

    @property
    def is_sparse(self) -> bool:
        return len(self) < 5 * int(np.count_nonzero(self.degrees))

    @property
    def unlisted_share(self) -> float:
        """The chance that the KB would not list an entity that had no fact. However many it lists, it may lack some."""
        listed, once = np.bincount(self.degrees, minlength=2)[:2]
        return float(max(1 - 2 * listed / max(once, 1), MIN_UNLISTED))

    @cached_property
    def answers(self) -> MultiMap:
        """From an entity and a directed relation to the answers, inside TensorFlow."""
        return MultiMap.of(*self.queries().T)

    @cached_property
    def relations(self) -> MultiMap:
        """From a subject and an object to the relations between them, inside TensorFlow."""
        return MultiMap.of(self.facts[:, 0], self.facts[:, 2], self.facts[:, 1])

    def indexed(self) -> Graph:
        """The graph with its look-ups built. A `tf.function` that has to build one is traced twice."""
        _ = self.answers, self.relations
        return self

    def look_ups(self) -> Arrays:
        """Their arrays, which `restore` takes."""
        return {"answers": self.answers.arrays, "relations": self.relations.arrays}

    def restore(self, look_ups: Arrays) -> None:
        vars(self).update({name: MultiMap(arrays) for name, arrays in look_ups.items()})

    def has(self, facts: Facts) -> tf.Tensor:
        """Which of `facts` are in the graph, inside TensorFlow."""
        which, relation = tf.unstack(self.relations.cells(facts.subject, facts.object), 2, axis=1)
        same = tf.cast(relation == tf.gather(facts.relation, which), tf.int32)
        return tf.math.unsorted_segment_sum(same, which, tf.size(facts.subject)) > 0

    def _between(self, entities: np.ndarray) -> np.ndarray:
        """The facts that have both their ends among `entities`."""
        facts = self.facts[np.isin(self.facts[:, 0], entities)]
        return np.asarray(facts[np.isin(facts[:, 2], entities)])

    def contains(self, facts: np.ndarray) -> np.ndarray:
        """Which of `[n, 3]` facts are in the graph."""
        own = as_frame(self._between(facts[:, ::2])).unique().with_columns(found=True)
        marked = as_frame(facts).join(own, on=Facts._fields, how="left", maintain_order="left")
        return marked["found"].is_not_null().to_numpy()

    def links(self, facts: np.ndarray) -> np.ndarray:
        """Which of `[n, 3]` facts have two entities that the graph links, by any relation and either way."""
        return pair_keys(facts).is_in(pair_keys(self._between(facts[:, ::2])).implode()).to_numpy()

    def agrees_with(self, facts: np.ndarray) -> bool:
        """Whether the graph links the pairs of `facts` clearly more often than shuffled pairs.

        With too few links to tell, it gets the benefit of the doubt.
        """
        shuffled = facts.copy()
        shuffled[:, 2] = np.random.default_rng(0).permutation(shuffled[:, 2])
        return len(self) > 0 and bool(self.links(facts).sum() + 5 > 1.5 * self.links(shuffled).sum())


def pair_keys(facts: np.ndarray) -> pl.Series:
    """One number for each unordered pair of entities."""
    return as_frame(facts).select(pair_key()).to_series()


def of_target(facts: np.ndarray, relation_ids: pl.Series, target: Sequence[str]) -> np.ndarray:
    """The `[n, 3]` facts whose relation has one of the `target` ids, or all if there are none."""
    return facts[relation_ids.is_in(target).to_numpy()[facts[:, 1]]] if target else facts
