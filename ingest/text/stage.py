"""Documents to tables of textual relations."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl
from tqdm import tqdm

from kbzoo.src.ingest.dataset import SCHEMAS
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.documents import read_documents
from kbzoo.src.ingest.text.new_entities import PROVISIONAL, lacks_names, provisional_id, settle
from kbzoo.src.ingest.text.pipeline import find_pipeline
from kbzoo.src.ingest.text.records import Mention, Passage
from kbzoo.src.ingest.text.sentences import Splitter, passages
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
    """`pipeline` is a spaCy package or folder, `workers` defaults to all cores, `scheduler` is Dask's.

    New names are sought wherever the KB is likely to lack some, and always with `new_entities`.
    """

    pipeline: str | None = None
    workers: int | None = None
    new_entities: bool = False
    encoding: str = "utf-8"
    scheduler: str | None = None


@dataclass(frozen=True)
class ParsedText:
    """Entities are given by id. The lazy tables read files in the scratch folder.

    `new_entities` has the names and values that the other tables refer to and the KB lacks.
    """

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
    merged: Mapping[str, str] | None = None,
) -> ParsedText:
    """Link, parse and relate the documents in `files`, each given with its name in the corpus.

    `entities` has id, name and aliases. The subjects and objects of `train` settle ambiguous names.
    `merged` has the present id for each former one that the documents may give.
    """
    if options.workers is not None and options.workers < 1:
        raise KbzooError("--workers must be at least 1")
    reader = _shard_reader(entities, train, options)
    splitter = Splitter(reader.language, (name for names in reader.names for name in names))
    corpus = _Corpus(
        set(reader.ids), Titles(reader.ids, reader.names), splitter, options.encoding, merged or {}
    )
    tally, writer = Tally(), _Writer(scratch)
    with tqdm(desc="Reading text", unit=" sentences", disable=None, leave=False, delay=1) as bar:
        for shard in read_shards(reader, corpus.shards(files), options.workers, options.scheduler):
            writer.add(shard)
            tally.add(shard.tally)
            bar.update(shard.tally.counts["sentences"])
    tables = writer.finish()
    logger.debug("Parsed %d of %d sentences", tally.counts["sentences_parsed"], tally.counts["sentences"])
    tables, new_entities = _with_new_entities(tables, tally, corpus)
    descriptions = pl.DataFrame(
        sorted(corpus.descriptions.items()), {"id": pl.String, "description": pl.String}, orient="row"
    )
    report = _report(corpus, tally, new_entities)
    if corpus.unknown and not options.new_entities:
        logger.warning(
            "The KB lacks %d ids in the documents, such as %r. They count as new; --new-entities trains on them.",
            len(corpus.unknown),
            min(corpus.unknown),
        )
    return ParsedText(**tables, descriptions=descriptions, new_entities=new_entities, report=report)


def _shard_reader(entities: pl.DataFrame, train: pl.DataFrame, options: TextOptions) -> ShardReader:
    ids = entities["id"].to_list()
    names = [[name, *(aliases or ())] for name, aliases in entities.select("name", "aliases").iter_rows()]
    ends = (number(slot, entities["id"]) for slot in ("subject", "object"))
    pairs = train.select(ends).drop_nulls().to_numpy().reshape(-1, 2)
    language = find_pipeline(options.pipeline).language if options.pipeline else "en"
    seeks_names = lacks_names(entities, train)
    return ShardReader(ids, names, pairs, options.pipeline, options.new_entities, seeks_names, language)


class _Corpus:
    """Cuts the documents into shards, whose bounds depend on the text alone, and notes what passes."""

    def __init__(
        self, known: set[str], titles: Titles, splitter: Splitter, encoding: str, merged: Mapping[str, str]
    ) -> None:
        self.known, self._merged = known, merged
        self.unknown: set[str] = set()
        self.documents = self.titled = 0
        self.descriptions: dict[str, str] = {}
        self.cuts: Counter[str] = Counter()
        self._titles = titles
        self._splitter = splitter
        self._encoding = encoding

    def shards(self, files: Sequence[tuple[Path, str]]) -> Iterator[list[Passage]]:
        shard, size = [], 0
        for file, name in files:
            for document in read_documents(file, name, self._encoding):
                self.documents += 1
                if document.title and (entity := self._titles.entity(document.title)):
                    document = replace(document, entity=entity)
                    self.titled += 1
                for passage in passages(document, self._splitter, self.cuts):
                    passage = self._renamed(passage) if self._merged else passage
                    shard.append(passage)
                    self._note_ids(passage)
                    self._describe(passage)
                    size += sum(len(sentence.text) for sentence in passage.sentences)
                    if size >= SHARD_CHARACTERS:
                        yield shard
                        shard, size = [], 0
        if shard:
            yield shard

    def _renamed(self, passage: Passage) -> Passage:
        def renamed(mention: Mention) -> Mention:
            return mention._replace(entity=self._merged.get(mention.entity, mention.entity))

        sentences = [
            s._replace(mentions=s.mentions and list(map(renamed, s.mentions))) for s in passage.sentences
        ]
        return passage._replace(
            entity=self._merged.get(passage.entity or "", passage.entity), sentences=sentences
        )

    def _note_ids(self, passage: Passage) -> None:
        given = {passage.entity, *(m.entity for s in passage.sentences for m in s.mentions or ())}
        self.unknown.update(id_ for id_ in given if id_ and id_ not in self.known)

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
    settled = settle(tally.spellings, corpus.known, given)
    settled = {id_: row for id_, row in settled.items() if id_ in tally.entities}  # with a sure mention
    final = {old: new[0] for old, new in settled.items()}
    occurrences = tables["occurrences"].with_columns(ends.replace(final))
    occurrences = occurrences.filter(
        ~pl.any_horizontal(ends.str.starts_with(PROVISIONAL)), pl.col("subject") != pl.col("object")
    )
    mentions = tables["mentions"].with_columns(pl.col("entity").replace(final))
    mentions = mentions.filter(~pl.col("entity").str.starts_with(PROVISIONAL))
    rows: dict[str, tuple[Any, ...]] = {id_: (id_, id_, [], None, False) for id_ in corpus.unknown}
    rows |= {row[0]: row for row in settled.values()}
    new_entities = pl.DataFrame(list(rows.values()), SCHEMAS["new_entities"], orient="row").sort("id")
    return {**tables, "occurrences": occurrences, "mentions": mentions}, new_entities


def _report(corpus: _Corpus, tally: Tally, new_entities: pl.DataFrame) -> dict[str, Any]:
    cuts = corpus.cuts + tally.cuts
    values = int(new_entities["is_value"].sum())
    return {
        "documents": corpus.documents,
        **({"titled_documents": corpus.titled} if corpus.titled else {}),
        "sentences": tally.counts["sentences"],
        "mentions": tally.entities.total(),
        "entities_found": len(corpus.known.intersection(tally.entities)),
        "new_names": len(new_entities) - values,
        "new_values": values,
        "unknown_ids": len(corpus.unknown),
        "ambiguous_names": dict(tally.unsettled.most_common(_REPORTED_NAMES)),
        "cut": {limit: cuts[limit] for limit in _CUTS},
    }
