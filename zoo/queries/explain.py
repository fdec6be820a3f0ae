"""The sentences and graph paths that speak most for each fact."""

from typing import Any

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.ingest.text.stance import STATES
from kbzoo.src.zoo.extraction.statements import GAP, MENTIONS, SPANS, is_clear, swapped
from kbzoo.src.zoo.graph import Facts, as_frame
from kbzoo.src.zoo.queries.analogies import analogies
from kbzoo.src.zoo.run import Run

SENTENCES, PATHS = 3, 3  # the most that are shown for a fact
# Whether a statement counts as being about its fact, and not as a mere mention.
IS_ABOUT = is_clear() | (pl.col("leads") & (pl.col("stance") != STATES))

EVIDENCE: dict[str, Any] = {
    "kind": pl.String,  # "sentence" or "graph"
    "text": pl.String,
    "strength": pl.Float64,  # the reader's confidence, or the share of such paths in the KB that have the relation
    "stance": pl.String,  # A sentence "states", "hedges" or "denies" the fact, or "mentions" its entities.
    "document": pl.String,
    "number": pl.Int32,  # of the sentence in its document
    "page": pl.Int32,  # if the document has pages
    "path": pl.String,  # the dependency path, for a sentence
    "steps": pl.Int32,  # for a graph path: 1 is a direct link between the same two entities
    "route": pl.List(pl.String),  # the parts of its text: entities, with the steps between them
    **dict.fromkeys(SPANS, pl.Int32),
}


def explain(run: Run, facts: np.ndarray, path: str | None = None) -> pl.Series:
    """For `[n, 3]` facts, a list of `EVIDENCE` records each. A `path` takes the place of their relation.

    Sentences about the fact come first, then graph paths, then sentences that only mention its entities.
    """
    parts = [] if run.statements is None else [sentences_about(run, facts, path)]
    if len(facts) and path is None:
        parts.append(
            _graph_paths(run, facts).with_columns(pl.col("fact").cast(pl.UInt32), kind=pl.lit("graph"))
        )
    return as_lists(parts, len(facts))


def sentences_about(run: Run, facts: np.ndarray, path: str | None = None) -> pl.DataFrame:
    """The best sentences of a run with text for each `fact`, which is a row of `facts`."""
    assert run.statements is not None
    rows = _about_pairs(run, run.statements, as_frame(facts).with_row_index("fact"), path)
    sentences = with_pages(run.dataset.scan("sentences"), run.dataset.scan("passages"))
    return best_sentences(rows, sentences, run.dataset.column("paths", "path"))


def _graph_paths(run: Run, facts: np.ndarray) -> pl.DataFrame:
    def name(entities: tf.Tensor) -> tf.Tensor:
        names = run.all_entities["name"].gather(entities.numpy().ravel())
        return tf.constant(names.to_list(), tf.string, entities.shape)

    asked, relations = Facts(*tf.unstack(facts.astype(np.int32), axis=1)), run.relations["name"].to_list()
    reasons = run.pipeline.featurizer.explain(asked, name, tf.constant(relations), PATHS)
    if reasons is None:
        return _analogies(run, facts)
    columns = {name: column.numpy() for name, column in reasons._asdict().items()}
    text = pl.Series([text.decode() for text in columns["text"]], dtype=pl.String)
    route = pl.Series(
        [[part.decode() for part in row if part] for row in columns["route"]], dtype=EVIDENCE["route"]
    )
    return pl.DataFrame(columns | {"text": text, "route": route}).filter(
        pl.int_range(pl.len()).over("fact") < PATHS
    )


def with_pages(sentences: pl.LazyFrame, passages: pl.LazyFrame) -> pl.LazyFrame:
    return sentences.with_columns(
        page=pl.lit(passages.select("page").collect().to_series()).gather("passage")
    )


def best_sentences(rows: pl.DataFrame, sentences: pl.LazyFrame, paths: pl.Series) -> pl.DataFrame:
    """Evidence from statements with the number of their `fact`: its strongest sentences, plain ones first."""
    rows = rows.drop_nulls("sentence").with_columns(path=pl.lit(paths).gather("path"))
    order = pl.col("stance") == MENTIONS, -pl.col("confidence"), pl.col("stance") != STATES
    rows = rows.sort("fact", *order, pl.col("path").str.len_chars(), "sentence", *SPANS, nulls_last=True)
    rows = rows.unique(["fact", "sentence"], keep="first", maintain_order=True)
    rows = rows.group_by("fact", maintain_order=True).head(SENTENCES)
    sentences = sentences.with_row_index("sentence").cast({"sentence": pl.Int32})
    found = rows.lazy().join(sentences, on="sentence", maintain_order="left").collect()
    later = sentences.select(later_sentence="sentence", later="text")
    found = found.lazy().join(later, "later_sentence", "left", maintain_order="left").collect()
    text = pl.concat_str("text", "later", separator=GAP, ignore_nulls=True)
    shown = "fact", text, "stance", "document", "number", "page", "path", *SPANS
    return found.select(*shown, strength="confidence", kind=pl.lit("sentence"))


def as_lists(parts: list[pl.DataFrame], count: int) -> pl.Series:
    """For each of `count` facts, the list of the pieces of evidence in `parts` that have its number."""
    found = pl.concat([pl.DataFrame(schema={"fact": pl.UInt32, **EVIDENCE}), *parts], how="diagonal_relaxed")
    found = found.sort(pl.col("stance").eq_missing(MENTIONS), maintain_order=True)
    lists = found.group_by("fact").agg(evidence=pl.struct(*EVIDENCE))
    facts = pl.select(fact=pl.int_range(count, dtype=pl.UInt32))
    return facts.join(lists, on="fact", how="left", maintain_order="left")["evidence"].fill_null([])


def _about_pairs(run: Run, statements: pl.LazyFrame, facts: pl.DataFrame, path: str | None) -> pl.DataFrame:
    """The statements about each fact, and every other occurrence of its pair as a mere mention."""
    ends = pl.concat([facts["subject"], facts["object"]]).unique().implode()
    among = pl.col("subject").is_in(ends) & pl.col("object").is_in(ends)
    read = run.dataset.scan("occurrences").rename({"relation": "path"}).filter(among).collect()
    is_asked = pl.col("path") == run.dataset.column("paths", "path").index_of(path) if path else pl.lit(False)
    mention = pl.lit(MENTIONS)
    both_ways = [
        read.with_columns(stance=pl.when(is_asked).then("stance").otherwise(mention)),
        swapped(read, pl.lit(True)).with_columns(stance=mention),
    ]
    mentions = pl.concat(both_ways).join(facts, on=["subject", "object"]).with_columns(confidence=0.0)
    said = statements.filter(among).collect()
    vague = said.filter(pl.col("relation").is_null()).drop("relation").join(facts, on=["subject", "object"])
    stance = pl.when(IS_ABOUT).then("stance")
    stated = said.join(facts, on=Facts._fields).with_columns(stance=stance.otherwise(mention))
    return pl.concat([stated, vague, mentions], how="diagonal_relaxed")


def _analogies(run: Run, facts: np.ndarray) -> pl.DataFrame:
    found = analogies(facts, run.given)
    subject, relation, object = facts[found["fact"].to_numpy()].T
    names, relations = run.all_entities["name"], run.relations["name"]
    pieces = (
        names.gather(subject),
        names.gather(found["peer"]),
        relations.gather(relation),
        names.gather(object),
    )
    text = pl.format("{} ~has facts like~ {} -[{}]-> {}", *map(pl.lit, pieces))
    return found.select("fact", text=text, steps=pl.lit(2, pl.Int32))
