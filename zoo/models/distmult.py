from kbzoo.src.zoo.models.scorer import DotProductScorer, Tensor, serializable


@serializable
class DistMult(DotProductScorer):
    """f(s, r, o) = r · (s ∘ o), from Yang et al. (2015)."""

    interchangeable = True

    def query(self, subject: Tensor, relation: Tensor) -> Tensor:
        return subject * relation

    def invert(self, relation: Tensor) -> Tensor:
        return relation
