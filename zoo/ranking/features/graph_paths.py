"""Features of the paths of one or two steps between a pair, through facts, similar entities and text."""

from dataclasses import dataclass
from typing import override

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.zoo.arrays import Arrays, align, pick
from kbzoo.src.zoo.graph import Facts, Graph
from kbzoo.src.zoo.keyset import Lookup
from kbzoo.src.zoo.ranking.features.edges import Channel, EdgeIndex, edge_arrays
from kbzoo.src.zoo.ranking.features.routes import fact_step, strongest, worded
from kbzoo.src.zoo.ranking.features.rules import rule_arrays, rule_key
from kbzoo.src.zoo.ranking.features.similarity import (
    Links,
    similar_in_facts,
    similar_in_meaning,
    similar_in_words,
)
from kbzoo.src.zoo.ranking.features.source import (
    Columns,
    FeatureSource,
    Namer,
    Observations,
    Reasons,
    Suggestions,
    floats,
)
from kbzoo.src.zoo.reading.descriptions import centred

NEIGHBOURS = 16  # Each entity is linked to this many similar ones in each channel.
MAX_LINKS = 3e6  # In a large graph it has fewer, so that no channel has more links than this.
PATH_KINDS = 24  # The commonest dependency paths are kinds of edge of their own, and the rest share one.
ANSWERS_PER_NEIGHBOUR = 4
WEAKEST = 0.01  # A path with less confidence is not worth showing.

_CHANNELS = [channel.name.lower().replace("_", " ") for channel in Channel]
# A path of two steps counts under its less certain channel, and by whether its other step is a fact.
_PAIRS = [f"{other} and {channel}" for other in ("fact", "link") for channel in _CHANNELS]
_IN_WORDS = {
    Channel.SIMILAR_FACTS: "has facts like",
    **dict.fromkeys((Channel.SIMILAR_DESCRIPTION, Channel.SIMILAR_MEANING), "is described like"),
}


class GraphPaths(FeatureSource):
    """The edges and two-step paths between subject and object, weighted by the confidence of their rules."""

    priors = {"best rule: fact": 0.5, "best rule: fact and fact": 0.5}  # noqa: RUF012

    def __init__(self, graph: Graph, arrays: Arrays) -> None:
        super().__init__(graph, arrays)
        self.edges = EdgeIndex(arrays)
        self.rules = Lookup(arrays["rule_keys"], arrays["rule_confidence"])

    @classmethod
    def fit(cls, graph: Graph, observations: Observations) -> Arrays | None:
        settings, memo = observations.settings, observations.memo
        if not (settings.evidence and len(graph) and (settings.graph_evidence or settings.text_evidence)):
            return None
        count = int(np.clip(MAX_LINKS / graph.entity_count, 2, NEIGHBOURS))
        similar = similar_in_facts(graph, count)
        if "text links" not in memo:
            memo["text links"] = (
                _text_links(graph, similar, observations, count) if settings.text_evidence else []
            )
        if settings.graph_evidence:
            edges = edge_arrays(graph, [(Channel.SIMILAR_FACTS, similar), *memo["text links"]])
        else:
            edges = edge_arrays(graph.with_facts(graph.facts[:0]), memo["text links"])
        align(edges)
        # A fit that is short of time keeps the rules of its fold, which has most of the facts.
        if not (observations.resumes and observations.effort < 1):
            memo["rules"] = rule_arrays(graph, edges, settings.seed, observations.effort)
        return edges | memo["rules"]

    def confidence(self, relation: tf.Tensor, first: tf.Tensor, second: tf.Tensor | None = None) -> tf.Tensor:
        """The confidence of the rule that edges of these kinds imply the directed relation."""
        kinds = self.edges.kind_count
        return self.rules(rule_key(relation, first, kinds if second is None else second, kinds))

    def features(self, facts: Facts) -> Columns:
        degrees = floats(self.edges.degree(facts.subject), self.edges.degree(facts.object))
        columns = {
            ("subject's edges", "object's edges"): degrees,
            **self._one_step(facts),
            **self._two_steps(facts),
        }
        return {names: tf.math.log(values + 1) for names, values in columns.items()}

    def _one_step(self, facts: Facts) -> Columns:
        edges = self.edges.between(facts.subject, facts.object)
        channel = self.edges.get("channel", edges.kind)
        asked = pick(facts.relation, edges.owner)
        weight = tf.where(edges.kind == asked, 0.0, edges.weight)
        direction = tf.where(channel == Channel.FACT, 0, edges.kind % 2)
        directed = [f"edges: {name}, from {end}" for name in _CHANNELS for end in ("subject", "object")]
        strength = 100 * weight * self.confidence(asked, edges.kind)
        by_fact = _Totals(edges.owner, tf.size(facts.subject))
        return {
            **by_fact.sum(directed, 2 * channel + direction, 10 * weight),
            **by_fact.max(_named("best rule", _CHANNELS), channel, strength),
        }

    def _two_steps(self, facts: Facts) -> Columns:
        edges = self.edges
        paths = edges.two_steps(facts.subject, facts.object)
        asked = pick(facts.relation, paths.pair)
        asked = tf.where(paths.flipped, self.graph.inverse(asked), asked)
        strength = 100 * paths.weight * self.confidence(asked, paths.first, paths.second)
        first, second = edges.get("channel", paths.first), edges.get("channel", paths.second)
        channel = tf.maximum(first, second)
        pair = channel + len(Channel) * tf.cast(tf.minimum(first, second) != Channel.FACT, tf.int32)
        rarity = paths.weight * tf.math.rsqrt(tf.cast(edges.degree(paths.middle), tf.float32))
        # Where one step is the relation asked, a neighbour of one end has the fact with the other end.
        shared = paths.weight * tf.cast((paths.first == asked) | (paths.second == asked), tf.float32)
        side = tf.cast((paths.first == asked) != paths.flipped, tf.int32)
        sharing = [
            f"shared by {end}'s neighbours: {name}" for name in _CHANNELS for end in ("subject", "object")
        ]
        by_fact = _Totals(paths.pair, tf.size(facts.subject))
        return {
            **by_fact.max(_named("best rule", _PAIRS), pair, strength),
            **by_fact.sum(_named("all rules", _PAIRS), pair, strength),
            **by_fact.sum(_named("common neighbours", _PAIRS), pair, 10 * rarity),
            **by_fact.sum(sharing, 2 * channel + side, 10 * shared),
        }

    @override
    def suggest(self, entity: tf.Tensor, relation: tf.Tensor) -> Suggestions:
        """The entity's neighbours, and their answers to the same query."""
        edges = self.edges.leaving(entity)
        asked = pick(relation, edges.owner)
        near = edges.weight * self.confidence(asked, edges.kind)
        far = edges.weight * self.confidence(asked, edges.kind, asked)
        answers = self.graph.answers.cells(edges.target, asked, ANSWERS_PER_NEIGHBOUR)
        edge, answer = tf.unstack(answers, 2, axis=1)
        query = tf.concat([edges.owner, pick(edges.owner, edge)], 0)
        cells = tf.stack([query, tf.concat([edges.target, answer], 0)], axis=1)
        return Suggestions(cells, tf.math.log1p(1000 * tf.concat([near, pick(far, edge)], 0)))

    @override
    def explain(self, facts: Facts, name: Namer, relations: tf.Tensor, count: int) -> Reasons:
        index, size = self.edges, tf.size(facts.subject)
        edges = index.between(facts.subject, facts.object)
        paths = index.two_steps(facts.subject, facts.object)
        first, second = index.from_source(paths)
        direct = self.confidence(pick(facts.relation, edges.owner), edges.kind)
        indirect = self.confidence(pick(facts.relation, paths.pair), first, second) * paths.weight
        fact, first, middle, second, strength, steps = (
            tf.concat(parts, 0)
            for parts in (
                (edges.owner, paths.pair),
                (edges.kind, first),
                (edges.target, paths.middle),
                (edges.kind, second),
                (direct, indirect),
                (tf.ones_like(edges.kind), 2 * tf.ones_like(first)),
            )
        )
        one, other = index.get("channel", first), index.get("channel", second)
        readable = (tf.minimum(one, other) == Channel.FACT) & (tf.maximum(one, other) <= max(_IN_WORDS))
        rows = strongest(fact, middle, tf.where(readable & (strength >= WEAKEST), strength, 0.0), size, count)
        fact, first, middle, second, strength, steps = (
            pick(column, rows) for column in (fact, first, middle, second, strength, steps)
        )

        kinds = tf.stack([first, second], axis=1)
        channel = index.get("channel", kinds)
        likeness = tf.gather([f"~{_IN_WORDS.get(channel)}~" for channel in Channel], channel)
        arrows = tf.where(channel == Channel.FACT, fact_step(self.graph, kinds, relations), likeness)
        visited = tf.stack([pick(facts.subject, fact), middle, pick(facts.object, fact)], axis=1)
        return worded(fact, name(visited), arrows, strength, steps)


@dataclass
class _Totals:
    """Sums and maxima of values that each belong to one of `size` facts and to one of its columns."""

    fact: tf.Tensor
    size: tf.Tensor

    def sum(self, names: list[str], column: tf.Tensor, values: tf.Tensor) -> Columns:
        totals = tf.math.unsorted_segment_sum(values, self.fact * len(names) + column, self.size * len(names))
        return {tuple(names): tf.reshape(totals, [-1, len(names)])}

    def max(self, names: list[str], column: tf.Tensor, values: tf.Tensor) -> Columns:
        best = tf.math.unsorted_segment_max(values, self.fact * len(names) + column, self.size * len(names))
        return {tuple(names): tf.reshape(tf.maximum(best, 0.0), [-1, len(names)])}


def _named(prefix: str, names: list[str]) -> list[str]:
    return [f"{prefix}: {name}" for name in names]


def _text_links(
    graph: Graph, similar: Links, observations: Observations, count: int
) -> list[tuple[Channel, Links]]:
    """The links from names, descriptions and sentences, without the kinds that do not agree with the graph."""
    entities, text = observations.entities, observations.text
    related = np.concatenate([graph.facts, similar.as_graph(graph.entity_count).facts])
    related = related[:: len(graph) // 500_000 + 1]
    channels = (Channel.SIMILAR_DESCRIPTION, Channel.NAMED_IN_DESCRIPTION, Channel.SIMILAR_NAME)
    found = similar_in_words(entities["name"], entities["description"], count)
    by_words = list(zip(channels, found, strict=True))
    if observations.descriptions is not None:
        by_words.append(
            (Channel.SIMILAR_MEANING, similar_in_meaning(centred(observations.descriptions), count))
        )
    kept = [
        (channel, links)
        for channel, links in by_words
        if links.as_graph(graph.entity_count).agrees_with(related)
    ]
    if text is None or not text.graph.agrees_with(graph.facts):
        return kept
    # Each ordered pair gets one edge, of the kind of its commonest path.
    subject, path, object = text.graph.facts.T
    rank = np.argsort(np.argsort(-text.pairs, kind="stable"))
    pairs = pl.DataFrame({"subject": subject, "object": object, "kind": np.minimum(rank[path], PATH_KINDS)})
    pairs = pairs.group_by("subject", "object").min().sort("kind", "subject", "object")
    return kept + [
        (Channel.TEXT, Links(kind["subject"].to_numpy(), kind["object"].to_numpy(), np.ones(len(kind))))
        for kind in pairs.partition_by("kind")
    ]
