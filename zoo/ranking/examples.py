"""What the reranker learns from: candidates described by a graph and embeddings that lack some facts."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.ingest.text.stance import STATES
from kbzoo.src.zoo.batching import in_batches, queries_per_batch
from kbzoo.src.zoo.graph import Facts, Graph, as_array
from kbzoo.src.zoo.ranking.candidates import candidates
from kbzoo.src.zoo.ranking.features.floors import statement_coverage
from kbzoo.src.zoo.ranking.featurizer import SHORTLIST, Featurizer
from kbzoo.src.zoo.ranking.reranker import Examples, pair_hash
from kbzoo.src.zoo.ranking.search import SEARCHED_FROM

CANDIDATES_PER_FACT = 40
MAX_CANDIDATES, MIN_WITH_READER = 60_000, 5000
PLAIN = 0.9  # the confidence from which the reader is sure
DISCOVERY_EFFORT = 0.2  # the share of the work of `discover` that goes into finding them


class Shortlists(NamedTuple):
    examples: Examples
    embedding_scores: np.ndarray  # [n, C], in the direction asked
    facts: np.ndarray  # that were asked about
    found: np.ndarray  # which of their queries gave an example, by having the answer on the shortlist


class Proposals(NamedTuple):
    """`stated` and `plain` have a value for each example that has a label."""

    examples: Examples
    stated: np.ndarray  # A sentence bears on it.
    plain: np.ndarray  # The reader and the linker are sure of it, and the KB covers its passage and entities.


def most_facts(entity_count: int, effort: float) -> int:
    """How many hidden facts are asked about. Each costs two shortlists."""
    return int(max(effort * min(1e9 / min(entity_count, SEARCHED_FROM), 12_000), 1000))


def shortlists(
    featurizer: Featurizer, hidden: Graph, effort: float, deadline: float = math.inf
) -> Shortlists:
    """Each hidden fact, asked from both ends in turn, until the `deadline`."""
    entity_count = featurizer.model.entity_count
    asked = hidden.with_facts(hidden.facts[: most_facts(entity_count, effort)])

    def describe(entity: tf.Tensor, relation: tf.Tensor, answer: tf.Tensor) -> tuple[tf.Tensor, ...]:
        ids, listed = featurizer.shortlist(entity, relation)
        features, facts = featurizer.answer_features(entity, relation, ids)
        as_object, as_subject = (tf.reshape(features[:, end], tf.shape(ids)) for end in (0, 1))
        rival = listed & ~tf.reshape(hidden.has(facts), tf.shape(ids))
        return (
            tf.reshape(tf.cast(features, tf.float16), [-1, ids.shape[1], features.shape[1]]),
            tf.reshape(facts.relation, tf.shape(ids)),
            tf.where(listed & (ids == answer[:, None]), 1, tf.where(rival, 0, -1)),
            tf.reshape(pair_hash(facts), tf.shape(ids)),
            tf.where(hidden.is_inverse(relation)[:, None], as_subject, as_object),
        )

    queries = np.stack(np.split(asked.queries(), 2), axis=1).reshape(-1, 3)
    features, relation, label, pair, scores = in_batches(
        describe, queries, queries_per_batch(entity_count), deadline
    )
    examples = Examples(features, relation, label, np.ones(len(label), bool), pair)
    found = (label > 0).any(axis=1)
    return Shortlists(
        Examples(*(part[found] for part in examples)), scores[found], asked.facts[: len(found) // 2], found
    )


def proposals(
    featurizer: Featurizer,
    statements: pl.DataFrame | None,
    hidden: Graph,
    rejected: np.ndarray,
    effort: float,
    seed: int,
) -> Proposals:
    """A sample of what `discover` would consider, and the `rejected` facts, in groups as wide as a shortlist."""
    rng = np.random.default_rng(seed)
    graph = featurizer.graph
    count = int(min(CANDIDATES_PER_FACT * len(hidden), effort * MAX_CANDIDATES))
    if statements is not None:  # However few the facts, the calibrator must also see weak statements.
        count = max(count, min(int(statements["by_reader"].sum()) // 8, MIN_WITH_READER))
    found = candidates(featurizer, statements, count, effort=effort * DISCOVERY_EFFORT)
    # Nonsense is among neither those nor the shortlists, and must not come out as probable.
    nonsense = np.repeat(hidden.facts[: count // 30 + 1], 3, axis=0)
    for slot, count in enumerate(
        (featurizer.model.entity_count, graph.relation_count, featurizer.model.entity_count)
    ):
        nonsense[slot::3, slot] = rng.integers(0, count, len(nonsense) // 3)
    facts = rng.permutation(
        np.unique(
            np.concatenate([found, rejected[: MAX_CANDIDATES // 10], nonsense[~graph.contains(nonsense)]]),
            axis=0,
        )
    )

    width = min(SHORTLIST, featurizer.model.entity_count)
    label = np.full(len(facts) + -len(facts) % width, -1, np.int32)
    label[: len(facts)] = hidden.contains(facts)
    stated, plain = _read(graph, statements, facts)
    facts = np.resize(facts, (len(label), 3))
    features = in_batches(
        lambda *columns: tf.cast(featurizer.features(Facts(*columns)), tf.float16), facts, 4096
    )
    count = len(label) // width
    examples = Examples(
        features.reshape(count, width, -1),
        facts[:, 1].reshape(count, width),
        label.reshape(count, width),
        np.zeros(count, bool),
        pair_hash(Facts(*tf.unstack(facts.astype(np.int32), axis=1))).numpy().reshape(count, width),
    )
    return Proposals(examples, stated, plain)


def _read(graph: Graph, statements: pl.DataFrame | None, facts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if statements is None:
        return np.zeros(len(facts), bool), np.zeros(len(facts), bool)
    is_known = pl.max_horizontal("subject", "object") < graph.entity_count
    plain = statements.filter(pl.col("confidence") > PLAIN, is_known, by_reader=True, link=1, stance=STATES)
    uncovered = statement_coverage(statements, graph).filter(pl.col("uncovered") > 0.5)
    plain = plain.join(uncovered, "passage", "anti")
    about = statements.drop_nulls("relation")
    return graph.with_facts(as_array(about)).contains(facts), graph.with_facts(as_array(plain)).contains(
        facts
    )
