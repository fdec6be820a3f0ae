"""The append-only log of a curator's decisions, which `review` writes and `ingest` reads.

Each line is one action in JSON, with an `id` and a `time`. It has either `decisions`, which stand or fall together,
or the id of an earlier action under `undo`.
"""

import codecs
import logging
import os
import uuid
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

import pydantic
from filelock import FileLock

from kbzoo.src.ingest.errors import KbzooError

logger = logging.getLogger("kbzoo")
LOG = "decisions.jsonl"
Id = Annotated[str, pydantic.Field(min_length=1)]


class OnFact(pydantic.BaseModel):
    """A verdict on a fact, and where the fact came from. `wrong link` also rejects it."""

    verdict: Literal["accept", "reject", "skip", "wrong link"]
    subject: Id
    relation: Id
    object: Id
    in_bulk: bool = False
    run: str | None = None
    probability: float | None = None
    evidence: str | None = None
    document: str | None = None
    page: int | None = None
    # For a wrong link: the words of `document` that do not mean the `entity`.
    mention: str | None = None
    entity: str | None = None

    @property
    def key(self) -> tuple[str, ...]:
        return self.subject, self.relation, self.object


class OnPair(pydantic.BaseModel):
    """A verdict on two ids. If they are the `same`, the second is merged into the first."""

    verdict: Literal["same", "different", "skip"]
    first: Id
    second: Id

    @property
    def key(self) -> tuple[str, ...]:
        return tuple(sorted((self.first, self.second)))


Decision = OnFact | OnPair


class Action(pydantic.BaseModel):
    id: Id
    time: str
    decisions: list[Decision] = []
    undo: str | None = None


class DecisionLog:
    """Several processes may append to one file. `actions` has those that stand, as of the last `refresh`."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.actions: dict[str, Action] = {}
        self.is_torn = False  # whether the file ends in a line whose writing was cut short
        self._read = b""

    def refresh(self) -> bool:
        """Read what was added, or all if the file was edited, and say whether anything changed."""
        content = self.file.read_bytes() if self.file.exists() else b""
        before = self._read
        if not content.startswith(before):
            self.actions, self._read = {}, b""
        lines = content[len(self._read) :].splitlines(keepends=True)
        self.is_torn, done = False, len(self._read)
        try:
            for line in lines:
                self._take(line.removeprefix(codecs.BOM_UTF8))
                done += len(line)
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            self.is_torn = problem["type"] == "json_invalid" and b"\n" not in content[done:]
            if not self.is_torn:
                number = content.count(b"\n", 0, done) + 1
                cause = " ".join([*map(str, problem["loc"][-1:]), problem["msg"]])
                raise KbzooError(
                    f"{self.file}, line {number}: not a decision as `review` writes them ({cause}). "
                    "If the file is something else, rename it or give it a role in kbzoo.toml"
                ) from error
        finally:
            self._read = content[:done]
        return self._read != before

    def _take(self, line: bytes) -> None:
        if line.strip():
            action = Action.model_validate_json(line)
            if action.undo:
                self.actions.pop(action.undo, None)
            else:
                self.actions[action.id] = action

    def append(self, decisions: Sequence[Decision] = (), undo: str | None = None) -> None:
        """Add one action, and return only once it is on disk."""
        time = datetime.now(UTC).isoformat(timespec="seconds")
        action = Action(id=uuid.uuid4().hex[:12], time=time, decisions=list(decisions), undo=undo)
        with FileLock(self.file.with_name(f".{self.file.name}.lock")), self.file.open("ab") as file:
            self.refresh()
            if self.is_torn:  # Nobody was told that it had been saved.
                file.truncate(len(self._read))
            is_open = self._read[-1:] not in (b"", b"\n")
            file.write(b"\n" * is_open + action.model_dump_json(exclude_defaults=True).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        self.refresh()


def standing(actions: Iterable[Action]) -> dict[tuple[str, ...], tuple[Decision, Action]]:
    """The latest decision on each fact or pair, with its action. A skip replaces no verdict."""
    latest: dict[tuple[str, ...], tuple[Decision, Action]] = {}
    for action in actions:
        for decision in action.decisions:
            earlier = latest.get(key := decision.key)
            if decision.verdict != "skip" or not earlier or earlier[0].verdict == "skip":
                latest.pop(key, None)
                latest[key] = decision, action
    return latest


def read_log(file: Path) -> list[Decision]:
    """The decisions that stand."""
    log = DecisionLog(file)
    log.refresh()
    if log.is_torn:
        logger.warning("%s: passed over its last line, whose writing was cut short", file)
    return [decision for decision, _ in standing(log.actions.values()).values()]
