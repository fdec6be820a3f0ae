"""A dataset's textual relations, in the forms that models learn from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from kbzoo.src.ingest.dataset import Dataset
from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.ingest.text.stance import DENIES, STATES
from kbzoo.src.zoo import path_vocabulary
from kbzoo.src.zoo.graph import Graph, as_array, as_frame


@dataclass(frozen=True, eq=False)
class Text:
    """Dependency `paths`, and their `occurrences` between entities, whose `relation` is a row of `paths`.

    `entity_count` counts the KB's entities. Higher numbers are names and values that only the text knows.
    """

    paths: pl.Series
    occurrences: pl.DataFrame
    entity_count: int
    vocabulary: pl.Series | None = None  # the `words`, if a trained model has already fixed them

    @classmethod
    def of(cls, dataset: Dataset, vocabulary: pl.Series | None = None) -> Text:
        read = dataset.table("occurrences")
        # A triple that is counted more often than it was read was also given as a ready-made path.
        sure = read.filter(confidence=1).group_by(SLOTS).len()
        counted = dataset.table("text").join(sure, SLOTS, "left", maintain_order="left")
        ready_made = counted.filter(pl.col("count") > pl.col("len").fill_null(0))
        ready_made = ready_made.select(*SLOTS, stance=pl.lit(STATES), confidence=pl.lit(1, pl.Float32))
        occurrences = pl.concat([read, ready_made], how="diagonal")
        return cls(dataset.column("paths", "path"), occurrences, dataset.summary["entities"], vocabulary)

    @cached_property
    def sure(self) -> Graph:
        """The distinct triples of sure mentions, but for those that every sentence denies. Relations are paths."""
        undenied = self.occurrences.filter(pl.col("stance") != DENIES, confidence=1)
        return Graph(
            as_array(undenied.select(SLOTS).unique().sort(SLOTS)), self.entity_count, len(self.paths)
        )

    @cached_property
    def graph(self) -> Graph:
        """The `sure` triples between the KB's entities, which are the ones to learn from."""
        triples = self.sure.facts
        return self.sure.with_facts(triples[np.maximum(triples[:, 0], triples[:, 2]) < self.entity_count])

    @cached_property
    def pairs(self) -> np.ndarray:
        """How many pairs of entities each path joins."""
        return np.bincount(self.graph.facts[:, 1], minlength=len(self.paths))

    @cached_property
    def words(self) -> pl.Series:
        return path_vocabulary.vocabulary(self.paths) if self.vocabulary is None else self.vocabulary

    @cached_property
    def tokens(self) -> np.ndarray:
        return path_vocabulary.token_ids(self.paths, self.words)

    def counts(self, graph: Graph) -> pl.DataFrame:
        """For each `path` and directed `relation`, how many of the path's pairs are `facts` of `graph`."""
        triples = as_frame(self.graph.facts).rename({"relation": "path"})
        matches = triples.join(as_frame(graph.queries()), on=["subject", "object"])
        return matches.group_by("path", "relation").len("facts").sort("path", "relation")
