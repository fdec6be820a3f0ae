"""Gathers all that can be observed about pairs before any embedding is trained."""

from typing import NamedTuple

import numpy as np
import polars as pl

from zoo.data import TrainingData
from zoo.evidence.graph import Channel, graph_arrays
from zoo.evidence.likeness import Links, alike_in_graph, alike_in_words
from zoo.evidence.mentions import mention_arrays
from zoo.evidence.reader import PathReader, fit_reader
from zoo.evidence.rules import rule_arrays

NEIGHBOURS = 16
LIKENESS_LINKS = 3e6  # for a channel, which leaves a large graph's entities fewer neighbours each
PATH_KINDS = 24  # the commonest paths are kinds of edge of their own, and the rest share one


class Observation(NamedTuple):
    arrays: dict[str, np.ndarray]  # behind `PairFeatures`
    reader: PathReader | None


def observe(
    data: TrainingData, entities: pl.DataFrame, use_text: bool, use_graph: bool, pairs: bool, seed: int
) -> Observation:
    """Text is paths, names and descriptions. Without `pairs`, only the path reader is fitted."""
    reader = fit_reader(data, seed) if use_text and len(data.text) else None
    if not pairs:
        return Observation({}, reader)
    counts = data.entity_count, data.relation_count
    neighbours = int(np.clip(LIKENESS_LINKS / data.entity_count, 2, NEIGHBOURS))
    links: list[tuple[Channel, Links]] = []
    arrays: dict[str, np.ndarray] = {}
    if use_graph:
        links.append((Channel.ALIKE, alike_in_graph(data.train, *counts, neighbours)))
    if use_text:
        channels = (Channel.DESCRIBED_ALIKE, Channel.NAMED, Channel.NAMED_ALIKE)
        links += zip(
            channels, alike_in_words(entities["name"], entities["description"], neighbours), strict=True
        )
    if reader is not None:
        links += [(Channel.PATH, kind) for kind in _path_links(data)]
        arrays |= mention_arrays(data, reader)
    arrays |= graph_arrays(data.train if use_graph else data.train[:0], *counts, links)
    return Observation(arrays | rule_arrays(data.train, arrays, seed), reader)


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
