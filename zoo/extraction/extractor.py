"""The one judge of which relation a sentence states."""

from functools import cached_property

import numpy as np
import polars as pl
import scipy.sparse

from kbzoo.src.ingest.vocabulary import rows_in
from kbzoo.src.zoo.extraction.path_reader import PathReader, PathReaderTraining
from kbzoo.src.zoo.extraction.statements import DENIES, STATEMENTS, is_clear, swapped
from kbzoo.src.zoo.extraction.text import Text
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.path_vocabulary import token_ids

READER_WEIGHT = 4.0  # The path reader's estimate weighs as much as this many of a path's own pairs.
RIVAL = 0.6  # A relation leads if it has this share of its path's best confidence.
FAINT = 0.01  # Statements with less confidence are dropped.


class RelationExtractor:
    """Turns occurrences of dependency paths into statements, taught by the facts of `graph` alone.

    A path's confidence for a relation is the share of its pairs in `text` that have the relation, smoothed
    towards what the `reader` makes of its words. So a rare or unseen path is judged by its words.
    """

    def __init__(
        self, text: Text, graph: Graph, reader: PathReader | None, words: pl.Series, seed: int = 0
    ) -> None:
        self.text, self.graph, self.reader, self.words, self.seed = text, graph, reader, words, seed

    @cached_property
    def _training(self) -> PathReaderTraining:
        assert self.reader is not None
        return PathReaderTraining(self.reader, self.text.tokens, self.text.pairs, self.seed)

    def fit(self, graph: Graph, resume: bool = False) -> None:
        """Learn from `graph` afresh, or `resume` from a graph that had most of its facts."""
        self.graph = graph
        if self.reader is not None:
            self._training.run(scipy.sparse.csr_array(self._shares(), dtype=np.float32), resume)

    def _counts(self) -> scipy.sparse.csr_array:
        path, relation, facts = (column.to_numpy() for column in self.text.counts(self.graph))
        shape = len(self.text.paths) + 1, 2 * self.graph.relation_count  # The last row is for unseen paths.
        return scipy.sparse.csr_array((facts.astype(np.float32), (path, relation)), shape)

    def _shares(self) -> scipy.sparse.csr_array:
        return self._counts()[:-1] / np.maximum(self.text.pairs, 1)[:, None]

    def _confidences(self, paths: pl.Series) -> pl.DataFrame:
        """Rows of a position in `paths`, a directed `relation`, its `confidence`, and whether it `leads`."""
        is_own = paths is self.text.paths
        rows = np.arange(len(paths)) if is_own else rows_in(paths, self.text.paths)
        facts = self._counts()[rows]
        if self.reader is not None and len(paths):
            tokens = self.text.tokens if is_own else token_ids(paths, self.words)
            read = (scipy.sparse.csr_array(p * (p >= FAINT / 2)) for p in self.reader.probabilities(tokens))
            facts = facts + READER_WEIGHT * scipy.sparse.vstack(list(read))
        found = facts.tocoo()
        confidence = found.data / (np.append(self.text.pairs, 0)[rows][found.row] + READER_WEIGHT)
        table = pl.DataFrame({"path": found.row, "relation": found.col, "confidence": confidence})
        leads = pl.col("confidence") >= RIVAL * pl.max("confidence").over("path")
        table = table.filter(pl.col("confidence") >= FAINT).with_columns(leads=leads)
        return table.cast({name: STATEMENTS[name] for name in table.columns})

    def extract(self, text: Text) -> pl.DataFrame:
        """The `STATEMENTS` of `text`, which may be the one that it learned from or new documents."""
        occurrences = text.occurrences.rename({"relation": "path"})
        confidences = self._confidences(text.paths)
        found = occurrences.join(confidences, on="path", maintain_order="left_right")
        found = found.filter((pl.col("stance") != DENIES) | is_clear())
        found = swapped(found, self.graph.is_inverse(pl.col("relation")))
        found = found.with_columns(pl.col("relation") % self.graph.relation_count)
        vague = occurrences.filter(stance=DENIES).join(confidences.filter(is_clear()), on="path", how="anti")
        parts = [pl.DataFrame(schema=STATEMENTS), found, vague, swapped(vague, pl.lit(True))]
        return pl.concat(parts, how="diagonal_relaxed").select(*STATEMENTS)
