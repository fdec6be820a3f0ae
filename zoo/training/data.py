"""What a fit may learn from. Test facts are not in it."""

from dataclasses import dataclass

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
    documents: TextTables | None = None  # None if no passage mentions anything

    @classmethod
    def of(cls, dataset: Dataset) -> "TrainingData":
        graph = Graph(dataset.triples("train"), dataset.summary["entities"], dataset.summary["relations"])
        documents = TextTables.of(dataset)
        has_mentions = not documents.mentions.is_empty()
        return cls(graph, dataset.triples("valid"), Text.of(dataset), documents if has_mentions else None)
