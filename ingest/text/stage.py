"""Documents to tables of textual relations."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl
from tqdm import tqdm

from kbzoo.src.ingest.dataset import SCHEMAS
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.documents import read_documents
from kbzoo.src.ingest.text.new_entities import PROVISIONAL, provisional_id, settle
from kbzoo.src.ingest.text.records import Passage
from kbzoo.src.ingest.text.sentences import passages
from kbzoo.src.ingest.text.shard import Shard, ShardReader, Tally
from kbzoo.src.ingest.text.titles import Titles
from kbzoo.src.ingest.text.workers import read_shards
from kbzoo.src.ingest.vocabulary import number

SHARD_CHARACTERS = 60_000
DESCRIPTION_CHARACTERS = 1_000
_FILE_ROWS = 100_000
_REPORTED_NAMES = 10
_CUTS = ("long_sentences", "distant_pairs", "long_paths", "shortened_paths")
# The dataset's text tables, with ids for entities and with each path written out.
_TABLES = {
    table: {
        "path" if column == "relation" else column: (
            pl.String if column in ("subject", "relation", "object", "entity") else dtype
        )
        for column, dtype in SCHEMAS[table].items()
    }
    for table in ("passages", "sentences", "mentions", "occurrences")
}

logger = logging.getLogger("kbzoo")


@dataclass(frozen=True)
class TextOptions:
    """`pipeline` is a spaCy package or folder, `workers` defaults to all cores, `scheduler` is Dask's."""

    pipeline: str | None = None
    workers: int | None = None
    new_entities: bool = False
    encoding: str = "utf-8"
    scheduler: str | None = None


@dataclass(frozen=True)
class TextTables:
    """Entities are given by id. The lazy tables read files in the scratch folder."""

    passages: pl.LazyFrame
    sentences: pl.LazyFrame
    mentions: pl.LazyFrame
    occurrences: pl.LazyFrame
    descriptions: pl.DataFrame
    new_entities: pl.DataFrame
    report: dict[str, Any]

    def numbered(self, ids: pl.Series) -> dict[str, pl.LazyFrame]:
        """The dataset's passages, sentences and mentions, with each entity as its position in `ids`."""
        entity = number("entity", ids)
        passages, mentions = self.passages.with_columns(entity), self.mentions.with_columns(entity)
        return {"passages": passages, "sentences": self.sentences, "mentions": mentions}


def read_text(
    files: Sequence[tuple[Path, str]],
    entities: pl.DataFrame,
    train: pl.DataFrame,
    scratch: Path,
    options: TextOptions,
) -> TextTables:
    """Link, parse and relate the documents in `files`, each given with its name in the corpus.

    `entities` has id, name and aliases. The subjects and objects of `train` settle ambiguous names.
    """
    if options.workers is not None and options.workers < 1:
        raise KbzooError("--workers must be at least 1")
    reader = _shard_reader(entities, train, options)
    corpus = _Corpus(set(reader.ids), Titles(reader.ids, reader.names), options)
    tally, writer = Tally(), _Writer(scratch)
    with tqdm(desc="Reading text", unit=" sentences", disable=None, leave=False, delay=1) as bar:
        for shard in read_shards(reader, corpus.shards(files), options.workers, options.scheduler):
            writer.add(shard)
            tally.add(shard.tally)
            bar.update(shard.tally.counts["sentences"])
    tables = writer.finish()
    logger.debug("Parsed %d of %d sentences", tally.counts["sentences_parsed"], tally.counts["sentences"])
    new_entities = pl.DataFrame(schema=SCHEMAS["relations"])
    if options.new_entities:
        tables, new_entities = _with_new_entities(tables, tally, corpus)
    descriptions = pl.DataFrame(
        sorted(corpus.descriptions.items()), {"id": pl.String, "description": pl.String}, orient="row"
    )
    report = _report(corpus, tally, len(new_entities))
    if corpus.unknown and not options.new_entities:
        logger.warning(
            "Passed over %d ids in the documents that the KB lacks, such as %r. --new-entities adds them.",
            len(corpus.unknown),
            min(corpus.unknown),
        )
    return TextTables(**tables, descriptions=descriptions, new_entities=new_entities, report=report)


def _shard_reader(entities: pl.DataFrame, train: pl.DataFrame, options: TextOptions) -> ShardReader:
    ids = entities["id"].to_list()
    names = [[name, *(aliases or ())] for name, aliases in entities.select("name", "aliases").iter_rows()]
    ends = (number(slot, entities["id"]) for slot in ("subject", "object"))
    pairs = train.select(ends).drop_nulls().to_numpy().reshape(-1, 2)
    return ShardReader(ids, names, pairs, options.pipeline, options.new_entities)


class _Corpus:
    """Cuts the documents into shards, whose bounds depend on the text alone, and notes what passes."""

    def __init__(self, known: set[str], titles: Titles, options: TextOptions) -> None:
        self.known = known
        self.unknown: set[str] = set()
        self.documents = self.titled = 0
        self.descriptions: dict[str, str] = {}
        self.cuts: Counter[str] = Counter()
        self._titles = titles
        self._options = options

    def shards(self, files: Sequence[tuple[Path, str]]) -> Iterator[list[Passage]]:
        shard, size = [], 0
        for file, name in files:
            for document in read_documents(file, name, self._options.encoding):
                self.documents += 1
                if document.title and (entity := self._titles.entity(document.title)):
                    document = replace(document, entity=entity)
                    self.titled += 1
                for passage in passages(document, self.cuts):
                    shard.append(self._checked(passage))
                    self._describe(shard[-1])
                    size += sum(len(sentence.text) for sentence in passage.sentences)
                    if size >= SHARD_CHARACTERS:
                        yield shard
                        shard, size = [], 0
        if shard:
            yield shard

    def _checked(self, passage: Passage) -> Passage:
        sentences = [
            s._replace(mentions=[m for m in s.mentions if self._admits(m.entity)]) if s.mentions else s
            for s in passage.sentences
        ]
        entity = passage.entity if passage.entity and self._admits(passage.entity) else None
        return passage._replace(entity=entity, sentences=sentences)

    def _admits(self, entity: str) -> bool:
        if entity not in self.known:
            self.unknown.add(entity)
        return entity in self.known or self._options.new_entities

    def _describe(self, passage: Passage) -> None:
        if (
            passage.entity
            and len(opening := self.descriptions.get(passage.entity, "")) < DESCRIPTION_CHARACTERS
        ):
            text = " ".join((opening, *(sentence.text for sentence in passage.sentences)))
            self.descriptions[passage.entity] = text.lstrip()[:DESCRIPTION_CHARACTERS]


class _Writer:
    """Gathers shards into Parquet files, numbering their sentences and passages through the corpus."""

    def __init__(self, scratch: Path) -> None:
        self._folder = scratch / "text"
        self._folder.mkdir(parents=True, exist_ok=True)
        self._held = {table: [pl.DataFrame(schema=schema)] for table, schema in _TABLES.items()}
        self._offsets = {"sentence": 0, "passage": 0}
        self._files = self._rows = 0

    def add(self, shard: Shard) -> None:
        for table, schema in _TABLES.items():
            rows = pl.DataFrame(getattr(shard, table), schema, orient="row")
            moved = (pl.col(column) + offset for column, offset in self._offsets.items() if column in schema)
            self._held[table].append(rows.with_columns(moved))
            self._rows += len(rows)
        self._offsets["sentence"] += len(shard.sentences)
        self._offsets["passage"] += len(shard.passages)
        if self._rows >= _FILE_ROWS:
            self._flush()

    def finish(self) -> dict[str, pl.LazyFrame]:
        self._flush()
        return {table: self._scan(table) for table in _TABLES}

    def _flush(self) -> None:
        for table, frames in self._held.items():
            pl.concat(frames, rechunk=True).write_parquet(self._folder / f"{table}-{self._files}.parquet")
            del frames[1:]
        self._files += 1
        self._rows = 0

    def _scan(self, table: str) -> pl.LazyFrame:
        return pl.scan_parquet(
            [self._folder / f"{table}-{n}.parquet" for n in range(self._files)], glob=False
        )


def _with_new_entities(
    tables: dict[str, pl.LazyFrame], tally: Tally, corpus: _Corpus
) -> tuple[dict[str, pl.LazyFrame], pl.DataFrame]:
    """The tables with final ids for provisional ones, and the entities that the KB lacks."""
    ends = pl.col("subject", "object")
    given = {provisional_id(id_): id_ for id_ in sorted(corpus.unknown)}
    settled = settle(tally.spellings, tally.entities, corpus.known, given)
    final = {old: new[0] for old, new in settled.items()}
    occurrences = tables["occurrences"].with_columns(ends.replace(final))
    occurrences = occurrences.filter(
        ~pl.any_horizontal(ends.str.starts_with(PROVISIONAL)), pl.col("subject") != pl.col("object")
    )
    used = {id_ for end in ("subject", "object") for id_ in occurrences.select(end).unique().collect()[end]}
    rows = {id_: (id_, id_, list[str]()) for id_ in corpus.unknown}
    rows |= {row[0]: row for row in settled.values() if row[0] in used}
    mentions = tables["mentions"].with_columns(pl.col("entity").replace(final))
    mentions = mentions.filter(pl.col("entity").is_in([*corpus.known, *rows]))
    new_entities = pl.DataFrame(sorted(rows.values()), SCHEMAS["relations"], orient="row")
    return {**tables, "occurrences": occurrences, "mentions": mentions}, new_entities


def _report(corpus: _Corpus, tally: Tally, new_entities: int) -> dict[str, Any]:
    cuts = corpus.cuts + tally.cuts
    return {
        "documents": corpus.documents,
        **({"titled_documents": corpus.titled} if corpus.titled else {}),
        "sentences": tally.counts["sentences"],
        "mentions": tally.entities.total(),
        "entities_found": len(corpus.known.intersection(tally.entities)) + new_entities,
        "new_entities": new_entities,
        "unknown_ids": len(corpus.unknown),
        "ambiguous_names": dict(tally.unsettled.most_common(_REPORTED_NAMES)),
        "cut": {limit: cuts[limit] for limit in _CUTS},
    }
