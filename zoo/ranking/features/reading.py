"""Features of what the reader found in the passages about a fact, and about its rivals."""

from typing import override

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.ingest.text.stance import DENIES, HEDGES, STATES
from kbzoo.src.zoo.arrays import Arrays, constant, read
from kbzoo.src.zoo.extraction.statements import STATED
from kbzoo.src.zoo.graph import Facts, Graph, as_array, as_frame
from kbzoo.src.zoo.keyset import Groups, PairIndex, group_arrays, key, pair_arrays
from kbzoo.src.zoo.ranking.features.floors import entity_floors, passage_floors
from kbzoo.src.zoo.ranking.features.source import Columns, FeatureSource, Observations, Suggestions
from kbzoo.src.zoo.reading.instances import FLOOR

SUGGESTED = 32  # answers to one query
SMOOTHING = 3.0  # statements with the overall precision that are added to each group's
UNSEEN = 0.3  # facts that are added to the count of each NER label
SUREST = 0.9  # The reader alone never makes a fact more probable than this.
_PAIR = ["subject", "object"]
_OF_FACT = (
    *(
        "stated",
        "stated, linear",
        "stated, in all",
        "stated in one sentence",
        "link",
        "stated and linked",
        "sentences",
        "hedged",
        "denied",
    ),
    *("lead over other objects", "lead over other subjects", "lead over other relations"),
    *("share of the subject's", "share of the object's", "stated in reverse", "anything stated in reverse"),
    *(
        "precision for the relation",
        "precision for the types",
        "precision for the subject",
        "precision for the object",
    ),
    "labels fit",
)


class Reading(FeatureSource):
    """The reader's confidence in a fact and in its rivals, and how often such statements are in the KB."""

    priors = {"stated": 1.0, "hedged": 0.5, "denied": -4.0}  # noqa: RUF012
    knows_new_entities = True

    def __init__(self, graph: Graph, arrays: Arrays) -> None:
        super().__init__(graph, arrays)
        self.pairs = PairIndex(arrays)
        self.of_fact = constant(arrays["of_fact"])
        self.floors = constant(arrays["floors"])
        self.ones = constant(np.ones(len(arrays["pair_keys"]), np.float32))
        self.queries = Groups(arrays["queries"])
        self.answers, self.strengths = constant(arrays["answers"]), constant(arrays["strengths"])

    @classmethod
    def fit(cls, graph: Graph, observations: Observations) -> Arrays | None:
        if observations.statements is None or observations.settings.encoder == "none":
            return None
        statements = observations.statements.filter("by_reader")
        facts = _with_rivals(_by_fact(statements))
        facts = _with_precisions(facts, graph, observations.types)
        assert observations.mentions is not None
        facts = _with_label_fit(facts, graph, observations.mentions).sort(*_PAIR, "relation")
        answers = as_frame(graph.with_facts(as_array(facts)).queries())
        answers = answers.with_columns(strength=np.tile(facts["stated"], 2))
        answers = answers.filter(pl.col("object") < graph.entity_count)
        answers = answers.sort("subject", "relation", -pl.col("strength"), "object")
        floors = entity_floors(facts, graph), passage_floors(facts, statements, graph)
        return {
            **pair_arrays(facts.select(_PAIR).unique(maintain_order=True), facts),
            "of_fact": facts.select(_OF_FACT).cast(pl.Float32).to_numpy().reshape(-1, len(_OF_FACT)),
            "floors": np.stack(floors, axis=1, dtype=np.float32),
            "queries": group_arrays(key(answers["subject"].to_numpy(), answers["relation"].to_numpy())),
            "answers": answers["object"].to_numpy(),
            "strengths": answers["strength"].cast(pl.Float32).to_numpy(),
        }

    def features(self, facts: Facts) -> Columns:
        return {
            _OF_FACT: self.pairs.of_facts(self.of_fact, *facts),
            "anything stated": self.pairs.of_pairs(self.ones, facts.subject, facts.object),
        }

    @override
    def least_probability(self, facts: Facts, completeness: float) -> tf.Tensor:
        by_entity, by_passage = tf.unstack(self.pairs.of_facts(self.floors, *facts), 2, axis=1)
        return tf.maximum(by_entity, tf.minimum(by_passage / completeness, SUREST))

    @override
    def suggest(self, entity: tf.Tensor, relation: tf.Tensor) -> Suggestions:
        query, rows = self.queries.rows(*self.queries.keys.find(key(entity, relation)), SUGGESTED)
        cells = tf.stack([query, tf.gather(read(self.answers), rows)], axis=1)
        return Suggestions(cells, 3 + tf.gather(read(self.strengths), rows))


def _by_fact(statements: pl.DataFrame) -> pl.DataFrame:
    confidence = pl.col("confidence").clip(FLOOR, 1 - FLOOR / 10)
    # Log-odds are counted from the reader's floor, so that a fact without a statement has zeros.
    odds = (confidence / (1 - confidence) / (FLOOR / (1 - FLOOR))).log()
    states, hedges, denies = (pl.col("stance") == stance for stance in (STATES, HEDGES, DENIES))
    values = (
        (odds * states).max(),
        (confidence * states).max(),
        (10 * (confidence * states).sum()).log1p(),
        (odds * (states & pl.col("later_sentence").is_null())).max(),
        pl.max("link").log(),
        (100 * confidence * states * pl.col("link")).max().log1p(),
        states.sum().log1p(),
        (odds * hedges).max(),
        (confidence * denies).max() * ((confidence * states).max() < STATED),
    )
    return statements.group_by(SLOTS).agg(
        value.alias(name) for value, name in zip(values, _OF_FACT, strict=False)
    )


def _with_rivals(facts: pl.DataFrame) -> pl.DataFrame:
    """Compare each fact with the others that share two of its slots, and with the reverse of its pair."""
    stated, linear = pl.col("stated"), pl.col("stated, linear")
    reverse = facts.select("relation", subject="object", object="subject", **{"stated in reverse": stated})
    anything = reverse.group_by(_PAIR).agg(pl.max("stated in reverse").alias("anything stated in reverse"))
    facts = facts.join(reverse, SLOTS, "left").join(anything, _PAIR, "left").fill_null(0)
    leads, shares = [], []
    for slot in SLOTS:
        others = [other for other in SLOTS if other != slot]
        best, second = (
            stated.max().over(others),
            stated.top_k(2).sum().over(others) - stated.max().over(others),
        )
        leads.append(
            (stated - pl.when(stated == best).then(second).otherwise(best)).alias(f"lead over other {slot}s")
        )
        if slot != "relation":
            shares.append(
                (linear / (linear.sum().over(slot, "relation") + 0.5)).alias(f"share of the {slot}'s")
            )
    return facts.with_columns(*leads, *shares)


def _with_precisions(facts: pl.DataFrame, graph: Graph, types: pl.Series) -> pl.DataFrame:
    """How much more often than expected the statements like each are facts of `graph`, as a logarithm."""
    facts = facts.with_columns(
        known=graph.contains(as_array(facts)),
        subject_type=types.gather(facts["subject"]),
        object_type=types.gather(facts["object"]),
    )
    known, linear = pl.col("known").cast(pl.Float32), pl.col("stated, linear")
    expected = linear * (known.sum() + 1) / (linear.sum() + 1)
    groups = {
        "relation": ["relation"],
        "types": ["relation", "subject_type", "object_type"],
        "subject": ["relation", "subject"],
        "object": ["relation", "object"],
    }
    # A candidate is never a fact of the graph, so these counts cannot give its label away.
    return facts.with_columns(expected=expected).with_columns(
        ((known.sum().over(by) + SMOOTHING) / (pl.sum("expected").over(by) + SMOOTHING))
        .log()
        .alias(f"precision for the {name}")
        for name, by in groups.items()
    )


def _with_label_fit(facts: pl.DataFrame, graph: Graph, mentions: pl.DataFrame) -> pl.DataFrame:
    """How usual the NER labels of each fact's ends are among its relation's facts, as a logarithm."""
    labels = mentions.drop_nulls("type").group_by("entity").agg(pl.col("type").mode().sort().first())
    size, fit = np.bincount(graph.facts[:, 1], minlength=graph.relation_count), np.zeros(len(facts))
    for end in _PAIR:
        known, asked = (
            rows.select("relation", entity=end).join(labels, "entity", "left", maintain_order="left")
            for rows in (as_frame(graph.facts), facts)
        )
        counts = known.group_by("relation", "type").len()
        alike = asked.join(counts, ["relation", "type"], "left", nulls_equal=True, maintain_order="left")
        fit += np.log((alike["len"].fill_null(0).to_numpy() + UNSEEN) / (size[facts["relation"]] + UNSEEN))
    return facts.with_columns(pl.Series("labels fit", fit))
