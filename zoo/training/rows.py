"""Learning the vectors of some entities and relations, while the other weights stay as they are."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from kbzoo.src.zoo.models.model import KnowledgeModel
from kbzoo.src.zoo.models.optimizer import RowAdagrad
from kbzoo.src.zoo.models.scorer import Tensor
from kbzoo.src.zoo.runtime import set_xla_flags
from kbzoo.src.zoo.settings import Settings
from kbzoo.src.zoo.training.batches import Batches
from kbzoo.src.zoo.training.callbacks import Schedule
from kbzoo.src.zoo.training.data import TrainingData
from kbzoo.src.zoo.training.embeddings import batches_for, objective_for
from kbzoo.src.zoo.training.trainer import Trainer

EPOCHS = 8
OTHER_ROWS = 1024  # the least sample of the queries that the changes do not touch
WORTH_COMPILING = 300  # steps


def learn_rows(
    model: KnowledgeModel, data: TrainingData, settings: Settings, entities: np.ndarray, relations: np.ndarray
) -> None:
    """Learn the marked rows afresh, by the loss of a fit. The work grows with their facts, and not with the KB."""
    set_xla_flags()
    keras.utils.set_random_seed(settings.seed)
    rng = np.random.default_rng(settings.seed)
    tables = {model.entity_table: entities, model.relations: np.resize(relations, model.relations.rows)}
    for table, is_free in tables.items():
        (vectors,) = table.get_weights()
        vectors[is_free] = rng.normal(0, settings.scale, (is_free.sum(), vectors.shape[1]))
        table.set_weights([vectors])
    if (
        entities.mean() > 0.5
    ):  # The relations' vectors were fitted to entities that are mostly gone, so they move too.
        relations = np.ones_like(relations)
        tables[model.relations] = np.ones(model.relations.rows, bool)
    if not len(data.graph):
        return
    whole = batches_for(data, settings)
    batches = Batches(
        whole.facts.around(entities, relations, OTHER_ROWS),
        whole.text and whole.text.around(entities, None, OTHER_ROWS // 2),
        whole.sampler,
        settings.batch_size,
        settings.seed,
        against_self=settings.self_negative,
    )
    steps = EPOCHS * batches.steps_per_epoch
    trainer = RowTrainer(model, objective_for(model, settings, batches), compiles=steps > WORTH_COMPILING)
    trainer.free = [(table.vectors, is_free) for table, is_free in tables.items() if is_free.any()]
    optimizer = RowAdagrad(float(settings.learning_rate), l2=0.0)
    optimizer.build(trainer.learned)
    trainer.compile(optimizer, jit_compile=False)
    schedule = Schedule(settings.learning_rate, steps, None)
    trainer.fit(batches.dataset(), steps_per_epoch=steps, callbacks=[schedule], shuffle=False, verbose=0)


class RowTrainer(Trainer):
    free: list[tuple[keras.Variable, np.ndarray]]  # each table that has rows to learn, and which those are

    @property
    def learned(self) -> list[keras.Variable]:
        return [table for table, _ in self.free]

    def gradients(self, batch: dict[str, Any]) -> tuple[Tensor, list[tuple[Tensor, keras.Variable]]]:
        loss, gradients = self.differentiate(batch)
        kept = []
        for gradient, (table, is_free) in zip(gradients, self.free, strict=True):
            if gradient is not None:
                places = tf.where(tf.gather(is_free, gradient.indices))[:, 0]
                parts = (tf.gather(part, places) for part in (gradient.values, gradient.indices))
                kept.append((tf.IndexedSlices(*parts, gradient.dense_shape), table))
        return loss, kept
