from keras import ops

from kbzoo.src.zoo.models.complex import multiply
from kbzoo.src.zoo.models.scorer import DistanceScorer, Tensor, serializable


@serializable
class RotatE(DistanceScorer):
    """f(s, r, o) = −‖s ∘ exp(i r) − o‖², after Sun et al. (2019).

    The paper sums moduli; the squared Euclidean norm lets one matrix product score all candidates.
    """

    relation_scale = 3.0  # phases start all round the circle

    @property
    def relation_width(self) -> int:
        return self.dimension // 2

    def query(self, subject: Tensor, relation: Tensor) -> Tensor:
        return multiply(subject, ops.concatenate([ops.cos(relation), ops.sin(relation)], axis=-1))

    def invert(self, relation: Tensor) -> Tensor:
        return -relation
