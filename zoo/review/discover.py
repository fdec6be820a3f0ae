"""The most probable facts that the KB lacks."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.zoo.extraction.statements import kinds
from kbzoo.src.zoo.graph import as_array, as_frame
from kbzoo.src.zoo.queries.explain import explain
from kbzoo.src.zoo.queries.names import Names, with_ids_and_names
from kbzoo.src.zoo.queries.score import as_columns
from kbzoo.src.zoo.ranking.candidates import candidates
from kbzoo.src.zoo.review.new_entities import new_ends, rejected_new
from kbzoo.src.zoo.review.restatements import restated
from kbzoo.src.zoo.run import Run, RunLike, open_run
from kbzoo.src.zoo.settings import check_top

CANDIDATES = 25_000  # for a short list


def discover(
    run: RunLike = None,
    *,
    top: int = 50,
    relation: str | Sequence[str] = (),
    entity: str | Sequence[str] = (),
    min_probability: float = 0.0,
) -> pl.DataFrame:
    """Facts to add, the most probable first: three ids and names, `score`, `probability`, `kind`, `evidence`.

    `kind` is "stated", "hedged", "inferred" or "restatement". For the last, `restates` is the known fact.
    `new` names the ends that only the text knows: "subject", "object" or "both". `new_type` is NER's label for one.

    Args:
        run: a run, or its folder. The default is the newest.
        top: how many facts to list.
        relation: keep to this relation or these, by id or name.
        entity: keep to the facts with this entity or one of these.
        min_probability: leave out the less probable.
    """
    check_top(top)
    run = open_run(run)
    pipeline = run.pipeline
    if min_probability and not pipeline.calibrator:
        raise KbzooError(f"{run.folder} had too few facts to give probabilities, so none is enough")
    statements = None if run.statements is None else run.statements.collect()
    chosen = _rows(run.all_entities, "entity", entity), _rows(run.relations, "relation", relation)
    facts = candidates(pipeline.featurizer, statements, max(CANDIDATES, 5 * top), *chosen)
    for excluded in (*pipeline.never_proposed(), rejected_new(run, run.all_entities)):
        facts = facts[~excluded.contains(facts)]

    found = as_frame(facts).hstack(as_columns(pipeline.score_all(facts)))
    kind = pl.lit(None, pl.String) if statements is None else pl.lit(kinds(statements, found))
    found = found.with_columns(kind=kind.fill_null("inferred"))
    found = found.filter(pl.col("kind") != "denied", pl.col("probability").fill_null(1) >= min_probability)
    return _described(run, found.sort("score", descending=True, maintain_order=True).head(top))


def _rows(table: pl.DataFrame, kind: str, chosen: str | Sequence[str]) -> np.ndarray | None:
    if not chosen:
        return None
    return np.unique(Names(table, kind).all_rows(chosen))


def _described(run: Run, found: pl.DataFrame) -> pl.DataFrame:
    facts = as_array(found)
    tables = dict(zip(SLOTS, (run.all_entities, run.relations, run.all_entities), strict=True))
    types = pl.concat(
        [
            pl.repeat(None, run.sizes.entities, dtype=pl.String, eager=True),
            run.dataset.column("new_entities", "type"),
        ]
    )
    known = restated(facts, run.given, run.relations["name"])
    restates = pl.format(
        "{} -[{}]-> {}", *(pl.lit(tables[slot]["name"].gather(known[slot])) for slot in SLOTS)
    )
    return found.select(
        *with_ids_and_names(found, run.all_entities, run.relations),
        "score",
        "probability",
        kind=pl.when(restates.is_not_null()).then(pl.lit("restatement")).otherwise("kind"),
        restates=restates,
        new=new_ends(found, run.sizes.entities),
        new_type=pl.lit(
            types.gather(pl.select(pl.max_horizontal(found["subject"], found["object"])).to_series())
        ),
        evidence=explain(run, facts),
    )
