"""Why a fact is proposed, or at which step it was lost."""

from typing import Any

import numpy as np
import polars as pl

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.extraction.statements import is_clear, kinds
from kbzoo.src.zoo.graph import Facts, as_frame
from kbzoo.src.zoo.queries.explain import explain
from kbzoo.src.zoo.queries.names import Names
from kbzoo.src.zoo.queries.score import as_columns
from kbzoo.src.zoo.review.new_entities import rejected_new
from kbzoo.src.zoo.run import Run, RunLike, open_run

_BY_KIND = {
    "stated": "A document states it.",
    "hedged": "A document hedges it, and none states it.",
    "denied": "A document denies it and none states it, so it is never proposed.",
}


def why(run: RunLike = None, *, subject: str, relation: str, object: str) -> pl.DataFrame:
    """One row about a fact: `step`, `reason`, `score`, `probability` and `evidence`.

    `step` is "known" or "rejected" for a fact that you gave, and "stated", "hedged" or "denied" for one that was
    read. Otherwise it is where the fact was lost: "names", "types", "documents", "linking", "passages" or "reading".

    Args:
        run: a run, or its folder. The default is the newest.
        subject, relation, object: each an id or a name.
    """
    run = open_run(run)
    entities = Names(run.all_entities, "entity")
    relation_row = Names(run.relations, "relation").row(relation)
    try:
        fact = np.array([[entities.row(subject), relation_row, entities.row(object)]], np.int32)
    except KbzooError as error:
        lost = {"step": "names", "reason": f"It is not one name in the KB or the documents: {error}"}
        columns: dict[str, Any] = {"score": pl.lit(None, pl.Float32), "probability": pl.lit(None, pl.Float32)}
        return pl.DataFrame([lost]).with_columns(**columns, evidence=pl.lit([]))
    step, reason = _step(run, fact)
    scored = as_columns(run.pipeline.score_all(fact))
    return scored.select(
        step=pl.lit(step),
        reason=pl.lit(reason),
        score="score",
        probability=pl.col("probability") * (step != "rejected"),
        evidence=explain(run, fact),
    )


def _step(run: Run, fact: np.ndarray) -> tuple[str, str]:
    if run.given.contains(fact)[0]:
        return "known", "The KB has it."
    if any(false.contains(fact)[0] for false in (run.pipeline.false, rejected_new(run, run.all_entities))):
        return "rejected", "You gave it as false, so it is never proposed."
    if not run.pipeline.featurizer.types.allows(Facts(*fact.T))[0]:
        return "types", "One end has a type that the relation never has there, so it is never proposed."
    if run.statements is None:
        return "documents", "The run read no documents, so only the graph bears on it."
    subject, _, object = fact[0].tolist()
    ends = [subject, object]
    statements = run.statements.filter(pl.col("subject").is_in(ends), pl.col("object").is_in(ends)).collect()
    if kind := kinds(statements, as_frame(fact))[0]:
        return kind, _BY_KIND[kind]

    passages = [_passages(run, entity) for entity in ends]
    for entity, found in zip(ends, passages, strict=True):
        if not found and statements.is_empty():
            name = run.all_entities["name"][entity]
            return (
                "linking",
                f"No mention of {name} was found. If the documents spell it otherwise, add an alias.",
            )
    if not set.intersection(*passages) and statements.is_empty():
        return (
            "passages",
            "Both entities are mentioned, but never in one passage, so only the graph bears on it.",
        )
    others = statements.filter(is_clear()).sort("confidence", descending=True)
    if others.is_empty():
        return "reading", "A passage mentions both, but was not read as any relation between them."
    names = run.all_entities["name"], run.relations["name"], run.all_entities["name"]
    read = "{} -[{}]-> {}".format(*(table[row] for table, row in zip(names, others.row(0), strict=False)))
    return "reading", f"A passage mentions both, but was read as {read}."


def _passages(run: Run, entity: int) -> set[int]:
    """Those that mention the entity, or whose document is about it."""
    sentences = run.dataset.scan("mentions").filter(entity=entity).select("sentence").collect().to_series()
    about = run.dataset.column("passages", "entity").eq_missing(entity).arg_true()
    return {*run.dataset.column("sentences", "passage").gather(sentences), *about}
