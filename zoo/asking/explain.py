"""The sentences and graph paths that speak most for each fact."""

from typing import Any

import numpy as np
import polars as pl
import tensorflow as tf

from zoo.evidence.features import PairFeatures
from zoo.evidence.graph import Channel
from zoo.run import Run

SENTENCES, ROUTES = 3, 3  # the most shown for a fact
WEAKEST = 0.01  # the confidence below which a graph path is not worth showing

_SPANS = ("subject_start", "subject_end", "object_start", "object_end")
EVIDENCE = {
    "kind": pl.String,  # "sentence" or "graph"
    "text": pl.String,
    "strength": pl.Float64,  # the share of such paths in the training data that have the relation
    "document": pl.String,
    "number": pl.Int32,  # of the sentence in its document
    "path": pl.String,  # the dependency path, for a sentence
    "steps": pl.Int32,  # for a graph path: 1 is a direct link between the same two entities
    **dict.fromkeys(_SPANS, pl.Int32),
}
_LIKENESS = {Channel.ALIKE: "has facts like", Channel.DESCRIBED_ALIKE: "is described like"}


def explain(run: Run, triples: np.ndarray) -> pl.Series:
    """For `[B, 3]` facts, a list of `EVIDENCE` records each: sentences first, then graph paths, strongest first."""
    facts = pl.DataFrame(triples, dict.fromkeys(("subject", "relation", "object"), pl.Int32), orient="row")
    facts, features = facts.with_row_index("fact"), run.predictor.features
    parts = [pl.DataFrame(schema={"fact": pl.UInt32, **EVIDENCE})]
    if run.settings.text_evidence or run.settings.text != "none":
        parts.append(_sentences(run, facts))
    if features is not None and len(facts):
        parts.append(_graph_paths(run, features, triples))
    found = pl.concat(parts, how="diagonal_relaxed").group_by("fact").agg(evidence=pl.struct(*EVIDENCE))
    return facts.join(found, on="fact", how="left", maintain_order="left")["evidence"].fill_null([])


def _sentences(run: Run, facts: pl.DataFrame) -> pl.DataFrame:
    read = run.dataset.scan("occurrences").rename({"relation": "row"})
    ends = pl.concat([facts["subject"], facts["object"]]).unique().implode()
    read = read.filter(pl.col("subject").is_in(ends), pl.col("object").is_in(ends))
    swap = {
        "subject": "object",
        "object": "subject",
        **dict(zip(_SPANS, _SPANS[2:] + _SPANS[:2], strict=True)),
    }
    both = pl.concat(
        [read.with_columns(backward=False), read.rename(swap).with_columns(backward=True)], how="diagonal"
    )
    found = both.join(facts.lazy(), on=["subject", "object"]).collect()
    found = found.with_columns(path=run.dataset.column("paths", "path").gather(found["row"]))
    found = found.with_columns(strength=pl.Series(_stated(run, found), dtype=pl.Float64))
    order = ["fact", -pl.col("strength"), pl.col("path").str.len_chars(), "sentence"]
    found = found.sort(order).unique(["fact", "sentence"], keep="first", maintain_order=True)
    found = found.group_by("fact", maintain_order=True).head(SENTENCES)
    sentences = run.dataset.scan("sentences").with_row_index("sentence").cast({"sentence": pl.Int32})
    found = found.lazy().join(sentences, on="sentence", maintain_order="left").collect()
    return found.select(
        "fact", "text", "strength", "document", "number", "path", *_SPANS, kind=pl.lit("sentence")
    )


def _stated(run: Run, found: pl.DataFrame) -> np.ndarray | list[None]:
    """The path reader's probability that each path states its fact's relation."""
    if run.reader is None or found.is_empty():
        return [None] * len(found)
    relation = found["relation"].to_numpy() + found["backward"].to_numpy() * run.sizes.relations
    return run.reader.probability_of(found["path"], run.words, relation)


def _graph_paths(run: Run, features: PairFeatures, triples: np.ndarray) -> pl.DataFrame:
    graph, (subject, relation, object) = features.graph, (tf.constant(c, tf.int32) for c in triples.T)
    edges, routes = graph.between(subject, object), graph.routes(subject, object)
    first, second = graph.from_source(routes)
    direct = features.confidence(tf.gather(relation, edges.owner), edges.kind)
    indirect = features.confidence(tf.gather(relation, routes.pair), first, second)
    columns = {
        "fact": (edges.owner, routes.pair),
        "first": (edges.kind, first),
        "middle": (edges.target, routes.middle),
        "second": (edges.kind, second),
        "strength": (direct, indirect * routes.weight),
        "steps": (tf.ones_like(edges.kind), 2 * tf.ones_like(first)),
    }
    found = pl.DataFrame({name: np.concatenate(parts) for name, parts in columns.items()})
    channel, count = run.predictor.observed["channel"], run.sizes.relations
    one, other = channel[found["first"]], channel[found["second"]]
    readable = (np.minimum(one, other) == Channel.FACT) & (np.maximum(one, other) <= max(_LIKENESS))
    found = found.filter(readable, pl.col("strength") >= WEAKEST).sort("fact", -pl.col("strength"), "middle")
    found = found.unique(["fact", "middle"], keep="first", maintain_order=True)
    found = found.group_by("fact", maintain_order=True).head(ROUTES)
    names, relations = run.entities["name"], run.relations["name"]

    def step(kind: int, target: int) -> str:
        if channel[kind] != Channel.FACT:
            return f" ~{_LIKENESS[Channel(channel[kind])]}~ {names[target]}"
        name = relations[kind % count]
        return (f" -[{name}]-> " if kind < count else f" <-[{name}]- ") + str(names[target])

    def written(row: dict[str, Any]) -> str:
        start, _, end = triples[row["fact"]].tolist()
        last = step(row["second"], end) if row["steps"] == 2 else ""
        return str(names[start]) + step(row["first"], row["middle"]) + last

    texts = pl.Series([written(row) for row in found.iter_rows(named=True)], dtype=pl.String)
    return found.select(pl.col("fact").cast(pl.UInt32), "strength", "steps", text=texts, kind=pl.lit("graph"))
