"""Facts from new documents, read with a trained run."""

import logging
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from kbzoo.src.ingest.corpus import survey
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.ingest.readers.files import check_encoding
from kbzoo.src.ingest.text.stage import TextOptions, read_text
from kbzoo.src.ingest.vocabulary import number, with_ids
from kbzoo.src.zoo.batching import in_batches
from kbzoo.src.zoo.extraction.statements import DENIES, MENTIONS, STATED, STATES, is_clear
from kbzoo.src.zoo.extraction.text import Text
from kbzoo.src.zoo.graph import as_array, as_frame, pair_keys
from kbzoo.src.zoo.queries.explain import as_lists, best_sentences
from kbzoo.src.zoo.queries.score import as_columns
from kbzoo.src.zoo.ranking.features.domains import OPEN
from kbzoo.src.zoo.ranking.features.sentences import Sentences
from kbzoo.src.zoo.ranking.featurizer import Featurizer
from kbzoo.src.zoo.ranking.pipeline import Pipeline
from kbzoo.src.zoo.run import Run, RunLike, open_run

log = logging.getLogger("kbzoo")
# A query that has an answer can have no other if its chance of one is below this. It is stricter for subjects,
# since in a small KB few objects recur, whatever the relation.
FUNCTIONAL = {"subject": 0.1, "object": 0.03}


class Documents(NamedTuple):
    """New documents, and the run's own occurrences of the same pairs, which have no sentence here."""

    text: Text
    sentences: pl.LazyFrame
    entities: pl.DataFrame  # the `id` and `name` of the run's entities, then of the new ones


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
    """What documents state: three ids and names, `probability`, `strength`, `kind` and `evidence`.

    `kind` is "stated", "hedged", or "conflict" where the KB has another answer and the relation is
    functional. A sentence that denies a fact gives its pair "no relation".

    Args:
        run: a run, or its folder.
        documents: files, or folders of them.
        threshold: the strength below which a pair of entities has "no relation".
        keep_known: also list the facts that you gave, whose `kind` is "known".
        keep_unrelated: also list the pairs of `kind` "no relation", whose `relation` is null.
        new_entities: also read the entities that the run has never seen, found by NER.
        check_sorts: drop a fact whose known entity is outside the relation's domain or range.
        pipeline, workers, encoding: as for `ingest`. The pipeline defaults to the one that built the dataset.
    """
    check_encoding(encoding)
    run = open_run(run)
    if run.extractor is None:
        raise KbzooError(
            f"{run.folder} was fitted without text, so it cannot read any: fit one with documents"
        )
    pipeline = pipeline or run.dataset.summary.get("pipeline")
    options = TextOptions(pipeline=pipeline, workers=workers, new_entities=new_entities, encoding=encoding)
    read = read_documents(run, documents, options)
    statements = run.extractor.extract(read.text)

    stated = statements.drop_nulls("sentence").filter(is_clear(threshold), pl.col("stance") != DENIES)
    facts = stated.group_by(SLOTS).agg(
        strength=pl.max("confidence"), plain=(pl.col("stance") == STATES).any()
    )
    facts = facts.filter(~run.pipeline.false.contains(as_array(facts)))
    facts = facts.hstack(as_columns(_reading(run.pipeline, read.text, statements).score_all(as_array(facts))))
    facts = _against_kb(run.pipeline, facts).filter(pl.col("known") | pl.col("in_domain") | (not check_sorts))
    kind = pl.when("known").then(pl.lit("known")).when("conflict").then(pl.lit("conflict"))
    facts = facts.with_columns(kind=kind.when("plain").then(pl.lit("stated")).otherwise(pl.lit("hedged")))

    occurrences = read.text.occurrences.drop_nulls("sentence")
    unrelated = occurrences.filter(~run.given.with_facts(as_array(facts)).links(as_array(occurrences)))
    log.info(
        "Found %d new facts and %d known ones; %d pairs of entities have no relation",
        *((~facts["known"]).sum(), facts["known"].sum(), pair_keys(as_array(unrelated)).n_unique()),
    )
    facts = facts.filter(~pl.col("known") | keep_known)
    if keep_unrelated:
        unrelated = unrelated.with_columns(
            pl.col("stance").replace(STATES, MENTIONS), path="relation", relation=None
        )
        stated = pl.concat([stated, unrelated], how="diagonal_relaxed")
        pairs = unrelated.select(SLOTS).unique().with_columns(kind=pl.lit("no relation"))
        facts = pl.concat([facts, pairs], how="diagonal_relaxed")
    facts = facts.sort(-pl.col("score"), *SLOTS, nulls_last=True).with_row_index("fact")
    rows = stated.join(facts.select("fact", *SLOTS), on=SLOTS, nulls_equal=True)
    tables = dict(zip(SLOTS, (read.entities, run.relations, read.entities), strict=True))
    return facts.select(
        *(tables[slot]["id"].gather(facts[slot]).alias(slot) for slot in SLOTS),
        *(tables[slot]["name"].gather(facts[slot]).alias(f"{slot}_name") for slot in SLOTS),
        "probability",
        "strength",
        "kind",
        evidence=as_lists([best_sentences(rows, read.sentences, read.text.paths)], len(facts)),
    )


def read_documents(run: Run, documents: Sequence[str | Path], options: TextOptions) -> Documents:
    assert run.extractor is not None
    files = survey([Path(source) for source in documents], {}).documents
    if not files:
        raise KbzooError(
            "found no documents: name .txt, .md, .jsonl, .conllu or .spacy files, or their folder"
        )
    train = with_ids(as_frame(run.graph.facts), run.entities["id"], run.relations["id"])
    with tempfile.TemporaryDirectory() as scratch:
        read = read_text(files, run.entities, train, Path(scratch), options)
        found, sentences = read.occurrences.collect(), read.sentences.collect()
    entities = pl.concat(table.select("id", "name") for table in (run.entities, read.new_entities))
    entities = entities.unique("id", keep="first", maintain_order=True)
    found = found.with_columns(number(slot, entities["id"]) for slot in ("subject", "object"))

    own = run.extractor.text
    pairs = run.given.with_facts(as_array(found.with_columns(relation=pl.lit(0, pl.Int32))))
    earlier = own.occurrences.filter(pairs.links(as_array(own.occurrences)))
    earlier = earlier.select("subject", "object", "stance", path=own.paths.gather(earlier["relation"]))
    found = pl.concat([found, earlier], how="diagonal")
    paths = found["path"].unique().sort()
    occurrences = found.with_columns(relation=number("path", paths)).drop("path")
    return Documents(Text(paths, occurrences, len(entities)), sentences.lazy(), entities)


def _reading(pipeline: Pipeline, text: Text, statements: pl.DataFrame) -> Pipeline:
    """The pipeline as it would be with these statements among its own."""
    featurizer = pipeline.featurizer
    sources = {
        **featurizer.sources,
        "sentences": cast(Sentences, featurizer.sources["sentences"]).reading(text, statements),
    }
    return replace(pipeline, featurizer=Featurizer(featurizer.model, featurizer.graph, sources))


def _against_kb(pipeline: Pipeline, facts: pl.DataFrame) -> pl.DataFrame:
    """Adds whether both entities are `in_domain`, and whether the KB has a `conflict`ing answer."""
    domains = pipeline.featurizer.domains
    relation = facts["relation"].to_numpy()
    in_domain, conflict = np.ones(len(facts), bool), np.zeros(len(facts), bool)
    for slot, asked in (("subject", relation), ("object", pipeline.graph.inverse(relation))):
        queries = np.stack([facts[slot].to_numpy(), asked], axis=1)
        chance, count = in_batches(
            lambda e, r: domains.chance(e, r, pipeline.held_out.answers.counts(e, r)), queries, 2**18
        )
        another = domains.arrays["one_more"][asked, np.minimum(count, 1)]
        in_domain &= (count > 0) | (chance >= OPEN)
        conflict |= (count > 0) & (another < FUNCTIONAL[slot])
    return facts.with_columns(in_domain=in_domain, conflict=conflict)
