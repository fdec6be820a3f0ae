"""The one judge of which relation a sentence states."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
import scipy.sparse

from kbzoo.src.ingest.text.stance import DENIES
from kbzoo.src.ingest.vocabulary import rows_in
from kbzoo.src.zoo.extraction.path_reader import PathReader, PathReaderTraining
from kbzoo.src.zoo.extraction.statements import GAP, STATEMENTS, is_clear, surest, swapped
from kbzoo.src.zoo.extraction.text import Text
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.path_vocabulary import token_ids

if TYPE_CHECKING:  # A run without a reader need not load its libraries.
    from kbzoo.src.zoo.reading.reader import Reader

READER_WEIGHT = 4.0  # The path reader's estimate weighs as much as this many of a path's own pairs.
RIVAL = 0.6  # A relation leads if it has this share of its path's best confidence.
FAINT = 0.01  # Statements with less confidence are dropped.


class RelationExtractor:
    """Turns mentions into statements, taught by the facts of `graph` alone.

    If there is a `reader`, it judges whole passages. Each dependency path gives statements too. A path's
    confidence for a relation is the share of its pairs in `text` that have the relation, smoothed towards what
    the `path_reader` makes of its words. So a rare or unseen path is judged by its words.
    """

    def __init__(
        self,
        text: Text,
        graph: Graph,
        path_reader: PathReader | None,
        words: pl.Series,
        seed: int = 0,
        reader: Reader | None = None,
    ) -> None:
        self.text, self.graph, self.words, self.seed = text, graph, words, seed
        self.path_reader, self.reader = path_reader, reader

    @cached_property
    def _training(self) -> PathReaderTraining:
        assert self.path_reader is not None
        return PathReaderTraining(self.path_reader, self.text.tokens, self.text.pairs, self.seed)

    def fit(self, graph: Graph, resume: bool = False) -> None:
        """Learn from `graph` afresh, or `resume` from a graph that had most of its facts."""
        self.graph = graph
        if self.path_reader is not None:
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
        if self.path_reader is not None and len(paths):
            tokens = self.text.tokens if is_own else token_ids(paths, self.words)
            read = (
                scipy.sparse.csr_array(p * (p >= FAINT / 2)) for p in self.path_reader.probabilities(tokens)
            )
            facts = facts + READER_WEIGHT * scipy.sparse.vstack(list(read))
        found = facts.tocoo()
        confidence = found.data / (np.append(self.text.pairs, 0)[rows][found.row] + READER_WEIGHT)
        table = pl.DataFrame({"path": found.row, "relation": found.col, "confidence": confidence})
        leads = pl.col("confidence") >= RIVAL * pl.max("confidence").over("path")
        table = table.filter(pl.col("confidence") >= FAINT).with_columns(leads=leads)
        return table.cast({name: STATEMENTS[name] for name in table.columns})

    def extract(self, text: Text, read: pl.DataFrame | None = None) -> pl.DataFrame:
        """The `STATEMENTS` of `text`, which may be the one that it learned from or new documents.

        `read` holds the reader's statements about it, as `from_reader` gives them. They are included, and their
        stance replaces that of the cue words.
        """
        occurrences = text.occurrences.rename({"relation": "path", "confidence": "link"})
        if read is not None:
            judged = pl.concat([read, swapped(read, pl.lit(True))]).drop_nulls("path")
            on = ["subject", "object", "sentence"]
            occurrences = occurrences.update(judged.select(*on, "stance").unique(on, keep="first"), on=on)
        confidences = self._confidences(text.paths)
        found = occurrences.lazy().join(confidences.lazy(), on="path", maintain_order="left_right")
        found = found.with_columns(pl.col("confidence") * pl.col("link")).filter(
            pl.col("confidence") >= FAINT
        )
        found = found.filter((pl.col("stance") != DENIES) | is_clear())
        made = swapped(surest(found), self.graph.is_inverse(pl.col("relation")))
        made = made.with_columns(pl.col("relation") % self.graph.relation_count)
        vague = occurrences.filter(stance=DENIES, link=1).join(
            confidences.filter(is_clear()), on="path", how="anti"
        )
        parts = [pl.DataFrame(schema=STATEMENTS), made, vague, swapped(vague, pl.lit(True))]
        by_path = pl.concat(parts, how="diagonal_relaxed").with_columns(by_reader=False).select(*STATEMENTS)
        return by_path if read is None else pl.concat([by_path, read])


def from_reader(read: pl.DataFrame, sentences: pl.DataFrame) -> pl.DataFrame:
    """What `Reader.read` found in `sentences`, as `STATEMENTS`."""
    ends = "subject_sentence", "object_sentence"
    read = surest(read.lazy())
    read = read.with_columns(sentence=pl.min_horizontal(ends), later_sentence=pl.max_horizontal(ends))
    offset = pl.lit(sentences["text"].str.len_chars().gather(read["sentence"]).cast(pl.Int32) + len(GAP))
    best = pl.max("confidence").over("subject", "object", "sentence")
    return read.with_columns(
        *(
            pl.col(f"{end}_start", f"{end}_end") + offset * (pl.col(f"{end}_sentence") > pl.col("sentence"))
            for end in ("subject", "object")
        ),
        later_sentence=pl.when(pl.col("later_sentence") > pl.col("sentence")).then("later_sentence"),
        leads=pl.col("confidence") >= RIVAL * best,
        by_reader=True,
    ).select(pl.col(name).cast(dtype) for name, dtype in STATEMENTS.items())
