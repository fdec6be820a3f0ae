"""Which training facts are hidden in turn, so that the reranker can learn what a missing fact looks like."""

from typing import NamedTuple

import numpy as np

from kbzoo.src.ingest import split
from kbzoo.src.ingest.dataset import Dataset
from kbzoo.src.zoo.graph import Graph, pair_keys
from kbzoo.src.zoo.settings import Settings
from kbzoo.src.zoo.training.data import TrainingData

MIN_FACTS = 30  # Fewer training facts teach nothing, and give no probabilities.
WANTED = 150  # A small KB gets as many folds as hide about this many facts in all.
JOINS_LATE = 50_000  # facts, above which a second training would be too costly
AMPLE = 5000  # the most facts in a fold that gets embeddings of its own
PLENTY = 2000  # One that the embeddings see only late takes no more than this, or than `SHARE` of the facts.
SHARE = 1 / 16
CALIBRATION_ONLY = 1 / 50  # The share that is hidden if answers are not reranked.
NEWCOMERS_FROM = 6000  # facts. A smaller KB cannot spare enough of them.
NEWCOMERS_SHARE, NEWCOMERS_FACTS = 0.04, 4000  # The newcomers have no more of the facts than either.
KEPT = (0, 0, 1, 2, 3, 8)  # Each keeps about one of these numbers of facts.
# Of a newcomer's lost facts, this many times the fold's share count as hidden. It is 1 / (1 − completeness), at 75%.
MISSING_PER_HIDDEN = 4


class Fold(NamedTuple):
    """`newcomers` marks the entities that stand for later additions, if there are any."""

    visible: Graph
    hidden: Graph
    newcomers: np.ndarray | None = None


def choose_folds(dataset: Dataset, data: TrainingData, reranks: bool, joins_late: bool = False) -> list[Fold]:
    """One fold or more, without a fact in common. The entity linker has not seen the first."""
    graph = data.graph
    if len(graph) < MIN_FACTS:
        return []
    order = split.fold_order(dataset)
    if _held_out_pairs_are_unlinked(dataset, data):
        order = order[pair_keys(graph.facts).is_unique().to_numpy()[order]]
    most = max(SHARE * len(graph), PLENTY if joins_late else AMPLE)
    if not reranks:
        most = np.clip(CALIBRATION_ONLY * len(graph), WANTED, PLENTY)
    size = int(min(split.fold_size(len(graph)), most))
    count = int(np.clip(round(WANTED / size), 1, len(order) // size))
    parts = np.split(order[: count * size], count)
    return [
        Fold(graph.with_facts(np.delete(graph.facts, rows, 0)), graph.with_facts(graph.facts[rows]))
        for rows in parts
    ]


def with_newcomers(fold: Fold, settings: Settings) -> Fold:
    """Take all but a few facts from some entities, as if they had only just been added.

    Only a part of those facts counts as hidden. The rest are simply missing, as are most of the true facts that
    other entities lack, so that one score means the same chance of being true for both.
    """
    graph, degrees = fold.visible, fold.visible.degrees
    # In a sparse KB a newcomer has as many facts as others do, and a reader judges it by its passages.
    is_like_others = graph.is_sparse and settings.encoder != "none"
    if not settings.evidence or len(graph) < NEWCOMERS_FROM or is_like_others:
        return fold
    rng = np.random.default_rng(settings.seed)
    budget = min(NEWCOMERS_SHARE * len(graph), NEWCOMERS_FACTS)
    chosen = rng.permutation(np.flatnonzero((degrees > 0) & (degrees < budget / 20)))
    is_new = np.zeros(graph.entity_count, bool)
    is_new[chosen[np.cumsum(degrees[chosen]) <= budget]] = True
    kept = np.where(is_new, rng.choice(KEPT, graph.entity_count) / np.maximum(degrees, 1), 1)
    is_lost = rng.random(len(graph)) >= kept[graph.facts[:, ::2]].min(axis=1)
    lost = graph.facts[is_lost]
    is_hidden = rng.random(len(lost)) < MISSING_PER_HIDDEN * len(fold.hidden) / len(graph)
    hidden = rng.permutation(np.concatenate([fold.hidden.facts, lost[is_hidden]]))
    return Fold(graph.with_facts(graph.facts[~is_lost]), graph.with_facts(hidden), is_new)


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
