"""Whether a run is better than a published version."""

import logging
from pathlib import Path

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.ingest.split import mirrors
from kbzoo.src.ingest.vocabulary import number_facts, rows_in
from kbzoo.src.zoo.batching import GONE, IDS, queries_per_batch
from kbzoo.src.zoo.evaluation.ranks import filtered_ranks
from kbzoo.src.zoo.run import Run
from kbzoo.src.zoo.serving.declined import Comparison, Declined
from kbzoo.src.zoo.serving.provenance import named_facts, read_provenance
from kbzoo.src.zoo.serving.servable import Servable

log = logging.getLogger("kbzoo")
MIN_FACTS, MAX_FACTS = 10, 5000


def require_better(run: Run, version: Path) -> None:
    """Raise `Declined` unless the run's MRR is above the version's."""
    try:
        comparison = compare(run, version)
    except (KbzooError, OSError, tf.errors.OpError) as error:
        raise Declined(
            f"{run.folder} cannot be compared with {version}: {error}. "
            "To publish it unchecked, export without --if-better"
        ) from error
    figures = (
        f"MRR {comparison.mrr:.4f} against {comparison.published_mrr:.4f}, "
        f"on {comparison.facts:,} facts that neither was fitted on"
    )
    if not comparison.mrr > comparison.published_mrr:
        raise Declined(f"{run.folder} is not better than {version}: {figures}", comparison)
    log.info("%s is better than %s: %s", run.folder, version, figures)


def compare(run: Run, version: Path) -> Comparison:
    """Both models answer the same queries among the entities they share, with the same answers filtered."""
    their_entities, theirs = read_provenance(version)
    ours = named_facts(run).collect()
    facts = _numbered(run, _fair_facts(ours, theirs, their_entities))
    if len(facts) < MIN_FACTS:
        raise KbzooError(
            f"that takes {MIN_FACTS} test facts whose names both know and that neither trained or "
            f"validated on, in either direction, and there are {len(facts)}"
        )
    graph = run.graph
    queries = graph.with_facts(np.random.default_rng(0).permutation(facts)[:MAX_FACTS]).queries()
    known = graph.with_facts(np.concatenate([run.given.facts, _numbered(run, theirs)]))
    their_column = rows_in(run.entities["id"], their_entities)
    our_scores = tf.function(run.pipeline.entity_scores, [IDS, IDS], autograph=False)
    servable = Servable(version)

    ranks = []
    size = queries_per_batch(max(graph.entity_count, len(their_entities)))
    for batch in np.array_split(queries, len(queries) // size + 1):
        entity, relation, answer = batch.T
        asked = {
            "entity": run.entities["id"].gather(entity).to_list(),
            "relation": run.relations["id"].gather(relation % graph.relation_count).to_list(),
            "slot": np.where(graph.is_inverse(relation), "subject", "object").tolist(),
        }
        published = np.nan_to_num(servable("score_entities", asked)["scores"][:, their_column], nan=GONE)
        cells = known.answers.cells(tf.constant(entity), tf.constant(relation))
        both = (our_scores(entity, relation), published)
        shared = (tf.where(their_column >= 0, scores, GONE) for scores in both)
        ranks.append([filtered_ranks(scores, tf.range(len(batch)), answer, cells) for scores in shared])
    mrr, published_mrr = np.mean(1 / np.concatenate(ranks, axis=1), axis=1).tolist()
    return Comparison(len(queries) // 2, mrr, published_mrr)


def _fair_facts(ours: pl.DataFrame, theirs: pl.DataFrame, their_entities: pl.Series) -> pl.DataFrame:
    """Our test facts that the published model can be asked, and was not told in any form.

    It may have been split another way. So a fact is left out if that model trained or validated on its
    mirror, or on a fact about the same pair that our run did not see, such as the fact itself.
    """
    we_saw, they_saw = (facts.filter(pl.col("split") != "test") for facts in (ours, theirs))
    only_they_saw = they_saw.join(we_saw, on=SLOTS, how="anti")
    told = pl.concat([mirrors(they_saw), only_they_saw.select("subject", "object")])
    return ours.filter(
        pl.col("split") == "test",
        pl.col("subject").is_in(their_entities.implode()),
        pl.col("object").is_in(their_entities.implode()),
        pl.col("relation").is_in(theirs["relation"].unique().implode()),
    ).join(told, on=told.columns, how="anti", maintain_order="left")


def _numbered(run: Run, facts: pl.DataFrame) -> np.ndarray:
    """Those of `facts` whose ids the run has, as its row numbers."""
    rows = number_facts(facts, run.entities["id"], run.relations["id"])
    return rows.drop_nulls().to_numpy().reshape(-1, 3)
