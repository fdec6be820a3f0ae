"""The facts worth scoring when no query is given: those that text bears on, and answers to open queries."""

import numpy as np
import polars as pl
import tensorflow as tf

from kbzoo.src.zoo.batching import in_batches, queries_per_batch
from kbzoo.src.zoo.graph import Facts, as_array, as_frame
from kbzoo.src.zoo.ranking.featurizer import Featurizer
from kbzoo.src.zoo.ranking.search import SEARCHED_FROM

WORK = 6e11  # multiplications that the queries may cost together
SELECTION = 256  # Storing a score and picking the best costs as much as this many multiplications.
QUERIES = (256, 60_000)  # the fewest and the most


def candidates(
    featurizer: Featurizer,
    statements: pl.DataFrame | None,
    count: int,
    entities: np.ndarray | None = None,
    relations: np.ndarray | None = None,
    effort: float = 1.0,
) -> np.ndarray:
    """Distinct `[n, 3]` facts that the featurizer's graph lacks and its types allow. None is a loop.

    Args:
        count: about how many answers the queries share, and half as many as may come from the text.
        entities: keep to the facts with one of these.
        relations: keep to these relations.
        effort: below 1, only a random sample of the queries is asked, for that share of the usual work.
    """
    graph, model = featurizer.graph, featurizer.model
    wanted = pl.col("subject") != pl.col("object")
    if entities is not None:
        wanted &= pl.col("subject").is_in(entities) | pl.col("object").is_in(entities)
    if relations is not None:
        wanted &= pl.col("relation").is_in(relations)
    entities = np.arange(model.entity_count) if entities is None else entities[entities < model.entity_count]
    relations = np.arange(graph.relation_count) if relations is None else relations

    affordable = WORK / (min(model.entity_count, SEARCHED_FROM) * (model.scorer.dimension + SELECTION))
    limit, asked = (
        int(np.clip(affordable, *QUERIES)),
        int(max(effort * min(affordable, QUERIES[1]), QUERIES[0])),
    )
    queries = featurizer.domains.open_queries(entities, graph.directed(relations), limit, asked)
    depth = max(count // max(len(queries), 1), 2)

    def answers(entity: tf.Tensor, relation: tf.Tensor) -> tf.Tensor:
        ids, listed = featurizer.shortlist(entity, relation, depth)
        return tf.boolean_mask(
            tf.stack(
                graph.as_facts(entity[:, None], tf.broadcast_to(relation[:, None], tf.shape(ids)), ids), -1
            ),
            listed,
        )

    found = as_frame(in_batches(answers, queries, queries_per_batch(model.entity_count))).filter(wanted)
    if statements is not None:
        stated = (
            statements.drop_nulls("relation").filter(wanted).group_by(Facts._fields).agg(pl.max("confidence"))
        )
        stated = stated.sort(-pl.col("confidence"), *Facts._fields).head(2 * count)
        found = pl.concat([found, stated.select(Facts._fields)])
    facts = as_array(found.unique().sort(Facts._fields))
    allowed = featurizer.types.allows(Facts(*tf.unstack(facts, 3, axis=1))).numpy()
    return facts[allowed & ~graph.contains(facts)]
