"""What a fit may learn from. Test facts are not in it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kbzoo.src.ingest.dataset import Dataset
from kbzoo.src.zoo.extraction.text import Text
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.reading.text_tables import TextTables


@dataclass(frozen=True)
class TrainingData:
    graph: Graph  # the training facts
    valid: np.ndarray  # `[n, 3]` facts that only choose settings, such as when to stop
    text: Text
    dataset: Dataset | None = None  # where the documents are

    @classmethod
    def of(cls, dataset: Dataset) -> "TrainingData":
        graph = Graph(dataset.triples("train"), dataset.summary["entities"], dataset.summary["relations"])
        return cls(graph, dataset.triples("valid"), Text.of(dataset), dataset)

    @property
    def has_documents(self) -> bool:
        """Whether any passage mentions anything."""
        return self.dataset is not None and not self.dataset.scan("mentions").head(1).collect().is_empty()

    @cached_property
    def documents(self) -> TextTables:
        """They are loaded only for the reader."""
        assert self.dataset
        return TextTables.of(self.dataset)
