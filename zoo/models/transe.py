from kbzoo.src.zoo.models.scorer import Tensor, TranslationScorer, serializable


@serializable
class TransE(TranslationScorer):
    """f(s, r, o) = −‖s + r − o‖², or −slope · ‖s + r − o‖, from Bordes et al. (2013)."""

    interchangeable = True

    def query(self, subject: Tensor, relation: Tensor) -> Tensor:
        return subject + relation
