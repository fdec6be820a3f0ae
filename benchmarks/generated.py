"""Graphs and textual relations of any size, with the skew of real ones."""

import numpy as np
import polars as pl

RELATIONS, COMMUNITY, WORDS = 100, 1000, 50_000
ARCS = ("<-nsubj>", "<dobj>", "<prep>", "<pobj>", "<-nsubjpass>", "<-appos>", "<nmod>", "<-poss>")


def _skewed(size: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Below `size`, by Zipf's law."""
    return ((size + 1) ** rng.random(count)).astype(np.int64) - 1


def generated_facts(count: int, entities: int) -> np.ndarray:
    """Power-law relations and objects. Half the objects are global hubs, half near their subject."""
    rng = np.random.default_rng(0)
    subject, relation = (entities * rng.random(count) ** 1.5).astype(np.int64), _skewed(RELATIONS, count, rng)
    near = subject // COMMUNITY * COMMUNITY + (_skewed(COMMUNITY, count, rng) + 37 * relation) % COMMUNITY
    object = np.where(relation % 2, near, _skewed(entities, count, rng) + 7919 * relation) % entities
    return np.stack([subject, relation, object], axis=1).astype(np.int32)


def generated_text(facts: np.ndarray, count: int, distinct: int) -> tuple[np.ndarray, pl.Series]:
    """`count` text triples and their `distinct` paths of two to five arcs.

    A tenth join the pair of a fact, by a path that goes with its relation. The rest join the ends of two facts.
    """
    rng = np.random.default_rng(0)

    def step(word: np.ndarray) -> pl.Series:
        return (
            "w"
            + pl.Series(word).cast(pl.String)
            + ":"
            + pl.Series(ARCS).gather(rng.integers(0, len(ARCS), distinct))
            + ":"
        )

    # The first two words spell the path's number, which makes it distinct.
    number, length = np.arange(distinct), pl.Series(rng.integers(2, 5, distinct))
    paths = "[XXX]:<-nsubj>:" + step(number % 2000) + step(number // 2000)
    for position in (2, 3):
        paths += step(_skewed(WORDS, distinct, rng)).set(length <= position, "")
    path = np.concatenate([number, _skewed(distinct, count - distinct, rng)])
    first, second = (facts[rng.integers(0, len(facts), count)] for _ in range(2))
    stating = (rng.random(count) < 0.1) & (np.arange(count) >= distinct)
    text = np.stack(
        [first[:, 0], np.where(stating, first[:, 1], path), np.where(stating, first[:, 2], second[:, 2])]
    )
    return np.unique(text.T.astype(np.int32), axis=0), (paths + "[YYY]").rename("path")
