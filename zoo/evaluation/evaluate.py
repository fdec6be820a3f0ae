"""The figures of a run on held-out facts."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
import polars as pl
import tensorflow as tf
from scipy.special import expit

from kbzoo.src.ingest import storage
from kbzoo.src.ingest.dataset import SPLITS
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.ingest.vocabulary import with_ids
from kbzoo.src.zoo.batching import cells_of
from kbzoo.src.zoo.evaluation.classification import (
    Labelled,
    calibration_error,
    classification_metrics,
    thresholds,
)
from kbzoo.src.zoo.evaluation.negatives import corruptions
from kbzoo.src.zoo.evaluation.ranks import Ranker, ScoreAll, rank_metrics
from kbzoo.src.zoo.evaluation.typed import typed_scores
from kbzoo.src.zoo.graph import Graph, as_array, as_frame, of_target
from kbzoo.src.zoo.queries.parsing import looked_up, read_rows
from kbzoo.src.zoo.queries.spreadsheet import delimited
from kbzoo.src.zoo.ranking.featurizer import SHORTLIST
from kbzoo.src.zoo.ranking.pipeline import Pipeline
from kbzoo.src.zoo.run import Run, RunLike, open_run

log = logging.getLogger("kbzoo")
CATEGORIES = ("1-1", "1-N", "N-1", "N-N")
MAX_SCORES = 1_000_000_000  # facts × entities, beyond which the facts are sampled
RANKING_SHARE = 0.7  # of `time`. Classification takes the rest.
MANY = 1.5  # A side counts as N from this many answers to a query, on average (Bordes et al., 2013)


def evaluate(
    run: RunLike = None,
    *,
    split: str = "test",
    side: str | None = None,
    protocol: str = "filtered",
    facts: Any = None,
    all_relations: bool = False,
    sample: int | None = None,
    time: float | None = None,
    ranks: str | Path | None = None,
    encoding: str = "utf-8",
) -> dict[str, Any]:
    """Filtered ranking metrics with the 95% `mrr_interval`, overall and broken down, and triple classification.

    Args:
        run: a run, or its folder. The default is the newest.
        split: "test" or "valid".
        side: "both" ends, which is the default, or the one slot that is asked for: "object", "subject" or "relation".
        protocol: "filtered", or "2015" to rank only objects, among the entities of the right type.
        facts: your own true facts, in place of a split: a file, a data frame or tuples, of ids or names.
        all_relations: measure a run that was fitted with a `target` on the other relations too.
        sample: measure on at most this many facts, drawn at random. By default only a very large graph is sampled.
        time: measure on as many facts as about this many seconds allow.
        ranks: a new TSV file, which gets each query's fact, the slot `asked` for and its `rank`.
        encoding: the encoding of `facts`.
    """
    typed = str(protocol) == "2015"
    side = side or ("object" if typed else "both")
    if split not in ("valid", "test") or side not in ("both", *SLOTS):
        raise KbzooError("split must be valid or test, and side must be both, object, subject or relation")
    if not (side == "object" if typed else protocol == "filtered"):
        raise KbzooError("protocol must be filtered, or 2015, which ranks only objects")
    if sample is not None and sample < 1:
        raise KbzooError(f"sample must be at least 1, not {sample}")
    run = open_run(run)
    if ranks is not None:
        storage.check_replaceable(Path(ranks))
    target = () if all_relations or facts is not None else run.settings.target
    left_out: dict[str, int] = {}
    if facts is None:
        measured = held_out(run, split, target)
        if not len(measured):
            reason = "none has a target relation" if len(run.dataset.triples(split)) else run.why_no_metrics
            raise KbzooError(f"{run.folder} has no {split} facts to measure on: {reason}")
    else:
        split, (measured, left_out) = "your", _own_facts(run, facts, encoding)
    count, sample = len(measured), sample or max(MAX_SCORES // run.sizes.entities, 1000)
    if count > sample or time is not None:
        measured = np.random.default_rng(0).permutation(measured)[:sample]
    seconds = None if time is None else RANKING_SHARE * time
    queries = ranked(run, measured, side, typed_scores(run.pipeline) if typed else None, seconds)
    if ranks is not None:
        named = with_ids(queries.drop("fact"), run.entities["id"], run.relations["id"])
        with storage.staged_file(Path(ranks)) as file:
            file.write_bytes(delimited(named, "\t").encode())
    results = metrics_of(run, queries, split, side, target, typed, count)
    is_searched = run.pipeline.featurizer.search and side != "relation" and not typed and time is None
    searched = (
        rank_metrics(ranked(run, measured, side, _searched(run.pipeline)))["mrr"] if is_searched else None
    )
    return results | {"searched_mrr": searched, "left_out": left_out}


def _relation_scores(pipeline: Pipeline) -> ScoreAll:
    blind = pipeline.blind()
    return lambda subject, object: blind.relation_scores(subject, object)[0].score


def _searched(pipeline: Pipeline) -> ScoreAll:
    """The order of the answers that a large graph's search finds. All others tie for last."""
    blind = pipeline.blind()

    def scores(entity: tf.Tensor, relation: tf.Tensor) -> tf.Tensor:
        ids = blind.top_k(entity, relation, SHORTLIST).ids
        merit = tf.where(ids < 0, 0.0, tf.range(SHORTLIST, 0, -1, dtype=tf.float32))
        shape = [tf.size(entity), pipeline.graph.entity_count]
        return tf.scatter_nd(cells_of(tf.maximum(ids, 0)), tf.reshape(merit, [-1]), shape)

    return scores


def held_out(run: Run, split: str, target: Sequence[str]) -> np.ndarray:
    """The facts of a split that have one of the `target` relations, or all if there are none."""
    return of_target(run.dataset.triples(split), run.relations["id"], target)


def _own_facts(run: Run, source: Any, encoding: str) -> tuple[np.ndarray, dict[str, int]]:
    """Those that can measure the run, and how many cannot, by cause."""
    rows = read_rows(source, encoding)
    numbered = looked_up(run, rows)
    facts = as_array(numbered.fill_null(-1))
    causes = {
        "have an unknown or ambiguous name": (facts < 0).any(axis=1),
        "are training facts": run.graph.contains(facts),
        "repeat an earlier row": ~numbered.select(pl.struct(pl.all()).is_first_distinct())
        .to_series()
        .to_numpy(),
    }
    is_left, left_out = np.zeros(len(facts), bool), {}
    for cause, applies in causes.items():
        if len(found := np.flatnonzero(applies & ~is_left)):
            left_out[cause] = len(found)
            log.warning(
                "Left out %s facts that %s, such as %s", f"{len(found):,}", cause, rows.row(int(found[0]))
            )
        is_left |= applies
    if is_left.all():
        raise KbzooError(f"none of the {len(facts):,} facts can measure {run.folder}")
    return facts[~is_left], left_out


def ranked(
    run: Run,
    facts: np.ndarray,
    side: str = "both",
    score_all: ScoreAll | None = None,
    seconds: float | None = None,
) -> pl.DataFrame:
    """A row for each query: its `fact`'s place and slots, the slot `asked` for, and its filtered `rank`.

    With `seconds`, it has only as many of the first facts as those allow.
    """
    deadline = monotonic() + (seconds or 0)
    others = run.graph.with_facts(np.concatenate([run.pipeline.held_out.facts, facts]))
    of_relations = side == "relation"
    score_all = score_all or (_relation_scores(run.pipeline) if of_relations else run.pipeline.entity_scores)
    ranker = Ranker(score_all, run.graph, others, of_relations=of_relations)

    def rank(start: int, stop: int) -> pl.DataFrame:
        part = others.with_facts(facts[start:stop])
        queries = as_frame(part.facts).with_row_index("fact", start)
        if of_relations:
            return queries.with_columns(asked=pl.lit(side), rank=ranker(part.facts[:, [0, 2, 1]]))
        queries = pl.concat(queries.with_columns(asked=pl.lit(slot)) for slot in ("object", "subject"))
        is_asked = queries["asked"].is_in(["object", "subject"] if side == "both" else [side])
        return queries.filter(is_asked).with_columns(rank=ranker(part.queries()[is_asked]))

    if seconds is None:
        return rank(0, len(facts))
    # Each part takes as many facts as the pace of the one before it allows.
    parts: list[pl.DataFrame] = []
    done, size = 0, max(ranker.batch_size, 100)
    while not parts or (done < len(facts) and monotonic() < deadline):
        started = monotonic()
        parts.append(rank(done, done + size))
        done += size
        size = max(int(size * (deadline - monotonic()) / (monotonic() - started)), ranker.batch_size)
    return pl.concat(parts)


def metrics_of(
    run: Run,
    queries: pl.DataFrame,
    split: str,
    side: str,
    target: Sequence[str],
    typed: bool = False,
    count: int = 0,
) -> dict[str, Any]:
    """What `evaluate` returns, from what `ranked` does. That may be a sample of `count` facts."""
    graph, facts = run.graph, as_array(queries)
    in_text = graph.with_facts(run.dataset.triples("text")).links(facts)
    groups = {
        "by_side": queries["asked"],
        "by_category": pl.Series(CATEGORIES).gather(relation_categories(graph)[facts[:, 1]]),
        "by_relation": run.relations["id"].gather(facts[:, 1]),
    }
    types = run.pipeline.featurizer.types.origin
    candidates = (
        f"{graph.relation_count:,} relations" if side == "relation" else f"{graph.entity_count:,} entities"
    ) + " as candidates"
    if typed:
        candidates += (
            " (last if they play no role like the relation's objects, as we recall the 2015 paper's protocol)"
        )
    elif types:
        candidates += f" (last if their {types} type is wrong)"
    measured = as_array(queries.unique("fact", maintain_order=True))
    share = len(measured) / max(count, len(measured))
    protocol = (
        (f"a sample of {len(measured):,} of the {count:,} " if share < 1 else "")
        + f"{split} facts"
        + (f" of {', '.join(target)}" if target else ""),
        "both sides" if side == "both" else f"{side}s only",
        "filtered against all splits",
        f"all {candidates}",
        "ties at their mean rank",
    )
    return {
        **rank_metrics(queries),
        "with_mentions": rank_metrics(queries.filter(in_text)),
        "without_mentions": rank_metrics(queries.filter(~in_text)),
        **{
            name: {key: rank_metrics(queries.filter(keys == key)) for key in keys.unique().sort()}
            for name, keys in groups.items()
        },
        "classification": _classification(run, split, measured, target, share),
        "unseen_entity_queries": int((graph.degrees[facts[:, ::2]] == 0).any(axis=1).sum()),
        "split": split,
        "side": side,
        "target": list(target),
        "candidates": {"entities": graph.entity_count, "types": types},
        "protocol": ", ".join(protocol),
    }


def relation_categories(graph: Graph) -> np.ndarray:
    """Each relation's position in `CATEGORIES`."""
    many_objects, many_subjects = np.split(graph.mean_answers() >= MANY, 2)
    return many_objects + 2 * many_subjects


def given_negatives(run: Run, split: str, target: Sequence[str]) -> np.ndarray:
    """The false facts that the user gave for a split, of the `target` relations or of all."""
    return held_out(run, f"{split}_negatives", target) if split in SPLITS else run.graph.facts[:0]


def labelled_facts(
    run: Run, split: str, facts: np.ndarray, target: Sequence[str] = (), share: float = 1.0
) -> Labelled:
    """The scores of `facts` and of a `share` of the split's false ones, which are made up if the user gave none."""
    if not len(false := _sampled(given_negatives(run, split, target), share)):
        # Thresholds come from the validation side, which therefore may not see a test fact.
        true = np.concatenate([(run.graph if split == "valid" else run.given).facts, facts])
        false = corruptions(facts, run.graph.facts, run.graph.with_facts(true), 0)
    triples = np.concatenate([facts, false])
    scores = run.pipeline.blind().score_all(triples).score
    return Labelled(triples[:, 1], scores, np.arange(len(triples)) < len(facts))


def _sampled(facts: np.ndarray, share: float) -> np.ndarray:
    return (
        facts if share == 1 else np.random.default_rng(0).permutation(facts)[: math.ceil(share * len(facts))]
    )


def _classification(
    run: Run, split: str, facts: np.ndarray, target: Sequence[str], share: float
) -> dict[str, Any]:
    valid = labelled_facts(run, "valid", _sampled(run.dataset.triples("valid"), share), (), share)
    measured = valid if split == "valid" and not target else labelled_facts(run, split, facts, target, share)
    given = len(given_negatives(run, split, target)) > 0
    figures: dict[str, Any] = dict.fromkeys(("accuracy", "f1", "auc", "calibration_error"))
    if not (valid.true.all() or measured.true.all()):
        figures |= classification_metrics(measured, thresholds(valid, run.sizes.relations))
        if given and run.pipeline.calibrator:
            figures["calibration_error"] = calibration_error(expit(measured.score), measured.true)
    return {**figures, "negatives": "given" if given else "type-respecting corruptions"}
