"""The KB's own facts that are likeliest to be wrong."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import expit, logit

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.zoo.evaluation.negatives import corruptions
from kbzoo.src.zoo.graph import Graph, as_array
from kbzoo.src.zoo.queries.explain import explain
from kbzoo.src.zoo.queries.names import with_ids_and_names
from kbzoo.src.zoo.review.doubts import MEASURES, doubts
from kbzoo.src.zoo.review.reasons import SAID_INSTEAD, reasons
from kbzoo.src.zoo.run import Run, RunLike, open_run
from kbzoo.src.zoo.settings import check_top
from kbzoo.src.zoo.training.data import TrainingData
from kbzoo.src.zoo.training.devices import Devices
from kbzoo.src.zoo.training.embeddings import EmbeddingFit
from kbzoo.src.zoo.training.folds import MIN_FACTS
from kbzoo.src.zoo.training.reranking import PipelineFit

FOLDS = 4
ERROR_RATE = 0.03  # the share of a KB's facts that are taken to be wrong before any evidence
MAX_CORRUPTIONS = 10_000  # in each fold


def audit(run: RunLike = None, *, top: int = 50) -> pl.DataFrame:
    """The KB's own facts, least probable first: three ids and names, `probability`, `kind`, `reason` and `evidence`.

    Each fact is judged by a model that was trained without it. `kind` is "denied", "contradicted", "wrong type",
    "conflict" or "unsupported".

    Args:
        run: a run, or its folder. The default is the newest.
        top: how many facts to list.
    """
    check_top(top)
    run = open_run(run)
    if len(run.given) < MIN_FACTS or not run.pipeline.calibrator:
        raise KbzooError(
            f"an audit needs a finished run on at least {MIN_FACTS} facts, and {run.folder} is none"
        )
    judged = _judged(run)
    judged = judged.with_columns(probability=_probabilities(judged)).filter("is_given")
    worst = reasons(run, judged.sort("probability", "score", *SLOTS).head(top))
    shown = as_array(worst.select(SAID_INSTEAD))
    return worst.select(
        *with_ids_and_names(worst, run.all_entities, run.relations),
        "probability",
        "kind",
        "reason",
        evidence=explain(run, shown),
    )


def _judged(run: Run) -> pl.DataFrame:
    """The `doubts` about each fact while its `fold` is hidden, and about made-up errors, which are not `is_given`."""
    given, rng = run.given, np.random.default_rng(run.settings.seed)
    data = replace(TrainingData.of(run.dataset), graph=given, valid=given.facts[:0])
    embeddings = EmbeddingFit(data, run.settings, Devices())
    fit = PipelineFit(run.dataset, data, run.settings, embeddings.result)
    fit.reuse(run)
    parts = []
    for fold, rows in enumerate(np.array_split(rng.permutation(len(given)), FOLDS)):
        visible, hidden = given.with_facts(np.delete(given.facts, rows, 0)), given.facts[rows]
        embeddings.result.set_weights(embeddings.train_afresh(visible))
        pipeline = replace(run.pipeline.blind(), featurizer=fit.featurizer(visible.indexed()))
        errors = _errors(hidden, visible, given, rng)
        facts = np.concatenate([hidden, errors])
        found = doubts(run, pipeline, fit.statements, facts)
        parts.append(found.with_columns(fold=fold, is_given=np.arange(len(facts)) < len(hidden)))
    return pl.concat(parts)


def _errors(hidden: np.ndarray, visible: Graph, given: Graph, rng: np.random.Generator) -> np.ndarray:
    """Facts with a wrong end. Half stand in the place of a true fact, and half beside one."""
    count = min(len(hidden), MAX_CORRUPTIONS) // 2 + 1
    true = np.concatenate([hidden[:count], rng.permutation(visible.facts)[:count]])
    return corruptions(true, given.facts, given, int(rng.integers(2**31)))


def _probabilities(judged: pl.DataFrame) -> np.ndarray:
    """Learn to tell the given facts from the errors, and judge each fold by what the others teach.

    A low score alone would also condemn the true facts for which there is simply no evidence. Trees on all the
    measures can tell those apart, and a regression on the score keeps in line the errors that are subtler than ours.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import PredefinedSplit, cross_val_predict

    is_given, folds = judged["is_given"].to_numpy(), PredefinedSplit(judged["fold"].to_numpy())
    if judged.filter(~is_given)["fold"].n_unique() < FOLDS:  # The KB is so full that no error can be made up.
        return np.asarray(expit(judged["score"].to_numpy()))
    trees = HistGradientBoostingClassifier(
        max_depth=4, l2_regularization=5, monotonic_cst=list(MEASURES.values()), early_stopping=False
    )
    odds = [
        cross_val_predict(
            model,
            judged.select(names).cast(pl.Float32).to_numpy(),
            is_given,
            cv=folds,
            method="decision_function",
        )
        for model, names in ((trees, list(MEASURES)), (LogisticRegression(), ["score"]))
    ]
    return np.asarray(
        expit(np.average(odds, axis=0, weights=(2, 1)) - logit(is_given.mean()) - logit(ERROR_RATE))
    )
