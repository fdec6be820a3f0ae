from keras import ops

from kbzoo.src.zoo.models.scorer import (
    Candidates,
    Query,
    Tensor,
    TranslationScorer,
    inner,
    serializable,
    squared_distance,
)


@serializable
class TransH(TranslationScorer):
    """f(s, r, o) = −‖x − (w_r · x) w_r‖² with x = s + r − o and ‖w_r‖ = 1, from Wang et al. (2014).

    With a `slope`, it is that times the distance, and not its square.
    """

    relation_vectors = 2

    def squared_distance(self, query: Query, candidates: Candidates) -> Tensor:
        translation, normal = ops.split(query.relation, 2, axis=-1)
        moved, normal = query.subject + translation, ops.normalize(normal)
        along = ops.sum(normal * moved, axis=-1, keepdims=True) - inner(normal, candidates.vector)
        return squared_distance(moved, candidates.vector) - ops.square(along)
