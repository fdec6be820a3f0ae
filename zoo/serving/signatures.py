"""The SavedModel's functions: they take ids and return ids and names. A bad row does not affect the others."""

from typing import Any

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.ingest.path_syntax import PATH_PATTERN
from kbzoo.src.zoo.batching import GONE
from kbzoo.src.zoo.graph import Facts
from kbzoo.src.zoo.keyset import constant, read
from kbzoo.src.zoo.path_vocabulary import graph_token_ids
from kbzoo.src.zoo.ranking.pipeline import NO_PROBABILITY, Answers, Scored, best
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
    """One method for each signature. Each looks its ids up, calls the run's pipeline and names the answers."""

    def __init__(self, run: Run, top: int, keep_known: bool) -> None:
        self.pipeline, self.model, self.given = run.pipeline, run.model, run.given.indexed()
        self.top = min(top, run.sizes.entities)
        self.keep_known = keep_known
        self.entities, self.entity_names = StringIndex(run.entities["id"]), strings(run.entities["name"])
        self.relations, self.relation_names = StringIndex(run.relations["id"]), strings(run.relations["name"])
        self.words = StringIndex(run.words) if run.settings.text == "conv" else None

        rows = run.entities.with_row_index("row")
        aliases = rows.select("row", name="aliases").explode("name").drop_nulls()
        called = pl.concat([rows.select("row", "name"), aliases]).unique(maintain_order=True)
        self.called = StringIndex(called["name"])
        self.called_rows = constant(called["row"].to_numpy().astype(np.int32))
        flag = tf.TensorSpec([], tf.bool)
        self._ask = tf.function(self._ask_entities, [TEXTS, TEXTS, flag], autograph=False)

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

    def _query(
        self, entity: tf.Tensor, relation: tf.Tensor, backward: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Row numbers that are safe to compute with, even where an id was not found."""
        relation = tf.maximum(relation, 0)
        return tf.maximum(entity, 0), tf.where(backward, self.given.inverse(relation), relation)

    def _ask_entities(self, entity_id: tf.Tensor, relation_id: tf.Tensor, backward: tf.Tensor) -> Outputs:
        entity, relation = self.entities.rows(entity_id), self.relations.rows(relation_id)
        is_fact = (entity >= 0) & (relation >= 0)
        is_path = (entity >= 0) & (relation < 0) & self._is_path(relation_id)
        entity, relation = self._query(entity, relation, backward)
        ids, scored = self.pipeline.top_k(entity, relation, self.top, self.keep_known)

        def with_paths() -> tuple[tf.Tensor, tf.Tensor]:
            scores = self._path_scores(entity, relation_id, is_path, backward)
            by_path = best(scores, self.top)
            scores = tf.gather(scores, by_path, batch_dims=1)
            return tf.where(is_path[:, None], by_path, ids), tf.where(is_path[:, None], scores, scored.score)

        if self.words is not None:
            ids, score = tf.cond(tf.reduce_any(is_path), with_paths, lambda: (ids, scored.score))
            probability = tf.where(is_path[:, None], NO_PROBABILITY, scored.probability)
            scored = Scored(score, probability, scored.known)
        known = self.given.answers.cells(tf.where(is_fact, entity, -1), relation)
        valid = is_fact | is_path
        return self._listed(Answers(ids, scored), known, valid, self.entities.values, self.entity_names)

    def _is_path(self, relation_id: tf.Tensor) -> tf.Tensor:
        return tf.strings.regex_full_match(relation_id, PATH_PATTERN) & (self.words is not None)

    def _path_scores(
        self,
        entity: tf.Tensor,
        path: tf.Tensor,
        is_path: tf.Tensor,
        backward: tf.Tensor,
        ids: tf.Tensor | None = None,
    ) -> tf.Tensor:
        assert self.words is not None
        tokens = graph_token_ids(tf.where(is_path, path, ""), self.words.rows)
        return self.model.score_path(entity, tokens, tf.fill(tf.shape(entity), backward), ids)

    def predict_relations(self, subject: tf.Tensor, object: tf.Tensor) -> Outputs:
        subject, object = self.entities.rows(subject), self.entities.rows(object)
        valid = (subject >= 0) & (object >= 0)
        subject, object = tf.maximum(subject, 0), tf.maximum(object, 0)
        ids, scored = self.pipeline.top_relations(subject, object, self.top, self.keep_known)
        padding = [[0, 0], [0, max(self.top - self.model.relation_count, 0)]]
        ids = tf.pad(ids, padding, constant_values=-1)
        answers = Answers(ids, Scored(*(tf.pad(values, padding) for values in scored)))
        known = self.given.relations.cells(tf.where(valid, subject, -1), object)
        return self._listed(answers, known, valid, self.relations.values, self.relation_names)

    def _listed(
        self, answers: Answers, known: tf.Tensor, valid: tf.Tensor, ids: tf.Variable, names: tf.Variable
    ) -> Outputs:
        """The outputs of a list of answers. `known` holds the cells of the answers that the user gave."""
        rows = tf.ensure_shape(tf.where(valid[:, None], answers.ids, -1), [None, self.top])
        score, probability, _ = answers.scored
        return {
            "ids": _named(ids, rows),
            "names": _named(names, rows),
            "scores": tf.ensure_shape(tf.where(rows >= 0, score, GONE), rows.shape),
            "probabilities": tf.ensure_shape(tf.where(rows >= 0, probability, 0.0), rows.shape),
            "known_ids": _named(ids, _first(known, tf.size(valid), self.top)),
            "valid": valid,
        }

    def score(self, subject: tf.Tensor, relation: tf.Tensor, object: tf.Tensor) -> Outputs:
        rows = Facts(self.entities.rows(subject), self.relations.rows(relation), self.entities.rows(object))
        found = (rows.subject >= 0) & (rows.object >= 0)
        is_fact = found & (rows.relation >= 0)
        is_path = found & ~is_fact & self._is_path(relation)
        facts = Facts(*(tf.maximum(column, 0) for column in rows))
        score, probability, known = self.pipeline.score(facts)

        def with_paths() -> tf.Tensor:
            objects = facts.object[:, None]
            scores = self._path_scores(facts.subject, relation, is_path, tf.constant(False), objects)
            return tf.where(is_path, scores[:, 0], score)

        if self.words is not None:
            score = tf.cond(tf.reduce_any(is_path), with_paths, lambda: score)
        return {
            "score": tf.where(is_fact | is_path, score, GONE),
            "probability": tf.where(is_fact, probability, tf.where(is_path, NO_PROBABILITY, 0.0)),
            "known": is_fact & known,
            "valid": is_fact | is_path,
        }

    def score_entities(self, entity: tf.Tensor, relation: tf.Tensor, slot: tf.Tensor) -> Outputs:
        """Numbers that put all entities in order for the `slot` asked, with nothing left out."""
        entity, relation = self.entities.rows(entity), self.relations.rows(relation)
        valid = (entity >= 0) & (relation >= 0) & ((slot == "subject") | (slot == "object"))
        scores = self.pipeline.entity_scores(*self._query(entity, relation, slot == "subject"))
        scores = tf.ensure_shape(tf.where(valid[:, None], scores, GONE), [None, self.model.entity_count])
        return {"scores": scores, "valid": valid}

    def embed(self, entity: tf.Tensor) -> Outputs:
        rows = self.entities.rows(entity)
        vectors = self.model.entities.call(tf.maximum(rows, 0))
        return {"vector": tf.where(rows[:, None] >= 0, vectors, 0.0), "valid": rows >= 0}

    def resolve(self, name: tf.Tensor) -> Outputs:
        which, rows = tf.unstack(self.called.matches(name), 2, axis=1)
        cells = tf.stack([which, tf.gather(read(self.called_rows), rows)], axis=1)
        rows = _first(cells, tf.size(name), self.top)
        return {"ids": _named(self.entities.values, rows), "valid": rows[:, 0] >= 0}
