"""Gathers all that can be observed about pairs before any embedding is trained."""

import numpy as np
import polars as pl

from kbzoo.src.zoo.data import TrainingData
from kbzoo.src.zoo.evidence.graph import Channel, graph_arrays
from kbzoo.src.zoo.evidence.likeness import Links, alike_in_graph, alike_in_words
from kbzoo.src.zoo.evidence.mentions import mention_arrays
from kbzoo.src.zoo.evidence.reader import PathReader
from kbzoo.src.zoo.evidence.rules import rule_arrays
from kbzoo.src.zoo.facts import beats_chance

NEIGHBOURS = 16
LIKENESS_LINKS = 3e6  # for a channel, which leaves a large graph's entities fewer neighbours each
PATH_KINDS = 24  # the commonest paths are kinds of edge of their own, and the rest share one


def observe(
    data: TrainingData,
    entities: pl.DataFrame,
    reader: PathReader | None,
    use_words: bool,
    use_graph: bool,
    seed: int,
) -> dict[str, np.ndarray]:
    """The arrays behind `PairFeatures`. Paths come with `reader`; names and descriptions with `use_words`."""
    counts = data.entity_count, data.relation_count
    neighbours = int(np.clip(LIKENESS_LINKS / data.entity_count, 2, NEIGHBOURS))
    alike = alike_in_graph(data.train, *counts, neighbours)
    links: list[tuple[Channel, Links]] = [(Channel.ALIKE, alike)] if use_graph else []
    arrays: dict[str, np.ndarray] = {}
    if use_words:
        channels = (Channel.DESCRIBED_ALIKE, Channel.NAMED, Channel.NAMED_ALIKE)
        found = zip(
            channels, alike_in_words(entities["name"], entities["description"], neighbours), strict=True
        )
        # Links that have nothing to do with the graph would only crowd out the others.
        related = np.concatenate([data.train, _triples(alike)])[:: len(data.train) // 500_000 + 1]
        links += [(channel, linked) for channel, linked in found if beats_chance(_triples(linked), related)]
    if reader is not None:
        links += [(Channel.PATH, kind) for kind in _path_links(data)]
        arrays |= mention_arrays(data, reader)
    arrays |= graph_arrays(data.train if use_graph else data.train[:0], *counts, links)
    return arrays | rule_arrays(data.train, arrays, seed)


def _triples(links: Links) -> np.ndarray:
    return np.stack([links.source, np.zeros_like(links.source), links.target], axis=1)


def _path_links(data: TrainingData) -> list[Links]:
    """One edge for each ordered pair, of the kind of its commonest path."""
    subject, path, object = data.text.T
    rank = np.argsort(np.argsort(-np.bincount(path), kind="stable"))
    pairs = pl.DataFrame({"subject": subject, "object": object, "kind": np.minimum(rank[path], PATH_KINDS)})
    pairs = pairs.group_by("subject", "object").min().sort("kind", "subject", "object")
    return [
        Links(kind["subject"].to_numpy(), kind["object"].to_numpy(), np.ones(len(kind)))
        for kind in pairs.partition_by("kind")
    ]
