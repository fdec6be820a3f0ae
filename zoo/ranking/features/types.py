"""The types of entity that each relation takes. They rule answers out, and are given by the user or inferred."""

import numpy as np
import polars as pl
import scipy.sparse
import tensorflow as tf
from scipy.sparse.csgraph import connected_components

from kbzoo.src.zoo.arrays import Arrays, constant, on_host, read
from kbzoo.src.zoo.graph import Facts, Graph
from kbzoo.src.zoo.ranking.features.source import Columns, FeatureSource, Observations, floats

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
        kinds, inferred = _inferred(roles, graph.role_overlaps)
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

    @on_host()
    def allows(self, facts: Facts) -> tf.Tensor:
        """Whether both ends of each fact have a type that its relation takes there."""
        return tf.reduce_all(self._ends(facts) > 0, axis=1)

    @on_host()
    def possible_answers(self, relation: tf.Tensor, ids: tf.Tensor | None) -> tf.Tensor:
        """Whether the type of each of `[B, M]` `ids`, or of every entity, can answer `[B]` directed relations."""
        if ids is not None:
            return self._usual(relation[:, None], ids) > 0
        distinct, which = tf.unique(relation)
        by_kind = tf.transpose(tf.gather(read(self.usual), distinct) > 0)
        return tf.gather(tf.transpose(tf.gather(by_kind, read(self.kinds)[:-1])), which)

    def features(self, facts: Facts) -> Columns:
        return {("subject's are usual", "object's are usual"): tf.math.log(self._ends(facts) + 0.01)}


def _kinds(types: scipy.sparse.csr_array, most: float) -> tuple[np.ndarray, scipy.sparse.csr_array]:
    """Each entity's kind, from its row of `types`, and which types each kind has. The commonest come first."""
    types = (types > 0).astype(np.int64)
    hashes = types @ np.random.default_rng(0).integers(1, 2**63, types.shape[1])
    typed = np.flatnonzero(np.diff(types.indptr))
    _, first, which, count = np.unique(hashes[typed], True, True, True)
    listed = np.lexsort([first, -count])[: int(most)]
    kind_of, kinds = np.zeros(len(first), np.int64), np.zeros(types.shape[0], np.int64)
    kind_of[listed] = 1 + np.arange(len(listed))
    kinds[typed] = kind_of[which]
    none = scipy.sparse.csr_array((1, types.shape[1]))
    return kinds, scipy.sparse.vstack([none, types[typed[first[listed]]]], "csr", np.float64)


def _marking(columns: np.ndarray, width: int) -> scipy.sparse.csr_array:
    """A matrix with a 1 in each row, in the column given."""
    return scipy.sparse.csr_array(
        (np.ones(len(columns)), columns, np.arange(len(columns) + 1)), (len(columns), width)
    )


def _given(roles: scipy.sparse.csc_array, types: pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """The kinds, and their `usual`. An answer needs a type that one of the relation's answers already has."""
    pairs = types.rename("type").to_frame().with_row_index("entity").explode("type").drop_nulls()
    cells = pairs["entity"].to_numpy(), pairs["type"].rank("dense").to_numpy() - 1
    of_entity = scipy.sparse.csr_array(
        (np.ones(len(pairs)), cells), (len(types), pairs["type"].n_unique() or 1)
    )
    kinds, has = _kinds(of_entity, MAX_CELLS / max(roles.shape[0], 1))
    if not len(pairs):
        return kinds, np.ones((roles.shape[0], 1))
    by_kind = ((roles > 0).astype(np.float64) @ _marking(kinds, has.shape[0])).tocsr()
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


def _inferred(
    roles: scipy.sparse.csc_array, overlaps: scipy.sparse.csr_array
) -> tuple[np.ndarray, np.ndarray]:
    """The same, where a type is a group of roles that the same entities play, such as all that compounds do."""
    shared, size = overlaps.tocoo(), overlaps.diagonal()
    linked = shared.data >= np.maximum(OVERLAP * np.minimum(size[shared.row], size[shared.col]), 2)
    links = scipy.sparse.coo_array(
        (np.ones(linked.sum()), (shared.row[linked], shared.col[linked])), shared.shape
    )
    groups, group = connected_components(links, directed=False)
    facts = roles.T @ _marking(group, groups)  # entities × types

    # Had one fact been missing, would its answer's other facts have given it another type?
    has_others = facts.sum(axis=1) > 1
    is_alone = (facts == 1).multiply(has_others[:, None]).astype(np.float64)
    broken = (roles @ is_alone).multiply(_marking(group, groups)).sum(axis=1)
    binds = (broken + 1) / (roles @ has_others + 1) <= INFERRED_RISK

    kinds, has = _kinds(facts, MAX_CELLS / max(len(group), 1))
    usual = (has.T.tocsr()[group].toarray() > 0) | ~binds[:, None]
    usual[:, 0] = True
    return kinds, usual
