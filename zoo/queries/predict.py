"""Filling the slot that a query leaves out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.batching import GONE, in_batches, queries_per_batch
from kbzoo.src.zoo.graph import as_array, as_frame
from kbzoo.src.zoo.path_vocabulary import token_ids
from kbzoo.src.zoo.queries.explain import explain
from kbzoo.src.zoo.queries.parsing import SLOTS, Queries, listed_names, many_queries, one_query
from kbzoo.src.zoo.queries.score import as_columns
from kbzoo.src.zoo.ranking.pipeline import NO_PROBABILITY, Answers, Scored, best
from kbzoo.src.zoo.run import Run, RunLike, open_run
from kbzoo.src.zoo.settings import check_top

SUBJECT, RELATION, OBJECT = range(3)


def predict(
    run: RunLike = None,
    *,
    subject: str | None = None,
    relation: str | None = None,
    object: str | None = None,
    queries: Any = None,
    top: int = 10,
    keep_known: bool = False,
    candidates: Sequence[str] | Path | None = None,
    seen_only: bool = False,
    encoding: str = "utf-8",
) -> pl.DataFrame:
    """The best answers to a query: `id`, `name`, `score`, `probability`, `known` and `evidence`.

    Args:
        run: a run, or its folder. The default is the newest.
        subject, relation, object: two of these, each an id or a name. A relation may also be a dependency
            path, or words such as "X was born in Y".
        queries: instead, a file, a data frame or tuples, whose rows each leave one slot empty. Each answer
            then also has `query`, its row counted from 0, and the whole fact's three ids.
        top: how many answers each query gets.
        keep_known: also rank the facts that you gave.
        candidates: the only answers allowed, or a file with one on each line.
        seen_only: allow only the entities that the relation already has in that slot.
        encoding: the encoding of the files.
    """
    check_top(top)
    run = open_run(run)
    slots = subject, relation, object
    if queries is not None and any(slot is not None for slot in slots):
        raise KbzooError("give queries, or two of subject, relation and object, but not both")
    asked = one_query(run, *slots) if queries is None else many_queries(run, queries, encoding)
    if isinstance(candidates, str | Path):
        candidates = listed_names(Path(candidates), encoding)

    # Queries are answered together if they allow the same answers.
    group = np.stack([asked.slot, asked.triples[:, RELATION] * seen_only], axis=1)
    parts = []
    for slot, seen_with in np.unique(group, axis=0).tolist():
        rows = np.flatnonzero((group == (slot, seen_with)).all(axis=1))
        names, allowed = asked.names[slot], None
        if candidates is not None:
            allowed = np.isin(np.arange(len(names.table)), names.all_rows(candidates))
        if seen_only and seen_with >= 0:
            given = run.given.facts
            seen = np.isin(np.arange(len(names.table)), given[given[:, RELATION] == seen_with, slot])
            allowed = seen if allowed is None else allowed & seen
        ids, scored = _answers(run, asked, rows, min(top, len(names.table)), keep_known, allowed)
        facts = np.repeat(asked.triples[rows], ids.shape[1], axis=0)
        facts[:, slot] = ids.ravel()
        found = as_frame(facts).hstack(as_columns(scored)).with_columns(query=np.repeat(rows, ids.shape[1]))
        parts.append(found.filter(ids.ravel() >= 0))
    answers = _described(run, pl.concat(parts).sort("query", maintain_order=True), asked)
    return answers.drop("query", *SLOTS) if queries is None else answers


def known_answers(
    run: RunLike = None, *, subject: str | None = None, relation: str | None = None, object: str | None = None
) -> pl.DataFrame:
    """The `id` and `name` of each answer that your own facts give to a query, written as for `predict`."""
    run = open_run(run)
    query = one_query(run, subject, relation, object)
    (slot,), (triple,) = query.slot, query.triples
    others = np.arange(3) != slot
    first = int(others.argmax())
    given = run.given.facts[run.given.facts[:, first] == triple[first]]
    return (
        query.names[slot]
        .table[given[(given[:, others] == triple[others]).all(axis=1), slot]]
        .select("id", "name")
    )


def _answers(
    run: Run, asked: Queries, rows: np.ndarray, top: int, keep_known: bool, allowed: np.ndarray | None
) -> Answers:
    """The answers to those `rows` of the queries, which all leave out the same slot."""
    pipeline, slot = run.pipeline, asked.slot[rows[0]]
    subject, relation, object = asked.triples[rows].T
    size = queries_per_batch(run.sizes.entities)
    if slot == RELATION:
        pairs = np.stack([subject, object], axis=1)
        return in_batches(lambda s, o: pipeline.top_relations(s, o, top, keep_known, allowed), pairs, size)
    entity = subject if slot == OBJECT else object
    if asked.path:
        tokens = token_ids(pl.Series([asked.path]), run.words)
        scores = run.model.score_path(
            tf.constant(entity), tf.constant(tokens), tf.constant([slot == SUBJECT])
        )
        ids = best(scores if allowed is None else tf.where(allowed, scores, GONE), top).numpy()
        return Answers(
            ids, Scored(scores.numpy()[0, ids], np.full(top, NO_PROBABILITY, np.float32), np.zeros(top, bool))
        )
    queries = np.stack([entity, relation if slot == OBJECT else pipeline.graph.inverse(relation)], axis=1)
    return in_batches(lambda e, r: pipeline.top_k(e, r, top, keep_known, allowed), queries, size)


def _described(run: Run, answers: pl.DataFrame, asked: Queries) -> pl.DataFrame:
    """Swap row numbers for ids and names, and add the evidence."""
    facts = as_array(answers)
    slot = asked.slot[answers["query"]]
    listed = pl.concat(table.select("id", "name") for table in (run.entities, run.relations))
    answer = listed[facts[np.arange(len(facts)), slot] + (slot == RELATION) * len(run.entities)]
    ids = (
        names.table["id"].gather(answers[name]).alias(name)
        for name, names in zip(SLOTS, asked.names, strict=True)
    )
    return answers.select(
        pl.Series("query", asked.numbers[answers["query"]]),
        *ids,
        *answer,
        *Scored._fields,
        evidence=explain(run, facts, asked.path),
    )
