"""Losses on gathered rows. Each returns a sum over the batch's answers."""

from typing import NamedTuple

from keras import ops

from kbzoo.src.zoo.models.scorer import Candidates, Query, Scorer, Tensor


class Rows(NamedTuple):
    """Everything that one batch of questions is scored with."""

    query: Query
    answers: Candidates  # [B, A, ...]
    negatives: Candidates  # [M, ...]


def softmax_loss(
    scorer: Scorer, rows: Rows, weights: Tensor, present: Tensor, is_answer: Tensor, log_expected: Tensor
) -> Tensor:
    """−Σ log p(answer | question), with the sum over all other entities estimated from the negatives."""
    positive = scorer.score(rows.query, rows.answers)
    negative = ops.where(is_answer, -1e9, scorer.score(rows.query, rows.negatives) - log_expected)
    peak = ops.maximum(ops.max(negative, axis=1, keepdims=True), ops.max(positive, axis=1, keepdims=True))
    peak = ops.stop_gradient(peak)
    total = ops.sum(ops.exp(negative - peak), axis=1) + ops.sum(present * ops.exp(positive - peak), axis=1)
    return ops.sum(weights * (ops.log(total)[:, None] + peak - positive))


def appendix_loss(scorer: Scorer, rows: Rows, weights: Tensor, is_answer: Tensor, kappa: float) -> Tensor:
    """CAKE's Σ_c [p_c(positive) d_c(positive) − (κ − p_c(negative)) d_c(negative)], averaged over negatives.

    The score is −Σ_c p_c d_c, and with equal weights it is −Σ_c d_c / contexts.
    """
    query, negatives = rows.query, rows.negatives
    unweighted = scorer.score(
        query._replace(context=ops.ones_like(query.context)),
        negatives._replace(context=ops.ones_like(negatives.context)),
    )
    negative = kappa * scorer.contexts * unweighted - scorer.score(query, negatives)
    others = 1 - ops.cast(is_answer, negative.dtype)
    mean = ops.sum(negative * others, axis=1) / ops.maximum(ops.sum(others, axis=1), 1)
    return ops.sum(weights * (mean[:, None] - scorer.score(query, rows.answers)))


def n3_penalty(scorer: Scorer, rows: Rows, weights: Tensor) -> Tensor:
    asked = scorer.cubed_norm(rows.query.subject) + scorer.cubed_norm(rows.query.relation)
    return ops.sum(weights * (asked[:, None] + scorer.cubed_norm(rows.answers.vector)))


def relation_loss(scorer: Scorer, rows: Rows, weights: Tensor, relation: Tensor, relations: Tensor) -> Tensor:
    """−log p(relation | entity, answer) (Chen et al., 2021), with a row's first answer standing for all."""
    pair = Query(scorer.invert(rows.query.subject), rows.answers.vector[:, 0])
    scores = scorer.score(pair, Candidates(relations))
    losses = ops.sparse_categorical_crossentropy(relation, scores, from_logits=True)
    return ops.sum(losses * ops.sum(weights, axis=1))
