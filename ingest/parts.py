"""The user's facts as numbered parts that share no fact."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from kbzoo.src.ingest import split
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.ingest.vocabulary import number_facts, sorted_ids

logger = logging.getLogger("kbzoo")

TRUE_ROLES = ("kb", "train", "valid", "test")
_FALSE = ("valid_negatives", "test_negatives", "rejected")
_NO_FACTS = pl.DataFrame(schema=dict.fromkeys(SLOTS, pl.Int32))


@dataclass(frozen=True)
class GivenFacts:
    entities: pl.Series
    relations: pl.Series
    parts: dict[str, pl.DataFrame]  # train, valid and test, as far as the user settled them
    pool: pl.DataFrame  # the facts to split
    drawn: np.ndarray  # the draw of each
    to_fill: tuple[str, ...]  # the parts that come from the pool
    report: dict[str, Any]
    seed: int

    def certain_pairs(self) -> pl.DataFrame:
        """Subject and object ids of the facts that the entity linker may use.

        They are in train whatever the text turns out to hold, and outside the reranker's fold. That fold can
        still shift by a few rows, if held-out facts return to train.
        """
        stays = split.drawn_sides(self.drawn, self.to_fill) == split.TRAIN
        train = pl.concat([self.parts["train"], self.pool.filter(stays)])
        order = split.hash_order(train, self.entities, self.relations, self.seed)
        train = train[np.delete(np.arange(train.height), order[: split.fold_size(train.height)])]
        return pl.DataFrame({slot: self.entities.gather(train[slot]) for slot in ("subject", "object")})


def arrange(facts: Mapping[str, pl.DataFrame], seed: int, listed: Sequence[str] = ()) -> GivenFacts:
    """Number the true facts of each role, and leave each fact in one place. The `listed` relations need no fact."""
    true = {role: facts[role] for role in TRUE_ROLES if role in facts}
    entities = sorted_ids(rows[slot] for rows in true.values() for slot in ("subject", "object"))
    relations = sorted_ids(
        [pl.Series(listed, dtype=pl.String), *(rows["relation"] for rows in true.values())]
    )
    parts = dict.fromkeys(TRUE_ROLES, _NO_FACTS)
    duplicates, overlaps = {}, {}
    for role, rows in true.items():
        parts[role] = number_facts(rows, entities, relations).unique(maintain_order=True)
        if repeated := rows.height - parts[role].height:
            duplicates[role] = repeated
            logger.warning("%s duplicate facts in %s were counted once", f"{repeated:,}", role)
    # What the user trains on cannot be held out. A kb is all that is known, so it gives up the others' facts.
    rules = [
        ("valid", "train"),
        ("test", "train"),
        ("valid", "test"),
        *(("kb", role) for role in TRUE_ROLES[1:]),
    ]
    for loser, keeper in rules:
        if parts[loser].height and parts[keeper].height:
            rest = parts[loser].join(parts[keeper], on=SLOTS, how="anti", maintain_order="left")
            if shared := parts[loser].height - rest.height:
                overlaps[f"{keeper}_and_{loser}"] = shared
                logger.warning(
                    "%s facts are in both %s and %s: kept in %s only", f"{shared:,}", keeper, loser, keeper
                )
            parts[loser] = rest
    pool, to_fill = parts.pop("kb"), tuple(part for part in ("valid", "test") if part not in true)
    if true and pool.is_empty():
        if parts["train"].is_empty():
            raise KbzooError("there are only held-out facts: give others as train, kb or --kb")
        to_fill = () if "valid" in true else to_fill
        if to_fill:
            logger.info("There are no %s facts, so some come out of train", " or ".join(to_fill))
            pool, parts["train"] = parts["train"], _NO_FACTS
    drawn = split.pair_draws(pool, entities, seed) if to_fill else np.zeros(pool.height)
    report = {"duplicates": duplicates, "overlaps": overlaps}
    return GivenFacts(entities, relations, parts, pool, drawn, to_fill, report, seed)


def finish_split(
    given: GivenFacts, entities: pl.Series, in_text: np.ndarray
) -> tuple[dict[str, pl.DataFrame], str | None]:
    """The three parts, numbered by `entities`, which may have grown; and why, if nothing is held out."""
    position = entities.search_sorted(given.entities).cast(pl.Int32)

    def renumber(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(position.gather(rows[slot]).alias(slot) for slot in ("subject", "object"))

    parts, pool = {part: renumber(rows) for part, rows in given.parts.items()}, renumber(given.pool)
    support = split.Support(in_text.copy(), np.zeros(len(given.relations), bool))
    support.add(parts["train"].to_numpy())
    sides, reason = split.settle(pool.to_numpy(), given.drawn, given.to_fill, support)
    parts = {part: pl.concat([parts[part], pool.filter(sides == side)]) for part, side in split.SIDES.items()}
    return parts, reason


def count_mirrored(parts: Mapping[str, pl.DataFrame]) -> dict[str, int]:
    """How many held-out facts have a mirror in train, which only a split given by the user allows."""
    counts = {}
    for part in ("valid", "test"):
        mirrors = split.mirrors(parts[part])
        in_train = parts["train"].join(mirrors, on=mirrors.columns, how="semi")
        counts[part] = mirrors.join(in_train, on=mirrors.columns, how="semi").height
        if counts[part]:
            logger.warning(
                f"{counts[part]:,} of {mirrors.height:,} {part} facts have a mirror in train: a fact that joins "
                "the same entities the other way round. For symmetric or inverse relations, that gives the "
                "answer away"
            )
    return counts


def count_unseen(parts: Mapping[str, pl.DataFrame], in_text: np.ndarray, relations: int) -> dict[str, int]:
    """How many held-out facts have an entity or a relation that training never sees."""
    support = split.Support(in_text.copy(), np.zeros(relations, bool))
    support.add(parts["train"].to_numpy())
    unseen = {part: int((~support.covers(parts[part].to_numpy())).sum()) for part in ("valid", "test")}
    for part, count in unseen.items():
        if count:
            logger.warning(
                "%s %s facts have an entity or relation that is not in train. They stay in %s",
                f"{count:,}",
                part,
                part,
            )
    return unseen


def false_facts(
    facts: Mapping[str, pl.DataFrame],
    parts: Mapping[str, pl.DataFrame],
    entities: pl.Series,
    relations: pl.Series,
) -> dict[str, pl.DataFrame]:
    """The negatives and rejected facts that are not also given as true.

    A rejected fact with an unknown id goes to `rejected_ids`, since the text may yet propose it.
    """
    tables = {}
    for role in (role for role in _FALSE if role in facts):
        rows = facts[role]
        numbered = number_facts(rows, entities, relations)
        known = numbered.drop_nulls()
        if role == "rejected":
            is_unknown = numbered.select(pl.any_horizontal(pl.all().is_null())).to_series()
            tables["rejected_ids"] = rows.filter(is_unknown).select(SLOTS).unique(maintain_order=True)
            rows = known
        false = known.join(pl.concat(parts.values()), on=SLOTS, how="anti", maintain_order="left")
        tables[role] = false.unique(maintain_order=True)
        for count, cause in (
            (rows.height - known.height, "have an id that the KB lacks"),
            (known.height - false.height, "are also given as true"),
            (false.height - tables[role].height, "are duplicates"),
        ):
            if count:
                logger.warning("Passed over %s rows of %s that %s", f"{count:,}", role, cause)
    return tables
