"""Pairs of ids that are likeliest to stand for one entity."""

from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit, logit

from kbzoo.src.zoo.ranking.features.similarity import similar_in_facts
from kbzoo.src.zoo.review.alike_names import Likeness, alike_names
from kbzoo.src.zoo.review.pair_context import Profiles, log_ratios, matrix, measured
from kbzoo.src.zoo.run import Run, RunLike, open_run
from kbzoo.src.zoo.settings import check_top

DUPLICATED = 0.01  # the share of the entities that are taken to have a duplicate before any evidence,
SHARES = np.array([0.4, 0.3, 0.1, 0.1, 0.05, 0.05])  # and how those are spread over the kinds of `Likeness`
LEAST = 0.05  # Less probable pairs are not listed.
_NAMES = (
    "the same label",
    "one name spelt in two ways",
    "an alias in common",
    "one name is short for the other",
    "similar names",
    "different names",
)


def duplicates(run: RunLike = None, *, top: int = 100) -> pl.DataFrame:
    """Pairs of ids, likeliest first: `first`, `second`, their names, `probability` and `reason`.

    `first` is the one with more facts, so a row can go into a `same` file as it is.

    Args:
        run: a run, or its folder. The default is the newest.
        top: the most pairs to list.
    """
    check_top(top)
    run = open_run(run)
    pairs, profiles = _candidates(run), _profiles(run)
    ends, likeness = pairs.select("first", "second").to_numpy().reshape(-1, 2), pairs["likeness"].to_numpy()
    measures = measured(profiles, ends)
    unrelated = ends[np.isin(likeness, (Likeness.PART, Likeness.SIMILAR))]
    ratios = log_ratios(profiles, measures, unrelated) if len(pairs) else np.zeros(0)
    types = run.dataset.column("entities", "types")
    one, other = (types.gather(column) for column in ends.T)
    clash = (one.list.set_intersection(other).list.len() == 0) & (one.list.len() * other.list.len() > 0)
    ratios -= 4 * clash.to_numpy()

    degrees = run.given.degrees[ends]
    ends = np.where(degrees[:, :1] >= degrees[:, 1:], ends, ends[:, ::-1])
    found = measures.with_columns(
        *(
            run.entities[column].gather(rows).alias(name + suffix)
            for column, suffix in (("id", ""), ("name", "_name"))
            for name, rows in zip(("first", "second"), ends.T, strict=True)
        ),
        probability=_probabilities(ratios, likeness, run.sizes.entities),
        likeness=likeness,
        clash=clash,
    )
    different = {tuple(pair) for pair in run.dataset.summary.get("different", ())}
    is_open = [tuple(sorted(pair)) not in different for pair in found.select("first", "second").rows()]
    found = found.filter(pl.Series(is_open, dtype=pl.Boolean), pl.col("probability") >= LEAST)
    found = found.sort("probability", descending=True, maintain_order=True).head(top)
    reasons = pl.Series([_reason(row) for row in found.iter_rows(named=True)], dtype=pl.String)
    return found.select("first", "second", "first_name", "second_name", "probability", reason=reasons)


def _candidates(run: Run) -> pl.DataFrame:
    """The pairs with alike names, and those that have nearly the same facts."""
    named = alike_names(run.entities)
    if not len(run.given):
        return named
    source, target, cosine = similar_in_facts(run.given, 2)
    is_close = (cosine > 0.8) & (run.given.degrees[source] > 3) & (source < target)
    close = pl.DataFrame({"first": source[is_close], "second": target[is_close]}).with_columns(
        likeness=int(Likeness.UNLIKE)
    )
    return pl.concat([named, close.cast(named.schema)]).unique(
        ["first", "second"], keep="first", maintain_order=True
    )


def _profiles(run: Run) -> Profiles:
    count, dataset = run.sizes.entities, run.dataset
    mentions = dataset.table("mentions").filter(pl.col("entity") < count, confidence=1)
    passages = dataset.column("sentences", "passage").gather(mentions["sentence"])
    listed = (
        dataset.column("entities", "description").str.to_lowercase().str.extract_all(r"\w+").rename("word")
    )
    words = listed.to_frame().with_row_index().explode("word").drop_nulls()
    return Profiles(
        run.given,
        matrix(mentions["entity"].to_numpy(), passages.to_numpy(), count),
        matrix(words["index"].to_numpy(), words["word"].hash().to_numpy(), count),
    )


def _probabilities(ratios: np.ndarray, likeness: np.ndarray, entity_count: int) -> np.ndarray:
    """Bayes' rule, with the share of duplicates among the pairs of each likeness as the prior.

    Where names are nearly the same, that share is estimated from the pairs themselves, by expectation-maximisation.
    """
    counts = np.bincount(likeness, minlength=len(Likeness))
    expected = SHARES * max(DUPLICATED * entity_count, 5)
    start = share = expected / (counts + 2 * expected)
    for _ in range(30):
        probabilities = expit(ratios + logit(share)[likeness])
        estimated = (np.bincount(likeness, probabilities, len(Likeness)) + 10 * start) / (counts + 10)
        share = np.where(np.arange(len(Likeness)) <= Likeness.VARIANT, estimated, start)
    return np.asarray(probabilities)


def _reason(row: dict[str, Any]) -> str:
    notes = {
        _NAMES[row["likeness"]]: True,
        "facts in common": row["facts"] > 0,
        "neighbours in common": row["neighbours"] > 0 and not row["facts"],
        "related neighbours": row["surroundings"] > 0.2 and not row["neighbours"],
        "the same passages": row["passages"] > 0.2,
        "similar descriptions": row["descriptions"] > 0.3,
        "but different descriptions": row["described"] and row["descriptions"] < 0.15,
        "but conflicting facts": row["conflicts"] > 0,
        "but a fact links them": row["linked"],
        "but different types": row["clash"],
    }
    return "; ".join(note for note, holds in notes.items() if holds).capitalize() + "."
