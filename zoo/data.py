"""What a fit may learn from. Test facts are not in it, nor is what the text only denies."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from kbzoo.src.ingest.dataset import Dataset
from kbzoo.src.zoo import path_vocabulary
from kbzoo.src.zoo.doubt import undenied_text
from kbzoo.src.zoo.facts import beats_chance


@dataclass(frozen=True)
class TrainingData:
    entity_count: int
    relation_count: int
    train: np.ndarray  # [n, 3]
    valid: np.ndarray
    text: np.ndarray  # [n, 3], with rows of `paths` for relations
    paths: pl.Series

    @classmethod
    def of(cls, dataset: Dataset) -> "TrainingData":
        counts = (
            dataset.scan(table).select(pl.len()).collect().item() for table in ("entities", "relations")
        )
        triples = dataset.triples("train"), dataset.triples("valid"), undenied_text(dataset)
        return cls(*counts, *triples, dataset.table("paths")["path"])  # type: ignore[call-arg]

    @cached_property
    def words(self) -> pl.Series:
        return path_vocabulary.vocabulary(self.paths)

    @cached_property
    def tokens(self) -> np.ndarray:
        return path_vocabulary.token_ids(self.paths, self.words)

    @cached_property
    def paths_tell(self) -> bool:
        """Whether the text connects the pairs of facts more often than chance would."""
        return beats_chance(self.text, self.train)

    @cached_property
    def degrees(self) -> np.ndarray:
        return np.bincount(self.train[:, ::2].ravel(), minlength=self.entity_count)
