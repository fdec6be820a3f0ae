"""How a curator's verdicts change the odds of the proposals that remain."""

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.special import expit

from kbzoo.src.zoo.graph import Graph, as_array
from kbzoo.src.zoo.ranking.pipeline import Pipeline

_BEST = pl.col("evidence").list.first().struct
# What proposals may have in common, and the standard deviation of what that adds to their log-odds.
GROUPS = (
    (pl.lit(0), 1.0),
    (pl.col("relation"), 0.36),
    (pl.col("subject"), 0.3),
    (pl.col("object"), 0.24),
    (pl.struct("subject", "relation"), 0.42),
    (pl.struct("relation", "object"), 0.3),
    (pl.struct(low=pl.min_horizontal("subject", "object"), high=pl.max_horizontal("subject", "object")), 0.6),
    (pl.struct("kind", "new"), 0.3),
    (_BEST.field("document"), 0.48),
    (_BEST.field("text"), 0.36),
    (_BEST.field("path"), 0.3),
)
SLOPE = 0.3  # the standard deviation of the change to the weight of the run's own score


class Learner:
    """A logistic regression on what the run got wrong, with a Gaussian prior. It is fitted again at each verdict."""

    def __init__(self, proposals: pl.DataFrame) -> None:
        """`proposals` has numbered facts, and the other columns of `discover`."""
        self.scores = proposals["score"].to_numpy().astype(float).clip(-12, 12)
        self.facts = as_array(proposals)
        # The run's score is the first column. After it, each value of each group has a column of its own.
        columns, values, self.width = [np.zeros(len(proposals), int)], [SLOPE * (self.scores - 1)], 1
        for group, deviation in GROUPS:
            member = proposals.with_columns(member=group.hash())["member"].to_numpy()
            is_given = proposals.with_columns(given=group.is_not_null())["given"].to_numpy()
            distinct, which = np.unique(member, return_inverse=True)
            columns.append(self.width + which)
            values.append(deviation * is_given)
            self.width += len(distinct)
        self.columns, self.values = np.column_stack(columns), np.column_stack(values)

    def learned(self, rows: np.ndarray, is_accepted: np.ndarray) -> np.ndarray:
        """Every proposal's log-odds, given the verdicts on these `rows`."""
        used, columns = np.unique(self.columns[rows].ravel(), return_inverse=True)
        values, weights = self.values[rows], np.zeros(self.width)

        def loss(own: np.ndarray) -> tuple[float, np.ndarray]:
            odds = self.scores[rows] + (own[columns].reshape(values.shape) * values).sum(axis=1)
            gradient = np.bincount(columns, ((expit(odds) - is_accepted)[:, None] * values).ravel())
            return np.logaddexp(0, odds).sum() - odds @ is_accepted + own @ own / 2, gradient + own

        if len(rows):
            weights[used] = minimize(
                loss, weights[used], jac=True, method="L-BFGS-B", options={"maxiter": 25}
            ).x
        return np.asarray(self.scores + (weights[self.columns] * self.values).sum(axis=1))

    def beside(self, odds: np.ndarray, accepted: Graph, pipeline: Pipeline) -> np.ndarray:
        """The log-odds once the `accepted` facts count as answers, as they would in a new run. Rivals fall."""
        own, answered = (
            accepted.query_keys(graph.queries()) for graph in (accepted.with_facts(self.facts), accepted)
        )
        asked = np.isin(own, answered)
        rows = np.flatnonzero(asked.reshape(2, -1).any(axis=0))
        if not len(rows):
            return odds
        odds = odds.copy()
        odds[rows] = pipeline.featurizer.domains.beside(self.facts[rows], odds[rows], accepted)
        return odds
