"""The training step."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import keras
import tensorflow as tf
from keras import ops

from kbzoo.src.zoo.models.model import KnowledgeModel
from kbzoo.src.zoo.models.scorer import Loss, Query, Rows, Tensor
from kbzoo.src.zoo.training import losses
from kbzoo.src.zoo.training.batches import Negatives, Queries


@dataclass(frozen=True)
class Objective:
    """(L(facts) + `text_weight` · L(text)) / `answers_per_step`, each L with its penalties."""

    answers_per_step: float = 1.0
    text_weight: float = 0.0
    n3: float = 0.0
    relation_weight: float = 0.0
    own_loss: Loss | None = None  # the model's, in place of the softmax
    product_dtype: str = "float32"  # of the queries × negatives product


class Trainer(keras.Model):
    """Fits a `KnowledgeModel` on `Batches`. A step reads and writes only the rows that its batch names."""

    def __init__(
        self,
        model: KnowledgeModel,
        objective: Objective,
        strategy: tf.distribute.Strategy | None = None,
        compiles: bool = True,
    ) -> None:
        super().__init__()
        self.strategy = strategy or tf.distribute.get_strategy()
        self.model, self.objective = model, objective
        self.differentiate = tf.function(
            self._differentiate, jit_compile=compiles and model.scorer.fixed_shapes, autograph=False
        )
        self.train_function: Any = None
        self.built = True

    def call(self, batch: dict[str, Any], training: bool = False) -> tuple[Tensor, Tensor]:
        """The loss on the facts alone, which is reported, and the whole objective, which is minimised.

        Keras passes `training` on to the layers that a scorer uses, such as `Dropout`.
        """
        model, objective, facts, sample = self.model, self.objective, batch["facts"], batch["negatives"]
        negatives = model.candidates(sample.ids, True)
        negatives = negatives._replace(vector=ops.cast(negatives.vector, objective.product_dtype))

        def rows_of(queries: Queries, query: Query) -> Rows:
            return Rows(query, model.candidates(queries.answers, True), negatives)

        rows = rows_of(facts, model.query(facts.entity, facts.relation, True))
        loss, total = self._loss(facts, sample, rows)
        if objective.relation_weight:
            relations = model.relations.call(tf.range(model.relations.rows), True)
            relations = ops.cast(relations, objective.product_dtype)
            relation_loss = losses.relation_loss(model.scorer, rows, facts.weights, facts.relation, relations)
            total += objective.relation_weight * relation_loss
        if text := batch.get("text"):
            query = model.path_query(text.entity, text.relation, text.backward, True)
            total += objective.text_weight * self._loss(text, sample, rows_of(text, query))[1]
        return loss / objective.answers_per_step, total / objective.answers_per_step

    def _loss(self, queries: Queries, sample: Negatives, rows: Rows) -> tuple[Tensor, Tensor]:
        """The loss without the N3 penalty, and with it."""
        scorer, objective, weights = self.model.scorer, self.objective, queries.weights
        is_answer = queries.answers[:, :1] == sample.ids
        for slot in range(1, queries.answers.shape[1]):
            is_answer |= queries.answers[:, slot : slot + 1] == sample.ids
        if objective.own_loss is None:
            loss = losses.softmax_loss(scorer, rows, weights, queries.present, is_answer, sample.log_expected)
        else:
            loss = objective.own_loss(rows, weights, is_answer)
        return loss, loss + objective.n3 * losses.n3_penalty(scorer, rows, weights) if objective.n3 else loss

    @property
    def learned(self) -> list[keras.Variable]:
        return list(self.model.trainable_weights)

    def _differentiate(self, batch: dict[str, Any]) -> tuple[Tensor, list[Any]]:
        with tf.GradientTape() as tape:
            loss, total = self(batch, training=True)
        return loss, tape.gradient(total, [weight.value for weight in self.learned])

    def gradients(self, batch: dict[str, Any]) -> tuple[Tensor, list[tuple[Tensor, keras.Variable]]]:
        """The loss, and each weight's gradient. That of a table covers only the rows in the batch."""
        loss, gradients = self.differentiate(batch)
        pairs = zip(gradients, self.learned, strict=True)
        return loss, [(gradient, weight) for gradient, weight in pairs if gradient is not None]

    def train_step(self, batch: dict[str, Any]) -> dict[str, Tensor]:
        loss, gradients = self.gradients(batch)
        self.optimizer.apply_gradients(gradients)
        return {"loss": loss}

    def make_train_function(self, force: bool = False) -> None:
        """Keras's own fails under MultiWorkerMirroredStrategy, and fetches each batch outside the graph."""

        def step(batches: Iterator[dict[str, Any]]) -> dict[str, Tensor]:
            train_step = tf.autograph.experimental.do_not_convert(lambda batch: self.train_step(batch))
            logs = self.strategy.run(train_step, (next(batches),))
            return {"loss": self.strategy.reduce("SUM", logs["loss"], axis=None)}

        if force or self.train_function is None:
            self.train_function = tf.function(step, autograph=False)
