"""Setting up and running `keras.Model.fit` for one model."""

from collections.abc import Callable, Sequence

import keras
import numpy as np

from kbzoo.src.zoo.data import TrainingData
from kbzoo.src.zoo.facts import KnownAnswers, directed
from kbzoo.src.zoo.models.build import build_model
from kbzoo.src.zoo.models.optimizer import RowAdagrad
from kbzoo.src.zoo.models.registry import prepare
from kbzoo.src.zoo.models.scorer import Triples
from kbzoo.src.zoo.ranking import Ranker
from kbzoo.src.zoo.settings import Settings, Sizes
from kbzoo.src.zoo.training.batches import Batches, NegativeSampler, QuestionRows
from kbzoo.src.zoo.training.callbacks import EpochLoss, Progress, Schedule, Validation
from kbzoo.src.zoo.training.devices import Devices
from kbzoo.src.zoo.training.trainer import Objective, Trainer

WARM_UP = 0.25  # of the schedule: at the full rate, Adagrad's first steps would wipe out inherited weights


class EmbeddingFit:
    """A model ready to train. After `run`, `result` holds its best weights."""

    def __init__(self, data: TrainingData, settings: Settings, devices: Devices, warm: bool = False) -> None:
        self.data, self.settings, self.devices = data, settings, devices
        keras.utils.set_random_seed(settings.seed)
        self.batches = _batches(data, settings, devices.replicas)
        text = data.text[:0] if settings.text == "none" else data.text
        prepared = prepare(Triples(data.train, text, data.entity_count, data.relation_count), settings)
        words = (
            0 if settings.text == "none" else len(data.paths if settings.text == "basic" else data.words) + 2
        )
        self.sizes = Sizes(data.entity_count, data.relation_count, words, prepared.sizes)

        with devices.scope():
            self.model = build_model(settings, self.sizes, settings.scale)
            # The loss is a mean over the facts' two directions.
            optimizer = RowAdagrad(float(settings.learning_rate), l2=settings.l2 / (2 * len(data.train)))
            optimizer.build(self.model.trainable_weights)
        self.model.scorer.fill_tables(prepared.arrays)
        self.trainer = Trainer(self.model, self._objective(), devices.strategy)
        self.trainer.compile(optimizer, jit_compile=False)

        self.result = build_model(settings, self.sizes)
        steps = settings.epochs * self.batches.steps_per_epoch if settings.epochs else None
        self.schedule = Schedule(
            settings.learning_rate, steps, settings.time, WARM_UP if warm else 0, devices.agree
        )
        self.validation = Validation(self.schedule, self.result, self._measure(), settings.patience)

    def _objective(self) -> Objective:
        settings, batches = self.settings, self.batches
        return Objective(
            answers_per_step=batches.facts_per_step,
            text_weight=settings.tau / (batches.text_share if settings.preset == "paper" else 1),
            n3=settings.n3,
            relation_weight=settings.relation_weight,
            own_loss=self.model.scorer.own_loss(settings),
            product_dtype="bfloat16" if settings.mixed_precision else "float32",
        )

    def _measure(self) -> Callable[[], float] | None:
        """MRR on a sample of validation facts, sized so that it costs little beside the training."""
        data = self.data
        if not len(data.valid):
            return None
        size = int(np.clip(2e7 / data.entity_count, 200, 2000))
        sample = directed(np.random.default_rng(0).permutation(data.valid)[:size], data.relation_count)
        facts = np.concatenate([data.train, data.valid])
        relevant = np.isin(facts[:, ::2], sample[:, 0]).any(axis=1)
        ranker = Ranker(
            self.result.score, KnownAnswers(facts[relevant], data.relation_count), data.entity_count
        )
        return lambda: float(np.mean(1 / ranker(sample)))

    def run(self, callbacks: Sequence[keras.callbacks.Callback] = ()) -> None:
        step, length = self.schedule.step, self.batches.steps_per_epoch
        if self.schedule.progress == 1:  # interrupted on its very last step
            return self.result.set_weights(self.validation.best)
        progress = Progress(self.schedule, self.validation)
        self.trainer.fit(
            self.devices.distribute(self.batches, step),
            initial_epoch=step // length,
            epochs=self.settings.epochs or 2**31 - 1,
            steps_per_epoch=length,
            callbacks=[self.schedule, self.validation, progress, EpochLoss(), *callbacks],
            shuffle=False,
            verbose=0,
        )


def _batches(data: TrainingData, settings: Settings, replicas: int) -> Batches:
    facts = QuestionRows(
        data.train, data.relation_count, settings.answers, settings.seed, None, settings.damping
    )
    text = None
    if settings.text != "none":
        whole_paths = np.arange(len(data.paths), dtype=np.int32)[:, None] + 2
        tokens = whole_paths if settings.text == "basic" else data.tokens
        text = QuestionRows(data.text, len(data.paths), 1, settings.seed, tokens)
    sampler = NegativeSampler(
        (data.degrees + 1.0) ** settings.negative_power, settings.negatives, settings.seed
    )
    return Batches(facts, text, sampler, settings.batch_size, settings.seed, replicas, settings.self_negative)
