"""What a model is: one formula over gathered rows, for one candidate or many."""

from typing import Any, NamedTuple, TypeAlias

import keras
from keras import ops

Tensor: TypeAlias = Any


class Query(NamedTuple):
    """The rows of B questions (subject, relation, ?)."""

    subject: Tensor  # [B, dimension]
    relation: Tensor  # [B, relation_width]
    context: Tensor = None  # [B, contexts]: the question's factor of each context's weight


class Pairs(NamedTuple):
    """The vectors of those H (question, candidate) pairs that have one."""

    cells: Tensor  # [H, 2]: question, candidate
    vector: Tensor  # [H, dimension]


class Candidates(NamedTuple):
    """The rows of possible objects: `[M, ...]` shared by all questions, or `[B, M, ...]` for each its own."""

    vector: Tensor
    context: Tensor = None  # the candidate's factor of each context's weight
    pairs: Pairs | None = None


def inner(query: Tensor, candidates: Tensor) -> Tensor:
    """`[B, M]` dot products. Shared candidates take one matrix product, in their own precision."""
    if len(candidates.shape) == 2:
        product = ops.einsum("bd,md->bm", ops.cast(query, candidates.dtype), candidates)
        return ops.cast(product, query.dtype)
    return ops.sum(query[:, None] * candidates, axis=-1)


def squared_distance(query: Tensor, candidates: Tensor) -> Tensor:
    """`[B, M]` of ‖q − c‖², expanded so that it costs one `inner`."""
    lengths = ops.sum(ops.square(ops.cast(candidates, query.dtype)), axis=-1)
    return ops.sum(ops.square(query), axis=-1, keepdims=True) + lengths - inner(2 * query, candidates)


class Scorer(keras.layers.Layer):
    """Base of all models. Implement `score` and `invert`, or start from one of the subclasses below."""

    relation_vectors = 1  # how many vectors of `dimension` floats make a relation's row
    relation_scale: float | None = None  # of a relation's starting values, if not that of the other rows
    uses_pairs = False
    contexts = 0
    # f(s, r, o) = f(invert(s), o, r): relations can be ranked for a pair by one more matrix product.
    interchangeable = False

    def __init__(self, dimension: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dimension = dimension

    @property
    def relation_width(self) -> int:
        return self.relation_vectors * self.dimension

    def score(self, query: Query, candidates: Candidates) -> Tensor:
        """`[B, M]` scores; higher is more plausible."""
        raise NotImplementedError

    def invert(self, relation: Tensor) -> Tensor:
        """The row r' with f(o, r', s) = f(s, r, o), which asks for subjects without a reciprocal relation."""
        raise NotImplementedError

    def cubed_norm(self, rows: Tensor) -> Tensor:
        """Each row's term of the N3 penalty (Lacroix et al., 2018)."""
        return ops.sum(ops.square(rows) * ops.abs(rows), axis=-1)

    def call(self, subject: Tensor, relation: Tensor, object: Tensor) -> Tensor:
        """`[B]` scores of B facts given as vectors, for use as a layer in any Keras model."""
        return self.score(Query(subject, relation), Candidates(object[:, None]))[:, 0]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "dimension": self.dimension}


class DotProductScorer(Scorer):
    """f(s, r, o) = query(s, r) · o."""

    def query(self, subject: Tensor, relation: Tensor) -> Tensor:
        raise NotImplementedError

    def score(self, query: Query, candidates: Candidates) -> Tensor:
        return inner(self.query(query.subject, query.relation), candidates.vector)


class DistanceScorer(Scorer):
    """f(s, r, o) = −‖query(s, r) − o‖²."""

    def query(self, subject: Tensor, relation: Tensor) -> Tensor:
        raise NotImplementedError

    def score(self, query: Query, candidates: Candidates) -> Tensor:
        return -squared_distance(self.query(query.subject, query.relation), candidates.vector)


serializable = keras.saving.register_keras_serializable(package="kbzoo")
