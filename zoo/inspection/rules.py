"""The graph rules that a run learned, in words."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.arrays import Arrays
from kbzoo.src.zoo.queries.names import Names
from kbzoo.src.zoo.ranking.features.rules import rule_parts
from kbzoo.src.zoo.run import Run, RunLike, open_run
from kbzoo.src.zoo.settings import check_top

LEAST_SUPPORT = 5  # Rarer rules count for a little in the scores, but are mostly coincidences.


def rules(run: RunLike = None, *, top: int = 3, relation: str | Sequence[str] = ()) -> pl.DataFrame:
    """Each relation's most confident rules of each `kind`: the `rule` in words, its `support` and its `confidence`.

    `kind` is "path" for one or two steps, "long path" for three to five, or "association" for a rule about
    particular entities. Compare confidences only within a kind.

    Args:
        run: a run, or its folder. The default is the newest.
        top: how many rules of each kind to list for a relation.
        relation: only this relation, or a list of them, by id or name.
    """
    check_top(top)
    run = open_run(run)
    sources = run.pipeline.featurizer.sources
    if "associations" not in sources:
        raise KbzooError(f"{run.folder} has no rules: it was fitted without facts or without graph evidence")
    found = {"path": _short(run, sources["graph"].arrays)}
    if "long_paths" in sources:
        found["long path"] = _long(sources["long_paths"].arrays)
    found["association"] = _associations(run, sources["associations"].arrays)
    best = pl.concat(
        (part.with_columns(kind=pl.lit(kind)) for kind, part in found.items()), how="diagonal_relaxed"
    )
    if relation:
        wanted = Names(run.relations, "relation").all_rows(relation)
        best = best.filter(pl.col("row").is_in(wanted))
    place = pl.col("confidence").rank("ordinal", descending=True).over("row", "kind")
    best = best.filter(pl.col("support") >= LEAST_SUPPORT).filter(place <= top)
    best = best.sort(
        "row", pl.col("kind").cast(pl.Enum(list(found))), -pl.col("confidence"), maintain_order=True
    )
    return best.select(
        *run.relations[best["row"]].select(relation="id", relation_name="name"),
        "kind",
        rule=pl.Series([_in_words(run, **row) for row in best.to_dicts()], dtype=pl.String),
        support=pl.col("support").cast(pl.Int64),
        confidence="confidence",
    )


def _short(run: Run, arrays: Arrays) -> pl.DataFrame:
    """Those whose steps are all facts."""
    kinds, directed = len(arrays["channel"]), 2 * run.sizes.relations
    head, first, second = rule_parts(arrays["rule_keys"], kinds)
    body = np.stack([first, np.where(second == kinds, -1, second)], axis=1)
    found = _of_paths(head, body, arrays["rule_support"], arrays["rule_confidence"])
    return found.filter((head < run.sizes.relations) & (body < directed).all(axis=1))


def _long(arrays: Arrays) -> pl.DataFrame:
    found = _of_paths(arrays["head"], arrays["body"], arrays["support"], arrays["confidence"].max(axis=1))
    return found.filter(arrays["body"][:, 2] >= 0)


def _of_paths(
    head: np.ndarray, body: np.ndarray, support: np.ndarray, confidence: np.ndarray
) -> pl.DataFrame:
    found = pl.DataFrame(
        {"row": head, "head": head, "body": body, "support": support, "confidence": confidence}
    )
    return found.cast({"body": pl.List(pl.Int64)})


def _associations(run: Run, arrays: Arrays) -> pl.DataFrame:
    traits = {"head": arrays["head"], "body": arrays["body"][: len(arrays["head"])]}
    head, body = (arrays["relation"][rows] for rows in traits.values())
    found = _of_paths(head, body[:, None], arrays["support"], arrays["weights"][:, 0])
    return found.with_columns(
        pl.col("row") % run.sizes.relations,
        **{f"{part}_answer": arrays["answer"][rows] for part, rows in traits.items()},
    )


def _in_words(
    run: Run, head: int, body: list[int], head_answer: int | None, body_answer: int | None, **_: object
) -> str:
    """Such as "X -[citizen of]-> Y if X -[born in]-> A -[in]-> Y"."""

    def route(steps: list[int], answer: int | None) -> str:
        ends = [*"ABCD"[: len(steps) - 1], "Y" if answer is None else run.entities["name"][answer]]
        names = (run.relations["name"][step % run.sizes.relations] for step in steps)
        arrows = ("<-[{}]-" if run.graph.is_inverse(step) else "-[{}]->" for step in steps)
        return " ".join(
            ["X", *(f"{a.format(n)} {end}" for a, n, end in zip(arrows, names, ends, strict=True))]
        )

    return f"{route([head], head_answer)} if {route([step for step in body if step >= 0], body_answer)}"
