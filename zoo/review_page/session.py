"""One review: its queues, kept in step with the log of decisions. All state that matters is in the log."""

import logging
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from kbzoo.src.ingest.decisions import LOG, Action, Decision, DecisionLog, OnFact, OnPair, standing
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.zoo.queries.marking import marked
from kbzoo.src.zoo.queries.names import Names
from kbzoo.src.zoo.review.audit import audit
from kbzoo.src.zoo.review.discover import discover
from kbzoo.src.zoo.review.duplicates import duplicates
from kbzoo.src.zoo.review_page.browser import Browser
from kbzoo.src.zoo.review_page.queues import Filter, Key, Proposals, Queue, State
from kbzoo.src.zoo.run import Run

log = logging.getLogger("kbzoo")
QueueName = Literal["proposals", "new", "suspects", "duplicates"]
Verdict = Literal["accept", "reject", "skip"]
CHECKED = 1000  # suspect facts, and as many pairs
SUSPECT = 0.95  # A fact that is more probable than this is not worth a look.
AHEAD = 100  # the cards over which the precision is estimated
KNOWN = 6  # facts of the KB on a card
_ON_PAIRS: dict[str, Any] = {"accept": "same", "reject": "different", "skip": "skip"}


class Session:
    """Its methods are for one thread at a time. The suspects and the duplicates are found when first asked for."""

    def __init__(self, run: Run, corpus: Path, top: int) -> None:
        self.run, self.log, self.kb = run, DecisionLog(corpus / LOG), Browser(run)
        self.log.refresh()
        self.proposals = Proposals(discover(run, top=top), self.kb)
        self._queues: dict[str, Queue] = {"proposals": self.proposals, "new": self.proposals}
        # A queue's cards. It is None while they are sought, and a message if that failed.
        self._found: dict[str, pl.DataFrame | str | None] = {}
        self.decisions: dict[Key, tuple[Decision, Action]] = {}
        self._follow()

    def _follow(self) -> None:
        self.decisions = standing(self.log.actions.values())
        decisions = {key: decision for key, (decision, _) in self.decisions.items()}
        for queue in set(self._queues.values()):
            queue.follow(decisions)

    def refresh(self) -> None:
        """Catch up with what another process has decided."""
        if self.log.refresh():
            self._follow()

    def _seek(self, name: str, find: Callable[..., pl.DataFrame]) -> None:
        try:
            found = find(self.run, top=CHECKED)
            self._found[name] = found.filter(pl.col("probability") < SUSPECT) if name == "suspects" else found
        except Exception as error:  # The page must hear of any failure, or it would wait for ever.
            if isinstance(error, KbzooError):
                log.info("%s", error)
            else:
                log.exception("%s", error)
            self._found[name] = str(error)

    def _queue(self, name: QueueName) -> Queue | None:
        """The queue, or None while its cards are being found."""
        if name not in self._queues:
            if name not in self._found:
                self._found[name] = None
                threading.Thread(
                    target=self._seek, args=(name, audit if name == "suspects" else duplicates), daemon=True
                ).start()
            if isinstance(found := self._found[name], str):
                raise KbzooError(found)
            if found is not None:
                self._queues[name] = Queue(found)
                self._follow()
        return self._queues.get(name)

    def _members(self, name: str) -> np.ndarray:
        queue = self._queues[name]
        return (
            self.proposals.is_new == (name == "new")
            if queue is self.proposals
            else np.ones(len(queue.cards), bool)
        )

    def remaining(self, name: QueueName, filter: Filter) -> tuple[Queue, np.ndarray]:
        if (queue := self._queue(name)) is None:
            raise KbzooError("that queue is not ready yet")
        return queue, queue.remaining(self._members(name) & queue.matching(filter))

    def view(self, name: QueueName, filter: Filter, first: Key = ()) -> dict[str, Any]:
        """The next card, or the one with the key `first` if that is undecided, and the state of the review."""
        is_ready = self._queue(name) is not None
        last = next(reversed(self.log.actions.values()), None)
        view: dict[str, Any] = {
            "open": {
                n: int((self._members(n) & (q.states < State.YES)).sum()) for n, q in self._queues.items()
            },
            "last": last and self._told(last),
            "is_ready": is_ready,
        }
        if not is_ready:
            return view
        queue, rows = self.remaining(name, filter)
        counts = np.bincount(queue.states[self._members(name)], minlength=len(State))
        shown = queue.rows.get(first)
        if shown is None or queue.states[shown] >= State.YES:
            shown = int(rows[0]) if len(rows) else None
        ahead = queue.probabilities[rows]
        is_estimated = len(rows) and not np.isnan(ahead).any()
        return view | {
            "card": None if shown is None else self._card(queue, shown),
            "progress": {
                "matching": len(rows),
                **{state.name.lower(): int(counts[state]) for state in State},
            },
            "estimate": {
                "next": min(len(rows), AHEAD),
                "share": float(ahead[:AHEAD].mean()),
                "in_all": float(ahead.sum()),
            }
            if is_estimated
            else None,
        }

    def _card(self, queue: Queue, row: int) -> dict[str, Any]:
        card = queue.card(row)
        if not queue.is_of_facts:
            key = tuple(sorted(card[end] for end in queue.ends))
            return card | {"key": key, "sides": [self.kb.entity(card[end], 10) for end in queue.ends]}
        key = tuple(card[slot] for slot in SLOTS)
        accepted = [fact | {"is_fresh": True} for fact in self.additions(lambda other: other[0] == key[0])]
        known = [
            fact for fact in self.kb.around(key, KNOWN) if self.verdict(fact) not in ("reject", "wrong link")
        ]
        evidence = [
            piece | {"pieces": marked(piece)} if piece["kind"] == "sentence" else piece
            for piece in card["evidence"]
        ]
        return card | {"key": key, "evidence": evidence, "known": accepted[-3:] + known}

    def additions(self, is_wanted: Callable[[Key], bool]) -> list[dict[str, str]]:
        """The accepted facts that the run lacks, of those whose ids are wanted."""
        return [
            self.kb.described(key)
            for key, (decision, _) in self.decisions.items()
            if decision.verdict == "accept" and is_wanted(key) and not self.kb.has(self.kb.numbered(key))
        ]

    def verdict(self, fact: dict[str, Any]) -> str | None:
        decided = self.decisions.get(tuple(fact[slot] for slot in SLOTS))
        return decided[0].verdict if decided else None

    def _told(self, action: Action) -> dict[str, Any]:
        first = action.decisions[0] if action.decisions else None
        if isinstance(first, OnFact):
            text = " ".join(self.kb.described(first.key)[f"{slot}_name"] for slot in SLOTS)
            text = f"{len(action.decisions):,} facts" if first.in_bulk else text
        else:
            text = " and ".join(first.key) if first else ""
        is_corrected = isinstance(first, OnFact) and len(action.decisions) > 1 and not first.in_bulk
        verdict = "correct" if is_corrected else first and first.verdict
        return {"id": action.id, "verdict": verdict, "text": text, "key": first.key if first else ()}

    def _on_fact(self, queue: Queue, row: int, verdict: Any, **details: Any) -> OnFact:
        card = queue.card(row)
        best: dict[str, Any] = next(iter(card["evidence"]), {})
        source = {"evidence": best.get("text"), "document": best.get("document"), "page": best.get("page")}
        fields: dict[str, Any] = {slot: card[slot] for slot in SLOTS} | source | details
        return OnFact(verdict=verdict, run=str(self.run.folder), probability=card["probability"], **fields)

    def _find(self, name: QueueName, key: Key) -> tuple[Queue, int]:
        if (queue := self._queue(name)) is None or key not in queue.rows:
            raise KbzooError("that card is not in this queue. Reload the page")
        return queue, queue.rows[key]

    def _record(self, decisions: Sequence[Decision] = (), undo: str | None = None) -> None:
        try:
            self.log.append(decisions, undo)
        except OSError as error:
            raise KbzooError(f"the decision was not saved: {error}") from error
        self._follow()

    def decide(self, name: QueueName, key: Key, verdict: Verdict, swap: bool = False) -> None:
        """For two ids, accepting merges the second into the first, or with `swap` the first into the second."""
        queue, row = self._find(name, key)
        if queue.is_of_facts:
            return self._record([self._on_fact(queue, row, verdict)])
        first, second = queue.cards[row].select(queue.ends[:: -1 if swap else 1]).row(0)
        return self._record([OnPair(verdict=_ON_PAIRS[verdict], first=first, second=second)])

    def correct(self, name: QueueName, key: Key, texts: Key, allow_new: bool = False) -> None:
        """Reject a fact, and accept the one with these ids or names in its place."""
        queue, row = self._find(name, key)
        fact = {}
        for slot, old, text in zip(SLOTS, key, texts, strict=True):
            names = Names(self.run.relations, "relation") if slot == "relation" else self.kb.names
            may_be_new = allow_new and slot != "relation" and text.strip()
            if text == old:
                fact[slot] = old
            elif may_be_new and names.matches(pl.Series([text])).has_nulls():
                fact[slot] = " ".join(text.split())
            else:
                fact[slot] = names.table["id"][names.row(text)]
        if tuple(fact.values()) == key:
            raise KbzooError("that is the same fact. To accept it, close this and press A")
        self._record([self._on_fact(queue, row, "reject"), self._on_fact(queue, row, "accept", **fact)])

    def report_link(
        self, name: QueueName, key: Key, sentence: int, end: Literal["subject", "object"]
    ) -> None:
        """Reject a fact because the mention of one `end`, in that piece of its evidence, means something else."""
        queue, row = self._find(name, key)
        card = queue.card(row)
        piece: dict[str, Any] = next(iter(card.get("evidence", ())[sentence:]), {})
        if piece.get("kind") != "sentence" or piece[f"{end}_start"] < 0:
            raise KbzooError("that sentence has no such mention")
        link = {"mention": piece["text"][piece[f"{end}_start"] : piece[f"{end}_end"]], "entity": card[end]}
        source = {"evidence": piece["text"], "document": piece["document"], "page": piece["page"]}
        self._record([self._on_fact(queue, row, "wrong link", **link, **source)])

    def accept_all(self, name: QueueName, keys: Sequence[Key]) -> None:
        """Accept those of the listed proposals that are still undecided, as one action."""
        found = [self._find(name, key) for key in keys]
        if name not in ("proposals", "new"):
            raise KbzooError("only proposals can be accepted in bulk")
        if decisions := [
            self._on_fact(q, row, "accept", in_bulk=True) for q, row in found if q.states[row] < State.YES
        ]:
            self._record(decisions)

    def undo(self, id: str) -> Key:
        """Take an action back, and return the key of its first card."""
        if id not in self.log.actions:
            raise KbzooError("that has already been undone")
        key: Key = self._told(self.log.actions[id])["key"]
        self._record(undo=id)
        return key

    def accepted(self) -> pl.DataFrame:
        """Every accepted fact, with where it came from and when it was decided."""
        schema = {
            **dict.fromkeys((*SLOTS, *(f"{slot}_name" for slot in SLOTS)), pl.String),
            **{"probability": pl.Float64, "evidence": pl.String, "document": pl.String, "page": pl.Int32},
            **{"run": pl.String, "time": pl.String, "how": pl.String},
        }
        rows = [
            decision.model_dump()
            | self.kb.described(key)
            | {"time": action.time, "how": "in bulk" if decision.in_bulk else "singly"}
            for key, (decision, action) in self.decisions.items()
            if isinstance(decision, OnFact) and decision.verdict == "accept"
        ]
        return pl.DataFrame(rows, schema)
