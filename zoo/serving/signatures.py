"""The SavedModel's functions: they take ids or names, and return both. A bad row does not affect the others."""

from typing import Any

import tensorflow as tf

from kbzoo.src.ingest.path_syntax import PATH_PATTERN
from kbzoo.src.zoo.arrays import on_host, read
from kbzoo.src.zoo.batching import GONE, repeated
from kbzoo.src.zoo.graph import Facts
from kbzoo.src.zoo.path_vocabulary import graph_token_ids
from kbzoo.src.zoo.queries.names import Names
from kbzoo.src.zoo.ranking.pipeline import NO_PROBABILITY, Answers, Scored, best
from kbzoo.src.zoo.run import Run
from kbzoo.src.zoo.serving.evidence import Evidence
from kbzoo.src.zoo.serving.names import AMBIGUOUS, TEXTS, Folder, NameIndex, StringIndex, strings

Outputs = dict[str, tf.Tensor]
_EVIDENCE = ("evidence", "evidence_kind", "document")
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


def _first(parts: list[tf.Tensor], size: tf.Tensor, width: int) -> tf.Tensor:
    """`[size, width]`: each row's first values among the cells of each part in turn, padded with −1."""
    found, used = tf.fill([size, width + 1], -1), tf.zeros([size], tf.int32)
    for cells in parts:
        row, value = tf.unstack(cells, 2, axis=1)
        counts = tf.math.unsorted_segment_sum(tf.ones_like(row), row, size)
        column = tf.range(tf.size(row)) + tf.gather(used - tf.cumsum(counts, exclusive=True), row)
        found = tf.tensor_scatter_nd_update(found, tf.stack([row, tf.minimum(column, width)], axis=1), value)
        used += counts
    return found[:, :width]


@on_host()
def _named(table: tf.Variable, rows: tf.Tensor) -> tf.Tensor:
    return tf.where(rows >= 0, tf.gather(read(table), tf.maximum(rows, 0)), "")


def _verdict(*inputs: tuple[Any, tf.Tensor]) -> Outputs:
    """Whether each row is `valid`, and else which inputs are `unknown`, from each input's name and row numbers."""
    notes = [
        tf.where(
            rows >= 0, "", ", " + tf.convert_to_tensor(name) + tf.where(rows == AMBIGUOUS, " (ambiguous)", "")
        )
        for name, rows in inputs
    ]
    unknown = tf.strings.regex_replace(tf.strings.join(notes), "^, ", "")
    return {"valid": unknown == "", "unknown": unknown}


class Signatures:
    """One method for each signature. Each looks its ids up, calls the run's pipeline and names the answers."""

    def __init__(self, run: Run, top: int, keep_known: bool, evidence: bool) -> None:
        self.pipeline, self.model, self.graph = run.pipeline, run.model, run.graph
        self.given = run.graph, run.pipeline.held_out.indexed()
        self.top = min(top, run.sizes.entities)
        self.keep_known = keep_known
        folder = Folder()
        self.entities = NameIndex(Names(run.entities, "entity"), folder)
        self.relations = NameIndex(Names(run.relations, "relation"), folder)
        self.entity_ids, self.entity_names = strings(run.entities["id"]), strings(run.entities["name"])
        self.relation_ids, self.relation_names = strings(run.relations["id"]), strings(run.relations["name"])
        self.words = StringIndex(run.words) if run.settings.text == "conv" else None
        self.evidence = Evidence(run, self.entity_names, self.relation_names) if evidence else None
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
        return tf.maximum(entity, 0), tf.where(backward, self.graph.inverse(relation), relation)

    def _ask_entities(self, entity_id: tf.Tensor, relation_id: tf.Tensor, backward: tf.Tensor) -> Outputs:
        entity, relation = self.entities.rows(entity_id), self.relations.rows(relation_id)
        is_fact = (entity >= 0) & (relation >= 0)
        is_path = (entity >= 0) & (relation < 0) & self._is_path(relation_id)
        verdict = _verdict(
            (tf.where(backward, "object", "subject"), entity),
            ("relation", tf.where(self._is_path(relation_id), 0, relation)),
        )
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
        known = [part.answers.cells(tf.where(is_fact, entity, -1), relation, self.top) for part in self.given]
        facts = self.graph.as_facts(
            repeated(entity, ids), repeated(relation, ids), tf.reshape(tf.maximum(ids, 0), [-1])
        )
        listed = self._listed(
            Answers(ids, scored), known, verdict["valid"], self.entity_ids, self.entity_names
        )
        return verdict | listed | self._evidence(facts, is_fact[:, None] & (listed["ids"] != ""))

    def _evidence(self, facts: Facts, shown: tf.Tensor) -> Outputs:
        """The evidence for `facts`, in the shape of the mask `shown`."""
        if self.evidence is None:
            return {}
        found = (tf.reshape(column, tf.shape(shown)) for column in self.evidence.of(*facts))
        return {
            name: tf.ensure_shape(tf.where(shown, column, ""), shown.shape)
            for name, column in zip(_EVIDENCE, found, strict=True)
        }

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
        with on_host():
            tokens = graph_token_ids(tf.where(is_path, path, ""), self.words.rows)
        return self.model.score_path(entity, tokens, tf.fill(tf.shape(entity), backward), ids)

    def predict_relations(self, subject: tf.Tensor, object: tf.Tensor) -> Outputs:
        subject, object = self.entities.rows(subject), self.entities.rows(object)
        verdict = _verdict(("subject", subject), ("object", object))
        valid = verdict["valid"]
        subject, object = tf.maximum(subject, 0), tf.maximum(object, 0)
        ids, scored = self.pipeline.top_relations(subject, object, self.top, self.keep_known)
        padding = [[0, 0], [0, max(self.top - self.model.relation_count, 0)]]
        ids = tf.pad(ids, padding, constant_values=-1)
        answers = Answers(ids, Scored(*(tf.pad(values, padding) for values in scored)))
        known = [part.relations.cells(tf.where(valid, subject, -1), object, self.top) for part in self.given]
        facts = Facts(repeated(subject, ids), tf.reshape(tf.maximum(ids, 0), [-1]), repeated(object, ids))
        listed = self._listed(answers, known, valid, self.relation_ids, self.relation_names)
        return verdict | listed | self._evidence(facts, listed["ids"] != "")

    def _listed(
        self, answers: Answers, known: list[tf.Tensor], valid: tf.Tensor, ids: tf.Variable, names: tf.Variable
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
            **_verdict(
                *zip(
                    Facts._fields,
                    rows._replace(relation=tf.where(self._is_path(relation), 0, rows.relation)),
                    strict=True,
                )
            ),
            **self._evidence(facts, is_fact),
        }

    def score_entities(self, entity: tf.Tensor, relation: tf.Tensor, slot: tf.Tensor) -> Outputs:
        """Numbers that put all entities in order for the `slot` asked, with nothing left out."""
        entity, relation = self.entities.rows(entity), self.relations.rows(relation)
        slots = tf.where((slot == "subject") | (slot == "object"), 0, -1)
        verdict = _verdict(("entity", entity), ("relation", relation), ("slot", slots))
        valid = verdict["valid"]
        scores = self.pipeline.entity_scores(*self._query(entity, relation, slot == "subject"))
        scores = tf.ensure_shape(tf.where(valid[:, None], scores, GONE), [None, self.model.entity_count])
        return {"scores": scores, **verdict}

    def embed(self, entity: tf.Tensor) -> Outputs:
        rows = self.entities.rows(entity)
        vectors = self.model.entities.call(tf.maximum(rows, 0))
        return {"vector": tf.where(rows[:, None] >= 0, vectors, 0.0), **_verdict(("entity", rows))}

    def resolve(self, name: tf.Tensor) -> Outputs:
        rows = _first([self.entities.matches(name)], tf.size(name), self.top)
        return {"ids": _named(self.entity_ids, rows), **_verdict(("name", rows[:, 0]))}
