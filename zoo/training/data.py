"""What a fit may learn from. Test facts are not in it."""

from dataclasses import dataclass

import numpy as np

from kbzoo.src.ingest.dataset import Dataset
from kbzoo.src.zoo.extraction.text import Text
from kbzoo.src.zoo.graph import Graph


@dataclass(frozen=True)
class TrainingData:
    graph: Graph  # the training facts
    valid: np.ndarray  # `[n, 3]` facts that only choose settings, such as when to stop
    text: Text

    @classmethod
    def of(cls, dataset: Dataset) -> "TrainingData":
        graph = Graph(dataset.triples("train"), dataset.summary["entities"], dataset.summary["relations"])
        return cls(graph, dataset.triples("valid"), Text.of(dataset))
