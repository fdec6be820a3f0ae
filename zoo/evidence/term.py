"""The learned term that evidence adds to the embedding scores of a question's likeliest candidates."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from kbzoo.src.zoo.committee import Committee, fit_committee
from kbzoo.src.zoo.evidence.features import PairFeatures
from kbzoo.src.zoo.facts import GONE, IDS, KnownAnswers, cells_of, directed, leave_out
from kbzoo.src.zoo.ranking import ScoreAll, chunks

SHORTLIST = 64
# Validation picks how far suggestions lift a candidate into the shortlist.
BOOSTS = (0.0, 0.25, 0.5, 1.0, 2.0)


class Shortlist(NamedTuple):
    ids: tf.Tensor  # [B, C]
    scores: tf.Tensor  # [B, C] from the embeddings; GONE for a known answer that fills a short list
    known: tf.Tensor  # [H, 2] cells of the known answers


def shortlist(
    features: PairFeatures, scores: tf.Tensor, entity: tf.Tensor, relation: tf.Tensor, boost: tf.Tensor
) -> Shortlist:
    known = features.known.cells(entity, relation)
    cells, strength = features.suggest(entity, relation)
    lifted = tf.tensor_scatter_nd_max(scores, cells, tf.gather_nd(scores, cells) + boost * strength)
    best, ids = tf.math.top_k(leave_out(lifted, known), min(SHORTLIST, features.graph.entity_count))
    return Shortlist(ids, tf.where(best > GONE, tf.gather(scores, ids, batch_dims=1), GONE), known)


def describe(features: PairFeatures, entity: tf.Tensor, relation: tf.Tensor, listed: Shortlist) -> tf.Tensor:
    """`[B, C, F]`: where each candidate stands by the embeddings, and what is observed about the pair."""
    size = listed.ids.shape[1]
    entity, relation = (
        tf.reshape(tf.tile(column[:, None], [1, size]), [-1]) for column in (entity, relation)
    )
    observed = features.describe(entity, relation, tf.reshape(listed.ids, [-1]))
    standing = tf.maximum(tf.nn.log_softmax(listed.scores), -20.0)
    best = tf.broadcast_to(tf.reduce_max(standing, axis=1, keepdims=True), tf.shape(standing))
    place = tf.broadcast_to(tf.math.log(tf.range(1.0, size + 1)), tf.shape(standing))
    own = tf.stack(
        [standing, tf.exp(standing), best, place, tf.clip_by_value(listed.scores, -50, 50)], axis=-1
    )
    return tf.concat([own, tf.reshape(observed, [-1, size, observed.shape[1]])], axis=-1)


class EvidenceTerm:
    def __init__(self, features: PairFeatures, arrays: Mapping[str, np.ndarray]) -> None:
        self.features, self.boost = features, float(arrays["boost"])
        self.committee = Committee({name: values for name, values in arrays.items() if name != "boost"})

    def add_to(self, scores: tf.Tensor, entity: tf.Tensor, relation: tf.Tensor) -> tf.Tensor:
        listed = shortlist(self.features, scores, entity, relation, self.boost)
        term = self.committee(describe(self.features, entity, relation, listed), relation)
        term = tf.where(listed.scores > GONE, term, 0.0)
        cells = cells_of(listed.ids)
        # A training fact gets its question's largest term, so that no guess overtakes it on evidence.
        for_known = tf.gather(tf.maximum(tf.reduce_max(term, axis=1), 0.0), listed.known[:, 0])
        terms = tf.concat([tf.reshape(term, [-1]), for_known], 0)
        return tf.tensor_scatter_nd_add(scores, tf.concat([cells, listed.known], 0), terms)


class TermFit(NamedTuple):
    arrays: dict[str, np.ndarray]
    mrr_without: float  # on the validation facts
    mrr_with: float  # each ranked by a network that was not fitted on it


def most_facts(entity_count: int) -> int:
    """How many validation facts are used. Each costs two rankings of all entities."""
    return int(np.clip(3e9 / entity_count, 1500, 12_000))


def fit_term(
    score_all: ScoreAll, features: PairFeatures, valid: np.ndarray, relation_count: int, seed: int
) -> TermFit:
    """Fit on validation facts, which neither the embeddings nor the features have seen."""
    entity_count, held_out = features.graph.entity_count, KnownAnswers(valid, relation_count)
    facts = np.random.default_rng(seed).permutation(valid)[: most_facts(entity_count)]
    questions = directed(facts, relation_count)

    @tf.function(input_signature=[IDS, IDS, IDS, tf.TensorSpec([])], autograph=False)
    def examine(
        entity: tf.Tensor, relation: tf.Tensor, answer: tf.Tensor, boost: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        everyone = score_all(entity, relation)
        listed = shortlist(features, everyone, entity, relation, boost)
        target = tf.gather(everyone, answer, batch_dims=1)[:, None]
        rivals = leave_out(everyone, tf.concat([listed.known, held_out.cells(entity, relation)], 0))
        is_answer = listed.ids == answer[:, None]
        scores = tf.where(is_answer, target, tf.gather(rivals, listed.ids, batch_dims=1))
        rest = leave_out(rivals, cells_of(listed.ids))
        best_rest = tf.math.top_k(rest, min(16, entity_count)).values
        return {
            "features": tf.cast(describe(features, entity, relation, listed), tf.float16),
            "scores": scores,
            "is_answer": is_answer,
            "target": target,
            "rest": tf.reduce_logsumexp(rest, axis=1, keepdims=True),
            "best_rest": best_rest,
        }

    @tf.function(input_signature=[IDS, IDS, IDS], autograph=False)
    def listed_at(entity: tf.Tensor, relation: tf.Tensor, answer: tf.Tensor) -> tf.Tensor:
        scores = score_all(entity, relation)

        def hits(boost: tf.Tensor) -> tf.Tensor:
            return tf.math.count_nonzero(
                shortlist(features, scores, entity, relation, boost).ids == answer[:, None]
            )

        return tf.map_fn(hits, tf.constant(BOOSTS), fn_output_signature=tf.int64, parallel_iterations=1)

    trial = questions[:: max(len(questions) // min(1000, 2**27 // entity_count + 1), 1)]
    boost = BOOSTS[int(np.argmax(sum(listed_at(*chunk.T) for chunk in chunks(trial, entity_count))))]
    parts = [examine(*chunk.T, boost) for chunk in chunks(questions, entity_count)]
    seen = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    del parts

    # One softmax over the shortlist and a last class for all the rest, whose scores stay as they are.
    listed = seen["is_answer"].any(axis=1, keepdims=True)
    rest = np.where(listed, seen["rest"], np.logaddexp(seen["rest"], seen["target"]))
    base = tf.constant(np.hstack([seen["scores"], rest]))
    label = tf.constant(np.hstack([seen["is_answer"], ~listed]), tf.float32)

    def loss(outputs: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        logits = (
            tf.pad(tf.transpose(outputs, [0, 2, 1]), [[0, 0], [0, 0], [0, 1]])
            + tf.gather(base, rows)[:, None]
        )
        return -tf.reduce_sum(tf.nn.log_softmax(logits) * tf.gather(label, rows)[:, None], axis=-1)

    fact = np.arange(len(questions)) % len(facts)
    arrays, term = fit_committee(seen["features"], questions[:, 1], 2 * relation_count, fact, loss, seed)

    def mrr(term: np.ndarray) -> float:
        """Exact for answers near the top; one below all of `best_rest` counts as a miss."""
        target = seen["target"] + (term * seen["is_answer"]).sum(axis=1, keepdims=True)
        rivals = np.hstack([np.where(seen["is_answer"], GONE, seen["scores"] + term), seen["best_rest"]])
        rank = 1 + (rivals > target).sum(axis=1) + (rivals == target).sum(axis=1) / 2
        return float(np.mean((target[:, 0] > seen["best_rest"][:, -1]) / rank))

    return TermFit({**arrays, "boost": np.array(boost)}, mrr(0 * term), mrr(term))
