from keras import ops

from kbzoo.src.zoo.models.scorer import Candidates, Query, Scorer, Tensor, inner, serializable


@serializable
class E(Scorer):
    """f(s, r, o) = r_s · s + r_o · o, from Riedel et al. (2013)."""

    relation_vectors = 2

    def score(self, query: Query, candidates: Candidates) -> Tensor:
        for_subject, for_object = ops.split(query.relation, 2, axis=-1)
        subject_term = ops.sum(for_subject * query.subject, axis=-1, keepdims=True)
        return subject_term + inner(for_object, candidates.vector)

    def invert(self, relation: Tensor) -> Tensor:
        return ops.roll(relation, self.dimension, axis=-1)
