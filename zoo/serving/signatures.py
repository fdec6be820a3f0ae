"""The SavedModel's functions: ids in, ids and names out. A bad row spoils only itself."""

from typing import Any

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.ingest.path_syntax import PATH_PATTERN
from kbzoo.src.zoo.facts import GONE, IDS, KnownAnswers, KnownRelations, leave_out
from kbzoo.src.zoo.judge import NO_PROBABILITY
from kbzoo.src.zoo.keyset import constant, read
from kbzoo.src.zoo.path_vocabulary import graph_token_ids
from kbzoo.src.zoo.run import Run
from kbzoo.src.zoo.serving.names import StringIndex, strings

Outputs = dict[str, tf.Tensor]
TEXTS = tf.TensorSpec([None], tf.string)
INPUTS = {
    "serving_default": ("subject", "relation"),
    "predict_objects": ("subject", "relation"),
    "predict_subjects": ("relation", "object"),
    "predict_relations": ("subject", "object"),
    "score": ("subject", "relation", "object"),
    "score_entities": ("entity", "relation", "slot"),
    "embed": ("entity",),
    "resolve": ("name",),
}


def _first(cells: tf.Tensor, size: tf.Tensor, width: int) -> tf.Tensor:
    """`[size, width]`: each row's first values among `cells`, padded with −1."""
    rows = tf.RaggedTensor.from_value_rowids(cells[:, 1], cells[:, 0], size, validate=False)
    return rows.to_tensor(-1, shape=[None, width])


def _named(table: tf.Variable, rows: tf.Tensor) -> tf.Tensor:
    return tf.where(rows >= 0, tf.gather(read(table), tf.maximum(rows, 0)), "")


class Signatures:
    def __init__(self, run: Run, top: int, keep_known: bool) -> None:
        self.predictor, self.model = run.predictor, run.model
        entity_count, relation_count = run.sizes.entities, run.sizes.relations
        self.top, self.keep_known = min(top, entity_count), keep_known
        self.entities, self.entity_names = StringIndex(run.entities["id"]), strings(run.entities["name"])
        self.relations, self.relation_names = StringIndex(run.relations["id"]), strings(run.relations["name"])
        self.words = StringIndex(run.words) if run.settings.text == "conv" else None
        rejected = run.dataset.triples("rejected")
        self.answers = [KnownAnswers(facts, relation_count) for facts in (run.given, rejected) if len(facts)]
        self.links = [KnownRelations(facts, entity_count) for facts in (run.given, rejected) if len(facts)]

        rows = run.entities.with_row_index("row")
        aliases = rows.select("row", name="aliases").explode("name").drop_nulls()
        called = pl.concat([rows.select("row", "name"), aliases]).unique(maintain_order=True)
        self.called, self.called_rows = (
            StringIndex(called["name"]),
            constant(called["row"].to_numpy().astype(np.int32)),
        )
        self._scores = tf.function(self.predictor.scores, [IDS, IDS], autograph=False)
        self._ask = tf.function(
            self._ask_entities, [TEXTS, TEXTS, tf.TensorSpec([], tf.bool)], autograph=False
        )

    def all(self) -> dict[str, Any]:
        """The concrete functions, by signature name."""
        functions = {
            signature: tf.function(getattr(self, signature), autograph=False).get_concrete_function(
                *(tf.TensorSpec([None], tf.string, name) for name in names)
            )
            for signature, names in INPUTS.items()
            if signature != "serving_default"
        }
        return {"serving_default": functions["predict_objects"], **functions}

    def predict_objects(self, subject: tf.Tensor, relation: tf.Tensor) -> Outputs:
        return dict(self._ask(subject, relation, tf.constant(False)))

    def predict_subjects(self, relation: tf.Tensor, object: tf.Tensor) -> Outputs:
        return dict(self._ask(object, relation, tf.constant(True)))

    def _ask_entities(self, entity_id: tf.Tensor, relation_id: tf.Tensor, backward: tf.Tensor) -> Outputs:
        entity, relation = self.entities.rows(entity_id), self.relations.rows(relation_id)
        found, is_fact = entity >= 0, (entity >= 0) & (relation >= 0)
        entity = tf.maximum(entity, 0)
        relation = tf.maximum(relation, 0) + tf.cast(backward, tf.int32) * self.model.relation_count
        scores, is_path = self._with_paths(
            self._scores(entity, relation), found & ~is_fact, entity, relation_id, backward
        )
        ids, outputs = self._best(
            scores, self.answers, tf.where(is_fact, entity, -1), relation, is_fact | is_path
        )
        probabilities = self.predictor.judge_answers(entity, relation, tf.maximum(ids, 0))
        probabilities = tf.where(is_path[:, None], NO_PROBABILITY, probabilities)
        return self._finish(ids, outputs, probabilities, self.entities.values, self.entity_names)

    def _with_paths(
        self,
        scores: tf.Tensor,
        maybe: tf.Tensor,
        entity: tf.Tensor,
        relation_id: tf.Tensor,
        backward: tf.Tensor,
        ids: tf.Tensor | None = None,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Replace the scores of the rows among `maybe` whose relation is a path, and say which those are."""
        if (words := self.words) is None:
            return scores, tf.zeros_like(maybe)
        is_path = maybe & tf.strings.regex_full_match(relation_id, PATH_PATTERN)

        def encoded() -> tf.Tensor:
            tokens = graph_token_ids(tf.where(is_path, relation_id, ""), words.rows)
            by_path = self.model.score_path(entity, tokens, tf.fill(tf.shape(entity), backward), ids)
            return tf.where(is_path[:, None], by_path, scores)

        return tf.cond(tf.reduce_any(is_path), encoded, lambda: scores), is_path

    def predict_relations(self, subject: tf.Tensor, object: tf.Tensor) -> Outputs:
        subject, object = self.entities.rows(subject), self.entities.rows(object)
        valid = (subject >= 0) & (object >= 0)
        scores, probabilities = self.predictor.judge_relations(tf.maximum(subject, 0), tf.maximum(object, 0))
        padding = [[0, 0], [0, max(self.top - self.model.relation_count, 0)]]
        scores = tf.pad(scores, padding, constant_values=GONE)
        ids, outputs = self._best(scores, self.links, tf.where(valid, subject, -1), object, valid)
        probabilities = tf.gather(probabilities, tf.maximum(ids, 0), batch_dims=1)
        return self._finish(ids, outputs, probabilities, self.relations.values, self.relation_names)

    def _best(
        self, scores: tf.Tensor, excluded: list[Any], first: tf.Tensor, second: tf.Tensor, valid: tf.Tensor
    ) -> tuple[tf.Tensor, Outputs]:
        """The top rows, −1 where there is none. `excluded` holds the given facts, then any rejected ones."""
        cells = [known.cells(first, second) for known in excluded]
        for left_out in cells[self.keep_known :]:
            scores = leave_out(scores, left_out)
        scores, ids = tf.math.top_k(scores, self.top)
        ids = tf.where(valid[:, None] & (scores > GONE), ids, -1)
        known_rows = _first(cells[0], tf.size(first), self.top)
        return ids, {"scores": tf.where(ids >= 0, scores, GONE), "known_ids": known_rows, "valid": valid}

    def _finish(
        self,
        rows: tf.Tensor,
        outputs: Outputs,
        probabilities: tf.Tensor,
        ids: tf.Variable,
        names: tf.Variable,
    ) -> Outputs:
        return {
            **outputs,
            "ids": _named(ids, rows),
            "names": _named(names, rows),
            "known_ids": _named(ids, outputs["known_ids"]),
            "probabilities": tf.ensure_shape(tf.where(rows >= 0, probabilities, 0.0), [None, self.top]),
        }

    def score(self, subject: tf.Tensor, relation: tf.Tensor, object: tf.Tensor) -> Outputs:
        triples = tf.stack(
            [self.entities.rows(subject), self.relations.rows(relation), self.entities.rows(object)], 1
        )
        is_fact, found = tf.reduce_all(triples >= 0, axis=1), tf.reduce_all(triples[:, ::2] >= 0, axis=1)
        triples = tf.maximum(triples, 0)
        scores, probabilities = self.predictor.judge_facts(triples)
        scores, is_path = self._with_paths(
            scores[:, None], found & ~is_fact, triples[:, 0], relation, tf.constant(False), triples[:, 2:]
        )
        return {
            "score": tf.where(is_fact | is_path, scores[:, 0], GONE),
            "probability": tf.where(is_fact, probabilities, tf.where(is_path, NO_PROBABILITY, 0.0)),
            "valid": is_fact | is_path,
        }

    def score_entities(self, entity: tf.Tensor, relation: tf.Tensor, slot: tf.Tensor) -> Outputs:
        """Every entity's ranking score for the `slot` asked, with nothing left out."""
        entity, relation, backward = (
            self.entities.rows(entity),
            self.relations.rows(relation),
            slot == "subject",
        )
        valid = (entity >= 0) & (relation >= 0) & (backward | (slot == "object"))
        relation = tf.maximum(relation, 0) + tf.cast(backward, tf.int32) * self.model.relation_count
        scores = tf.where(valid[:, None], self._scores(tf.maximum(entity, 0), relation), GONE)
        return {"scores": tf.ensure_shape(scores, [None, self.model.entity_count]), "valid": valid}

    def embed(self, entity: tf.Tensor) -> Outputs:
        rows = self.entities.rows(entity)
        vectors = self.model.entities.call(tf.maximum(rows, 0))
        return {"vector": tf.where(rows[:, None] >= 0, vectors, 0.0), "valid": rows >= 0}

    def resolve(self, name: tf.Tensor) -> Outputs:
        which, rows = tf.unstack(self.called.matches(name), 2, axis=1)
        rows = _first(
            tf.stack([which, tf.gather(read(self.called_rows), rows)], axis=1), tf.size(name), self.top
        )
        return {"ids": _named(self.entities.values, rows), "valid": rows[:, 0] >= 0}
