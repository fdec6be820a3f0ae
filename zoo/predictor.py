"""Everything that a run computes, on row numbers. Evaluation, prediction and the export all call this."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from kbzoo.src.zoo.evidence.features import PairFeatures
from kbzoo.src.zoo.evidence.term import EvidenceTerm
from kbzoo.src.zoo.facts import KnownRelations, cells_of
from kbzoo.src.zoo.judge import SLICE, TRIPLES, Judge
from kbzoo.src.zoo.models.model import KnowledgeModel

Arrays = Mapping[str, np.ndarray]


class Predictor:
    """Starts from the embeddings alone; `add_evidence` and `calibrate` complete it, in that order."""

    def __init__(self, model: KnowledgeModel, train: np.ndarray) -> None:
        self.model, self.train = model, train
        self.features: PairFeatures | None = None
        self.evidence: EvidenceTerm | None = None
        self.term: Arrays = {}
        self.trained = KnownRelations(train, model.entity_count)
        self.calibrate({})

    @property
    def observed(self) -> Arrays:
        return self.features.arrays if self.features else {}

    def add_evidence(self, features: PairFeatures, term: Arrays) -> None:
        self.features, self.term, self.evidence = features, term, EvidenceTerm(features, term)
        self.calibrate({})

    def calibrate(self, calibration: Arrays) -> None:
        self.calibration, self.judge = (
            calibration,
            Judge(self.model, self.features, self.trained, calibration),
        )
        self._traced_judge = tf.function(self.judge.__call__, input_signature=[TRIPLES], autograph=False)

    def scores(self, entity: tf.Tensor, relation: tf.Tensor) -> tf.Tensor:
        """`[B, entities]` for questions in the direction asked."""
        scores = self.model.score(entity, relation)
        return self.evidence.add_to(scores, entity, relation) if self.evidence else scores

    def judge_answers(self, entity: tf.Tensor, relation: tf.Tensor, answers: tf.Tensor) -> tf.Tensor:
        """The `[B, K]` probabilities of the facts that `[B, K]` answers to directed questions would make."""
        row, answer = tf.unstack(cells_of(answers), 2, axis=1)
        entity, relation, count = tf.gather(entity, row), tf.gather(relation, row), self.model.relation_count
        backward = relation >= count
        ends = tf.where(backward, answer, entity), tf.where(backward, entity, answer)
        _, probabilities = self.judge_facts(tf.stack([ends[0], relation % count, ends[1]], axis=1))
        return tf.reshape(probabilities, tf.shape(answers))

    def judge_relations(self, subject: tf.Tensor, object: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The `[B, relations]` scores and probabilities of every relation between pairs."""
        shape = [tf.size(subject), self.model.relation_count]
        row, relation = tf.unstack(cells_of(tf.broadcast_to(tf.range(shape[1]), shape)), 2, axis=1)
        triples = tf.stack([tf.gather(subject, row), relation, tf.gather(object, row)], axis=1)
        scores, probabilities = self.judge_facts(triples)
        return tf.reshape(scores, shape), tf.reshape(probabilities, shape)

    def judge_facts(self, triples: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The `[B]` scores and probabilities of `[B, 3]` facts."""
        few = tf.executing_eagerly() and len(triples) <= SLICE  # quicker done than traced
        return self.judge(tf.convert_to_tensor(triples)) if few else self._traced_judge(triples)


def assemble(
    model: KnowledgeModel, train: np.ndarray, observed: Arrays, term: Arrays, calibration: Arrays
) -> Predictor:
    """A predictor from fitted arrays, which are empty for the parts that it lacks."""
    predictor = Predictor(model, train)
    if term:
        predictor.add_evidence(PairFeatures(observed, train, model.relation_count), term)
    predictor.calibrate(calibration)
    return predictor
