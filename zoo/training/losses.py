"""Losses on gathered rows. Each returns a sum over the batch's answers."""

from keras import ops

from kbzoo.src.zoo.models.scorer import Rows, Scorer, Tensor


def softmax_loss(
    scorer: Scorer, rows: Rows, weights: Tensor, present: Tensor, is_answer: Tensor, log_expected: Tensor
) -> Tensor:
    """−Σ log p(answer | query), with the sum over all other entities estimated from the negatives."""
    positive = scorer.score(rows.query, rows.answers)
    negative = ops.where(is_answer, -1e9, scorer.score(rows.query, rows.negatives) - log_expected)
    peak = ops.maximum(ops.max(negative, axis=1, keepdims=True), ops.max(positive, axis=1, keepdims=True))
    peak = ops.stop_gradient(peak)
    total = ops.sum(ops.exp(negative - peak), axis=1) + ops.sum(present * ops.exp(positive - peak), axis=1)
    return ops.sum(weights * (ops.log(total)[:, None] + peak - positive))


def n3_penalty(scorer: Scorer, rows: Rows, weights: Tensor) -> Tensor:
    asked = scorer.cubed_norm(rows.query.subject) + scorer.relation_cubed_norm(rows.query.relation)
    return ops.sum(weights * (asked[:, None] + scorer.cubed_norm(rows.answers.vector)))


def relation_loss(scorer: Scorer, rows: Rows, weights: Tensor, relation: Tensor, relations: Tensor) -> Tensor:
    """−log p(relation | entity, answer) (Chen et al., 2021), with a row's first answer standing for all."""
    scores = scorer.score_relations(rows.query.subject, rows.answers.vector[:, 0], relations)
    losses = ops.sparse_categorical_crossentropy(relation, scores, from_logits=True)
    return ops.sum(losses * ops.sum(weights, axis=1))
