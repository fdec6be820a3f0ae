"""Files to dataset."""

import logging
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import polars as pl

from kbzoo.src.ingest import parts, storage, text_graph
from kbzoo.src.ingest.corpus import survey
from kbzoo.src.ingest.coverage import coverage, why_nothing_links
from kbzoo.src.ingest.dataset import SPLITS, Dataset, write_tables
from kbzoo.src.ingest.duplicates import find_duplicates
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.inputs import Inputs, read_inputs
from kbzoo.src.ingest.readers.files import check_encoding
from kbzoo.src.ingest.text_tables import entities_in, number_text
from kbzoo.src.ingest.vocabulary import sorted_ids, with_names

if TYPE_CHECKING:
    import pandas as pd

    from kbzoo.src.ingest.text.stage import TextTables

logger = logging.getLogger("kbzoo")

Table: TypeAlias = "str | Path | pl.DataFrame | pd.DataFrame | None"


def ingest(
    *corpus: str | Path,
    kb: Table = None,
    valid: Table = None,
    test: Table = None,
    names: Table = None,
    paths: str | Path | None = None,
    out: str | Path = "dataset",
    workers: int | None = None,
    encoding: str = "utf-8",
    seed: int = 0,
    pipeline: str | None = None,
    new_entities: bool = False,
    scheduler: str | None = None,
) -> Dataset:
    """Build the dataset `out` from corpus folders and files.

    `kb`, `valid`, `test`, `names` and `paths` take the place of the corpus's files with that role. All but
    `paths` may be polars or pandas data frames. `seed` decides the split. `workers`, `pipeline`,
    `new_entities` and `scheduler` govern how documents are parsed.
    """
    check_encoding(encoding)
    by_role = {"kb": kb, "valid": valid, "test": test, "names": names, "paths": paths and Path(paths)}
    options = {
        role: Path(t) if isinstance(t, str | PathLike) else t for role, t in by_role.items() if t is not None
    }
    if not corpus and not options:
        raise KbzooError("nothing to ingest: name a corpus folder, or facts with --kb")
    files = {role: table if isinstance(table, Path) else None for role, table in options.items()}
    found = survey([Path(source) for source in corpus], files)
    out = Path(out)
    with (
        storage.staged(out, "dataset") as stage,
        storage.scratch(out.resolve().parent) as scratch,
    ):
        inputs = read_inputs(found, options, scratch, encoding)
        given = parts.arrange(inputs.facts, seed)
        # The true facts now exist as numbers, and their text is most of the memory in use.
        inputs.facts = {role: rows for role, rows in inputs.facts.items() if role not in ("kb", *SPLITS)}
        if given.entities.is_empty() and not found.documents and inputs.paths is None:
            raise KbzooError(
                "found no facts and no documents. Facts go in a file named kb or train, such as kb.tsv, "
                "or come with --kb; documents are .txt, .md or .jsonl files"
            )
        new_entities = new_entities or given.entities.is_empty()
        ids = given.entities
        if new_entities and inputs.paths is not None:
            ids = sorted_ids([ids, *entities_in(inputs.paths)])
        entities = _name_entities(ids, inputs)
        read = None
        if found.documents:
            from kbzoo.src.ingest.text.stage import TextOptions, read_text

            settings = TextOptions(
                pipeline=pipeline,
                workers=workers,
                new_entities=new_entities,
                encoding=encoding,
                scheduler=scheduler,
            )
            read = read_text(found.documents, entities, given.certain_pairs(), scratch, settings)
        tables, summary = _assemble(inputs, given, entities, read, seed)
        if pipeline and Path(pipeline).is_dir():  # later commands may run from another folder
            pipeline = str(Path(pipeline).resolve())
        write_tables(stage, tables, {**summary, "pipeline": pipeline})
    return Dataset(out)


def _name_entities(ids: pl.Series, inputs: Inputs) -> pl.DataFrame:
    listed = inputs.names_for("names")
    if listed.height and ids.len() and not listed["id"].is_in(ids.implode()).any():
        swapped = listed["name"].is_in(ids.implode()).any()
        logger.warning(
            "None of the names belongs to an entity: they have ids such as %r, and the facts such as %r%s",
            *(listed["id"][0], ids[0], ". The columns seem swapped: the id comes first" if swapped else ""),
        )
    return with_names(ids, inputs.names_for("names", "labels"))


def _with_text_entities(entities: pl.DataFrame, read: "TextTables | None") -> pl.DataFrame:
    if read is None:
        return entities.with_columns(description=pl.lit(""))
    new = read.new_entities.select(entities.columns).cast(entities.schema).join(entities, on="id", how="anti")
    described = pl.concat([entities, new]).join(read.descriptions, on="id", how="left")
    return described.with_columns(pl.col("description").fill_null("")).sort("id")


def _assemble(
    inputs: Inputs, given: parts.GivenFacts, named: pl.DataFrame, read: "TextTables | None", seed: int
) -> tuple[dict[str, pl.DataFrame | pl.LazyFrame], dict[str, Any]]:
    """The dataset's tables and its summary."""
    entities = _with_text_entities(named, read)
    ids, from_text = entities["id"], given.entities.is_empty()
    text = number_text(read.occurrences if read else None, inputs.paths, ids)
    text_report = read.report if read else {"documents": 0}
    if read and text.triples.is_empty():
        cause = why_nothing_links(entities, text_report["documents"], text_report["entities_found"])
        if from_text:
            raise KbzooError(f"there are no facts, and the documents yield none: {cause}")
        logger.warning("Nothing in the documents links two entities: %s", cause)
        text_report = {**text_report, "unlinked_reason": cause}
    if not from_text:
        relation_ids = given.relations
        splits, unsplit_reason = parts.finish_split(given, ids, text.mentions(len(ids)))
    elif text.triples.is_empty():
        raise KbzooError("there are no facts, and the ready-made paths are empty")
    else:
        relation_ids, splits, text, unsplit_reason = text_graph.facts_from_text(text, ids, seed)
    if unsplit_reason:
        logger.warning("No facts were held out to measure a fit by, because %s", unsplit_reason)
    # A names file may name relations too, unless their ids are also entities', as small numbers are.
    shared = inputs.names_for("names").filter(~pl.col("id").is_in(ids.implode()))
    relation_names = pl.concat([inputs.names_for("relation_names"), shared, inputs.names_for("labels")])
    relations = with_names(relation_ids, relation_names)
    false = parts.false_facts(inputs.facts, splits, ids, relation_ids)

    tables: dict[str, pl.DataFrame | pl.LazyFrame] = {
        "entities": entities,
        "relations": relations,
        **splits,
        **false,
        "paths": text.paths.to_frame(),
        "text": text.triples,
        "occurrences": text.occurrences,
        **(read.numbered(ids) if read else {}),
    }
    summary = {
        **text_report,
        "entities": entities.height,
        "relations": relations.height,
        "triples": {part: splits[part].height for part in SPLITS},
        "text_triples": text.triples.height,
        "paths": len(text.paths),
        **coverage(text, splits["train"], len(ids)),
        "false_facts": {role: rows.height for role, rows in false.items()},
        "seed": seed,
        "facts_from_text": from_text,
        "unsplit_reason": unsplit_reason,
        **given.report,
        "unseen": parts.count_unseen(splits, text.mentions(len(ids)), relations.height),
        "mirrored": parts.count_mirrored(splits),
        "twins": find_duplicates(entities, relations.clear() if from_text else relations, splits["train"]),
        **inputs.report,
    }
    return tables, summary
