"""Which facts are held out, and which training facts the reranker learns from.

Each pair of entities draws a number in [0, 1) from its two ids and the seed, and all facts about the pair
follow it, whichever way they point. So a symmetric or inverse fact is never parted from its mirror, even if
the mirror is added later. The lowest draws go to valid and the highest to test, and neither share grows with
the KB. So no fact crosses between the two, and no draw that meant train comes to mean held out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
import polars as pl

from kbzoo.src.ingest.dataset import Dataset

SHARE = 0.05
MAX_HELD_OUT = 10_000  # expected facts in each part
MIN_HELD_OUT = 3
MAX_ORDERED = 1_000_000  # Only about this many facts are put in order, since a fold takes far fewer.
# A small KB validates on more than `SHARE`, since a handful of facts could not choose the best weights.
WANTED_VALID, MAX_VALID_SHARE = 45, 0.15
TRAIN, VALID, TEST = 0, 1, 2
SIDES = {"train": TRAIN, "valid": VALID, "test": TEST}


@dataclass(frozen=True)
class Support:
    """The entities and relations that have something to learn from, whatever is held out."""

    entities: np.ndarray
    relations: np.ndarray

    def add(self, facts: np.ndarray) -> None:
        self.entities[facts[:, 0]] = self.relations[facts[:, 1]] = self.entities[facts[:, 2]] = True

    def covers(self, facts: np.ndarray) -> np.ndarray:
        covered: np.ndarray = (
            self.entities[facts[:, 0]] & self.relations[facts[:, 1]] & self.entities[facts[:, 2]]
        )
        return covered


def id_hashes(ids: pl.Series, seed: int) -> np.ndarray:
    """A 64-bit hash of each id that is the same on every machine and with every library version."""
    digests = (blake2b(f"{seed}:{id_}".encode(), digest_size=8).digest() for id_ in ids)
    return np.frombuffer(b"".join(digests), "<u8")


def draws(*hashes: np.ndarray) -> np.ndarray:
    """One uniform number for each row of the given columns of hashes, by SplitMix64's finaliser."""
    state = np.zeros(len(hashes[0]), np.uint64)
    for column in hashes:
        state += column
        state = (state ^ (state >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> 27)) * np.uint64(0x94D049BB133111EB)
        state ^= state >> 31
    return (state >> 11) / 2.0**53


def pair_draws(facts: pl.DataFrame, entities: pl.Series, seed: int) -> np.ndarray:
    """The draw that decides each fact's side. It depends on neither the relation nor the direction."""
    hashes = id_hashes(entities, seed)
    ends = [hashes[facts[slot].to_numpy()] for slot in ("subject", "object")]
    return draws(np.minimum(*ends), np.maximum(*ends))


def hash_order(facts: pl.DataFrame, entities: pl.Series, relations: pl.Series, seed: int) -> np.ndarray:
    """The row numbers of `facts`, sorted by a hash of each fact's three ids and the seed, up to `MAX_ORDERED`."""
    of_entity = id_hashes(entities, seed)
    of_relation = id_hashes(relations, seed)
    subject, relation, object_ = (facts[slot].to_numpy() for slot in ("subject", "relation", "object"))
    drawn = draws(of_entity[subject], of_relation[relation], of_entity[object_])
    first = np.flatnonzero(drawn * len(drawn) < MAX_ORDERED)
    return first[np.argsort(drawn[first])]


def fold_order(dataset: Dataset) -> np.ndarray:
    """The row numbers of `train` in a random order, of which the first `fold_size` are the reranker's fold."""
    entities, relations = (dataset.column(table, "id") for table in ("entities", "relations"))
    return hash_order(dataset.table("train"), entities, relations, dataset.summary["seed"])


def fold_size(train_count: int) -> int:
    """How many training facts the entity linker never sees, so the reranker can learn from them."""
    return min(train_count // 5, 12_000)


def mirrors(facts: pl.DataFrame) -> pl.DataFrame:
    """The `subject` and `object` that a mirror of each fact has, whatever its relation."""
    return facts.select(subject="object", object="subject")


def drawn_sides(drawn: np.ndarray, parts: Sequence[str]) -> np.ndarray:
    """The side of each fact by its draw alone, where `parts` are those to fill."""
    count = max(len(drawn), 1)
    share = min(SHARE, MAX_HELD_OUT / count)
    sides = np.full(len(drawn), TRAIN, np.int8)
    if "valid" in parts:
        sides[drawn < max(share, min(MAX_VALID_SHARE, WANTED_VALID / count))] = VALID
    if "test" in parts:
        sides[drawn >= 1 - share] = TEST
    return sides


def settle(
    facts: np.ndarray, drawn: np.ndarray, parts: Sequence[str], support: Support
) -> tuple[np.ndarray, str | None]:
    """The final side of each fact, and the reason if all must stay in train.

    A fact returns to train if one of its ids would have nothing to learn from. Facts with one draw move
    together. `support` gains the training facts.
    """
    sides = drawn_sides(drawn, parts)
    by_draw = min((np.count_nonzero(sides == SIDES[part]) for part in parts), default=0)
    support.add(facts[sides == TRAIN])
    held = np.flatnonzero(sides)
    held = held[np.argsort(drawn[held], kind="stable")]
    for group in np.split(held, np.flatnonzero(np.diff(drawn[held])) + 1):
        if not support.covers(facts[group]).all():
            sides[group] = TRAIN
            support.add(facts[group])
    if all(np.count_nonzero(sides == SIDES[part]) >= MIN_HELD_OUT for part in parts):
        return sides, None
    if by_draw < MIN_HELD_OUT:
        reason = f"there are too few facts to split ({len(facts):,})"
    else:
        reason = (
            "the graph is too sparse to split, since a held-out fact would leave an entity or relation "
            "nothing to learn from"
        )
    return np.full_like(sides, TRAIN), reason
