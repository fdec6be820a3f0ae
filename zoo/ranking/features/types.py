"""The types of entity that each relation takes. They rule answers out, and are given by the user or inferred."""

import numpy as np
import polars as pl
import scipy.sparse
import tensorflow as tf
from scipy.sparse.csgraph import connected_components

from kbzoo.src.zoo.graph import Facts, Graph
from kbzoo.src.zoo.keyset import constant, read
from kbzoo.src.zoo.ranking.features.source import Arrays, Columns, FeatureSource, Observations, floats

# Types bind a relation's end only if the chance that its next fact breaks them is at most this.
GIVEN_RISK, INFERRED_RISK = 0.1, 0.02
UNANIMOUS = 50  # A type that this many answers all have is required, as Person is beside the wider Agent.
OVERLAP = 0.02  # Two roles take one type if two entities, and this share of the smaller role, play both.
MAX_CELLS = 2e7  # directed relations × kinds. Entities of the rarest kinds beyond that count as untyped.


class Types(FeatureSource):
    """An entity's *kind* is its set of types, and kind 0 has none.

    `usual` has a row for each directed relation and a column for each kind. It is 0 where such an entity cannot be
    an answer, and otherwise says how usual its types are there, up to 1.
    """

    def __init__(self, graph: Graph, arrays: Arrays) -> None:
        super().__init__(graph, arrays)
        self.kinds, self.usual = constant(arrays["kinds"]), constant(arrays["usual"])
        self.binds = not arrays["usual"].all()

    @classmethod
    def fit(cls, graph: Graph, observations: Observations) -> Arrays:
        roles = graph.roles()
        given = observations.entities["types"]
        is_typed = given.list.len().to_numpy() > 0
        own_kinds, own = _given(roles, given)
        kinds, inferred = _inferred(roles)
        kinds = np.where(is_typed, own_kinds, np.where(kinds > 0, kinds + own.shape[1] - 1, 0))
        is_used = np.bincount(kinds, minlength=own.shape[1] + inferred.shape[1] - 1) > 0
        usual = np.hstack([own, inferred[:, 1:]], dtype=np.float32)
        usual[:, ~is_used] = 1
        return {
            "kinds": np.append(kinds, 0).astype(np.int32),
            "usual": usual,
            "given_kinds": np.array(own.shape[1]),
        }

    @property
    def origin(self) -> str | None:
        """Whether the types that bind are "given" or all "inferred", or None if none binds."""
        by_given = not self.arrays["usual"][:, : self.arrays["given_kinds"]].all()
        return "given" if by_given else "inferred" if self.binds else None

    def _usual(self, relation: tf.Tensor, answer: tf.Tensor) -> tf.Tensor:
        kind = tf.gather(read(self.kinds), tf.minimum(answer, self.graph.entity_count))
        return tf.gather(tf.reshape(read(self.usual), [-1]), relation * self.usual.shape[1] + kind)

    def _ends(self, facts: Facts) -> tf.Tensor:
        subject = self._usual(self.graph.inverse(facts.relation), facts.subject)
        return floats(subject, self._usual(facts.relation, facts.object))

    def allows(self, facts: Facts) -> tf.Tensor:
        """Whether both ends of each fact have a type that its relation takes there."""
        return tf.reduce_all(self._ends(facts) > 0, axis=1)

    def possible_answers(self, relation: tf.Tensor) -> tf.Tensor:
        """`[B, entities]`: whether each entity's type can answer each directed relation."""
        distinct, which = tf.unique(relation)
        by_kind = tf.gather(read(self.usual), distinct) > 0
        return tf.gather(tf.gather(by_kind, read(self.kinds)[:-1], axis=1), which)

    def features(self, facts: Facts) -> Columns:
        return {("subject's are usual", "object's are usual"): tf.math.log(self._ends(facts) + 0.01)}


def _kinds(types: pl.Series, most: float) -> tuple[np.ndarray, scipy.sparse.csr_array]:
    """Each entity's kind, from its list of `types`, and which types each kind has."""
    sets = types.list.unique().list.sort().rename("types").to_frame()
    listed = sets.filter(pl.col("types").list.len() > 0).group_by("types", maintain_order=True).len()
    listed = (
        listed.sort("len", descending=True, maintain_order=True).head(int(most)).with_row_index("kind", 1)
    )
    kinds = sets.join(listed, "types", "left", maintain_order="left")["kind"].fill_null(0).to_numpy()
    pairs = listed.explode("types").select("kind", type=pl.col("types").rank("dense") - 1).to_numpy()
    shape = len(listed) + 1, int(pairs[:, 1].max(initial=0)) + 1
    return kinds.astype(np.int64), scipy.sparse.csr_array((np.ones(len(pairs)), pairs.T), shape)


def _given(roles: scipy.sparse.csr_array, types: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """The kinds, and their `usual`. An answer needs a type that one of the relation's answers already has."""
    kinds, has = _kinds(types, MAX_CELLS / max(roles.shape[0], 1))
    answers = (roles > 0).astype(np.float64)
    of_kind = scipy.sparse.csr_array(
        (np.ones(len(kinds)), (np.arange(len(kinds)), kinds)), (len(kinds), has.shape[0])
    )
    by_kind = answers @ of_kind
    by_type = by_kind @ has
    count = by_kind[:, 1:].sum(axis=1)[:, None]
    # By Good and Turing, the next answer has a new type as often as an answer so far is alone with its types.
    is_alone = ((by_type > 1) @ has.T).toarray() == 0
    risk = ((by_kind.toarray() * is_alone)[:, 1:].sum(axis=1, keepdims=True) + 1) / (count + 1)
    usual = (by_type @ has.T).toarray() / np.maximum(has.sum(axis=1), 1) / np.maximum(count, 1)
    required = by_type.multiply(1 / np.maximum(count, UNANIMOUS)) > 1 - 1e-9
    usual *= (required @ has.T).toarray() == required.sum(axis=1)[:, None]
    usual = np.where(risk <= GIVEN_RISK, usual, np.maximum(usual, 1 / (count + 1)))
    usual[:, 0] = 1
    return kinds, usual


def _inferred(roles: scipy.sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """The same, where a type is a group of roles that the same entities play, such as all that compounds do."""
    plays = (roles > 0).astype(np.float64)
    shared, size = (plays @ plays.T).tocoo(), plays.sum(axis=1)
    linked = shared.data >= np.maximum(OVERLAP * np.minimum(size[shared.row], size[shared.col]), 2)
    links = scipy.sparse.coo_array(
        (np.ones(linked.sum()), (shared.row[linked], shared.col[linked])), shared.shape
    )
    group = connected_components(links, directed=False)[1]

    cells = roles.tocoo()
    rows = pl.DataFrame(
        {"role": cells.row, "entity": cells.col, "type": group[cells.row], "facts": cells.data}
    )
    # Had one fact been missing, would its answer's other facts have given it another type?
    others, alike = (pl.sum("facts").over(by) - 1 for by in ("entity", ["entity", "type"]))
    typed = rows.with_columns(others=others, alike=alike).filter(pl.col("others") > 0)
    count, broken = (
        np.bincount(part["role"], part["facts"], len(group)) for part in (typed, typed.filter(alike=0))
    )
    binds = (broken + 1) / (count + 1) <= INFERRED_RISK

    entities = pl.DataFrame({"entity": np.arange(roles.shape[1], dtype=cells.col.dtype)})
    types = entities.join(rows.group_by("entity").agg("type"), "entity", "left", maintain_order="left")[
        "type"
    ]
    kinds, has = _kinds(types.fill_null([]), MAX_CELLS / max(len(group), 1))
    of_kind = scipy.sparse.csr_array(
        (np.ones(len(rows)), (rows["type"], kinds[rows["entity"]])), (len(group), has.shape[0])
    )
    usual = (of_kind[group].toarray() > 0) | ~binds[:, None]
    usual[:, 0] = True
    return kinds, usual
