"""What differs between a run's dataset and a later one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from kbzoo.src.ingest.dataset import Dataset
from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.ingest.vocabulary import rows_in, with_ids
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.reading.descriptions import texts_of

GROWN = 0.2  # An entity's vector is learned again once this share of its facts are new.
ECHOES = 10_000  # the most facts of the further entities whose vectors are learned again after a removal


@dataclass(frozen=True)
class Changes:
    before: Dataset
    after: Dataset

    def _rows(self, table: str, source: Dataset, target: Dataset) -> np.ndarray:
        return rows_in(source.column(table, "id"), target.column(table, "id"))

    @cached_property
    def earlier_entities(self) -> np.ndarray:
        """For each entity, its row before, or −1 if it is new."""
        return self._rows("entities", self.after, self.before)

    @cached_property
    def earlier_relations(self) -> np.ndarray:
        return self._rows("relations", self.after, self.before)

    @cached_property
    def later_entities(self) -> np.ndarray:
        """For each of the earlier entities, its row now, or −1 if it is gone."""
        return self._rows("entities", self.before, self.after)

    @cached_property
    def later_relations(self) -> np.ndarray:
        return self._rows("relations", self.before, self.after)

    def _difference(self, table: str) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The ids of the triples that were added to a table, and of those that were removed from it."""
        names = ("paths", "path") if table == "text" else ("relations", "id")
        before, after = (
            with_ids(
                dataset.table(table).select(SLOTS), dataset.column("entities", "id"), dataset.column(*names)
            )
            for dataset in (self.before, self.after)
        )
        return after.join(before, SLOTS, "anti"), before.join(after, SLOTS, "anti")

    @cached_property
    def facts(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The training facts that were added, and those that were removed."""
        return self._difference("train")

    def _counts(self, triples: pl.DataFrame) -> np.ndarray:
        """How many of these triples of ids each entity is in."""
        rows = rows_in(
            pl.concat([triples["subject"], triples["object"]]), self.after.column("entities", "id")
        )
        return np.bincount(rows[rows >= 0], minlength=len(self.earlier_entities))

    def stale_entities(self, graph: Graph, with_text: bool) -> np.ndarray:
        """Which entities need a new vector: those that are new, have grown much, or would remember what was removed."""
        added, removed = self.facts
        remembers = _with_echoes(graph, self._counts(removed) > 0)
        if with_text:
            # A pair that is still mentioned together, or is a fact, has only been reworded or linked anew.
            pairs = pl.concat(
                self.after.table(table).select("subject", "object") for table in ("text", "train")
            )
            still = pl.DataFrame({end.name: self.after.column("entities", "id").gather(end) for end in pairs})
            remembers |= self._counts(self._difference("text")[1].join(still, still.columns, "anti")) > 0
        grown = self._counts(added)
        return remembers | (self.earlier_entities < 0) | ((grown > 0) & (grown >= GROWN * graph.degrees))

    @cached_property
    def descriptions(self) -> tuple[pl.Series, np.ndarray]:
        """Each entity's text for the encoder, and the row of an earlier entity with the same text, or −1."""
        before, after = (texts_of(dataset.table("entities")) for dataset in (self.before, self.after))
        rows = before.to_frame().with_row_index("row").unique("text")
        found = after.to_frame().join(rows, "text", "left", maintain_order="left")["row"]
        return after, found.cast(pl.Int64).fill_null(-1).to_numpy()

    def summary(self) -> dict[str, Any]:
        """How many entities, relations, facts and documents were `added` and `removed`. An edit counts as both."""
        before, after = (_all_facts(dataset) for dataset in (self.before, self.after))
        old, new = (_documents(dataset) for dataset in (self.before, self.after))
        counts: dict[str, tuple[Any, Any]] = {
            "entities": ((self.earlier_entities < 0).sum(), (self.later_entities < 0).sum()),
            "relations": ((self.earlier_relations < 0).sum(), (self.later_relations < 0).sum()),
            "facts": (len(after.join(before, SLOTS, "anti")), len(before.join(after, SLOTS, "anti"))),
            "documents": (len(new.join(old, new.columns, "anti")), len(old.join(new, new.columns, "anti"))),
        }
        return {
            kind: {name: int(pair[i]) for name, pair in counts.items()}
            for i, kind in enumerate(("added", "removed"))
        }


def _with_echoes(graph: Graph, marked: np.ndarray) -> np.ndarray:
    """Add the nearest entities, those with the fewest facts first.

    Their vectors echo those of the `marked` ones, and would teach them again what they are meant to forget.
    """
    entity, _, neighbour = graph.queries().T
    marked, budget = marked.copy(), ECHOES
    while len(ring := np.unique(neighbour[marked[entity] & ~marked[neighbour]])):
        ring = ring[np.argsort(graph.degrees[ring], kind="stable")]
        cost = np.cumsum(graph.degrees[ring])
        marked[ring[cost <= budget]] = True
        if (budget := budget - cost[-1]) < 0:
            break
    return marked


def _all_facts(dataset: Dataset) -> pl.DataFrame:
    facts = pl.concat(dataset.table(split) for split in ("train", "valid", "test"))
    return dataset.with_ids(facts)


def _documents(dataset: Dataset) -> pl.DataFrame:
    return dataset.scan("sentences").group_by("document").agg(pl.col("text").hash().sum()).collect()
