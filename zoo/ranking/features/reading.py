"""Features of what the reader found in the passages about a fact, and about its rivals."""

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.zoo.extraction.statements import DENIES, HEDGES, STATED, STATES
from kbzoo.src.zoo.graph import Facts, Graph, as_array, as_frame
from kbzoo.src.zoo.keyset import Groups, KeySet, Lookup, constant, key, read
from kbzoo.src.zoo.ranking.features.source import (
    Arrays,
    Columns,
    FeatureSource,
    Observations,
    Suggestions,
    floats,
)
from kbzoo.src.zoo.reading.reader import FLOOR

SUGGESTED = 32  # answers to one query
SMOOTHING = 3.0  # statements with the overall precision that are added to each group's
FLOOR_POWER = 4  # A floor is the precision to this power, so that only a high one counts.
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
)


class Reading(FeatureSource):
    """The reader's confidence in a fact and in its rivals, and how often such statements are in the KB."""

    priors = {"stated": 1.0, "hedged": 0.5, "denied": -4.0}  # noqa: RUF012
    knows_new_entities = True

    def __init__(self, graph: Graph, arrays: Arrays) -> None:
        super().__init__(graph, arrays)
        self.pairs = KeySet.of(arrays["pair_keys"])
        self.of_fact = Lookup(arrays["fact_keys"], arrays["of_fact"])
        self.floors = Lookup(arrays["fact_keys"], arrays["floors"])
        self.queries = Groups(arrays["query_keys"])
        self.answers, self.strengths = constant(arrays["answers"]), constant(arrays["strengths"])

    @classmethod
    def fit(cls, graph: Graph, observations: Observations) -> Arrays | None:
        if observations.statements is None or observations.settings.encoder == "none":
            return None
        facts = _with_rivals(_by_fact(observations.statements.filter("by_reader")))
        facts = _with_precisions(facts, graph, observations.types).sort(*_PAIR, "relation")
        pairs, pair = np.unique(key(*facts.select(_PAIR).to_numpy().T), return_inverse=True)
        answers = as_frame(graph.with_facts(as_array(facts)).queries())
        answers = answers.with_columns(strength=np.tile(facts["stated"], 2))
        answers = answers.sort("subject", "relation", -pl.col("strength"), "object")
        return {
            "pair_keys": pairs,
            "fact_keys": key(pair, facts["relation"].to_numpy()),
            "of_fact": facts.select(_OF_FACT).cast(pl.Float32).to_numpy().reshape(-1, len(_OF_FACT)),
            "floors": _floors(facts, graph),
            "query_keys": key(answers["subject"].to_numpy(), answers["relation"].to_numpy()),
            "answers": answers["object"].to_numpy(),
            "strengths": answers["strength"].cast(pl.Float32).to_numpy(),
        }

    def features(self, facts: Facts) -> Columns:
        size = tf.size(facts.subject)
        found, pair = self.pairs.find(key(facts.subject, facts.object))
        of_fact = self.of_fact(key(pair, tf.gather(facts.relation, found)))
        columns = tf.concat([of_fact, floats(tf.ones_like(found))], axis=1)
        names = (*_OF_FACT, "anything stated")
        return {names: tf.scatter_nd(found[:, None], columns, [size, len(names)])}

    def least_probability(self, facts: Facts) -> tf.Tensor:
        found, pair = self.pairs.find(key(facts.subject, facts.object))
        floors = self.floors(key(pair, tf.gather(facts.relation, found)))
        return tf.scatter_nd(found[:, None], floors, tf.shape(facts.subject))

    def suggest(self, entity: tf.Tensor, relation: tf.Tensor) -> Suggestions:
        query, rows = self.queries.rows(key(entity, relation), SUGGESTED)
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


def _floors(facts: pl.DataFrame, graph: Graph) -> np.ndarray:
    """The least probability of each fact that has an entity without facts, and whose subject has no such answer.

    Folds hide facts at random, but a real KB often lacks all of an entity's. The reranker would take that for a
    sign that the statements are wrong. So they get credit for how often equally confident statements of their
    relation are in the KB where it does know both entities.
    """
    degrees = np.append(graph.degrees, 0)
    ends = np.minimum(facts.select(_PAIR).to_numpy(), graph.entity_count)
    facts = facts.with_columns(degree=degrees[ends].min(axis=1))
    known, linear = pl.col("known"), pl.col("stated, linear")
    is_covered = pl.col("degree") > known  # Both entities have some other fact.
    alike = "relation", (4 * linear).floor()
    precision = (known & is_covered).sum().over(alike) / (is_covered.sum().over(alike) + 1)
    answered = as_frame(graph.facts).select("subject", "relation", answered=True).unique()
    facts = facts.join(answered, ["subject", "relation"], "left", maintain_order="left")
    applies = ~is_covered & pl.col("answered").is_null() & (linear >= STATED)
    return (
        facts.select((applies * linear * pl.col("link").exp() * precision**FLOOR_POWER).cast(pl.Float32))
        .to_series()
        .to_numpy()
    )
