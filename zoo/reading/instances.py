"""Instances: the pairs of mentions that the reader scores."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from kbzoo.src.ingest.text_tables import pair_key
from kbzoo.src.zoo.reading.text_tables import TextTables

ENDS = ("subject", "object")
UNNAMED = -1  # the start and end of the document's own entity in a sentence that does not name it
NEIGHBOURS = 24  # the later mentions of its sentence that a mention is paired with
TOPIC_REACH = 200  # the later mentions that a passage's first entity, often its topic, is paired with
LOW_TRUST = 0.05  # in the KB's silence about a pair that it could hardly have had
FLOOR = 0.02  # An instance states nothing with a lower confidence than this.
CHUNK_CHARACTERS = 100_000


@dataclass(frozen=True)
class Chunk:
    """Whole passages, few enough for their token states to fit in memory.

    Attributes:
        first: the row in `TextTables.sentences` of the first sentence. The tables here count from it.
        sentences: `text` and `passage`.
        mentions: in reading order, with the columns that `_describe` adds.
        instances: `passage` and `pair`; the earlier mention's entity as `subject` and the later one's as
            `object`; their rows of `mentions` as `subject_mention` and `object_mention`; the later one's
            `sentence`; `repeats`, the pair's instances in the passage; and, if the pair has an occurrence
            there, its `path`, its `stance` and whether the path is `reversed`, from `object` to `subject`.
    """

    first: int
    sentences: pl.DataFrame
    mentions: pl.DataFrame
    instances: pl.DataFrame

    def end(self, end: str, column: str) -> pl.Series:
        """A column of `mentions`, for one of the `ENDS` of each instance."""
        return self.mentions[column].gather(self.instances[f"{end}_mention"])

    def link(self) -> pl.Series:
        """For each instance, the product of the linker's confidences in its two mentions."""
        first, second = (self.end(end, "confidence").fill_null(1) for end in ENDS)
        return first * second

    def trust(self, text: TextTables) -> pl.Series:
        """How much the KB's silence says about each instance, from 0 to 1.

        It says little about a doubtful link, or about a name that the KB lacks and so has no fact for.
        """
        is_new = self.instances.select(ENDS).max_horizontal() >= len(text.entity_ids) - text.new_entities
        return self.link() * np.where(is_new, LOW_TRUST, 1.0)

    def only(self, rows: np.ndarray) -> Chunk:
        """This chunk with only these rows of its instances."""
        return replace(self, instances=self.instances[rows])


def chunks(text: TextTables, reach: int, least_link: float = 0.0) -> Iterator[Chunk]:
    """An instance for each sentence that holds a pair, or else for the pair's closest mentions in a passage.

    Args:
        text: the passages.
        reach: how many mentions apart the entities of different sentences may be.
        least_link: the least product of the linker's confidences in two mentions.
    """
    sentences = text.sentences.select("text", "number", "passage").with_columns(
        own=text.passages["entity"].gather(text.sentences["passage"]).cast(pl.Int32),
        chunk=pl.col("text").str.len_chars().cast(pl.Int64).cum_sum() // CHUNK_CHARACTERS,
    )
    sentences = sentences.with_columns(pl.col("chunk").first().over("passage"))
    optional = pl.DataFrame(schema={"type": pl.String, "confidence": pl.Float32})
    mentions, occurrences = (
        rows if rows["sentence"].is_sorted() else rows.sort("sentence")  # Sorting would copy them.
        for rows in (pl.concat([text.mentions, optional], how="diagonal_relaxed"), text.occurrences)
    )
    first = 0
    for part in sentences.partition_by("chunk"):
        described = _describe(_within(mentions, first, len(part)), part)
        paths = _in_reading_order(_within(occurrences, first, len(part)), text.paths)
        if len(instances := _instances(described, paths, reach, least_link)):
            yield Chunk(first, part.select("text", "passage"), described, instances)
        first += len(part)


def ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every number of every range from `starts` to `stops`, after the index of its range."""
    lengths = np.maximum(stops - starts, 0)
    index = np.repeat(np.arange(len(starts)), lengths)
    return index, np.arange(len(index)) + (starts - np.cumsum(lengths) + lengths)[index]


def _within(rows: pl.DataFrame, first: int, count: int) -> pl.DataFrame:
    """The `rows` of `count` sentences, which are renumbered from `first`."""
    start, stop = rows["sentence"].search_sorted(pl.Series([first, first + count]), "left")
    return rows[start:stop].with_columns(pl.col("sentence").cast(pl.Int32) - first)


def _describe(mentions: pl.DataFrame, sentences: pl.DataFrame) -> pl.DataFrame:
    """Add an `UNNAMED` mention to each sentence that has others, and what follows from each mention's place."""
    sentences = sentences.with_columns(sentence=pl.int_range(pl.len(), dtype=pl.Int32))
    unnamed = sentences.join(mentions, on="sentence", how="semi").drop_nulls("own")
    unnamed = unnamed.select("sentence", start=UNNAMED, end=UNNAMED, entity="own")
    entity = ("passage", "entity")
    span = ("sentence", "start", "end")
    is_named = pl.col("start") != UNNAMED
    return (
        pl.concat([mentions, unnamed], how="diagonal_relaxed")
        .join(sentences, on="sentence")
        .sort(*span, "entity", descending=[False, False, True, False])
        .with_columns(
            surface=pl.col("text").str.slice(pl.col("start"), pl.col("end") - pl.col("start")),
            is_own=pl.col("entity").eq_missing(pl.col("own")),
            is_inside=pl.col("end") <= pl.col("end").cum_max().shift(fill_value=-2).over("sentence"),
            readings=pl.len().over(span),  # how many entities these words may mean
            count=is_named.sum().over(entity),
            repeat=is_named.cum_sum().over(entity),
            is_first=pl.struct(entity).is_first_distinct(),
        )
        .with_columns(
            place=(~pl.col("is_inside")).cum_sum(), is_inside=pl.col("is_inside").first().over(span)
        )
        .with_columns(rank=pl.col("place") - pl.col("place").first().over("passage"))
        .with_columns(pl.col("rank").first().over(entity))
        .drop("text", "own", "chunk", "is_first")
    )


def _in_reading_order(occurrences: pl.DataFrame, paths: pl.Series) -> pl.DataFrame:
    is_reversed = pl.col("subject_start") > pl.col("object_start")
    return occurrences.select(
        "sentence",
        "stance",
        *(
            pl.when(is_reversed).then(f"{other}{part}").otherwise(f"{end}{part}").alias(f"{end}{part}")
            for end, other in (ENDS, ENDS[::-1])
            for part in ("", "_start")
        ),
        together=True,
        path="relation",
        reversed=is_reversed,
        arcs=paths.gather(occurrences["relation"]).str.count_matches(":<", literal=True),
    )


def _instances(mentions: pl.DataFrame, paths: pl.DataFrame, reach: int, least_link: float) -> pl.DataFrame:
    first, second = _neighbours(mentions, reach)
    confidence = mentions["confidence"].fill_null(1).to_numpy()
    is_linked = confidence[first] * confidence[second] >= least_link
    first, second = first[is_linked], second[is_linked]
    columns = mentions.select("passage", "sentence", "start", "end", "entity", "place")
    earlier, later = columns[first], columns[second]
    rows = pl.DataFrame(
        {
            "passage": later["passage"],
            "sentence": later["sentence"],
            "subject": earlier["entity"],
            "object": later["entity"],
            "subject_mention": first.astype(np.int32),
            "object_mention": second.astype(np.int32),
            "subject_start": earlier["start"],
            "object_start": later["start"],
            "together": earlier["sentence"] == later["sentence"],
            "overlap": earlier["end"] > later["start"],
            "gap": later["place"] - earlier["place"],
        }
    )
    rows = rows.filter(pl.col("subject") != pl.col("object")).with_columns(
        pair_key(), overlap=pl.col("together") & pl.col("overlap")
    )
    keys = ["subject", "object", "sentence", "together", "subject_start", "object_start"]
    rows = rows.join(paths, on=keys, how="left")
    # The best two mentions have the shortest path, or else are named and close.
    best = (pl.col("arcs").fill_null(1000), "overlap", pl.col("subject_start") == UNNAMED, "gap")
    return (
        rows.filter(pl.col("together") | ~pl.col("together").any().over("passage", "pair"))
        .with_columns(group=pl.when("together").then("sentence"))
        .sort(*best, "subject_mention", "object_mention", "path", "stance")
        .unique(["passage", "pair", "group"], keep="first")
        .sort("subject_mention", "object_mention")
        .with_columns(repeats=pl.len().over("passage", "pair"))
        .drop("subject_start", "object_start", "together", "overlap", "gap", "arcs", "group")
    )


def _neighbours(mentions: pl.DataFrame, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each earlier and later mention that may be paired."""
    sentence, passage, start, rank = mentions.select("sentence", "passage", "start", "rank").to_numpy().T
    following = np.arange(len(mentions)) + 1
    sentence_end = np.searchsorted(sentence, sentence, "right")
    passage_end = np.searchsorted(passage, passage, "right")
    within = np.minimum(following + np.where(rank == 0, TOPIC_REACH, NEIGHBOURS), sentence_end)
    across = np.minimum(following + np.where(rank == 0, TOPIC_REACH, reach), passage_end)
    first, second = ranges(following, np.where(start == UNNAMED, within, np.maximum(within, across)))
    is_named = start[second] != UNNAMED
    return first[is_named], second[is_named]
