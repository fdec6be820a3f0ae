"""Each fact's best piece of evidence inside a graph: the one that `predict` would show first."""

from functools import partial

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.zoo.arrays import constant, on_host, read
from kbzoo.src.zoo.batching import IDS
from kbzoo.src.zoo.extraction.statements import MENTIONS
from kbzoo.src.zoo.graph import Facts, as_array
from kbzoo.src.zoo.keyset import PairIndex, pair_arrays
from kbzoo.src.zoo.queries.explain import IS_ABOUT, sentences_about
from kbzoo.src.zoo.run import Run
from kbzoo.src.zoo.serving.names import strings

_FIELDS = ("text", "stance", "document")


class Evidence:
    """Holds one sentence for each fact that the documents are about. Other facts get a graph path, if they have one.

    `entities` and `relations` hold the names.
    """

    def __init__(self, run: Run, entities: tf.Variable, relations: tf.Variable) -> None:
        self.featurizer, self.entities, self.relations = run.pipeline.featurizer, entities, relations
        rows = _best_sentences(run).sort("subject", "object", "relation")
        self.index = PairIndex(
            pair_arrays(rows.select("subject", "object").unique(maintain_order=True), rows)
        )
        # Many facts share a sentence. Row 0 stands for none.
        distinct = rows.select(_FIELDS).unique(maintain_order=True).with_row_index("row", 1)
        self.rows = constant(
            rows.join(distinct, _FIELDS, maintain_order="left")["row"].to_numpy().astype(np.int32)
        )
        self.table = strings(
            [value for row in [("",) * 3, *distinct.select(_FIELDS).rows()] for value in row]
        )
        self.of = tf.function(self._of, [IDS, IDS, IDS], autograph=False)

    @on_host()
    def _of(self, subject: tf.Tensor, relation: tf.Tensor, object: tf.Tensor) -> list[tf.Tensor]:
        """The text, its kind and its document. All are empty where there is none."""
        row = self.index.of_facts(self.rows, subject, relation, object)
        text, kind, document = tf.unstack(tf.gather(tf.reshape(read(self.table), [-1, 3]), row), axis=1)
        facts = Facts(subject, relation, object)
        if reasons := self.featurizer.explain(
            facts, partial(tf.gather, read(self.entities)), read(self.relations), 1
        ):
            places = tf.range(tf.size(reasons.fact))
            first = tf.minimum(
                tf.math.unsorted_segment_min(places, reasons.fact, tf.size(row)), tf.size(places)
            )
            path = tf.gather(tf.concat([reasons.text, [""]], 0), first)
            text, kind = tf.where(row > 0, text, path), tf.where((row > 0) | (path == ""), kind, "graph")
        return [text, kind, document]


def _best_sentences(run: Run) -> pl.DataFrame:
    if run.statements is None:
        return pl.DataFrame(schema={**dict.fromkeys(SLOTS, pl.Int32), **dict.fromkeys(_FIELDS, pl.String)})
    is_listed = pl.max_horizontal("subject", "object") < run.sizes.entities
    facts = run.statements.filter(IS_ABOUT, is_listed).select(SLOTS).drop_nulls().unique().collect()
    best = sentences_about(run, as_array(facts)).filter(pl.col("stance") != MENTIONS)
    return (
        facts.with_row_index("fact").join(best.unique("fact", keep="first"), "fact").select(*SLOTS, *_FIELDS)
    )
