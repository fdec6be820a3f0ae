"""Fitting the probabilities of facts, on validation data alone."""

import numpy as np
import tensorflow as tf

from kbzoo.src.zoo.committee import MOST_STEPS, fit_committee
from kbzoo.src.zoo.facts import GONE, IDS, KnownAnswers, answers_per_question, directed, is_among, leave_out
from kbzoo.src.zoo.judge import SLICE, TRIPLES
from kbzoo.src.zoo.predictor import Predictor
from kbzoo.src.zoo.ranking import chunks

MIN_FACTS = 30  # with fewer validation facts, or fewer false ones, no probability is given
HEAVIEST = 100  # a sample's weight. Larger ones would be exact far below 1%, and make the fit noisy
TOP, DEPTH, DRAWS = 8, 64, 4


def most_facts(entity_count: int, effort: float) -> int:
    """How many validation facts are used. Each costs a ranking of all entities."""
    return int(max(effort * min(1e9 / entity_count, 6000), 1000))


def fit_calibration(
    predictor: Predictor, valid: np.ndarray, false: np.ndarray, seed: int, effort: float = 1.0
) -> dict[str, np.ndarray]:
    """Against the user's `false` facts if there are enough, else the model's own wrong answers.

    An `effort` below 1 cuts the facts and the steps to that share.
    """
    if len(valid) < MIN_FACTS:
        return {}
    rng, model = np.random.default_rng(seed), predictor.model
    true = np.concatenate([predictor.train, valid])
    facts = rng.permutation(valid)[: most_facts(model.entity_count, effort)]
    if len(false) >= MIN_FACTS:
        wrong = rng.permutation(false)[: max(len(false) * len(facts) // len(valid), MIN_FACTS)]
        weights = np.ones(len(wrong))
    else:
        wrong, weights = _wrong_answers(predictor, facts, true, rng)
    # Nonsense, which neither kind of false fact covers, must not come out as probable.
    nonsense = np.repeat(facts, 3, axis=0)
    for slot, count in enumerate((model.entity_count, model.relation_count, model.entity_count)):
        nonsense[slot::3, slot] = rng.integers(0, count, len(facts))
    wrong, weights = np.concatenate([wrong, nonsense]), np.append(weights, np.full(len(nonsense), 0.1))
    kept = ~is_among(wrong, true)
    triples = np.concatenate([facts, wrong[kept]])
    labels = tf.constant((np.arange(len(triples)) < len(facts))[:, None], tf.float32)
    weights = np.append(np.ones(len(facts)), weights[kept])
    weights = tf.constant(weights[:, None], tf.float32)

    def loss(outputs: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        odds = outputs[:, 0]
        return tf.gather(weights, rows) * (tf.nn.softplus(odds) - tf.gather(labels, rows) * odds)

    describe = tf.function(predictor.judge.describe, input_signature=[TRIPLES], autograph=False)
    features = np.concatenate([describe(part) for part in np.array_split(triples, len(triples) // SLICE + 1)])
    folds = rng.permutation(len(triples))
    steps = int(effort * MOST_STEPS)
    return fit_committee(features[:, None], triples[:, 1], model.relation_count, folds, loss, seed, steps)[0]


def _wrong_answers(
    predictor: Predictor, facts: np.ndarray, true: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each question's best wrong answers, and samples of the rest weighted by how many they stand for."""
    entity_count, relation_count = predictor.model.entity_count, predictor.model.relation_count
    known, depth = KnownAnswers(true, relation_count), min(DEPTH, entity_count)

    @tf.function(input_signature=[IDS, IDS], autograph=False)
    def best(entity: tf.Tensor, relation: tf.Tensor) -> tf.Tensor:
        scores, ids = tf.math.top_k(
            leave_out(predictor.scores(entity, relation), known.cells(entity, relation)), depth
        )
        return tf.where(scores > GONE, ids, -1)

    # A fact is asked from its end with fewer answers. The other may have thousands, each of them improbable.
    fan = answers_per_question(predictor.train, relation_count)
    backward = (fan[relation_count:] < fan[:relation_count])[facts[:, 1]]
    questions = directed(facts, relation_count)[np.arange(len(facts)) + backward * len(facts)]
    ranked = np.concatenate([best(*chunk.T[:2]) for chunk in chunks(questions, entity_count)])
    shape = (len(questions), DRAWS)
    middle = np.take_along_axis(ranked, rng.integers(min(TOP, depth - 1), depth, shape), axis=1)
    rest = rng.integers(0, entity_count, shape)
    rest[(rest[..., None] == ranked[:, None]).any(axis=-1)] = -1
    answers = np.hstack([ranked[:, :TOP], middle, rest])
    stands_for = (
        [1.0] * min(TOP, depth) + [max(depth - TOP, 0) / DRAWS] * DRAWS + [entity_count / DRAWS] * DRAWS
    )
    row, column = np.nonzero(answers >= 0)
    wrong = facts[row]
    wrong[np.arange(len(row)), np.where(backward[row], 0, 2)] = answers[row, column]
    return wrong, np.minimum(stands_for, HEAVIEST)[column]


def expected_calibration_error(probabilities: np.ndarray, labels: np.ndarray, bins: int = 10) -> float:
    gaps = np.bincount(np.minimum((probabilities * bins).astype(int), bins - 1), probabilities - labels)
    return float(np.abs(gaps).sum() / len(labels))
