"""The most probable facts that the KB lacks."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.asking.explain import explain
from kbzoo.src.zoo.asking.names import Names
from kbzoo.src.zoo.asking.questions import SLOTS
from kbzoo.src.zoo.asking.score import judged
from kbzoo.src.zoo.asking.statements import STATED, numbered
from kbzoo.src.zoo.curation.gaps import Gaps
from kbzoo.src.zoo.curation.guesses import affordable_questions, guesses
from kbzoo.src.zoo.curation.literals import literals
from kbzoo.src.zoo.curation.restatements import implications, restated
from kbzoo.src.zoo.curation.statements import with_statements
from kbzoo.src.zoo.run import Run, RunLike, open_run
from kbzoo.src.zoo.settings import check_top

JUDGED = 40_000  # candidates that get a probability
CROWD = 20  # rows of one relation, after which the next counts half
RESTATED = 0.25  # what a restatement counts against a new fact
HEDGED = 0.5  # what a hedged sentence counts against a plain one
ABOVE_NOISE = 0.25  # of the way from the typical score of a shuffled fact to that of a training fact
SAMPLE = 2000  # facts that those scores are taken from
_FALSE = ("rejected", "valid_negatives", "test_negatives")


def discover(
    run: RunLike = None,
    *,
    top: int = 50,
    relation: str | Sequence[str] = (),
    entity: str | Sequence[str] = (),
    min_probability: float = 0.0,
) -> pl.DataFrame:
    """Facts to add, best first: three ids and their names, `score`, `probability`, `kind` and `evidence`.

    `kind` is "stated", "hedged", "inferred" or "restatement"; for the last, `restates` is the known fact.
    `relation` and `entity`, by id or name, keep to those relations, and to facts with one of those entities.
    """
    check_top(top)
    run = open_run(run)
    relations, entities = _rows(run.relations, "relation", relation), _rows(run.entities, "entity", entity)
    if min_probability and not run.predictor.calibration:
        raise KbzooError(
            f"{run.folder} had too few validation facts to give probabilities, so none is enough"
        )
    gaps = Gaps(run.given, run.sizes.entities, run.sizes.relations)
    found = _candidates(run, gaps, entities, relations, top)
    found = found.hstack(judged(run, _triples(found))).filter(
        pl.col("probability").fill_null(1) >= min_probability
    )
    if not run.predictor.calibration:
        found = found.filter((pl.col("kind") != "inferred") | (pl.col("score") >= _least_score(run)))
    implied = implications(run.given, run.relations["name"])
    found = found.with_columns(restates=restated(_triples(found), run.given, implied, run.sizes.relations))
    return _described(run, _ordered(found, gaps, implied, run.predictor.features is not None).head(top))


def _rows(table: pl.DataFrame, kind: str, chosen: str | Sequence[str]) -> np.ndarray:
    if not chosen:
        return np.arange(len(table), dtype=np.int32)
    rows = Names(table, kind).all_rows([chosen] if isinstance(chosen, str) else list(chosen))
    return np.unique(rows).astype(np.int32)


def _triples(facts: pl.DataFrame) -> np.ndarray:
    return facts.select(SLOTS).to_numpy().reshape(-1, 3)


def _candidates(run: Run, gaps: Gaps, entities: np.ndarray, relations: np.ndarray, top: int) -> pl.DataFrame:
    """Facts that may be proposed, with how strongly text `stated` them and the chance that one is `missing`."""
    count = run.sizes.relations
    excluded = np.concatenate([run.given, *map(run.dataset.triples, _FALSE)])
    questions = gaps.open_questions(
        entities, np.append(relations, relations + count), affordable_questions(run)
    )
    found = with_statements(run, guesses(run, questions, excluded, top)).with_columns(
        stated=pl.max_horizontal("stated", HEDGED * pl.col("hedged")),
        kind=pl.coalesce(
            *(pl.when(pl.col(kind) >= STATED).then(pl.lit(kind)) for kind in ("stated", "hedged")),
            pl.lit("inferred"),
        ),
    )
    found = found.join(numbered(excluded), on=SLOTS, how="anti").sort(SLOTS)

    subject, relation, object = _triples(found).T
    literal = literals(run.entities["name"], run.given)
    found = found.filter(
        np.isin(relation, relations)
        & (np.isin(subject, entities) | np.isin(object, entities))
        & (subject != object)
        & ~literal[subject]
        & (~literal[object] | (found["kind"] != "inferred").to_numpy())
        & ~gaps.is_settled(subject, relation)
        & ~gaps.is_settled(object, relation + count)
    )
    subject, relation, object = _triples(found).T
    both = pl.Series(gaps.chance(subject, relation) * gaps.chance(object, relation + count))
    suits = pl.Series(gaps.suits(subject, relation) * gaps.suits(object, relation + count))
    found = found.with_columns(missing=1 - (1 - both) * (1 - found["stated"] * suits))
    promise = pl.col("missing") * pl.max_horizontal("share", "stated")
    return found.sort(promise, descending=True, maintain_order=True).head(max(JUDGED, 4 * top))


def _least_score(run: Run) -> float:
    """What tells a guess from noise where no probability does: a question's best answer may still be bad."""
    rng = np.random.default_rng(0)
    facts = rng.permutation(run.predictor.train)[:SAMPLE]
    shuffled = np.column_stack([facts[:, :2], rng.permutation(facts[:, 2])])
    true, noise = (np.median(judged(run, triples)["score"]) for triples in (facts, shuffled))
    return float(noise + ABOVE_NOISE * (true - noise))


def _ordered(found: pl.DataFrame, gaps: Gaps, implied: pl.DataFrame, weighs_sentences: bool) -> pl.DataFrame:
    """Best first, with one answer where there can be only one, and with repetition counting less.

    `weighs_sentences` is whether a probability already allows for the sentences about its pair.
    """

    def by(worth: pl.Expr) -> pl.DataFrame:
        return found.with_columns(worth=worth).sort("worth", descending=True, maintain_order=True)

    belief = pl.coalesce("probability", pl.max_horizontal("share", "stated"))
    if not weighs_sentences:
        belief = pl.max_horizontal(belief, "stated")
    # Of a question's probable answers, the one that leads the others is likeliest to be the missing one.
    lead = (pl.col("share") + 0.2 * pl.col("stated") ** 2 + 0.01).sqrt()
    found = by(belief * pl.col("missing") * lead)
    for slot, offset in (("subject", 0), ("object", gaps.relation_count)):
        single = pl.lit(pl.Series(gaps.single[found["relation"].to_numpy() + offset]))
        found = found.filter(~single | pl.struct(slot, "relation").is_first_distinct())
    triples = _triples(found)
    echoes = pl.lit(restated(triples, triples, implied, gaps.relation_count)) < pl.int_range(pl.len())
    found = found.with_columns(repeats=echoes.fill_null(False) | pl.col("restates").is_not_null())
    group = pl.when("repeats").then(-1).otherwise("relation")
    crowding = 1 + pl.int_range(pl.len()).over(group) / CROWD
    return by(pl.col("worth") * pl.when("repeats").then(RESTATED).otherwise(1) / crowding)


def _described(run: Run, found: pl.DataFrame) -> pl.DataFrame:
    tables = dict(zip(SLOTS, (run.entities, run.relations, run.entities), strict=True))
    known = numbered(run.given).select(pl.all().gather(found["restates"]))
    words = (pl.lit(tables[slot]["name"].gather(known[slot])) for slot in SLOTS)
    return found.select(
        *(tables[slot]["id"].gather(found[slot]).alias(slot) for slot in SLOTS),
        *(tables[slot]["name"].gather(found[slot]).alias(f"{slot}_name") for slot in SLOTS),
        "score",
        "probability",
        kind=pl.when(pl.col("restates").is_not_null()).then(pl.lit("restatement")).otherwise("kind"),
        restates=pl.format("{} -[{}]-> {}", *words),
        evidence=explain(run, _triples(found)),
    )
