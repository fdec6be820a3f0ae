from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.models.scorer import (
    Candidates,
    DistanceScorer,
    Loss,
    Prepared,
    Query,
    Rows,
    Scorer,
    Statistics,
    Tensor,
    inner,
    serializable,
    squared_distance,
)
from kbzoo.src.zoo.settings import Settings

UNIFORM_CONTEXTS = 32
STRETCH, MODULATION = 5.0, 3.0  # constant factors, which let these weights grow as fast as they need to

LIFT_WEIGHT = 0.5


@serializable
class CAKE(Scorer):
    """f(s, r, o) = −Σ_c p_c ‖x − (w_c · x) w_c‖² with x = s + r − o, after Chen et al. (2022).

    Context c has the unit normal w_c and the weight p_c ∝ θ_c(s) φ_c(r) φ_c(o). That is a query's factor
    times a candidate's, so expanding the square scores all candidates by matrix products.

    With `stretch`, the subject is first scaled by its relation and its contexts, and p_c ∝ θ_c(s) φ_c(r):
    x = s ∘ g_r ∘ (1 + tanh(Σ_c p_c m_c) / 4) + r − o. Without it, rows are held inside the unit ball.

    With room for that many `queries`, the score gains log Σ_c θ_c(o) lift_c(s, r) / 2: see `ContextLift`. Training
    leaves that term out, since a training fact's answer is among those that the lift counts.
    """

    loss_settings = ("kappa",)

    def __init__(
        self, dimension: int, contexts: int, stretch: bool = False, queries: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(dimension, **kwargs)
        self.contexts = contexts
        self.stretch = stretch
        self.queries = queries
        self.relation_vectors = 1 + stretch
        self.normals = self.add_weight(
            (contexts, dimension), keras.initializers.RandomNormal(), name="normals"
        )
        if stretch:
            self.modulations = self.add_weight((contexts, dimension), "zeros", name="modulations")

    def score(self, query: Query, candidates: Candidates) -> Tensor:
        score = self._weighted(query, candidates, *self.look_up(query, candidates))
        if query.training or query.relation_ids is None or not self.queries:
            return score
        mixtures = self.mixtures.all() if candidates.ids is None else self.mixtures.call(candidates.ids)
        lift = self.lift.call(query.entity_ids, query.relation_ids)
        return score + LIFT_WEIGHT * ops.log(inner(lift, mixtures))

    def look_up(self, query: Query, candidates: Candidates) -> tuple[Tensor, Tensor]:
        """The query's and the candidates' factors of each context's weight. A path has no φ of its own."""
        asked = self.mixtures.call(query.entity_ids)
        if query.relation_ids is not None:
            asked *= self.relation_topics.call(query.relation_ids)
        topics = self.entity_topics
        return asked, topics.all() if candidates.ids is None else topics.call(candidates.ids)

    def _weighted(self, query: Query, candidates: Candidates, asked: Tensor, offered: Tensor) -> Tensor:
        asked = asked / ops.sum(asked, axis=-1, keepdims=True)
        if self.stretch:
            translation, gain = ops.split(query.relation, 2, axis=-1)
            # Bounded, or it would grow to undo the penalty on the rows.
            gain = STRETCH * gain * (1 + ops.tanh(MODULATION * ops.matmul(asked, self.modulations)) / 4)
            moved, objects = query.subject * gain + translation, candidates.vector
        else:
            moved, objects = _in_ball(query.subject) + _in_ball(query.relation), _in_ball(candidates.vector)
        normals = ops.transpose(ops.normalize(self.normals))
        u, v = ops.matmul(moved, normals), ops.matmul(ops.cast(objects, moved.dtype), normals)
        offered = ops.ones_like(v) if self.stretch else offered
        along = inner(  # Σ_c asked_c offered_c (u_c − v_c)²
            ops.concatenate([asked * u * u, -2 * asked * u, asked], axis=-1),
            ops.cast(ops.concatenate([offered, offered * v, offered * v * v], axis=-1), objects.dtype),
        )
        return (along if self.stretch else along / inner(asked, offered)) - squared_distance(moved, objects)

    def invert(self, relation: Tensor) -> Tensor:
        """Exact for the translation. A stretch has no inverse, and both directions share it."""
        return ops.concatenate([-relation[:, : self.dimension], relation[:, self.dimension :]], axis=-1)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "contexts": self.contexts,
            "stretch": self.stretch,
            "queries": self.queries,
        }

    @classmethod
    def defaults(cls, preset: Settings, data: Statistics) -> dict[str, Any]:
        if not data.alone:
            return DistanceScorer.defaults(preset, data)
        if preset.preset == "paper":
            return {"l2": 0.0, "kappa": 0.02}
        # The stretch multiplies the score, and so divides the penalty's effect.
        n3 = round(8 * preset.n3, 3)
        return {"self_negative": True, "n3": n3, "learning_rate": preset.learning_rate / 2}

    @classmethod
    def prepare(cls, graph: Graph, text: Graph, settings: Settings) -> Prepared:
        if settings.contexts == "uniform":
            return Prepared({"contexts": UNIFORM_CONTEXTS}, {})
        from kbzoo.src.zoo.models.cake_contexts import fit_contexts  # tomotopy is slow to import

        fitted = fit_contexts(graph, settings.contexts, settings.seed)
        queries = len(graph.answer_counts()) if settings.preset == "tuned" else 0
        return Prepared({"contexts": fitted.mixtures.shape[1], "queries": queries}, fitted._asdict())

    def prepare_update(
        self, graph: Graph, text: Graph, settings: Settings, entities: np.ndarray, relations: np.ndarray
    ) -> Prepared:
        """The contexts stay. A new entity or relation gets the mean of the others' weights for them."""
        arrays = {}
        for name, rows, count in (
            ("mixtures", entities, graph.entity_count),
            ("entity_topics", entities, graph.entity_count),
            ("relation_topics", graph.directed(relations), 2 * graph.relation_count),
        ):
            values = getattr(self, name).vectors.numpy()
            arrays[name] = np.tile(values.mean(axis=0), (count, 1))
            arrays[name][rows[rows >= 0]] = values[rows >= 0]
        return Prepared(
            {"contexts": self.contexts, "queries": self.queries and len(graph.answer_counts())}, arrays
        )

    @classmethod
    def from_settings(cls, settings: Settings, sizes: Mapping[str, int]) -> Self:
        return cls(
            settings.dimension, sizes.get("contexts", 1), settings.preset == "tuned", sizes.get("queries", 0)
        )

    def add_tables(self, entity_count: int, relation_count: int, scale: float) -> None:
        # The formula itself also runs without TensorFlow.
        from kbzoo.src.zoo.models.cake_lift import ContextLift
        from kbzoo.src.zoo.models.table import Table

        self.mixtures = Table(entity_count, self.contexts, trainable=False)  # θ_c(entity)
        self.entity_topics = Table(entity_count, self.contexts, trainable=False)  # φ_c(entity)
        self.relation_topics = Table(2 * relation_count, self.contexts, trainable=False)  # φ_c(r)
        for table in (self.mixtures, self.entity_topics, self.relation_topics):
            table.vectors.assign(np.ones(table.vectors.shape, np.float32))
        if self.queries:
            self.lift = ContextLift(self.queries, self.contexts)

    def fill_tables(self, arrays: Mapping[str, np.ndarray]) -> None:
        for name in arrays.keys() & {"mixtures", "entity_topics", "relation_topics"}:
            getattr(self, name).vectors.assign(arrays[name].astype(np.float32))

    def observe(self, graph: Graph) -> None:
        if self.queries:
            self.lift.count(graph, self.mixtures.vectors.numpy())

    def own_loss(self, settings: Settings) -> Loss | None:
        return None if settings.kappa is None else partial(self.appendix_loss, kappa=settings.kappa)

    def appendix_loss(self, rows: Rows, weights: Tensor, is_answer: Tensor, kappa: float) -> Tensor:
        """Σ_c [p_c(positive) d_c(positive) − (κ − p_c(negative)) d_c(negative)], averaged over negatives.

        The score is −Σ_c p_c d_c, and with equal weights it is −Σ_c d_c / contexts.
        """
        query, answers, negatives = rows
        unweighted = self._weighted(query, negatives, *map(ops.ones_like, self.look_up(query, negatives)))
        negative = kappa * self.contexts * unweighted - self.score(query, negatives)
        others = 1 - ops.cast(is_answer, negative.dtype)
        mean = ops.sum(negative * others, axis=1) / ops.maximum(ops.sum(others, axis=1), 1)
        return ops.sum(weights * (mean[:, None] - self.score(query, answers)))

    def inherit(self, earlier: Self, entities: np.ndarray) -> None:
        """The tables come from `prepare`. If that finds other contexts, these weights are only a start."""
        if earlier.contexts == self.contexts:
            for own, theirs in zip(self.trainable_weights, earlier.trainable_weights, strict=True):
                own.assign(theirs)


def _in_ball(rows: Tensor) -> Tensor:
    return rows * ops.rsqrt(ops.maximum(ops.sum(ops.square(rows), axis=-1, keepdims=True), 1))
