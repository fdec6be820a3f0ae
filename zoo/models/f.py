from keras import ops

from kbzoo.src.zoo.models.scorer import Candidates, Query, Scorer, Tensor, serializable


@serializable
class F(Scorer):
    """f(s, r, o) = r · v(s, o), from Riedel et al. (2013). A pair never seen in training scores 0."""

    uses_pairs = True

    def score(self, query: Query, candidates: Candidates) -> Tensor:
        assert candidates.pairs is not None, "F scores entity pairs: use it inside a KnowledgeModel"
        cells, vector = candidates.pairs
        seen = ops.sum(ops.take(query.relation, cells[:, 0], axis=0) * vector, axis=-1)
        return ops.scatter(cells, seen, (ops.shape(query.relation)[0], ops.shape(candidates.vector)[-2]))

    def invert(self, relation: Tensor) -> Tensor:
        return relation  # pairs are looked up in the fact's own order, whichever end is asked for
