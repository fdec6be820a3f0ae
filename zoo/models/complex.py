from keras import ops

from kbzoo.src.zoo.models.scorer import DotProductScorer, Tensor, serializable


def multiply(left: Tensor, right: Tensor) -> Tensor:
    """The elementwise product of complex vectors stored as real parts, then imaginary parts."""
    (a, b), (c, d) = ops.split(left, 2, axis=-1), ops.split(right, 2, axis=-1)
    return ops.concatenate([a * c - b * d, a * d + b * c], axis=-1)


def cubed_moduli(rows: Tensor) -> Tensor:
    real, imaginary = ops.split(rows, 2, axis=-1)
    squared = ops.square(real) + ops.square(imaginary)
    return ops.sum(squared * ops.sqrt(squared + 1e-12), axis=-1)


@serializable
class ComplEx(DotProductScorer):
    """f(s, r, o) = Re(Σ s ∘ r ∘ ō), from Trouillon et al. (2016). `dimension` counts real and imaginary parts."""

    interchangeable = True

    def query(self, subject: Tensor, relation: Tensor) -> Tensor:
        return multiply(subject, relation)

    def invert(self, relation: Tensor) -> Tensor:
        real, imaginary = ops.split(relation, 2, axis=-1)
        return ops.concatenate([real, -imaginary], axis=-1)

    def cubed_norm(self, rows: Tensor) -> Tensor:
        return cubed_moduli(rows)
