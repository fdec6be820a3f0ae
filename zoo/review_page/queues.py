"""Cards in the order in which they are shown, and which of them have been decided."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit

from kbzoo.src.ingest.decisions import Decision, OnPair
from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.ingest.vocabulary import number_facts
from kbzoo.src.zoo.review_page.browser import Browser
from kbzoo.src.zoo.review_page.learner import Learner

Key = tuple[str, ...]
# It is added to the log-odds of a proposal whose best sentence has a mention that was reported.
WRONG_LINK = -5.0


class State(IntEnum):
    OPEN = 0
    SKIPPED = 1
    YES = 2
    NO = 3


STATES = {
    "skip": State.SKIPPED,
    **dict.fromkeys(("accept", "same"), State.YES),
    **dict.fromkeys(("reject", "wrong link", "different"), State.NO),
}


@dataclass(frozen=True)
class Filter:
    """An empty value lets all pass. `relation` and `entity` are ids."""

    relation: str = ""
    entity: str = ""
    document: str = ""
    least: float = 0.0  # probability


class Queue:
    """The rows of `audit` or `duplicates`, in their own order."""

    def __init__(self, cards: pl.DataFrame) -> None:
        self.cards = cards
        self.is_of_facts = "relation" in cards.columns
        self.ends = ("subject", "object") if self.is_of_facts else ("first", "second")
        ids = cards.select(SLOTS if self.is_of_facts else self.ends).rows()
        self.rows = {(key if self.is_of_facts else tuple(sorted(key))): row for row, key in enumerate(ids)}
        self.states = np.zeros(len(cards), np.int8)
        self.probabilities = cards["probability"].to_numpy()
        self.priorities = -np.arange(len(cards), dtype=float)
        self._skipped_at = np.zeros(len(cards))
        sources = pl.col("evidence").list.eval(pl.element().struct.field("document"))
        self._documents = cards.select(sources).to_series() if self.is_of_facts else None

    def follow(self, decisions: Mapping[Key, Decision]) -> None:
        """Take the decisions that stand, which are in the order of their making."""
        self.states[:] = State.OPEN
        for place, (key, decision) in enumerate(decisions.items()):
            if (row := self.rows.get(key)) is not None:
                self.states[row], self._skipped_at[row] = STATES[decision.verdict], place

    def matching(self, filter: Filter) -> np.ndarray:
        passes = ~(self.probabilities < filter.least)
        if filter.entity:
            passes &= np.logical_or(*((self.cards[end] == filter.entity).to_numpy() for end in self.ends))
        if filter.relation and self.is_of_facts:
            passes &= (self.cards["relation"] == filter.relation).to_numpy()
        if filter.document and self._documents is not None:
            passes &= self._documents.list.contains(filter.document).to_numpy()
        return np.asarray(passes)

    def remaining(self, among: np.ndarray) -> np.ndarray:
        """The undecided rows in the order of their turns. The skipped ones come last, and go round."""
        fresh, skipped = (
            np.flatnonzero(among & (self.states == state)) for state in (State.OPEN, State.SKIPPED)
        )
        fresh = fresh[np.argsort(-self.priorities[fresh], kind="stable")]
        return np.append(fresh, skipped[np.argsort(self._skipped_at[skipped])])

    def card(self, row: int) -> dict[str, Any]:
        probability = float(self.probabilities[row])
        return {
            **self.cards.row(row, named=True),
            "probability": None if np.isnan(probability) else probability,
        }


class Proposals(Queue):
    """The rows of `discover`, whose order and probabilities follow the verdicts."""

    def __init__(self, cards: pl.DataFrame, kb: Browser) -> None:
        super().__init__(cards)
        run = kb.run
        self.kb, self.run, self.is_new = kb, run, cards["new"].is_not_null().to_numpy()
        self.learner = Learner(
            cards.with_columns(number_facts(cards, run.all_entities["id"], run.relations["id"]))
        )
        self._additions: dict[Key, tuple[int, ...] | None] = {}
        best = pl.col("evidence").list.first().struct
        self._mentions = [
            cards.select(
                document=best.field("document"),
                mention=best.field("text").str.slice(
                    start := best.field(f"{end}_start"), best.field(f"{end}_end") - start
                ),
                entity=end,
            )
            for end in self.ends
        ]
        if len(cards):  # The first use traces a function, which would hold up the first verdict.
            self.learner.beside(
                self.learner.scores, run.graph.with_facts(self.learner.facts[:1]), run.pipeline
            )

    def _addition(self, key: Key) -> tuple[int, ...] | None:
        """The fact's row numbers, unless the run already has it or lacks its relation."""
        if key not in self._additions:
            fact = self.kb.numbered(key)
            is_known = key not in self.rows and (fact[1] < 0 or self.kb.has(fact))
            self._additions[key] = None if is_known else fact
        return self._additions[key]

    def follow(self, decisions: Mapping[Key, Decision]) -> None:
        super().follow(decisions)
        judged, accepted, links = [], [], []
        for key, decision in decisions.items():
            if isinstance(decision, OnPair) or decision.verdict == "skip":
                continue
            row = self.rows.get(key)
            # Nobody looked at the facts that were accepted in bulk, so they teach nothing.
            if row is not None and not decision.in_bulk:
                judged.append(row)
            if decision.verdict == "accept" and (fact := self._addition(key)):
                accepted.append(fact)
            if decision.mention:
                links.append((decision.document, decision.mention, decision.entity))
        odds = self.learner.learned(np.array(judged, int), self.states[judged] == State.YES)
        facts = np.array(accepted, np.int32).reshape(-1, 3)
        odds = self.learner.beside(odds, self.run.graph.with_facts(facts), self.run.pipeline)
        for mentions in self._mentions if links else ():
            wrong = pl.DataFrame(links, mentions.schema, orient="row")
            odds[mentions.with_row_index().join(wrong, wrong.columns, "semi")["index"].to_numpy()] += (
                WRONG_LINK
            )
        self.priorities = odds
        if self.run.pipeline.calibrator:
            self.probabilities = expit(odds)
