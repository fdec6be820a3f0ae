"""Which training facts are hidden in turn, so that the reranker can learn what a missing fact looks like."""

from typing import NamedTuple

import numpy as np

from kbzoo.src.ingest import split
from kbzoo.src.ingest.dataset import Dataset
from kbzoo.src.zoo.graph import Graph, pair_keys
from kbzoo.src.zoo.training.data import TrainingData

MIN_FACTS = 30  # Fewer training facts teach nothing, and give no probabilities.
WANTED = 150  # A small KB gets as many folds as hide about this many facts in all.
PLENTY = 2000  # A larger fold takes no more than `SHARE` of the facts, since the embeddings see it only late.
SHARE = 1 / 16
CALIBRATION_ONLY = 1 / 50  # The share that is hidden if answers are not reranked.


class Fold(NamedTuple):
    visible: Graph
    hidden: Graph


def choose_folds(dataset: Dataset, data: TrainingData, reranks: bool) -> list[Fold]:
    """One fold or more, without a fact in common. The entity linker has not seen the first."""
    graph = data.graph
    if len(graph) < MIN_FACTS:
        return []
    order = split.fold_order(dataset)
    if _held_out_pairs_are_unlinked(dataset, data):
        order = order[pair_keys(graph.facts).is_unique().to_numpy()[order]]
    most = (
        max(SHARE * len(graph), PLENTY) if reranks else np.clip(CALIBRATION_ONLY * len(graph), WANTED, PLENTY)
    )
    size = int(min(split.fold_size(len(graph)), most))
    count = int(np.clip(round(WANTED / size), 1, len(order) // size))
    parts = np.split(order[: count * size], count)
    return [
        Fold(graph.with_facts(np.delete(graph.facts, rows, 0)), graph.with_facts(graph.facts[rows]))
        for rows in parts
    ]


def posing(graph: Graph, visible: Graph, seed: int) -> np.ndarray:
    """Which entities pose as new ones in a fold. No hidden fact has a new entity, so some must stand in.

    They are among those that lose all their facts. Had the KB never had those facts, it would know such an entity
    only if it lists entities without facts. So the more of those it lists, the fewer pose.
    """
    drawn = np.random.default_rng(seed).random(graph.entity_count) < graph.unlisted_share
    return drawn & (visible.degrees == 0) & (graph.degrees > 0)


def _held_out_pairs_are_unlinked(dataset: Dataset, data: TrainingData) -> bool:
    """Whether the user's own validation facts avoid the pairs that training facts link, as FB15k-237's do.

    The folds should then be drawn in the same way, from the facts that are alone on their pair.
    """
    if not any(file["as"] == "valid" for file in dataset.summary.get("read", ())):
        return False
    shared = pair_keys(data.graph.facts).is_duplicated().to_numpy().mean()
    return bool(shared < 0.9 and data.graph.links(data.valid).sum() + 2 < 0.1 * shared * len(data.valid))
