"""One vector for each entity, from its name and its description."""

import numpy as np
import polars as pl

from kbzoo.src.zoo.reading.encoder import TextEncoder

CHARACTERS = 240  # A description opens with what the entity is, and the rest costs more than it adds.


def texts_of(entities: pl.DataFrame) -> pl.Series:
    """Each entity's name and the opening of its description. It is empty for a bare id."""
    name = pl.when(pl.col("name") != pl.col("id")).then("name")
    opening = pl.when(pl.col("description") != "").then(pl.col("description").str.head(CHARACTERS))
    is_named = opening.str.starts_with(name).fill_null(False)
    text = pl.concat_str(pl.when(~is_named).then(name), opening, separator=": ", ignore_nulls=True)
    return entities.select(text.alias("text")).to_series()


def encoded(texts: pl.Series, encoder: TextEncoder) -> np.ndarray:
    """`[texts, width]` unit vectors, and zeros for the empty texts."""
    return encoder.embed(texts.to_list()).astype(np.float16)


def centred(vectors: np.ndarray) -> np.ndarray:
    """Unit vectors without what all descriptions have in common. Zeros stay zeros."""
    is_described = vectors.any(axis=1, keepdims=True)
    vectors = vectors.astype(np.float32)
    vectors = (vectors - vectors.sum(axis=0) / np.float32(is_described.sum() + 1)) * is_described
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
