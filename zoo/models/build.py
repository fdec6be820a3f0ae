"""From settings and sizes to a model."""

import numpy as np

from kbzoo.src.zoo.models.model import KnowledgeModel
from kbzoo.src.zoo.models.path_encoders import BasicEncoder, ConvEncoder, PathEncoder
from kbzoo.src.zoo.models.registry import make_scorer
from kbzoo.src.zoo.runtime import float32_layers
from kbzoo.src.zoo.settings import Settings, Sizes


@float32_layers()
def build_model(settings: Settings, sizes: Sizes, scale: float = 0.0) -> KnowledgeModel:
    """A model whose tables start at `scale`; the default, zero, is the quickest to load weights into."""
    scorer = make_scorer(settings, sizes.scorer)
    encoder: PathEncoder | None = None
    if settings.text == "basic":
        encoder = BasicEncoder(sizes.words, scorer.relation_width, scale)
    elif settings.text == "conv":
        encoder = ConvEncoder(sizes.words, scorer.relation_width, settings.word_dimension, settings.filters)
    model = KnowledgeModel(
        scorer, sizes.entities, sizes.relations, reciprocal=settings.reciprocal, encoder=encoder, scale=scale
    )
    first = np.zeros(1, np.int32)
    model.score(first, first, first)  # layers inside a scorer make their weights at their first call
    return model
