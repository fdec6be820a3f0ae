"""The figures of a run on held-out facts."""

from typing import Any

import numpy as np
from scipy.special import expit

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.evaluation.classification import (
    Labelled,
    calibration_error,
    classification_metrics,
    thresholds,
)
from kbzoo.src.zoo.evaluation.negatives import corruptions
from kbzoo.src.zoo.evaluation.ranks import Ranker, rank_metrics
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.run import Run, RunLike, open_run

CATEGORIES = ("1-1", "1-N", "N-1", "N-N")
MANY = 1.5  # A side counts as N from this many answers to a query, on average (Bordes et al., 2013)


def evaluate(run: RunLike = None, *, split: str = "test", side: str = "both") -> dict[str, Any]:
    """Filtered ranking metrics, overall and broken down, and triple classification.

    Args:
        run: a run, or its folder. The default is the newest.
        split: "test" or "valid".
        side: "both", or the one slot that is asked for: "object" or "subject".
    """
    if split not in ("valid", "test") or side not in ("both", "object", "subject"):
        raise KbzooError("split must be valid or test, and side must be both, object or subject")
    run = open_run(run)
    facts = run.dataset.triples(split)
    if not len(facts):
        raise KbzooError(f"{run.folder} has no {split} facts to measure on: {run.why_no_metrics}")
    graph = run.graph
    backward = np.repeat([False, True], len(facts))
    asked = np.ones(len(backward), bool) if side == "both" else backward == (side == "subject")
    ranks = Ranker(run.pipeline.entity_scores, run.given)(graph.with_facts(facts).queries()[asked])
    facts, backward = np.tile(facts, (2, 1))[asked], backward[asked]

    relation = facts[:, 1]
    in_text = graph.with_facts(run.dataset.triples("text")).links(facts)
    category = relation_categories(graph)[relation]
    seen = graph.degrees > 0
    sides = {"object": ~backward, "subject": backward}
    ids = run.relations["id"]
    return {
        **rank_metrics(ranks),
        "with_mentions": rank_metrics(ranks[in_text]),
        "without_mentions": rank_metrics(ranks[~in_text]),
        "by_side": {name: rank_metrics(ranks[own]) for name, own in sides.items() if own.any()},
        "by_category": {CATEGORIES[c]: rank_metrics(ranks[category == c]) for c in np.unique(category)},
        "by_relation": {ids[int(r)]: rank_metrics(ranks[relation == r]) for r in np.unique(relation)},
        "classification": _classification(run, split),
        "unseen_entity_queries": int((~seen[facts[:, ::2]].all(axis=1)).sum()),
        "split": split,
        "side": side,
        "protocol": f"{split} facts, {'both sides' if side == 'both' else side + 's only'}, filtered against "
        f"all splits, all {graph.entity_count:,} entities as candidates, ties at their mean rank",
    }


def relation_categories(graph: Graph) -> np.ndarray:
    """Each relation's position in `CATEGORIES`."""
    many_objects, many_subjects = np.split(graph.mean_answers() >= MANY, 2)
    return many_objects + 2 * many_subjects


def labelled_facts(run: Run, split: str) -> Labelled:
    """The scores of a split's facts and of its false ones, which are made up if the user gave none."""
    facts = run.dataset.triples(split)
    false = run.dataset.triples(f"{split}_negatives")
    if not len(false):
        # Thresholds come from the validation side, which therefore may not see a test fact.
        true = run.given.facts if split == "test" else np.concatenate([run.graph.facts, facts])
        false = corruptions(facts, run.graph.facts, run.graph.with_facts(true), 0)
    triples = np.concatenate([facts, false])
    scores = run.pipeline.blind().score_all(triples).score
    return Labelled(triples[:, 1], scores, np.arange(len(triples)) < len(facts))


def _classification(run: Run, split: str) -> dict[str, Any]:
    valid = labelled_facts(run, "valid")
    measured = valid if split == "valid" else labelled_facts(run, split)
    given = len(run.dataset.triples(f"{split}_negatives")) > 0
    metrics: dict[str, Any] = dict.fromkeys(("accuracy", "f1", "auc", "calibration_error"))
    if not (valid.true.all() or measured.true.all()):
        metrics |= classification_metrics(measured, thresholds(valid, run.sizes.relations))
        if given and run.pipeline.calibrator:
            metrics["calibration_error"] = calibration_error(expit(measured.score), measured.true)
    return {**metrics, "negatives": "given" if given else "type-respecting corruptions"}
