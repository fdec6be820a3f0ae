"""One score and one probability for a fact, whichever of its slots was asked for."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from kbzoo.src.zoo.committee import Committee
from kbzoo.src.zoo.evidence.features import PairFeatures
from kbzoo.src.zoo.facts import KnownRelations
from kbzoo.src.zoo.models.model import KnowledgeModel

TRIPLES = tf.TensorSpec([None, 3], tf.int32)
SLICE = 4096  # facts described at a time, which bounds memory
NO_PROBABILITY = -1.0
GIVEN = 7.0  # the least log-odds of a training fact


class Judge:
    """With a calibration, a fact's score is its log-odds. Without, it is the mean of its two embedding scores."""

    def __init__(
        self,
        model: KnowledgeModel,
        features: PairFeatures | None,
        trained: KnownRelations,
        calibration: Mapping[str, np.ndarray],
    ) -> None:
        self.model, self.features, self.trained = model, features, trained
        self.committee = Committee(calibration) if calibration else None

    def describe(self, triples: tf.Tensor) -> tf.Tensor:
        """`[B, F]`: what the calibration sees."""
        scores = tf.clip_by_value(self.model.both_ways(triples), -1e3, 1e3)
        if self.features is None:
            return scores
        return tf.concat([scores, self.features.describe(*tf.unstack(triples, 3, axis=1))], axis=1)

    def _log_odds(self, triples: tf.Tensor) -> tf.Tensor:
        assert self.committee is not None
        subject, relation, object = tf.unstack(triples, 3, axis=1)
        odds = self.committee(self.describe(triples)[:, None], relation)[:, 0]
        # The calibration only ever saw held-out facts, and has nothing to say about those trained on.
        fact, linked = tf.unstack(self.trained.cells(subject, object), 2, axis=1)
        given = tf.boolean_mask(fact, linked == tf.gather(relation, fact))
        return tf.tensor_scatter_nd_max(odds, given[:, None], tf.fill(tf.shape(given), GIVEN))

    def __call__(self, triples: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """`[B]` scores and probabilities."""
        score = self._log_odds if self.committee else self.model.call
        count = tf.maximum((tf.shape(triples)[0] + SLICE - 1) // SLICE, 1)
        _, slices = tf.while_loop(
            lambda i, _: i < count,
            lambda i, done: (i + 1, done.write(i, score(triples[i * SLICE : (i + 1) * SLICE]))),
            (tf.constant(0), tf.TensorArray(tf.float32, count, infer_shape=False, element_shape=[None])),
            parallel_iterations=1,
        )
        scores = slices.concat()
        return scores, tf.sigmoid(scores) if self.committee else tf.fill(tf.shape(scores), NO_PROBABILITY)
