"""Filling the slot that a question leaves out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.asking.explain import explain
from kbzoo.src.zoo.asking.questions import SLOTS, Questions, listed_names, many_questions, one_question
from kbzoo.src.zoo.asking.score import judged
from kbzoo.src.zoo.facts import GONE, KnownAnswers, KnownRelations, is_among, leave_out
from kbzoo.src.zoo.path_vocabulary import token_ids
from kbzoo.src.zoo.ranking import chunks
from kbzoo.src.zoo.run import Run, RunLike, open_run
from kbzoo.src.zoo.settings import check_top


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
    """The best answers: `id`, `name`, `score`, `probability`, `known` and `evidence`.

    Give two slots by id or name, or `queries`: a file or data frame whose rows each leave one slot empty.
    Then each answer also has `query`, its row counted from 0, and the whole fact's three ids.
    A relation may be a dependency path, or words such as "X was born in Y".

    Args:
        keep_known: also rank the facts that the user gave.
        candidates: the only answers allowed, or a file with one a line.
        seen_only: allow only the entities that the relation already has in that slot.
    """
    check_top(top)
    run, slots = open_run(run), (subject, relation, object)
    if queries is not None and any(slot is not None for slot in slots):
        raise KbzooError("give queries, or two of subject, relation and object, but not both")
    questions = one_question(run, *slots) if queries is None else many_questions(run, queries, encoding)
    if isinstance(candidates, str | Path):
        candidates = listed_names(Path(candidates), encoding)
    parts = []
    for slot in np.unique(questions.slot):
        allowed = None if candidates is None else questions.names[slot].all_rows(candidates)
        ranker = _SlotRanker(run, questions, int(slot), keep_known, allowed, seen_only)
        parts += [
            ranker.best(chunk, top)
            for chunk in chunks(np.flatnonzero(questions.slot == slot), run.sizes.entities)
        ]
    answers = pl.concat(parts).sort("query", maintain_order=True)
    answers = _described(run, answers, questions)
    return answers.drop("query", *SLOTS) if queries is None else answers


def known_answers(
    run: RunLike = None, *, subject: str | None = None, relation: str | None = None, object: str | None = None
) -> pl.DataFrame:
    """The `id` and `name` of each answer that the user's own facts give to a question."""
    run = open_run(run)
    question = one_question(run, subject, relation, object)
    (slot,), (triple,) = question.slot, question.triples
    others = np.arange(3) != slot
    rows = run.given[(run.given[:, others] == triple[others]).all(axis=1), slot]
    return question.names[slot].table[rows].select("id", "name")


class _SlotRanker:
    """Ranks the candidates for questions that all leave out the same slot."""

    def __init__(
        self,
        run: Run,
        questions: Questions,
        slot: int,
        keep_known: bool,
        allowed: list[int] | None,
        seen_only: bool,
    ) -> None:
        self.run, self.questions, self.slot, self.allowed = run, questions, slot, allowed
        self.seen_only = seen_only and slot != 1
        excluded = [run.dataset.triples("rejected"), *([] if keep_known else [run.given])]
        facts, anchor = np.concatenate(excluded), 2 if slot == 0 else 0
        facts = facts[np.isin(facts[:, anchor], questions.triples[:, anchor])]
        sizes = run.sizes
        self.excluded = (
            KnownRelations(facts, sizes.entities) if slot == 1 else KnownAnswers(facts, sizes.relations)
        )

    def _scores(self, rows: np.ndarray) -> np.ndarray:
        run, triples = self.run, self.questions.triples[rows]
        if self.slot == 1:
            ends = tf.constant(triples[:, 0]), tf.constant(triples[:, 2])
            return np.array(leave_out(run.predictor.judge_relations(*ends)[0], self.excluded.cells(*ends)))
        entity, backward = tf.constant(triples[:, 2 - self.slot]), self.slot == 0
        if self.questions.path:
            tokens = tf.constant(token_ids(pl.Series([self.questions.path]), run.words))
            return np.array(run.model.score_path(entity, tokens, tf.constant([backward])))
        relation = tf.constant(triples[:, 1] + np.int32(backward * run.sizes.relations))
        return np.array(
            leave_out(run.predictor.scores(entity, relation), self.excluded.cells(entity, relation))
        )

    def best(self, rows: np.ndarray, top: int) -> pl.DataFrame:
        scores, triples, given = self._scores(rows), self.questions.triples[rows], self.run.given
        everyone = np.arange(scores.shape[1])
        if self.allowed is not None:
            scores[:, ~np.isin(everyone, self.allowed)] = GONE
        for relation in np.unique(triples[triples[:, 1] >= 0, 1]) if self.seen_only else ():
            unseen = ~np.isin(everyone, given[given[:, 1] == relation, self.slot])
            scores[np.ix_(triples[:, 1] == relation, unseen)] = GONE
        scores, ids = (values.numpy() for values in tf.math.top_k(scores, min(top, len(everyone))))
        row, place = np.nonzero(scores > GONE)
        filled = triples[row]
        filled[:, self.slot] = ids[row, place]
        return pl.DataFrame(
            {"query": rows[row], **dict(zip(SLOTS, filled.T, strict=True)), "score": scores[row, place]}
        )


def _described(run: Run, answers: pl.DataFrame, questions: Questions) -> pl.DataFrame:
    """Swap row numbers for names, and add what is known of each fact."""
    triples = answers.select(SLOTS).to_numpy().reshape(-1, 3)
    slot = questions.slot[answers["query"]]
    listed = pl.concat([run.entities, run.relations]).select("id", "name")
    answer = listed[triples[np.arange(len(triples)), slot] + (slot == 1) * run.sizes.entities]
    facts = {
        name: names.table["id"].gather(column)
        for name, names, column in zip(SLOTS, questions.names, triples.T, strict=True)
    }
    return pl.DataFrame({"query": questions.numbers[answers["query"]], **facts}).with_columns(
        *answer,
        score=answers["score"],
        probability=pl.lit(None, pl.Float32) if questions.path else judged(run, triples)["probability"],
        known=is_among(triples, run.given),
        evidence=explain(run, triples),
    )
