"""What a model is: one formula over gathered rows, and what it needs from a fit."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import keras
import numpy as np
from keras import ops

from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.settings import Settings

type Tensor = Any


class Query(NamedTuple):
    """The rows of B queries (subject, relation, ?). The ids serve a scorer that has tables of its own."""

    subject: Tensor  # [B, dimension]
    relation: Tensor  # [B, relation_width]
    entity_ids: Tensor = None  # [B]
    relation_ids: Tensor = None  # [B] directed relations, or None where the relation is a dependency path
    backward: Tensor = None  # [B]: whether the query asks for a fact's subject
    training: bool = False


class Candidates(NamedTuple):
    """The rows of possible objects: `[M, ...]` shared by all queries, or `[B, M, ...]` for each its own."""

    vector: Tensor
    ids: Tensor = None  # [M] or [B, M], or None for all entities


class Rows(NamedTuple):
    """Everything that one training batch is scored with."""

    query: Query
    answers: Candidates  # [B, A, ...]
    negatives: Candidates  # [M, ...]


# From the rows, the answers' `[B, A]` weights and a `[B, M]` mask of negatives that are answers, to a sum.
type Loss = Callable[[Rows, Tensor, Tensor], Tensor]


class Statistics(NamedTuple):
    """What the presets know of a fit when they ask a model for its defaults."""

    facts: int
    text_triples: int
    rows: float  # of all batches of one epoch
    epochs: int  # what the preset would give without a time budget
    sparse: bool
    alone: bool  # whether the model is not part of a sum


class Prepared(NamedTuple):
    """What a model works out before training."""

    sizes: dict[str, int]  # stored in the run, and given to `from_settings`
    arrays: dict[str, np.ndarray]  # given to `fill_tables`


def inner(query: Tensor, candidates: Tensor) -> Tensor:
    """`[B, M]` dot products. Shared candidates take one matrix product, in their own precision."""
    if len(candidates.shape) == 2:
        product = ops.einsum("bd,md->bm", ops.cast(query, candidates.dtype), candidates)
        return ops.cast(product, query.dtype)
    if (candidates.shape[1] or 0) > 16:  # With fewer candidates, the sum below is faster, as XLA fuses it.
        return ops.matmul(candidates, query[..., None])[..., 0]
    return ops.sum(query[:, None] * candidates, axis=-1)


def squared_distance(query: Tensor, candidates: Tensor) -> Tensor:
    """`[B, M]` of ‖q − c‖², expanded so that it costs one `inner`."""
    lengths = ops.sum(ops.square(ops.cast(candidates, query.dtype)), axis=-1)
    return ops.sum(ops.square(query), axis=-1, keepdims=True) + lengths - inner(2 * query, candidates)


def unit_scale(kernel: Tensor) -> Tensor:
    """The kernel at the scale that keeps its inputs' size. Left to grow, it would undo the penalty on the rows."""
    return kernel * ops.rsqrt(ops.sum(ops.square(kernel)) / kernel.shape[-1])


class Scorer(keras.layers.Layer):
    """Base of all models. Implement `score` and `invert`, or start from one of the subclasses below.

    The methods from `defaults` on are optional. A model uses them to declare what it needs from a fit.
    """

    relation_vectors = 1  # how many vectors of `dimension` numbers make a relation's row
    relation_scale: float | None = None  # of a relation's starting values, if not that of the other rows
    # f(s, r, o) = f(invert(s), o, r): relations can be ranked for a pair by one more matrix product.
    interchangeable = False
    fixed_shapes = True  # whether `score` has the same shapes for every batch, so that XLA can compile it
    loss_settings: tuple[str, ...] = ()  # the settings that switch to `own_loss`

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

    def score_relations(self, subject: Tensor, object: Tensor, relations: Tensor) -> Tensor:
        """`[B, M]` scores of `[M, relation_width]` relations between B pairs, if it is `interchangeable`."""
        return self.score(Query(self.invert(subject), object), Candidates(relations))

    def cubed_norm(self, rows: Tensor) -> Tensor:
        """Each row's term of the N3 penalty (Lacroix et al., 2018)."""
        return ops.sum(ops.square(rows) * ops.abs(rows), axis=-1)

    def relation_cubed_norm(self, rows: Tensor) -> Tensor:
        """The same for relations' rows, which some models read differently from entities'."""
        return self.cubed_norm(rows)

    def call(self, subject: Tensor, relation: Tensor, object: Tensor) -> Tensor:
        """`[B]` scores of B facts given as vectors, for use as a layer in any Keras model."""
        return self.score(Query(subject, relation), Candidates(object[:, None]))[:, 0]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "dimension": self.dimension}

    @classmethod
    def defaults(cls, preset: Settings, data: Statistics) -> dict[str, Any]:
        """The settings in which this model differs from the values that `preset` has for the data."""
        return {}

    @classmethod
    def extra_rows(cls, fact_count: int, text_count: int) -> int:
        """At most how many rows of `dimension` numbers its own tables hold, for the check of memory."""
        return 0

    @classmethod
    def prepare(cls, graph: Graph, text: Graph, settings: Settings) -> Prepared:
        """Work out what its own tables need before training."""
        return Prepared({}, {})

    def prepare_update(
        self, graph: Graph, text: Graph, settings: Settings, entities: np.ndarray, relations: np.ndarray
    ) -> Prepared:
        """As `prepare`, for a changed graph and in a form that suits the weights that this scorer has learned.

        `entities` and `relations` have the new row of each of its own, or -1.
        """
        return self.prepare(graph, text, settings)

    @classmethod
    def from_settings(cls, settings: Settings, sizes: Mapping[str, int]) -> Self:
        return cls(settings.dimension)

    def add_tables(self, entity_count: int, relation_count: int, scale: float) -> None:
        """Make its own tables, which `score` looks up by the ids of the query and the candidates."""

    def fill_tables(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Take what `prepare` worked out."""

    def observe(self, graph: Graph) -> None:
        """Count what `score` reads straight from the facts. While a fold is hidden, `graph` lacks it."""

    def own_loss(self, settings: Settings) -> Loss | None:
        """A loss to train with in place of the softmax."""
        return None

    def inherit(self, earlier: Self, entities: np.ndarray) -> None:
        """Start from an earlier run's scorer. `entities` has the new row of each of its entities, or -1."""
        self.set_weights(earlier.get_weights())


class DotProductScorer(Scorer):
    """f(s, r, o) = query(s, r) · o."""

    def query(self, subject: Tensor, relation: Tensor) -> Tensor:
        raise NotImplementedError

    def score(self, query: Query, candidates: Candidates) -> Tensor:
        return inner(self.query(query.subject, query.relation), candidates.vector)


class DistanceScorer(Scorer):
    """f(s, r, o) = −‖query(s, r) − o‖², or with a `slope`, −slope · ‖query(s, r) − o‖."""

    def __init__(self, dimension: int, slope: float = 0.0, **kwargs: Any) -> None:
        super().__init__(dimension, **kwargs)
        self.slope = slope

    def query(self, subject: Tensor, relation: Tensor) -> Tensor:
        raise NotImplementedError

    def squared_distance(self, query: Query, candidates: Candidates) -> Tensor:
        return squared_distance(self.query(query.subject, query.relation), candidates.vector)

    def score(self, query: Query, candidates: Candidates) -> Tensor:
        squared = self.squared_distance(query, candidates)
        # The constant keeps the gradient finite at a distance of 0.
        return -self.slope * ops.sqrt(ops.relu(squared) + 0.01) if self.slope else -squared

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | ({"slope": self.slope} if self.slope else {})

    @classmethod
    def from_settings(cls, settings: Settings, sizes: Mapping[str, int]) -> Self:
        return cls(settings.dimension, slope=settings.slope) if settings.slope else cls(settings.dimension)

    @classmethod
    def defaults(cls, preset: Settings, data: Statistics) -> dict[str, Any]:
        if preset.preset != "tuned":
            return {}
        chosen = {
            "self_negative": True,
            "n3": 0.0,
            "learning_rate": 0.1 if data.facts > 50_000 else 0.05,
            "relation_weight": min(preset.relation_weight, 0.2),
        }
        if not data.sparse:
            # With no penalty they overfit, so more time must not make them wider or their schedule longer.
            chosen["dimension"] = min(preset.dimension, 256)
            chosen["epochs"] = min(max(7, round(700 * preset.batch_size / data.rows)), data.epochs)
        return chosen


class TranslationScorer(DistanceScorer):
    """A distance after a translation, which ranks better if it is not squared."""

    def invert(self, relation: Tensor) -> Tensor:
        return -relation

    @classmethod
    def defaults(cls, preset: Settings, data: Statistics) -> dict[str, Any]:
        if preset.preset != "tuned" or not data.alone:
            return super().defaults(preset, data)
        own = {"slope": 3.0, "dimension": min(preset.dimension, 128)} if data.sparse else {"slope": 1.5}
        return super().defaults(preset, data) | own


serializable = keras.saving.register_keras_serializable(package="kbzoo")
