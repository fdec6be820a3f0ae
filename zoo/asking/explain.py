"""The sentences and graph paths that speak most for each fact."""

from typing import Any

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.zoo.asking.analogies import analogies
from kbzoo.src.zoo.asking.statements import STATED, numbered, strengths, uses_text
from kbzoo.src.zoo.doubt import SPANS, doubts
from kbzoo.src.zoo.evidence.features import PairFeatures
from kbzoo.src.zoo.evidence.graph import Channel
from kbzoo.src.zoo.run import Run

SENTENCES, ROUTES = 3, 3  # the most shown for a fact
WEAKEST = 0.01  # the confidence below which a graph path is not worth showing

STATES, MENTIONS = "states", "mentions"
EVIDENCE = {
    "kind": pl.String,  # "sentence" or "graph"
    "text": pl.String,
    "strength": pl.Float64,  # the share of such paths in the KB that have the relation
    "stance": pl.String,  # a sentence "states", "hedges" or "denies" the fact, or "mentions" its entities
    "document": pl.String,
    "number": pl.Int32,  # of the sentence in its document
    "path": pl.String,  # the dependency path, for a sentence
    "steps": pl.Int32,  # for a graph path: 1 is a direct link between the same two entities
    **dict.fromkeys(SPANS, pl.Int32),
}
_LIKENESS = {Channel.ALIKE: "has facts like", Channel.DESCRIBED_ALIKE: "is described like"}


def explain(run: Run, triples: np.ndarray) -> pl.Series:
    """For `[B, 3]` facts, a list of `EVIDENCE` records each.

    Sentences that bear on the fact come first, then graph paths, then sentences that only mention its entities.
    """
    facts, features = numbered(triples).with_row_index("fact"), run.predictor.features
    parts = [pl.DataFrame(schema={"fact": pl.UInt32, **EVIDENCE})]
    if uses_text(run):
        parts.append(_sentences(run, facts))
    if len(facts):
        parts.append(_analogies(run, triples) if features is None else _graph_paths(run, features, triples))
    found = pl.concat(parts, how="diagonal_relaxed")
    found = found.sort(pl.col("stance").eq_missing(MENTIONS), maintain_order=True)
    found = found.group_by("fact").agg(evidence=pl.struct(*EVIDENCE))
    return facts.join(found, on="fact", how="left", maintain_order="left")["evidence"].fill_null([])


def _sentences(run: Run, facts: pl.DataFrame) -> pl.DataFrame:
    read = run.dataset.scan("occurrences").rename({"relation": "row"})
    ends = pl.concat([facts["subject"], facts["object"]]).unique().implode()
    read = read.filter(pl.col("subject").is_in(ends), pl.col("object").is_in(ends))
    swap = {"subject": "object", "object": "subject", **dict(zip(SPANS, SPANS[2:] + SPANS[:2], strict=True))}
    both = pl.concat(
        [read.with_columns(backward=False), read.rename(swap).with_columns(backward=True)], how="diagonal"
    )
    sentences = run.dataset.scan("sentences").with_row_index("sentence").cast({"sentence": pl.Int32})
    found = both.join(facts.lazy(), on=["subject", "object"]).join(sentences, on="sentence").collect()
    found = found.with_columns(
        (pl.col("relation") + pl.col("backward") * run.sizes.relations).cast(pl.Int32),
        path=run.dataset.column("paths", "path").gather(found["row"]),
    )
    found = found.join(strengths(run, found["path"].unique().sort()), on=["path", "relation"], how="left")
    strength = pl.col("strength").fill_null(0)
    plain = pl.when(strength >= STATED).then(pl.lit(STATES)).otherwise(pl.lit(MENTIONS))
    found = found.with_columns(strength, stance=pl.when(strength > 0).then(doubts(found)).fill_null(plain))
    found = found.sort(
        "fact", -strength, pl.col("stance") != STATES, pl.col("path").str.len_chars(), "sentence"
    )
    found = found.unique(["fact", "sentence"], keep="first", maintain_order=True)
    found = found.group_by("fact", maintain_order=True).head(SENTENCES)
    return found.select(
        "fact", "text", "strength", "stance", "document", "number", "path", *SPANS, kind=pl.lit("sentence")
    )


def _analogies(run: Run, triples: np.ndarray) -> pl.DataFrame:
    found = analogies(triples, run.given, run.sizes.relations)
    subject, relation, object = triples[found["fact"].to_numpy()].T
    names, relations = run.entities["name"], run.relations["name"]
    texts = (
        (names.gather(subject) + f" ~{_LIKENESS[Channel.ALIKE]}~ " + names.gather(found["peer"]))
        + (" -[" + relations.gather(relation) + "]-> ")
        + names.gather(object)
    )
    return found.select("fact", text=texts, steps=pl.lit(2, pl.Int32), kind=pl.lit("graph"))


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
