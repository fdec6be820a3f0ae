"""The statements of a changed dataset. The reader reads only the passages that are new or have changed."""

import numpy as np
import polars as pl

from kbzoo.src.ingest.vocabulary import rows_in
from kbzoo.src.zoo.extraction.extractor import RelationExtractor, from_reader
from kbzoo.src.zoo.extraction.path_reader import PathReader
from kbzoo.src.zoo.extraction.statements import STATEMENTS
from kbzoo.src.zoo.reading.head import with_outputs
from kbzoo.src.zoo.reading.reader import Reader
from kbzoo.src.zoo.reading.text_tables import TextTables
from kbzoo.src.zoo.run import Run
from kbzoo.src.zoo.training.data import TrainingData
from kbzoo.src.zoo.updating.changes import Changes

_SENTENCES = ("sentence", "later_sentence")


def reread(earlier: Run, data: TrainingData, changes: Changes) -> tuple[RelationExtractor, pl.DataFrame]:
    """The earlier run's extractor, set to the new facts and relations, and what it finds in the new text."""
    old, rows = earlier.extractor, changes.earlier_relations
    assert old
    path_reader = None
    if old.path_reader is not None:
        path_reader = PathReader(len(old.words), len(rows))
        path_reader.set_weights(with_outputs(old.path_reader.get_weights(), earlier.graph.directed(rows)))
    reader = old.reader and old.reader.for_relations(rows)
    extractor = RelationExtractor(data.text, data.graph, path_reader, old.words, reader=reader)
    read = _read(reader, earlier, data.documents, changes) if reader else None
    return extractor, extractor.extract(data.text, read)


def _read(reader: Reader, earlier: Run, text: TextTables, changes: Changes) -> pl.DataFrame:
    assert earlier.statements is not None
    before = TextTables.of(earlier.dataset)
    passages = text.passage_digests().join(
        before.passage_digests().sort("passage").unique("digest", keep="first"), "digest", suffix="_before"
    )
    kept = earlier.statements.filter("by_reader").collect().rename({"passage": "passage_before"})
    kept = kept.join(passages, "passage_before").with_columns(
        pl.col(_SENTENCES) + pl.col("first") - pl.col("first_before"),
        *(_moved(end, rows_in(before.entity_ids, text.entity_ids)) for end in ("subject", "object")),
        _moved("relation", changes.later_relations),
        _moved("path", rows_in(before.paths, text.paths)),
    )
    kept = kept.drop_nulls(["subject", "relation", "object"]).select(*STATEMENTS)

    rows = (~text.sentences["passage"].is_in(passages["passage"].implode())).arg_true()
    changed = text.of_sentences(rows)
    read = from_reader(reader.read(changed), changed.sentences)
    read = read.with_columns(_moved(column, rows.to_numpy()) for column in _SENTENCES)
    return pl.concat([kept, read]).sort("sentence", "subject", "relation", "object")


def _moved(column: str, rows: np.ndarray) -> pl.Expr:
    """The column's row numbers as `rows` renumbers them, with null for −1."""
    return pl.lit(pl.Series(rows, dtype=pl.Int32).replace(-1, None)).gather(column).alias(column)
