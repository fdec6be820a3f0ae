"""Facts from new documents, read with a trained run."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from kbzoo.src.ingest.corpus import survey
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.files import check_encoding
from kbzoo.src.ingest.text.stage import TextOptions, read_text
from kbzoo.src.ingest.vocabulary import with_ids
from kbzoo.src.zoo.asking.explain import EVIDENCE, MENTIONS, SENTENCES, STATES
from kbzoo.src.zoo.asking.questions import SLOTS
from kbzoo.src.zoo.asking.statements import STATED, numbered, oriented, strengths, uses_text
from kbzoo.src.zoo.curation.gaps import Gaps
from kbzoo.src.zoo.doubt import DENIES, HEDGES, doubts
from kbzoo.src.zoo.run import Run, RunLike, open_run

log = logging.getLogger("kbzoo")
UNSUITED = 0.5  # of `Gaps.suits`


def extract(
    run: RunLike,
    *documents: str | Path,
    threshold: float = STATED,
    keep_known: bool = False,
    keep_unrelated: bool = False,
    new_entities: bool = True,
    check_sorts: bool = True,
    pipeline: str | None = None,
    workers: int | None = None,
    encoding: str = "utf-8",
) -> pl.DataFrame:
    """What files or folders of documents state: three ids and names, `strength`, `kind` and `evidence`.

    `kind` is "stated", "hedged", or "conflict" where the KB has another answer and the relation clearly has
    one. A sentence that denies a fact gives its pair "no relation".

    Args:
        threshold: the strength below which a pair of entities has "no relation".
        keep_known: also list the facts that the user gave, whose `kind` is "known".
        keep_unrelated: also list the pairs of `kind` "no relation", whose `relation` is null.
        new_entities: also read the entities that the run has never seen, found by NER.
        check_sorts: drop a fact whose known entity is of a sort that the relation never has.
    """
    check_encoding(encoding)
    run = open_run(run)
    if not uses_text(run):
        raise KbzooError(
            f"{run.folder} was fitted without text, so it cannot read any: fit one with documents"
        )
    pipeline = pipeline or run.dataset.summary.get("pipeline")
    options = TextOptions(pipeline=pipeline, workers=workers, new_entities=new_entities, encoding=encoding)
    mentions, names = read_mentions(run, documents, options)

    said = strengths(run, mentions["path"].unique().sort())
    mentions = mentions.with_columns(stance=doubts(mentions))
    stated = mentions.with_columns(pl.col("stance").fill_null(STATES)).filter(pl.col("stance") != DENIES)
    stated = oriented(
        stated.join(said.filter(pl.col("strength") >= threshold), on="path"), run.sizes.relations
    )
    stated = _against_kb(run, stated).filter(pl.col("suited") | (not check_sorts))
    stated = stated.with_columns(run.relations["id"].gather(stated["relation"]).alias("relation"))
    unrelated = mentions.with_columns(pair=_pair()).join(stated.select(pair=_pair()), on="pair", how="anti")
    unrelated = unrelated.with_columns(
        pl.col("stance").fill_null(MENTIONS),
        relation=pl.lit(None, pl.String),
        strength=pl.lit(None, pl.Float64),
    )

    facts = _with_evidence(stated).join(_by_id(run, "rejected"), on=SLOTS, how="anti")
    facts = facts.join(_by_id(run, "valid_negatives", "test_negatives"), on=SLOTS, how="anti")
    known = _by_id(run, "train", "valid", "test").with_columns(kind=pl.lit("known"))
    settled = stated.filter("settled").select(*SLOTS, conflict=pl.lit("conflict")).unique()
    facts = facts.join(known, on=SLOTS, how="left").join(settled, on=SLOTS, how="left")
    hedged = pl.when(pl.col("evidence").list.first().struct["stance"] == HEDGES).then(pl.lit("hedged"))
    facts = facts.with_columns(kind=pl.coalesce("kind", "conflict", hedged, pl.lit("stated"))).drop(
        "conflict"
    )
    new = facts.filter(pl.col("kind") != "known")
    log.info(
        "Found %d new facts and %d known ones; %d pairs of entities have no relation",
        *(len(new), len(facts) - len(new), unrelated["pair"].n_unique()),
    )
    parts = [facts if keep_known else new]
    if keep_unrelated:
        parts.append(_with_evidence(unrelated).with_columns(kind=pl.lit("no relation")))
    rows = pl.concat(parts).sort(-pl.col("strength"), *SLOTS, nulls_last=True)
    tables = dict(zip(SLOTS, (names, run.relations, names), strict=True))
    named = {
        f"{slot}_name": pl.col(slot).replace(table["id"], table["name"]) for slot, table in tables.items()
    }
    return rows.with_columns(**named).select(*SLOTS, *named, "strength", "kind", "evidence")


def read_mentions(
    run: Run, documents: Sequence[str | Path], options: TextOptions
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each pair of mentions with its path and sentence, and the `id` and `name` of old and new entities."""
    files = survey([Path(source) for source in documents], {}).documents
    if not files:
        raise KbzooError(
            "found no documents: name .txt, .md, .jsonl, .conllu or .spacy files, or their folder"
        )
    with tempfile.TemporaryDirectory() as scratch:
        read = read_text(files, run.entities, _by_id(run, "train"), Path(scratch), options)
        sentences = read.sentences.with_row_index("sentence").cast({"sentence": pl.Int32})
        mentions = read.occurrences.join(sentences, on="sentence").collect()
    names = pl.concat(table.select("id", "name") for table in (run.entities, read.new_entities))
    return mentions, names.unique("id", keep="first")


def _against_kb(run: Run, facts: pl.DataFrame) -> pl.DataFrame:
    """Adds whether the known entities are `suited` to the relation, and if one's only answer is `settled`."""
    gaps = Gaps(run.given, run.sizes.entities, run.sizes.relations)
    suited, settled = np.ones(len(facts), bool), np.zeros(len(facts), bool)
    for slot, offset in (("subject", 0), ("object", run.sizes.relations)):
        rows = facts[slot].replace_strict(run.entities["id"], np.arange(run.sizes.entities), default=-1)
        known = (rows >= 0).to_numpy()
        questions = rows.to_numpy()[known], facts["relation"].to_numpy()[known] + offset
        suited[known] &= gaps.suits(*questions) >= UNSUITED
        settled[known] |= gaps.is_settled(*questions)
    return facts.with_columns(suited=suited, settled=settled)


def _by_id(run: Run, *parts: str) -> pl.DataFrame:
    facts = pl.concat(numbered(run.dataset.triples(part)) for part in parts)
    return with_ids(facts, run.entities["id"], run.relations["id"])


def _pair() -> pl.Expr:
    return pl.struct(low=pl.min_horizontal("subject", "object"), high=pl.max_horizontal("subject", "object"))


def _with_evidence(mentions: pl.DataFrame) -> pl.DataFrame:
    """One row for each fact, with its strongest sentences, the plain ones first."""
    mentions = mentions.with_columns(kind=pl.lit("sentence"), steps=pl.lit(None, pl.Int32))
    mentions = mentions.sort(
        pl.col("stance") != STATES, -pl.col("strength"), "sentence", "path", "subject_start", "object_start"
    )
    mentions = mentions.unique([*SLOTS, "sentence"], keep="first", maintain_order=True)
    return mentions.group_by(SLOTS).agg(pl.first("strength"), evidence=pl.struct(*EVIDENCE).head(SENTENCES))
