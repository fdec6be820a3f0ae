"""The figures of a run on held-out facts."""

from typing import Any

import numpy as np

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.evaluation.calibration import expected_calibration_error
from kbzoo.src.zoo.evaluation.classification import Labelled, classification_metrics, thresholds
from kbzoo.src.zoo.evaluation.negatives import corruptions
from kbzoo.src.zoo.facts import KnownAnswers, answers_per_question, directed, mentioned
from kbzoo.src.zoo.ranking import Ranker, rank_metrics
from kbzoo.src.zoo.run import Run, RunLike, open_run

CATEGORIES = ("1-1", "1-N", "N-1", "N-N")
MANY = 1.5  # answers to a question, on average, from which a side counts as N (Bordes et al., 2013)


def evaluate(run: RunLike = None, *, split: str = "test", side: str = "both") -> dict[str, Any]:
    """Filtered ranking metrics, overall and broken down, and triple classification."""
    if split not in ("valid", "test") or side not in ("both", "object", "subject"):
        raise KbzooError("split must be valid or test, and side must be both, object or subject")
    run = open_run(run)
    facts = run.dataset.triples(split)
    if not len(facts):
        raise KbzooError(f"{run.folder} has no {split} facts to measure on: {run.why_no_metrics}")
    entity_count, relation_count = run.sizes.entities, run.sizes.relations
    backward = np.repeat([False, True], len(facts))
    asked = np.ones(len(backward), bool) if side == "both" else backward == (side == "subject")
    ranker = Ranker(run.predictor.scores, KnownAnswers(run.given, relation_count), entity_count)
    ranks = ranker(directed(facts, relation_count)[asked])
    facts, backward = np.tile(facts, (2, 1))[asked], backward[asked]

    train, relation = run.predictor.train, facts[:, 1]
    in_text = mentioned(facts, run.dataset.triples("text"))
    category = relation_categories(train, relation_count)[relation]
    seen = np.bincount(train[:, ::2].ravel(), minlength=entity_count) > 0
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
        f"all splits, all {entity_count:,} entities as candidates, ties at their mean rank",
    }


def relation_categories(train: np.ndarray, relation_count: int) -> np.ndarray:
    """Each relation's position in `CATEGORIES`."""
    many = answers_per_question(train, relation_count) >= MANY
    return many[:relation_count] + 2 * many[relation_count:]


def judged_facts(run: Run, split: str) -> tuple[Labelled, np.ndarray, bool]:
    """The split's facts and false ones with their scores; their probabilities; whether the user gave those."""
    facts, train = run.dataset.triples(split), run.predictor.train
    false = run.dataset.triples(f"{split}_negatives")
    given = len(false) > 0
    if not given:
        # Thresholds come from the validation side, which therefore may not see a test fact.
        false = corruptions(facts, train, run.given if split == "test" else np.concatenate([train, facts]), 0)
    triples = np.concatenate([facts, false])
    scores, probabilities = (values.numpy() for values in run.predictor.judge_facts(triples))
    return Labelled(triples[:, 1], scores, np.arange(len(triples)) < len(facts)), probabilities, given


def _classification(run: Run, split: str) -> dict[str, Any]:
    fitted = judged_facts(run, "valid")
    valid, (judged, probabilities, given) = (
        fitted[0],
        fitted if split == "valid" else judged_facts(run, split),
    )
    metrics: dict[str, Any] = dict.fromkeys(("accuracy", "f1", "auc", "calibration_error"))
    if not (valid.true.all() or judged.true.all()):
        metrics |= classification_metrics(judged, thresholds(valid, run.sizes.relations))
        if given and run.predictor.calibration:
            metrics["calibration_error"] = expected_calibration_error(probabilities, judged.true)
    return {**metrics, "negatives": "given" if given else "type-respecting corruptions"}
