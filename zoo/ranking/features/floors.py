"""Least probabilities for statements about what the KB leaves out altogether.

Folds hide facts at random, but a real KB often lacks all that a passage states, or all facts about an entity. The
reranker takes that for a sign that the statements are wrong. So they get credit for how often equally confident
statements are in the KB where it does speak.
"""

import numpy as np
import polars as pl

from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.ingest.text.stance import STATES
from kbzoo.src.zoo.extraction.statements import STATED
from kbzoo.src.zoo.graph import Graph, as_array, as_frame
from kbzoo.src.zoo.reading.coverage import is_misread, with_coverage

POWER = 4  # An entity's floor is the precision to this power, so that only a high one counts.
WEAKEST = 0.1  # Statements below this confidence say nothing about a passage.


def statement_coverage(statements: pl.DataFrame, graph: Graph) -> pl.DataFrame:
    """A row for each fact that the reader found in each passage, with the columns of `with_coverage`."""
    stated = statements.filter(by_reader=True, stance=STATES).group_by(*SLOTS, "passage")
    rows = stated.agg(chance=(pl.col("confidence") * pl.col("link")).max()).filter(
        pl.col("chance") >= WEAKEST
    )
    rows = rows.with_columns(
        known=graph.contains(as_array(rows)),
        is_alone=pl.len().over(SLOTS) == 1,
        kind=pl.struct(
            odds=(pl.col("chance") / (1.02 - pl.col("chance"))).log().floor(),
            is_new=pl.max_horizontal("subject", "object") >= graph.entity_count,
        ),
    )
    return with_coverage(rows, ["kind", "relation"])


def passage_floors(facts: pl.DataFrame, statements: pl.DataFrame, graph: Graph) -> np.ndarray:
    """For each of `facts` that an uncovered passage states, the chance that the KB would otherwise have it."""
    rows = statement_coverage(statements, graph)
    # The KB never has a fact with a new name, so such a statement goes by those without one.
    odds, is_new = (pl.col("kind").struct.field(name) for name in ("odds", "is_new"))
    rate = pl.col("rate").filter(~is_new).max().over(odds, "relation").fill_null(0)
    floor = pl.col("uncovered") * (1 - is_misread(rows)) * rate
    floors = rows.with_columns(floor=floor).group_by(SLOTS).agg(pl.max("floor"))
    return facts.join(floors, SLOTS, "left", maintain_order="left")["floor"].fill_null(0).to_numpy()


def entity_floors(facts: pl.DataFrame, graph: Graph) -> np.ndarray:
    """The least probability of each fact that has an entity without facts, and whose subject has no such answer.

    Args:
        facts: with the reader's features, and whether each is `known`.
    """
    degrees = np.append(graph.degrees, 0)
    ends = np.minimum(facts.select("subject", "object").to_numpy(), graph.entity_count)
    facts = facts.with_columns(degree=degrees[ends].min(axis=1))
    known, linear = pl.col("known"), pl.col("stated, linear")
    is_covered = pl.col("degree") > known  # Both entities have some other fact.
    alike = "relation", (4 * linear).floor()
    precision = (known & is_covered).sum().over(alike) / (is_covered.sum().over(alike) + 1)
    answered = as_frame(graph.facts).select("subject", "relation", answered=True).unique()
    facts = facts.join(answered, ["subject", "relation"], "left", maintain_order="left")
    applies = ~is_covered & pl.col("answered").is_null() & (linear >= STATED)
    return facts.select(applies * linear * pl.col("link").exp() * precision**POWER).to_series().to_numpy()
