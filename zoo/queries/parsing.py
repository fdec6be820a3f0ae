"""Users' queries, checked and turned into row numbers."""

import logging
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.path_syntax import PATH_PATTERN
from kbzoo.src.ingest.readers.facts import SLOTS as FACT_SLOTS
from kbzoo.src.ingest.readers.facts import read_facts
from kbzoo.src.ingest.readers.files import read_lines
from kbzoo.src.zoo.queries.names import Names
from kbzoo.src.zoo.run import Run

log = logging.getLogger("kbzoo")
SLOTS = tuple(FACT_SLOTS)
_PHRASE = re.compile(r"(?=.*\bX\b)(?=.*\bY\b)")


class Queries(NamedTuple):
    triples: np.ndarray  # [B, 3], with −1 in the slot asked for, and for a relation given as `path`
    slot: np.ndarray  # [B]: 0, 1 or 2
    numbers: np.ndarray  # [B]: rows of the user's list
    names: tuple[Names, Names, Names]
    path: str | None = None


def slot_names(run: Run) -> tuple[Names, Names, Names]:
    entities = Names(run.entities, "entity")
    return entities, Names(run.relations, "relation"), entities


def read_rows(source: Any, encoding: str = "utf-8", *, queries: bool = False) -> pl.DataFrame:
    return read_facts(source, encoding=encoding, queries=queries)


def listed_names(file: Path, encoding: str) -> list[str]:
    return [line.rstrip("\n") for line in read_lines(file, encoding) if line.strip()]


def looked_up(run: Run, rows: pl.DataFrame) -> pl.DataFrame:
    """Row numbers in place of ids or names; null for those that are unknown or ambiguous."""
    return pl.DataFrame(
        {slot: names.rows(rows[slot]) for slot, names in zip(SLOTS, slot_names(run), strict=True)}
    )


def one_query(run: Run, subject: str | None, relation: str | None, object: str | None) -> Queries:
    texts, names = [subject, relation, object], slot_names(run)
    if texts.count(None) != 1:
        raise KbzooError("give two of subject, relation and object; to judge whole facts, use `score`")
    slot, path = texts.index(None), None
    if (
        relation is not None
        and names[1].matches(pl.Series([relation])).has_nulls()
        and (path := _path(run, relation))
    ):
        texts[1] = None
    rows = [-1 if text is None else lookup.row(text) for text, lookup in zip(texts, names, strict=True)]
    return Queries(np.array([rows], np.int32), np.array([slot]), np.array([0]), names, path)


def _path(run: Run, relation: str) -> str | None:
    """The dependency path that a relation in words, or already written as a path, stands for."""
    is_path = re.fullmatch(PATH_PATTERN, relation)
    if not (is_path or _PHRASE.match(relation)):
        return None
    if run.settings.text != "conv":
        raise KbzooError(
            f"a relation in words needs a run fitted with text conv, and this has {run.settings.text}"
        )
    if is_path:
        return relation
    from kbzoo.src.ingest.text.phrase import phrase_to_path

    return phrase_to_path(relation, run.dataset.summary.get("pipeline"))


def many_queries(run: Run, source: Any, encoding: str) -> Queries:
    rows = read_rows(source, encoding, queries=True)
    empty = rows.select(pl.all().is_null()).to_numpy().reshape(-1, 3)
    if len(wrong := np.flatnonzero(empty.sum(axis=1) != 1)):
        raise KbzooError(
            f"query {wrong[0] + 1} must leave exactly one slot empty or `?`: {rows.row(int(wrong[0]))}"
        )
    triples = looked_up(run, rows).fill_null(-1).to_numpy().reshape(-1, 3)
    usable = (triples < 0).sum(axis=1) == 1
    if not usable.any():
        raise KbzooError("no query has only names that the run knows")
    if not usable.all():
        first = rows.row(int(np.argmin(usable)))
        log.warning(
            "%d queries have an unknown or ambiguous name and no answers, such as %s", (~usable).sum(), first
        )
    return Queries(triples[usable], empty.argmax(axis=1)[usable], np.flatnonzero(usable), slot_names(run))
