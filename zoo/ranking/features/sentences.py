"""Features of what the sentences about a pair of entities say."""

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.ingest.text.stance import HEDGES, STATES
from kbzoo.src.zoo.arrays import Arrays, constant
from kbzoo.src.zoo.extraction.statements import kinds
from kbzoo.src.zoo.extraction.text import Text
from kbzoo.src.zoo.graph import Facts, Graph, as_frame
from kbzoo.src.zoo.keyset import Lookup, PairIndex, key, pair_arrays
from kbzoo.src.zoo.ranking.features.source import Columns, FeatureSource, Observations, floats

SMOOTHING = 2.0  # pairs without the relation that are added to each entity's count
_PAIR = ("subject", "object")
_OF_FACT = ("stated", "stated, linear", "stated, in all", "hedged", "denied")
_OF_PAIR = ("paths from subject", "paths from object", "closeness from subject", "closeness from object")


class Sentences(FeatureSource):
    """What its paths state about a fact, the paths between its entities, and what a mention of each tends to mean."""

    priors = {"stated": 1.5, "hedged": 0.7, "denied": -5.0}  # noqa: RUF012
    knows_new_entities = True

    def __init__(self, graph: Graph, arrays: Arrays) -> None:
        super().__init__(graph, arrays)
        self.pairs = PairIndex(arrays)
        self.of_pair = constant(arrays["of_pair"])
        self.of_fact = constant(arrays["of_fact"])
        self.of_entity = Lookup(arrays["entity_keys"], arrays["of_entity"])

    @classmethod
    def fit(cls, graph: Graph, observations: Observations) -> Arrays | None:
        text, statements = observations.text, observations.statements
        if text is None or statements is None:
            return None
        statements = statements.filter(~pl.col("by_reader"))
        # How often the entities that are mentioned with an entity have it as their answer.
        pairs = as_frame(text.sure.queries()).select("subject", "object").unique()
        answers = pairs.with_columns(pairs=pl.len().over("object")).join(as_frame(graph.queries()), on=_PAIR)
        shares = answers.group_by("object", "relation").agg(share=pl.len() / (pl.first("pairs") + SMOOTHING))
        shares = shares.sort("object", "relation")
        return {
            "entity_keys": key(shares["object"].to_numpy(), shares["relation"].to_numpy()),
            "of_entity": np.log1p(20 * shares["share"].to_numpy(), dtype=np.float32),
            **_pair_arrays(text, statements, graph.relation_count),
        }

    def features(self, facts: Facts) -> Columns:
        of_pair = self.pairs.of_pairs(self.of_pair, facts.subject, facts.object)
        shares = floats(
            self.of_entity(key(facts.object, facts.relation)),
            self.of_entity(key(facts.subject, self.graph.inverse(facts.relation))),
        )
        together = tf.sign(of_pair[:, :1] + of_pair[:, 1:2])
        return {
            _OF_PAIR: of_pair,
            _OF_FACT: self.pairs.of_facts(self.of_fact, *facts),
            ("object answers its mentions", "subject answers its mentions"): shares * together,
            ("object answers other mentions", "subject answers other mentions"): shares * (1 - together),
        }


def _pair_arrays(text: Text, statements: pl.DataFrame, relation_count: int) -> Arrays:
    paths = as_frame(text.sure.queries())
    arcs = text.paths.str.count_matches(">:", literal=True).to_numpy()
    paths = paths.with_columns(closeness=10 / (1 + np.tile(arcs, 2)[paths["relation"].to_numpy()]))
    backward = text.sure.is_inverse(pl.col("relation"))
    values = [side.sum() for side in (~backward, backward)]
    values += [(side * pl.col("closeness")).max() for side in (~backward, backward)]
    pairs = paths.group_by(_PAIR).agg(
        value.log1p().alias(name) for value, name in zip(values, _OF_PAIR, strict=True)
    )
    pairs = pairs.join(statements.select(_PAIR).unique(), _PAIR, "full", coalesce=True)
    pairs = pairs.fill_null(0).sort(_PAIR)
    facts = _by_fact(statements, relation_count).sort(*_PAIR, "relation")
    return {
        **pair_arrays(pairs, facts),
        "of_pair": pairs.select(_OF_PAIR).cast(pl.Float32).to_numpy().reshape(-1, len(_OF_PAIR)),
        "of_fact": facts.select(_OF_FACT).cast(pl.Float32).to_numpy().reshape(-1, len(_OF_FACT)),
    }


def _by_fact(statements: pl.DataFrame, relation_count: int) -> pl.DataFrame:
    """The columns `_OF_FACT` for each fact that a statement bears on."""
    relations = pl.DataFrame({"relation": np.arange(relation_count, dtype=np.int32)})
    vague = statements.filter(pl.col("relation").is_null()).select("subject", "object").unique()
    rows = pl.concat([statements.drop_nulls("relation"), vague.join(relations, how="cross")], how="diagonal")
    # A wording that is repeated counts once.
    rows = rows.unique([*SLOTS, "path", "stance"], keep="first", maintain_order=True)
    stated, hedged = (pl.col("confidence") * (pl.col("stance") == stance) for stance in (STATES, HEDGES))
    values = (
        (100 * stated.max()).log1p(),
        stated.max(),
        (10 * stated.sum()).log1p(),
        (100 * hedged.max()).log1p(),
    )
    facts = rows.group_by(SLOTS).agg(value.alias(name) for value, name in zip(values, _OF_FACT, strict=False))
    return facts.with_columns(denied=kinds(statements, facts) == "denied").fill_null(0).fill_null(False)
