"""Setting up and running `keras.Model.fit` for one model."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import keras
import numpy as np

from kbzoo.src.zoo.evaluation.ranks import Ranker
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.models.build import build_model
from kbzoo.src.zoo.models.model import KnowledgeModel
from kbzoo.src.zoo.models.optimizer import RowAdagrad
from kbzoo.src.zoo.models.registry import prepare
from kbzoo.src.zoo.ranking.search import SEARCHED_FROM
from kbzoo.src.zoo.settings import Settings
from kbzoo.src.zoo.training.batches import Batches, NegativeSampler, QueryRows
from kbzoo.src.zoo.training.callbacks import Progress, Schedule, Validation
from kbzoo.src.zoo.training.checkpoint import Checkpoint
from kbzoo.src.zoo.training.data import TrainingData
from kbzoo.src.zoo.training.devices import Devices
from kbzoo.src.zoo.training.folds import Fold
from kbzoo.src.zoo.training.trainer import Objective, Trainer

LAST_STRETCH = 0.75  # the share of the schedule after which the hidden fold joins the batches
AFRESH_FACTS = 130_000  # Embeddings for a fold get as many epochs as show them this many facts,
AFRESH_EPOCHS = (4, 12)  # but within these bounds.
WORTH_COMPILING = 3000  # facts. For fewer, XLA takes longer than it saves.
RIVALS = (
    30_000  # In a large graph, validation ranks only the answers and this many entities with the most facts.
)
WARM_UP = 0.25  # of the schedule: at the full rate, Adagrad's first steps would wipe out inherited weights


class EmbeddingFit:
    """A model ready to train. After `run`, `result` holds its best weights.

    The hidden facts of a `fold` join the batches only for the last stretch of the schedule. The weights from
    before that are kept, so that the reranker can see how the embeddings rate facts that they never saw.
    """

    def __init__(
        self,
        data: TrainingData,
        settings: Settings,
        devices: Devices,
        warm: bool = False,
        fold: Fold | None = None,
    ) -> None:
        self.data, self.settings, self.devices, self.fold = data, settings, devices, fold
        keras.utils.set_random_seed(settings.seed)
        self.batches = batches_for(data, settings, devices.replicas)
        self._without_fold = fold and self._batches_of(fold.visible)
        prepared = prepare(data.graph, data.text_for(settings), settings)
        self.sizes = data.sizes(settings, prepared.sizes)

        with devices.strategy.scope():
            self.model = build_model(settings, self.sizes, settings.scale)
            # The loss is a mean over the facts' two directions.
            optimizer = RowAdagrad(float(settings.learning_rate), l2=settings.l2 / (2 * len(data.graph)))
            optimizer.build(self.model.trainable_weights)
        self.model.scorer.fill_tables(prepared.arrays)
        self.model.scorer.observe(fold.visible if fold else data.graph)
        self.trainer = Trainer(
            self.model,
            objective_for(self.model, settings, self.batches),
            devices.strategy,
            len(data.graph) > WORTH_COMPILING,
        )
        self.trainer.compile(optimizer, jit_compile=False)

        self.result = build_model(settings, self.sizes)
        steps = settings.epochs * self.batches.steps_per_epoch if settings.epochs else None
        warm_up = WARM_UP if warm else 0
        self.schedule = Schedule(settings.learning_rate, steps, settings.time, warm_up, devices.agree)
        measure = self._measure(data.graph, data.valid)
        self.validation = Validation(self.schedule, self.result, measure, settings.patience)

    def _measure(self, graph: Graph, held_out: np.ndarray) -> Callable[[], float] | None:
        """MRR on a sample of facts, sized so that it costs little beside the training."""
        asked = self.data.of_relations(held_out, self.settings.target)
        if not len(asked):
            return None
        candidates = graph.entity_count if graph.entity_count < SEARCHED_FROM else RIVALS
        size = np.clip(2e7 / candidates, 200, 2000) * min((self.settings.time or 100) / 100, 1) ** 0.5
        sample = graph.with_facts(np.random.default_rng(0).permutation(asked)[: int(size)]).queries()
        among = None
        if graph.entity_count >= SEARCHED_FROM:
            among = np.union1d(np.argpartition(-graph.degrees, RIVALS)[:RIVALS], sample[:, 2]).astype(
                np.int32
            )
        ranker = Ranker(partial(self.result.score, ids=among), graph, graph.with_facts(held_out), among=among)
        return lambda: float(np.mean(1 / ranker(sample)))

    def run(
        self, callbacks: Sequence[keras.callbacks.Callback] = (), checkpoint: Checkpoint | None = None
    ) -> None:
        schedule, validation = self.schedule, self.validation
        own = [checkpoint] if checkpoint else []
        if self.fold and self._without_fold and not validation.before_fold:
            # Without validation facts, the hidden ones show when the embeddings start to overfit.
            measure = validation.measure
            validation.measure = measure or self._measure(self.fold.visible, self.fold.hidden.facts)
            epochs = self.settings.epochs or 0
            schedule.pause = pause = round(LAST_STRETCH * epochs) / epochs if epochs > 2 else LAST_STRETCH
            self._train(self._without_fold, [*callbacks, *own])
            if checkpoint and checkpoint.interrupted:
                return
            if not pause <= schedule.progress < 1:
                # Training ended before the last stretch, so add one in which the fold is learned.
                schedule.steps, schedule.seconds = math.ceil(schedule.step / pause), None
                schedule.progress = schedule.step / schedule.steps
                callbacks = ()
            schedule.pause, validation.measure = 1.0, measure
            validation.admit_fold()
        self._train(self.batches, [*callbacks, *own])

    def _train(self, batches: Batches, callbacks: Sequence[keras.callbacks.Callback]) -> None:
        schedule, validation = self.schedule, self.validation
        if schedule.progress >= schedule.pause:  # It was interrupted on this very step.
            validation.set_model(self.trainer)
            return validation.on_train_end()
        self.trainer.fit(
            self.devices.distribute(batches, schedule.step),
            initial_epoch=schedule.step // batches.steps_per_epoch,
            epochs=math.ceil(schedule.steps / batches.steps_per_epoch) if schedule.steps else 2**31 - 1,
            steps_per_epoch=batches.steps_per_epoch,
            callbacks=[schedule, validation, Progress(schedule, validation), *callbacks],
            shuffle=False,
            verbose=0,
        )

    def _batches_of(self, graph: Graph) -> Batches:
        return self.batches.of_other(_fact_rows(graph, self.settings))

    def train_afresh(self, graph: Graph) -> list[np.ndarray]:
        """Train from new weights on other facts, for a short schedule, and return the weights.

        It reuses the compiled step, whose compilation takes longer than training on a small graph.
        """
        settings, trainer = self.settings, self.trainer
        fresh = build_model(settings, self.sizes, settings.scale)
        for weight, values in zip(self.model.trainable_weights, fresh.trainable_weights, strict=True):
            weight.assign(values)
        for variable in trainer.optimizer.variables:
            variable.assign(keras.ops.zeros_like(variable))
        epochs = int(np.clip(AFRESH_FACTS / len(graph), *AFRESH_EPOCHS))
        epochs = min(settings.epochs or epochs, epochs)
        schedule = Schedule(settings.learning_rate, epochs * self.batches.steps_per_epoch, None)
        batches = self.devices.distribute(self._batches_of(graph), 0)
        trainer.fit(batches, steps_per_epoch=schedule.steps, callbacks=[schedule], shuffle=False, verbose=0)
        return list(self.model.get_weights())


def _fact_rows(graph: Graph, settings: Settings) -> QueryRows:
    return QueryRows(graph, settings.answers, None, settings.damping)


def objective_for(model: KnowledgeModel, settings: Settings, batches: Batches) -> Objective:
    return Objective(
        answers_per_step=batches.facts_per_step,
        text_weight=settings.tau / (batches.text_share if settings.preset == "paper" else 1),
        n3=settings.n3,
        relation_weight=settings.relation_weight,
        own_loss=model.scorer.own_loss(settings),
        product_dtype="bfloat16" if settings.mixed_precision else "float32",
    )


def batches_for(data: TrainingData, settings: Settings, replicas: int = 1) -> Batches:
    facts = _fact_rows(data.graph, settings)
    text = None
    if settings.text != "none" and len(data.text.graph):
        whole_paths = np.arange(len(data.text.paths), dtype=np.int32)[:, None] + 2
        tokens = whole_paths if settings.text == "basic" else data.text.tokens
        text = QueryRows(data.text.graph, 1, tokens)
    weights = (data.graph.degrees + 1.0) ** settings.negative_power
    sampler = NegativeSampler(weights, settings.negatives, settings.seed)
    return Batches(facts, text, sampler, settings.batch_size, settings.seed, replicas, settings.self_negative)
