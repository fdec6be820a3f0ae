"""Whether a run is clearly worse than a published version."""

import functools
import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.ingest.split import mirrors
from kbzoo.src.ingest.vocabulary import number_facts, rows_in
from kbzoo.src.zoo.batching import GONE, IDS, queries_per_batch
from kbzoo.src.zoo.evaluation.ranks import ScoreAll, filtered_ranks, interval
from kbzoo.src.zoo.graph import Graph, as_array
from kbzoo.src.zoo.run import Run
from kbzoo.src.zoo.serving.declined import Comparison, Declined
from kbzoo.src.zoo.serving.provenance import named_facts, read_provenance
from kbzoo.src.zoo.serving.servable import Servable

log = logging.getLogger("kbzoo")
MIN_FACTS, PLENTY, MAX_FACTS = 10, 100, 5000
TOLERANCE = 0.01  # A smaller loss of MRR is no reason to go on serving stale facts, however sure it is.


def require_no_worse(run: Run, version: Path) -> None:
    """Raise `Declined` if the run's MRR is clearly below the version's, or if the two cannot be compared."""
    try:
        comparison = compare(run, version)
    except (KbzooError, OSError, tf.errors.OpError) as error:
        raise Declined(
            f"{run.folder} cannot be compared with {version}: {error}. "
            "To publish it unchecked, export without --if-better"
        ) from error
    if comparison is None:
        log.warning("%s has too few facts to be measured on, so it is replaced unchecked", version)
        return
    low, high = comparison.interval
    figures = (
        f"MRR {comparison.mrr:.4f} against {comparison.published_mrr:.4f} on {comparison.facts:,} facts "
        f"that both answered unseen, and the difference is from {low:+.4f} to {high:+.4f}"
    )
    if high < 0 and comparison.mrr < comparison.published_mrr - TOLERANCE:
        raise Declined(f"{run.folder} is clearly worse than {version}: {figures}", comparison)
    log.info("%s is not clearly worse than %s: %s", run.folder, version, figures)


def compare(run: Run, version: Path) -> Comparison | None:
    """Pair the two models' ranks of the facts that neither had seen. It is None if the version has too few such.

    Those are the test facts of either. A fit on all facts has none, but knows how it ranked those of its fold.
    """
    their_entities, theirs, their_fold = read_provenance(version)
    their_fold = run.fold_ranks.clear() if their_fold is None else their_fold
    ours, their_test = named_facts(run).collect(), theirs.filter(split="test")
    if len(their_test) + len(their_fold) < MIN_FACTS:
        return None
    their_column = rows_in(run.entities["id"], their_entities)
    known = run.graph.with_facts(np.concatenate([run.given.facts, _numbered(run, theirs)]))
    ranker = _Ranks(known, their_column >= 0)
    our_scores = tf.function(run.pipeline.entity_scores, [IDS, IDS], autograph=False)

    tests = pl.concat([ours.filter(split="test"), their_test])
    fair = _untold(_untold(tests, ours, theirs), theirs, ours)
    facts = _numbered(run, fair.filter(pl.col("relation").is_in(theirs["relation"].unique().implode())))
    facts = np.random.default_rng(0).permutation(np.unique(facts[_is_open(run, facts, their_column)], axis=0))
    facts = facts[:MAX_FACTS]
    pairs = [
        np.column_stack([ranker(facts, s) for s in (our_scores, _scores_of(version, run, their_column))])
    ]
    if len(facts) < PLENTY:
        pairs.append(run.fold_ranks.join(their_fold, SLOTS).drop(SLOTS).to_numpy())
        lacking = _untold(their_fold, theirs, ours).head(MAX_FACTS)
        numbered = number_facts(lacking, run.entities["id"], run.relations["id"]).fill_null(-1)
        facts = as_array(numbered)
        usable = (facts >= 0).all(axis=1) & _is_open(run, facts, their_column)
        pairs.append(
            np.column_stack([ranker(facts[usable], our_scores), lacking["reciprocal_rank"].filter(usable)])
        )
    own, published = np.concatenate(pairs).T
    if len(own) < MIN_FACTS or (bounds := interval(own - published)) is None:
        raise KbzooError(
            f"that takes {MIN_FACTS} facts that both can answer unseen, and there are {len(own)}"
        )
    return Comparison(len(own), float(own.mean()), float(published.mean()), bounds)


class _Ranks(NamedTuple):
    """Both models answer among the `shared` entities, with the same `known` answers filtered."""

    known: Graph
    shared: np.ndarray

    def __call__(self, facts: np.ndarray, score_all: ScoreAll) -> np.ndarray:
        """Each fact's mean reciprocal rank over its two queries."""
        queries, ranks = self.known.with_facts(facts).queries(), [np.zeros(0)]
        size = queries_per_batch(self.known.entity_count)
        for start in range(0, len(queries), size):
            entity, relation, answer = map(tf.constant, queries[start : start + size].T)
            scores = tf.where(self.shared, score_all(entity, relation), GONE)
            cells = self.known.answers.cells(entity, relation)
            ranks.append(filtered_ranks(scores, tf.range(len(answer)), answer, cells).numpy())
        return np.asarray((1 / np.concatenate(ranks)).reshape(2, -1).mean(axis=0))


def _scores_of(version: Path, run: Run, their_column: np.ndarray) -> ScoreAll:
    """The version's scores in the run's numbering. It is loaded only if it is asked anything."""
    load, graph = functools.cache(Servable), run.graph

    def scores(entity: tf.Tensor, relation: tf.Tensor) -> tf.Tensor:
        asked = {
            "entity": run.entities["id"].gather(entity.numpy()).to_list(),
            "relation": run.relations["id"].gather(relation.numpy() % graph.relation_count).to_list(),
            "slot": np.where(graph.is_inverse(relation), "subject", "object").tolist(),
        }
        return np.nan_to_num(load(version)("score_entities", asked)["scores"][:, their_column], nan=GONE)

    return scores


def _untold(facts: pl.DataFrame, own: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    """The `facts` that one of two models was not told in any form. `own` and `other` are the facts that each has.

    They may have been split in different ways. So a fact is left out if the `other` trained or validated on it or on
    its mirror, or on a fact about the same pair that the first did not see.
    """
    we_saw, they_saw = (rows.filter(pl.col("split") != "test") for rows in (own, other))
    only_they_saw = they_saw.join(we_saw, on=SLOTS, how="anti")
    told = pl.concat([mirrors(they_saw), only_they_saw.select("subject", "object")])
    return facts.join(told, told.columns, "anti").join(they_saw, SLOTS, "anti").sort(SLOTS)


def _is_open(run: Run, facts: np.ndarray, their_column: np.ndarray) -> np.ndarray:
    """Whether the version knows both entities of each fact, and the user has not since rejected it."""
    return np.asarray((their_column[facts[:, ::2]] >= 0).all(axis=1) & ~run.pipeline.false.contains(facts))


def _numbered(run: Run, facts: pl.DataFrame) -> np.ndarray:
    """Those of `facts` whose ids the run has, as its row numbers."""
    rows = number_facts(facts, run.entities["id"], run.relations["id"])
    return rows.drop_nulls().to_numpy().reshape(-1, 3)
