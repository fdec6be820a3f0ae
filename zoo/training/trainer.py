"""The training step."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import keras
import tensorflow as tf
from keras import ops

from zoo.models.model import KnowledgeModel
from zoo.models.scorer import Tensor
from zoo.training import losses
from zoo.training.batches import Negatives, Questions
from zoo.training.losses import Rows


@dataclass(frozen=True)
class Objective:
    """(L(facts) + `text_weight` · L(text)) / `answers_per_step`, each L with its penalties."""

    answers_per_step: float = 1.0
    text_weight: float = 0.0
    n3: float = 0.0
    relation_weight: float = 0.0
    kappa: float | None = None  # given, CAKE's appendix loss replaces the softmax
    product_dtype: str = "float32"  # of the questions × negatives product


class Trainer(keras.Model):
    """Fits a `KnowledgeModel` on `Batches`. A step reads and writes only the rows that its batch names."""

    def __init__(
        self, model: KnowledgeModel, objective: Objective, strategy: tf.distribute.Strategy | None = None
    ) -> None:
        super().__init__()
        self.strategy = strategy or tf.distribute.get_strategy()
        self.model, self.objective = model, objective
        # The number of seen pairs differs from batch to batch, and XLA compiles for one shape.
        self.differentiate = tf.function(
            self._differentiate, jit_compile=not model.scorer.uses_pairs, autograph=False
        )
        self.built = True

    def gather(self, batch: dict[str, Any]) -> dict[str, Any]:
        model, ids = self.model, batch["negatives"].ids
        gathered: dict[str, Any] = {"negatives": model.candidates(ids, True)}
        for part in ("facts", "text") if "text" in batch else ("facts",):
            entity, relation, backward, answers, *_ = batch[part]
            if part == "facts":
                query = model.query(entity, relation, True)
            else:
                assert model.encoder is not None
                query = model.query_with(entity, model.encoder.words.call(relation, True), True)
            pairs = model.pair_rows(entity, backward, answers, True)
            answer_rows = model.candidates(answers, True)._replace(pairs=pairs)
            gathered[part] = (query, answer_rows, model.pair_rows(entity, backward, ids, True))
        if self.objective.relation_weight:
            gathered["relations"] = model.relations.call(tf.range(model.relations.rows), True)
        return gathered

    def batch_loss(self, batch: dict[str, Any], gathered: dict[str, Any]) -> tuple[Tensor, Tensor]:
        """The loss on the facts alone, which is reported, and the whole objective, which is minimised."""
        model, objective = self.model, self.objective
        negatives = gathered["negatives"]
        negatives = negatives._replace(vector=ops.cast(negatives.vector, objective.product_dtype))
        query, answers, pairs = gathered["facts"]
        facts, rows = batch["facts"], Rows(query, answers, negatives._replace(pairs=pairs))
        loss, total = self._loss(facts, batch["negatives"], rows)
        if objective.relation_weight:
            relations = ops.cast(gathered["relations"], objective.product_dtype)
            total += objective.relation_weight * losses.relation_loss(
                model.scorer, rows, facts.weights, facts.relation, relations
            )
        if "text" in batch:
            assert model.encoder is not None
            text, (query, answers, pairs) = batch["text"], gathered["text"]
            relation = model.orient(model.encoder.encode(query.relation, text.relation), text.backward)
            rows = Rows(query._replace(relation=relation), answers, negatives._replace(pairs=pairs))
            total += objective.text_weight * self._loss(text, batch["negatives"], rows)[1]
        return loss / objective.answers_per_step, total / objective.answers_per_step

    def _loss(self, questions: Questions, negatives: Negatives, rows: Rows) -> tuple[Tensor, Tensor]:
        """Without and with the penalty."""
        scorer, objective, weights = self.model.scorer, self.objective, questions.weights
        is_answer = questions.answers[:, :1] == negatives.ids
        for slot in range(1, questions.answers.shape[1]):
            is_answer |= questions.answers[:, slot : slot + 1] == negatives.ids
        if objective.kappa is None:
            loss = losses.softmax_loss(
                scorer, rows, weights, questions.present, is_answer, negatives.log_expected
            )
        else:
            loss = losses.appendix_loss(scorer, rows, weights, is_answer, objective.kappa)
        return loss, loss + objective.n3 * losses.n3_penalty(scorer, rows, weights) if objective.n3 else loss

    def _dense_weights(self) -> list[keras.Variable]:
        encoder = self.model.encoder
        return self.model.scorer.trainable_weights + (encoder.dense_weights if encoder else [])

    def _differentiate(self, batch: dict[str, Any], gathered: dict[str, Any]) -> tuple[Tensor, Any, Any]:
        rows, dense = _floats(gathered), [weight.value for weight in self._dense_weights()]
        with tf.GradientTape() as tape:
            tape.watch(rows)
            loss, total = self.batch_loss(batch, gathered)
        gradients = tape.gradient(total, (rows, dense))
        return loss, *tf.nest.map_structure(lambda g: g if g is None else tf.convert_to_tensor(g), gradients)

    def gradients(self, batch: dict[str, Any]) -> tuple[Tensor, list[tuple[Tensor, keras.Variable]]]:
        """The loss, and each weight's gradient: for a table, the batch's rows and theirs."""
        with tf.GradientTape() as tape:
            gathered = self.gather(batch)
        loss, row_gradients, dense_gradients = self.differentiate(batch, gathered)
        used = [(row, g) for row, g in zip(_floats(gathered), row_gradients, strict=True) if g is not None]
        weights = self.model.trainable_weights
        table_gradients = tape.gradient(
            [row for row, _ in used], [w.value for w in weights], output_gradients=[g for _, g in used]
        )
        pairs = zip([*table_gradients, *dense_gradients], weights + self._dense_weights(), strict=True)
        return loss, [(gradient, weight) for gradient, weight in pairs if gradient is not None]

    def train_step(self, batch: dict[str, Any]) -> dict[str, Tensor]:
        loss, gradients = self.gradients(batch)
        self.optimizer.apply_gradients(gradients)
        return {"loss": loss}

    def make_train_function(self, force: bool = False) -> None:
        """Keras's own fails under MultiWorkerMirroredStrategy, and fetches each batch outside the graph."""

        def step(batches: Iterator[dict[str, Any]]) -> dict[str, Tensor]:
            logs = self.strategy.run(
                tf.autograph.experimental.do_not_convert(lambda b: self.train_step(b)), (next(batches),)
            )
            return {"loss": self.strategy.reduce("SUM", logs["loss"], axis=None)}

        self.train_function = tf.function(step, autograph=False)


def _floats(gathered: dict[str, Any]) -> list[Tensor]:
    return [tensor for tensor in tf.nest.flatten(gathered) if tensor is not None and tensor.dtype.is_floating]
