"""The tables of a dataset that the reader takes."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from kbzoo.src.ingest.dataset import Dataset


@dataclass(frozen=True)
class TextTables:
    """Linked and parsed text. Tables refer to one another by row number, and may have other columns.

    Attributes:
        passages: `entity`, which is what the document is about, or null.
        sentences: `number`, `text` and `passage`, in reading order.
        mentions: `sentence`, `start`, `end` and `entity`, and optionally a named entity `type` and the
            linker's `confidence`.
        occurrences: `subject`, `relation` (a row of `paths`), `object`, `sentence`, `subject_start`,
            `object_start` and `stance`.
        paths: the dependency paths.
        entity_ids: the id of every entity that is mentioned: the KB's, and then the new ones.
        new_entities: how many of those the KB lacks. It guides the choice of examples, and is no input.
    """

    passages: pl.DataFrame
    sentences: pl.DataFrame
    mentions: pl.DataFrame
    occurrences: pl.DataFrame
    paths: pl.Series
    entity_ids: pl.Series
    new_entities: int = 0

    @classmethod
    def of(cls, dataset: Dataset) -> TextTables:
        passages, sentences, mentions, occurrences = map(
            dataset.table, ("passages", "sentences", "mentions", "occurrences")
        )
        ids = pl.concat(dataset.column(table, "id") for table in ("entities", "new_entities"))
        new = len(ids) - dataset.summary["entities"]
        return cls(passages, sentences, mentions, occurrences, dataset.column("paths", "path"), ids, new)

    def of_sentences(self, rows: pl.Series) -> TextTables:
        """Only these sentences, which are in order and make whole passages, numbered from 0."""
        numbers = (
            rows.cast(pl.Int32)
            .to_frame("sentence")
            .with_columns(place=pl.int_range(pl.len(), dtype=pl.Int32))
        )
        mentions, occurrences = (
            table.join(numbers, "sentence", maintain_order="left")
            .with_columns(sentence="place")
            .drop("place")
            for table in (self.mentions, self.occurrences)
        )
        return replace(self, sentences=self.sentences[rows], mentions=mentions, occurrences=occurrences)

    def passage_digests(self) -> pl.DataFrame:
        """Each `passage` with its `first` sentence, and a `digest` of its words and of what they are linked to."""
        linked = self.mentions.with_columns(entity=self.entity_ids.gather(self.mentions["entity"]))
        linked = linked.group_by("sentence").agg(links=pl.struct(pl.exclude("sentence")).hash().sum())
        about = self.entity_ids.gather(self.passages["entity"]).gather(self.sentences["passage"])
        sentences = self.sentences.with_columns(about=about, sentence=pl.int_range(pl.len(), dtype=pl.Int32))
        sentences = sentences.join(linked, "sentence", "left")
        digest = pl.struct("number", "text", "about", "links").hash().sum()
        return sentences.group_by("passage").agg(first=pl.min("sentence"), digest=digest)

    def pair_hashes(self, subjects: np.ndarray, objects: np.ndarray) -> np.ndarray:
        """A number from 0 to 1 for each unordered pair. It follows from the ids, so it survives renumbering."""
        return (self._hashes[subjects] * self._hashes[objects] >> 11) / 2**53

    @cached_property
    def _hashes(self) -> np.ndarray:
        digests = (hashlib.blake2b(id_.encode(), digest_size=8).digest() for id_ in self.entity_ids)
        return np.frombuffer(b"".join(digests), "<u8") | 1
