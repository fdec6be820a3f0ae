"""Facts from new documents, read with a trained run."""

import logging
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from kbzoo.src.ingest.corpus import survey
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.ingest.readers.files import check_encoding
from kbzoo.src.ingest.text.stage import TextOptions, read_text
from kbzoo.src.ingest.text.stance import DENIES, STATES
from kbzoo.src.ingest.vocabulary import number, rows_in, with_ids
from kbzoo.src.zoo.batching import in_batches
from kbzoo.src.zoo.extraction.extractor import from_reader
from kbzoo.src.zoo.extraction.statements import MENTIONS, STATED, is_clear
from kbzoo.src.zoo.extraction.text import Text
from kbzoo.src.zoo.graph import Facts, as_array, as_frame, pair_keys
from kbzoo.src.zoo.queries.explain import as_lists, best_sentences, with_pages
from kbzoo.src.zoo.queries.names import with_ids_and_names
from kbzoo.src.zoo.queries.score import as_columns
from kbzoo.src.zoo.ranking.features.domains import OPEN
from kbzoo.src.zoo.ranking.features.source import Observations
from kbzoo.src.zoo.ranking.featurizer import Featurizer
from kbzoo.src.zoo.ranking.pipeline import Pipeline
from kbzoo.src.zoo.reading.text_tables import TextTables
from kbzoo.src.zoo.review.new_entities import new_ends, rejected_new
from kbzoo.src.zoo.run import Run, RunLike, entity_types, open_run

log = logging.getLogger("kbzoo")
# A query that has an answer can have no other if its chance of one is below this. It is stricter for subjects,
# since in a small KB few objects recur, whatever the relation.
FUNCTIONAL = {"subject": 0.1, "object": 0.03}


class Documents(NamedTuple):
    """New documents. Entities are numbered as the run's `all_entities`, and then come those new to it."""

    text: Text
    tables: TextTables
    entities: pl.DataFrame  # `id` and `name`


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
    reader, sentences = run.extractor.reader, read.tables.sentences
    by_reader = from_reader(reader.read(read.tables), sentences) if reader else None
    statements = run.extractor.extract(read.text, by_reader)
    if not new_entities:
        statements = statements.filter(pl.max_horizontal("subject", "object") < run.sizes.entities)

    stated = statements.drop_nulls("sentence").filter(is_clear(threshold), pl.col("stance") != DENIES)
    facts = stated.group_by(SLOTS).agg(
        strength=pl.max("confidence"), plain=(pl.col("stance") == STATES).any()
    )
    for rejected in (run.pipeline.false, rejected_new(run, read.entities)):
        facts = facts.filter(~rejected.contains(as_array(facts)))
    facts = facts.hstack(as_columns(_reading(run, read, statements).score_all(as_array(facts))))
    facts = _against_kb(run.pipeline, facts).filter(pl.col("known") | pl.col("in_domain") | (not check_sorts))
    kind = pl.when("known").then(pl.lit("known")).when("conflict").then(pl.lit("conflict"))
    facts = facts.with_columns(kind=kind.when("plain").then(pl.lit("stated")).otherwise(pl.lit("hedged")))

    occurrences = read.text.occurrences.filter(confidence=1).drop("confidence")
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
    return facts.select(
        *with_ids_and_names(facts, read.entities, run.relations),
        "probability",
        "strength",
        "kind",
        new=new_ends(facts, run.sizes.entities),
        evidence=as_lists(
            [
                best_sentences(
                    rows, with_pages(sentences.lazy(), read.tables.passages.lazy()), read.text.paths
                )
            ],
            len(facts),
        ),
    )


def read_documents(run: Run, documents: Sequence[str | Path], options: TextOptions) -> Documents:
    files = survey([Path(source) for source in documents], {}).documents
    if not files:
        raise KbzooError("found no documents: name files such as .txt, .md, .pdf or .jsonl, or their folder")
    train = with_ids(as_frame(run.graph.facts), run.entities["id"], run.relations["id"])
    with tempfile.TemporaryDirectory() as scratch:
        read = read_text(files, run.entities, train, Path(scratch), options)
        found = read.occurrences.collect()
        entities = pl.concat(table.select("id", "name") for table in (run.all_entities, read.new_entities))
        entities = entities.unique("id", keep="first", maintain_order=True)
        passages, sentences, mentions = pl.collect_all(read.numbered(entities["id"]).values())
    paths = found["path"].unique().sort()
    ends = (number(slot, entities["id"]) for slot in ("subject", "object"))
    occurrences = found.with_columns(*ends, relation=number("path", paths)).drop("path")
    tables = TextTables(
        passages, sentences, mentions, occurrences, paths, entities["id"], len(entities) - run.sizes.entities
    )
    return Documents(Text(paths, occurrences, run.sizes.entities), tables, entities)


def _reading(run: Run, read: Documents, statements: pl.DataFrame) -> Pipeline:
    """The pipeline as it would be with these documents and statements among its own."""
    assert run.extractor and run.statements is not None
    own, featurizer = run.extractor.text, run.pipeline.featurizer
    paths = pl.concat([own.paths, read.text.paths]).unique(maintain_order=True)
    renumbered = pl.lit(rows_in(read.text.paths, paths), pl.Int32)
    added = read.text.occurrences.with_columns(relation=renumbered.gather("relation"))
    text = Text(paths, pl.concat([own.occurrences, added], how="diagonal"), own.entity_count)
    stored = run.statements.collect()
    statements = _worded(statements, read.tables.sentences["text"]).join(
        _worded(stored, run.dataset.column("sentences", "text")), [*SLOTS, "by_reader", "text"], "anti"
    )
    statements = statements.drop("text").with_columns(path=renumbered.gather("path"), passage=None)
    statements = pl.concat([stored, statements], how="vertical_relaxed")
    types = entity_types(run.dataset, run.graph)
    types = types.extend_constant("", len(read.entities) - len(types))
    mentions = pl.concat(
        table.select("entity", "type") for table in (run.dataset.table("mentions"), read.tables.mentions)
    )
    observations = Observations(run.settings, run.entities, types, text, statements, mentions)
    sources = {
        name: type(source)(run.graph, source.fit(run.graph, observations) or {})
        if source.knows_new_entities
        else source
        for name, source in featurizer.sources.items()
    }
    return replace(run.pipeline, featurizer=Featurizer(featurizer.model, run.graph, sources))


def _worded(statements: pl.DataFrame, sentences: pl.Series) -> pl.DataFrame:
    """With the `text` of each one's sentence, by which one that the run has already read is known."""
    return statements.with_columns(text=sentences.gather(statements["sentence"]))


def _against_kb(pipeline: Pipeline, facts: pl.DataFrame) -> pl.DataFrame:
    """Adds whether both entities are `in_domain`, and whether the KB has a `conflict`ing answer."""
    domains = pipeline.featurizer.domains
    relation = facts["relation"].to_numpy()
    in_domain = pipeline.featurizer.types.allows(Facts(*as_array(facts).T)).numpy()
    conflict = np.zeros(len(facts), bool)
    for slot, asked in (("subject", relation), ("object", pipeline.graph.inverse(relation))):
        queries = np.stack([facts[slot].to_numpy(), asked], axis=1)
        chance, count = in_batches(
            lambda e, r: domains.chance(e, r, pipeline.held_out.answers.counts(e, r)), queries, 2**18
        )
        another = domains.arrays["one_more"][asked, np.minimum(count, 1)]
        in_domain &= (count > 0) | (chance >= OPEN)
        conflict |= (count > 0) & (another < FUNCTIONAL[slot])
    return facts.with_columns(in_domain=in_domain, conflict=conflict)
