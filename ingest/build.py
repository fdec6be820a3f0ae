"""Files to dataset."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from kbzoo.src.ingest import curation, parts, storage, text_graph
from kbzoo.src.ingest.corpus import survey
from kbzoo.src.ingest.coverage import coverage, why_nothing_links
from kbzoo.src.ingest.dataset import SCHEMAS, SPLITS, Dataset, write_tables
from kbzoo.src.ingest.duplicates import find_duplicates
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.inputs import Inputs, read_inputs
from kbzoo.src.ingest.path_syntax import PATH_PATTERN
from kbzoo.src.ingest.readers.document_tables import table_documents
from kbzoo.src.ingest.readers.files import check_encoding
from kbzoo.src.ingest.readers.settings import parse_columns
from kbzoo.src.ingest.text_tables import entities_in, number_text
from kbzoo.src.ingest.vocabulary import sorted_ids, with_names, with_types_and_descriptions

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from kbzoo.src.ingest.text.stage import ParsedText

logger = logging.getLogger("kbzoo")

type Table = str | Path | pl.DataFrame | pd.DataFrame | np.ndarray | Iterable[Sequence[Any]] | None


def ingest(
    *corpus: str | Path,
    kb: Table = None,
    valid: Table = None,
    test: Table = None,
    names: Table = None,
    paths: str | Path | None = None,
    documents: str | Iterable[str] | pl.DataFrame | pd.DataFrame | None = None,
    columns: str | Mapping[str, str | int] | None = None,
    out: str | Path = "dataset",
    workers: int | None = None,
    encoding: str = "utf-8",
    seed: int = 0,
    pipeline: str | None = None,
    new_entities: bool = False,
    scheduler: str | None = None,
) -> Dataset:
    """Build a dataset from facts, names and documents, and return it.

    A table is a file, a polars or pandas frame, a numpy array or a list of tuples. One that is given here
    takes the place of the corpus's own files with that role.

    Args:
        corpus: folders and files. A file's stem, such as `kb` or `names`, gives its role.
        kb: a table of subject, relation and object, to be split into train, valid and test.
        valid: a table of facts to validate on.
        test: a table of facts to test on.
        names: a table of id and name. An id's first name is its label, and the rest are aliases.
        paths: a file of ready-made textual relations: subject, path, object and count.
        documents: more documents: a text, several texts, or a frame with a `text` column and perhaps
            `id`, `title` and `entity`. Files of documents go in `corpus`.
        columns: the columns of the facts or the names, by heading or by number from 1, as in
            `"subject=x_id,object=y_id"` or `{"subject": 1, "object": 2, "relation": 3}`.
        out: the folder to write.
        workers: the number of parsing processes, by default one for each core.
        encoding: the encoding of the files that are not Unicode. By default it is detected.
        seed: decides which facts are held out.
        pipeline: a spaCy pipeline, by name or folder. The default is `en_core_web_sm`.
        new_entities: make the names that only the documents or the paths know entities, and train on them.
        scheduler: the address of a Dask scheduler, to parse on its cluster.
    """
    check_encoding(encoding)
    by_role = {"kb": kb, "valid": valid, "test": test, "names": names, "paths": paths and Path(paths)}
    options = {
        role: Path(t) if isinstance(t, str | PathLike) else t for role, t in by_role.items() if t is not None
    }
    if not corpus and not options and documents is None:
        raise KbzooError("nothing to ingest: name a corpus folder, or facts with --kb")
    files = {role: table if isinstance(table, Path) else None for role, table in options.items()}
    found = survey([Path(source) for source in corpus], files)
    out = Path(out)
    with (
        storage.staged(out, "dataset") as stage,
        storage.scratch(out.resolve().parent) as scratch,
    ):
        inputs = read_inputs(found, options, scratch, encoding, parse_columns(columns))
        if documents is not None:
            found.documents.append((_saved(documents, scratch / "documents.parquet"), "documents"))
        merged = curation.merge(inputs)
        curation.apply_verdicts(inputs)
        given = parts.arrange(inputs.facts, seed, _listed_relations(inputs))
        # The true facts now exist as numbers, and their text is most of the memory in use.
        inputs.facts = {role: rows for role, rows in inputs.facts.items() if role not in ("kb", *SPLITS)}
        if given.entities.is_empty() and not found.documents and inputs.paths is None:
            raise KbzooError(
                "found no facts and no documents. Facts go in a file named kb or train, such as kb.tsv, "
                "or come with --kb; documents are .txt, .md or .jsonl files"
            )
        new_entities = new_entities or given.entities.is_empty()
        ids = _entity_ids(given, inputs)
        if new_entities and inputs.paths is not None:
            ids = sorted_ids([ids, *entities_in(inputs.paths)])
        entities = with_names(ids, inputs.values_of("name", "names", "labels"))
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
            read = read_text(found.documents, entities, given.certain_pairs(), scratch, settings, merged)
            read = curation.without_links(read, inputs.wrong_links)
        tables, summary = _assemble(inputs, given, entities, read, seed, new_entities)
        if pipeline and Path(pipeline).is_dir():  # later commands may run from another folder
            pipeline = str(Path(pipeline).resolve())
        folders = (str(Path(source).resolve()) for source in corpus if Path(source).is_dir())
        write_tables(stage, tables, {**summary, "pipeline": pipeline, "corpus": next(folders, None)})
    return Dataset(out)


def _saved(documents: Any, file: Path) -> Path:
    """Write documents that are in memory to `file`, as Parquet."""
    if not hasattr(documents, "columns"):
        texts = (
            list(documents)
            if isinstance(documents, Iterable) and not isinstance(documents, str | Mapping)
            else [documents]
        )
        # `os.path`, because pathlib raises an error for a text that is too long to be a file's name.
        if any(not isinstance(text, str) or os.path.isfile(text) for text in texts):  # noqa: PTH113
            raise KbzooError(
                "documents takes texts, or a frame with a text column. Files go first: ingest(FILE)"
            )
        documents = pl.DataFrame({"text": texts}, {"text": pl.String})
    rows = [(d.id, d.text, d.title, d.entity) for d in table_documents(documents, "documents")]
    pl.DataFrame(
        rows, dict.fromkeys(("id", "text", "title", "entity"), pl.String), orient="row"
    ).write_parquet(file)
    return file


def _listed_relations(inputs: Inputs) -> list[str]:
    """The ids in `relation_names`, but for paths, which are relations only where the text has them."""
    ids = inputs.values_of("name", "relation_names")["id"]
    return ids.filter(~ids.str.contains(PATH_PATTERN)).to_list()


def _entity_ids(given: parts.GivenFacts, inputs: Inputs) -> pl.Series:
    """The entities of the facts, and all that have a name or a description and are not relations."""
    ids = given.entities
    listed = inputs.values_of("name", "names")
    described = inputs.values_of("description", "names").select("id")
    if listed.height and ids.len() and not listed["id"].is_in(ids.implode()).any():
        example = f"they have ids such as {listed['id'][0]!r}, and the facts such as {ids[0]!r}"
        if listed["name"].is_in(ids.implode()).any():
            raise KbzooError(
                f"the columns of the names seem swapped: {example}. "
                "Put the id first, or give --columns id=2,name=1"
            )
        logger.warning("None of the names belongs to an entity: %s", example)
    is_relation = pl.col("id").is_in(given.relations.implode()) | pl.col("id").str.contains(PATH_PATTERN)
    return sorted_ids([ids, *(rows.filter(~is_relation)["id"] for rows in (listed, described))])


def _all_entities(
    entities: pl.DataFrame, added: pl.DataFrame, inputs: Inputs, read: ParsedText | None
) -> pl.DataFrame:
    """With the `added` ones, types and descriptions. The user's description comes before a document's."""
    descriptions = inputs.values_of("description", "names", "labels")
    if read:
        entities = pl.concat([entities, added.select(entities.columns).cast(entities.schema)]).sort("id")
        descriptions = pl.concat([descriptions, read.descriptions])
    return with_types_and_descriptions(
        entities, inputs.values_of("type", "types", "names", "labels"), descriptions
    )


def _assemble(
    inputs: Inputs,
    given: parts.GivenFacts,
    named: pl.DataFrame,
    read: ParsedText | None,
    seed: int,
    adds_new: bool,
) -> tuple[dict[str, pl.DataFrame | pl.LazyFrame], dict[str, Any]]:
    """The dataset's tables and its summary. With `adds_new`, the text's new names join the entities."""
    new = read.new_entities if read else pl.DataFrame(schema=SCHEMAS["new_entities"])
    joins = ~new["is_value"] & adds_new
    entities = _all_entities(named, new.filter(joins), inputs, read)
    new = new.filter(~joins)
    ids = entities["id"]
    from_text = given.relations.is_empty()
    text = number_text(read.occurrences if read else None, inputs.paths, ids, new["id"])
    added = len(ids) - len(named)
    text_report: dict[str, Any] = {"documents": 0}
    if read:
        text_report = {
            **read.report,
            "new_entities": added,
            "entities_found": read.report["entities_found"] + added,
        }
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
    if given.entities.is_empty() and not from_text:
        unsplit_reason = "there are no facts, only names of relations"
    if unsplit_reason:
        logger.warning("No facts were held out to measure a fit by, because %s", unsplit_reason)
    # A names file may name relations too, unless their ids are also entities', as small numbers are.
    shared = inputs.values_of("name", "names").filter(~pl.col("id").is_in(ids.implode()))
    relation_names = pl.concat(
        [inputs.values_of("name", "relation_names"), shared, inputs.values_of("name", "labels")]
    )
    relations = with_names(relation_ids, relation_names)
    false = parts.false_facts(inputs.facts, splits, ids, relation_ids)

    tables: dict[str, pl.DataFrame | pl.LazyFrame] = {
        "entities": entities,
        "new_entities": new,
        "relations": relations,
        **splits,
        **false,
        "paths": text.paths.to_frame(),
        "text": text.triples,
        "occurrences": text.occurrences,
        **(read.numbered(pl.concat([ids, new["id"]])) if read else {}),
    }
    summary = {
        **text_report,
        "entities": entities.height,
        "relations": relations.height,
        "triples": {part: splits[part].height for part in SPLITS},
        "text_triples": text.triples.height,
        "paths": text.triples["relation"].n_unique(),
        **coverage(text, splits["train"], len(ids)),
        "false_facts": {role: rows.height for role, rows in false.items() if role != "rejected_ids"},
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
