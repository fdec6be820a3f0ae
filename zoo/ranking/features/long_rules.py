"""Rules of up to five steps: how often a random walk along some relations ends at a missing answer."""

import math

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.zoo.arrays import on_host
from kbzoo.src.zoo.batching import in_batches
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.keyset import key
from kbzoo.src.zoo.ranking.features.walks import PATH_STEPS, WalkIndex, reversed_steps, walk_arrays

PARTS = 5  # The facts are held out in this many parts,
ENOUGH = 12_000  # and one after another until this many have been.
LARGEST_PART = 40_000
MIN_SUPPORT = 2
SMOOTHING = 20.0  # Each rule is charged with this many failed walks, which shrinks rare ones towards zero.


def long_rule_arrays(graph: Graph, width: int, seed: int) -> dict[str, np.ndarray]:
    """Each rule's relation (`head`), the directed relations that imply it (`body`, padded with −1), and its figures.

    Facts are held out in turn, and walks along the rest look for their other ends, as in path ranking (Lao and Cohen,
    2010). `support` counts the held-out facts that the body joins. `confidence` is the share of the walks that find
    the fact, from its subject and from its object.
    """
    order = np.random.default_rng(seed).permutation(len(graph))
    parts = np.array_split(order, PARTS)[: math.ceil(ENOUGH * PARTS / max(len(graph), 1))]
    splits = [_split(graph, rows[:LARGEST_PART]) for rows in parts]
    paths = pl.concat(_paths(rest, held_out, width) for rest, held_out in splits)
    rules = paths.group_by("head", "^column.*$", maintain_order=True).agg(
        pl.sum("there", "back"), support=pl.n_unique("pair")
    )
    rules = rules.filter(pl.col("support") >= MIN_SUPPORT)
    head, body = rules["head"].to_numpy(), rules.select("^column.*$").to_numpy()
    both_ways = graph.directed(head), np.vstack([body, _packed(reversed_steps(graph, body))])
    walks = np.sum([_walks_tried(*split, *both_ways) for split in splits], axis=0)
    found = rules.select("there", "back").to_numpy()
    return {
        "head": head,
        "body": body,
        "support": rules["support"].to_numpy(),
        "confidence": np.minimum(found / (walks.reshape(2, -1).T + SMOOTHING), 1, dtype=np.float32),
    }


def _split(graph: Graph, rows: np.ndarray) -> tuple[Graph, np.ndarray]:
    """The graph without these rows, and those of them whose ends it does not link, as all walks would use the link."""
    rest = graph.with_facts(np.delete(graph.facts, rows, 0))
    return rest, graph.facts[rows][~rest.links(graph.facts[rows])]


def _paths(graph: Graph, facts: np.ndarray, width: int) -> pl.DataFrame:
    """A row for each path between the ends of one of the `facts`, with a column for each of its relations."""
    index = WalkIndex(graph, walk_arrays(graph, width))

    @on_host()
    def paths_of(number: tf.Tensor, subject: tf.Tensor, object: tf.Tensor) -> tuple[tf.Tensor, ...]:
        paths = index.between(subject, object)
        halves = (index.get("relations", cells) for cells in (paths.first, paths.second))
        return tf.gather(number, paths.pair), *halves, index.chances(paths)

    pairs = np.column_stack([np.arange(len(facts)), facts[:, ::2]])
    fact, first, second, chances = in_batches(paths_of, pairs, 16_384)
    body = _packed(np.hstack([first, reversed_steps(graph, second)]))[:, : PATH_STEPS[1]]
    subject, head, object = facts[fact].T
    return pl.from_numpy(body, orient="row").with_columns(
        head=head, pair=key(subject, object), there=chances[:, 0], back=chances[:, 1]
    )


def _packed(relations: np.ndarray) -> np.ndarray:
    """Each row with its −1s at the end."""
    return np.take_along_axis(relations, np.argsort(relations < 0, axis=1, kind="stable"), 1)


def _walks_tried(graph: Graph, facts: np.ndarray, head: np.ndarray, body: np.ndarray) -> np.ndarray:
    """About how many of the facts' queries for each `head` can walk its whole `body`. Steps count as a Markov chain."""
    if not len(head):
        return np.zeros(0)
    arrivals, inverse = graph.roles(), graph.inverse(np.arange(2 * graph.relation_count))
    can_leave, asked = (arrivals > 0)[inverse].T.tocsr(), graph.with_facts(facts).roles()[inverse]
    walks, goes_on = (asked @ can_leave)[head, body[:, 0]], arrivals @ can_leave
    arrived = np.maximum(arrivals.sum(axis=1), 1)
    for before, after in zip(body.T, body.T[1:], strict=False):
        share = goes_on[before, after] / arrived[before]
        walks *= np.where(after < 0, 1, share)
    return np.asarray(walks)
