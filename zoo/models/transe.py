from kbzoo.src.zoo.models.scorer import DistanceScorer, Tensor, serializable


@serializable
class TransE(DistanceScorer):
    """f(s, r, o) = −‖s + r − o‖², from Bordes et al. (2013)."""

    interchangeable = True

    def query(self, subject: Tensor, relation: Tensor) -> Tensor:
        return subject + relation

    def invert(self, relation: Tensor) -> Tensor:
        return -relation
