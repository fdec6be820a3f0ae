"""Whether two entities' facts, mentions and descriptions look like two halves of one entity's.

It is learned from the KB itself, by splitting some of its entities in two.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
import scipy.sparse
from scipy.sparse import csr_array as Matrix
from scipy.special import logit

from kbzoo.src.zoo.graph import Graph

EXAMPLES, ROUNDS = 1500, 12  # It splits about this many entities, in at most this many rounds,
SPLIT_SHARE = 0.15  # and no more than this share of them at once.
HUB = 1000  # The neighbours of an entity with more facts than this say nothing.
# Each measure, with 1 if more of it can only speak for one entity, −1 if only against, and else 0.
MEASURES = {
    **dict.fromkeys(("facts", "neighbours", "surroundings", "passages", "roles", "kinds", "descriptions"), 1),
    **dict.fromkeys(("conflicts", "linked"), -1),
    **dict.fromkeys(("described", "fewer facts", "more facts"), 0),
}


class Profiles(NamedTuple):
    """What is known of each entity."""

    graph: Graph
    passages: Matrix  # entities × the passages that mention them
    words: Matrix  # entities × the words of their descriptions


def matrix(rows: np.ndarray, columns: np.ndarray, row_count: int) -> Matrix:
    """Ones in these cells, with a column for each distinct one of `columns`."""
    distinct, columns = np.unique(columns, return_inverse=True)
    return (Matrix((np.ones(len(rows)), (rows, columns)), (row_count, max(len(distinct), 1))) > 0).astype(
        float
    )


def _rare(cells: Matrix) -> Matrix:
    """With each column weighted by how rare it is."""
    return Matrix(cells.multiply(np.log((cells.shape[0] + 1) / ((cells > 0).sum(axis=0) + 0.5))))


def _cosines(one: Matrix, other: Matrix) -> np.ndarray:
    lengths = np.sqrt(one.power(2).sum(axis=1) * other.power(2).sum(axis=1))
    return np.asarray(one.multiply(other).sum(axis=1) / np.maximum(lengths, 1e-12))


def measured(profiles: Profiles, pairs: np.ndarray) -> pl.DataFrame:
    """The `MEASURES` of `[n, 2]` pairs."""
    graph, passages, words = profiles
    count, (entity, relation, answer) = graph.entity_count, graph.queries().T
    links = (Matrix((np.ones(len(entity)), (entity, answer)), (count, count)) > 0).astype(float)
    roles = (
        Matrix((np.ones(len(entity)), (entity, relation)), (count, 2 * graph.relation_count)) > 0
    ).astype(float)
    goes_with = Matrix((roles.T @ roles).multiply(1 / np.maximum(roles.sum(axis=0), 1)[:, None]))
    is_single = np.where(graph.mean_answers() < 1.1, 1.0, 0)
    keys, of_single = relation.astype(np.int64) * count + answer, is_single[relation] > 0
    facts, single_facts = matrix(entity, keys, count), matrix(entity[of_single], keys[of_single], count)

    itself = scipy.sparse.eye_array(count, format="csr")
    near = Matrix(links.multiply((graph.degrees <= HUB) / np.sqrt(graph.degrees + 1)))
    rare_facts, rare_links, rare_words, rare_passages, around = map(
        _rare, (facts, links, words, passages, links + itself)
    )
    parts = []
    for part in np.array_split(pairs, len(pairs) // 2000 + 1):
        a, b = part.T
        degrees = np.sort(graph.degrees[part], axis=1)
        columns = {
            "facts": _cosines(rare_facts[a], rare_facts[b]),
            "neighbours": _cosines(rare_links[a], rare_links[b]),
            "surroundings": _cosines(near[a] @ around, near[b] @ around),
            "passages": _cosines(*((near[x] + itself[x]) @ rare_passages for x in (a, b))),
            "roles": _cosines(roles[a], roles[b]),
            "kinds": _cosines(roles[a] @ goes_with, roles[b] @ goes_with),
            "descriptions": _cosines(rare_words[a], rare_words[b]),
            "conflicts": roles[a].multiply(roles[b]) @ is_single
            - single_facts[a].multiply(single_facts[b]).sum(axis=1),
            "linked": links[a].multiply(itself[b]).sum(axis=1),
            "described": (words[a].sum(axis=1) > 0) & (words[b].sum(axis=1) > 0),
            "fewer facts": degrees[:, 0],
            "more facts": degrees[:, 1],
        }
        parts.append(pl.DataFrame(columns).cast(pl.Float32))
    return pl.concat(parts)


def _split(profiles: Profiles, chosen: np.ndarray, rng: np.random.Generator) -> Profiles:
    """Give each of the `chosen` a twin, numbered after all others, that takes or copies a part of what it has."""
    graph = profiles.graph
    count = graph.entity_count
    twin, share, copies = np.arange(count), np.zeros(count), np.zeros(count, bool)
    twin[chosen], share[chosen] = count + np.arange(len(chosen)), rng.uniform(0.2, 0.5, len(chosen))
    copies[chosen] = rng.random(len(chosen)) < 0.25
    ends = graph.facts[:, ::2]
    moves = rng.random(ends.shape) < share[ends]
    moved = graph.facts.copy()
    moved[:, ::2] = np.where(moves, twin[ends], ends)
    facts = np.concatenate([moved, graph.facts[(moves & copies[ends]).any(axis=1)]])

    def shared_out(cells: Matrix, has_part: np.ndarray) -> Matrix:
        row, column = cells.nonzero()
        moves = has_part[row] & (rng.random(len(row)) < share[row])
        stays = ~moves | copies[row] | (rng.random(len(row)) < 0.3)
        places = np.append(row[stays], twin[row[moves]]), np.append(column[stays], column[moves])
        return Matrix((np.ones(len(places[0])), places), (count + len(chosen), cells.shape[1]))

    passages, words = (shared_out(cells, rng.random(count) < 0.5) for cells in profiles[1:])
    return Profiles(Graph(facts, count + len(chosen), graph.relation_count), passages, words)


def log_ratios(profiles: Profiles, measures: pl.DataFrame, unrelated: np.ndarray) -> np.ndarray:
    """For pairs with these `measures`, the logarithm of how much likelier they are for one entity than for two.

    Args:
        unrelated: pairs with somewhat similar names, nearly all of which are two entities.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier

    rng, degrees = np.random.default_rng(0), profiles.graph.degrees
    splittable = np.flatnonzero(degrees > 1)
    size = min(int(SPLIT_SHARE * len(splittable)), EXAMPLES)
    if size < 3:
        return np.zeros(len(measures))
    examples, labels = [], []
    for _ in range(min(-(-EXAMPLES // size), ROUNDS)):
        chosen = rng.choice(splittable, size, replace=False)
        split, twins = _split(profiles, chosen, rng), len(degrees) + np.arange(size)
        same = np.column_stack([chosen, twins])
        others = [
            np.column_stack([chosen, np.roll(twins, 1)]),
            rng.choice(np.flatnonzero(degrees), (size, 2)),
        ]
        pairs = np.concatenate([same, *others, rng.permutation(unrelated)[:size]])
        is_usable = (split.graph.degrees[pairs].min(axis=1) > 0) & (pairs[:, 0] != pairs[:, 1])
        examples.append(measured(split, pairs[is_usable]))
        labels.append((np.arange(len(pairs)) < size)[is_usable])
    label = np.concatenate(labels)
    if label.all() or not label.any():
        return np.zeros(len(measures))
    model = HistGradientBoostingClassifier(
        max_depth=4, l2_regularization=5, monotonic_cst=list(MEASURES.values()), early_stopping=False
    ).fit(pl.concat(examples).to_numpy(), label)
    ratios = model.decision_function(measures.to_numpy()) - logit(label.mean())
    # An entity without facts has only its description to go by.
    by_words = (6 * measures["descriptions"] - 2) * measures["described"]
    return np.where(measures["fewer facts"] > 0, ratios, by_words)
