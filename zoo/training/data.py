"""What a fit may learn from. Test facts are not in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from kbzoo.src.ingest.dataset import Dataset
from kbzoo.src.zoo.extraction.text import Text
from kbzoo.src.zoo.graph import Graph, of_target
from kbzoo.src.zoo.reading.text_tables import TextTables
from kbzoo.src.zoo.settings import Settings, Sizes


@dataclass(frozen=True)
class TrainingData:
    graph: Graph  # the training facts
    valid: np.ndarray  # `[n, 3]` facts that only choose settings, such as when to stop
    text: Text
    dataset: Dataset | None = None  # where the documents are

    @classmethod
    def of(cls, dataset: Dataset, words: pl.Series | None = None) -> TrainingData:
        graph = Graph(dataset.triples("train"), dataset.summary["entities"], dataset.summary["relations"])
        return cls(graph, dataset.triples("valid"), Text.of(dataset, words), dataset)

    def of_relations(self, facts: np.ndarray, target: Sequence[str]) -> np.ndarray:
        """The `facts` of the relations with these ids, or all if there are none."""
        return of_target(facts, self.dataset.column("relations", "id"), target) if self.dataset else facts

    def text_for(self, settings: Settings) -> Graph:
        """The text triples that embeddings with these settings learn from."""
        return self.text.graph.with_facts(self.text.graph.facts[: 0 if settings.text == "none" else None])

    def sizes(self, settings: Settings, scorer: dict[str, int]) -> Sizes:
        """Those of a model for this data, whose scorer's own are given."""
        words = 0
        if settings.text != "none":  # One more row pads, and another stands for unknown words.
            words = len(self.text.paths if settings.text == "basic" else self.text.words) + 2
        return Sizes(self.graph.entity_count, self.graph.relation_count, words, scorer)

    @property
    def has_documents(self) -> bool:
        """Whether any passage mentions anything."""
        return self.dataset is not None and not self.dataset.scan("mentions").head(1).collect().is_empty()

    @cached_property
    def documents(self) -> TextTables:
        """They are loaded only for the reader."""
        assert self.dataset
        return TextTables.of(self.dataset)
