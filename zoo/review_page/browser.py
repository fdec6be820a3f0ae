"""Looking things up in a run: an entity's facts and documents, a document's statements, and names."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.names import fold
from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.zoo.extraction.statements import is_clear
from kbzoo.src.zoo.graph import as_array
from kbzoo.src.zoo.keyset import stable_order
from kbzoo.src.zoo.queries.marking import pieces
from kbzoo.src.zoo.queries.names import Names, with_ids_and_names
from kbzoo.src.zoo.run import Run

FOUND = 12  # of each kind, in a search
SENTENCES = 200  # on one page of a document


class Browser:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.entities, self.relations = (
            table.select("id", "name").rows() for table in (run.all_entities, run.relations)
        )
        self._entity_rows, self._relation_rows = (
            {id: row for row, (id, _) in enumerate(table)} for table in (self.entities, self.relations)
        )
        self.names = Names(run.all_entities, "entity")
        queries = run.given.queries()
        self._queries = queries[stable_order(queries[:, 0])]
        self._starts = np.searchsorted(self._queries[:, 0], np.arange(len(self.entities) + 2))
        self._details = run.dataset.table("entities").select("description", "types")

    def numbered(self, ids: Sequence[str]) -> tuple[int, int, int]:
        """A fact's row numbers. An unknown entity gets the one after the last, and an unknown relation −1."""
        subject, object = (self._entity_rows.get(id, len(self.entities)) for id in ids[::2])
        return subject, self._relation_rows.get(ids[1], -1), object

    def id_of(self, text: str) -> str:
        """The id of the entity with this id or name."""
        return text if text in self._entity_rows else str(self.entities[self.names.row(text)][0])

    def described(self, ids: Sequence[str]) -> dict[str, str]:
        """A fact's three ids and their names."""
        tables = zip(
            SLOTS, ids, self.numbered(ids), (self.entities, self.relations, self.entities), strict=True
        )
        names = {
            f"{slot}_name": table[row][1] if 0 <= row < len(table) else id for slot, id, row, table in tables
        }
        return dict(zip(SLOTS, ids, strict=True)) | names

    def _about(self, entity: int) -> np.ndarray:
        """The entity's facts, as queries from it."""
        return self._queries[self._starts[entity] : self._starts[entity + 1]]

    def has(self, fact: Sequence[int]) -> bool:
        return bool((self._about(fact[0]) == fact).all(axis=1).any())

    def _listed(self, queries: np.ndarray) -> list[dict[str, str]]:
        facts = zip(*(column.tolist() for column in self.run.given.as_facts(*queries.T)), strict=True)
        return [
            self.described((self.entities[s][0], self.relations[r][0], self.entities[o][0]))
            for s, r, o in facts
        ]

    def around(self, ids: Sequence[str], count: int) -> list[dict[str, str]]:
        """What the KB says that bears most on a fact: on its pair, on its query, and then on either end."""
        subject, relation, object = self.numbered(ids)
        own, others = self._about(subject), self._about(object)
        own = own[(own[:, 1] != relation) | (own[:, 2] != object)]
        order = np.argsort(-2 * (own[:, 2] == object) - (own[:, 1] == relation), kind="stable")[: count - 1]
        others = others[others[:, 2] != subject]
        rivals = np.argsort(others[:, 1] != self.run.given.inverse(relation), kind="stable")
        return self._listed(
            np.concatenate([own[order], others[rivals[: min(count - len(order), count // 2)]]])
        )

    def entity(self, id: str, count: int) -> dict[str, Any]:
        """Its names and description, and the first `count` of its facts."""
        if (row := self._entity_rows.get(id)) is None:
            raise KbzooError(
                f"this run has no entity {id!r}. One that you added appears after ingest and update"
            )
        is_new, about = row >= self.run.sizes.entities, self._about(row)
        details = {"description": "", "types": []} if is_new else self._details.row(row, named=True)
        facts = self._listed(about[np.argsort(about[:, 1], kind="stable")[:count]])
        return {
            **self.run.all_entities.row(row, named=True),
            **details,
            "is_new": is_new,
            "facts": facts,
            "fact_count": len(about),
        }

    @cached_property
    def _sentences(self) -> pl.DataFrame:
        return self.run.dataset.table("sentences").with_row_index("sentence").cast({"sentence": pl.Int32})

    @cached_property
    def _mentions(self) -> pl.DataFrame:
        return self.run.dataset.scan("mentions").filter(confidence=1).collect()

    def documents_of(self, id: str, count: int) -> list[dict[str, Any]]:
        """Those that mention the entity, most first, each with the first sentence that does."""
        found = self._sentences[self._mentions.filter(entity=self._entity_rows[id])["sentence"]]
        found = found.group_by("document", maintain_order=True).agg(
            pl.first("number", "text"), mentions=pl.len()
        )
        return found.sort("mentions", descending=True, maintain_order=True).head(count).to_dicts()

    def document(self, name: str, at: int) -> dict[str, Any]:
        """The page of sentences around the number `at`, each with its `pieces` and the facts `read` from it."""
        whole = self._sentences.filter(document=name)
        if whole.is_empty():
            raise KbzooError(f"this run has no document {name!r}")
        first = at // SENTENCES * SENTENCES
        shown = whole.filter(pl.col("number").is_between(first, first + SENTENCES - 1))
        among = pl.col("sentence").is_in(shown["sentence"].implode())
        spans, read = {}, {}
        for (sentence,), rows in self._mentions.filter(among).group_by("sentence"):
            spans[sentence] = [
                (start, end, self.entities[e][0]) for start, end, e in rows["start", "end", "entity"].rows()
            ]
        if self.run.statements is not None:
            found = self.run.statements.filter(among, is_clear()).drop_nulls("relation").collect()
            found = found.sort(-pl.col("confidence")).unique(
                ["sentence", *SLOTS], keep="first", maintain_order=True
            )
            named = with_ids_and_names(found, self.run.all_entities, self.run.relations)
            found = found.select(
                "sentence", "stance", *named, is_known=self.run.given.contains(as_array(found))
            )
            read = {
                sentence: rows.drop("sentence").to_dicts() for (sentence,), rows in found.group_by("sentence")
            }
        sentences = [
            {"number": number, "pieces": pieces(text, spans.get(row, ())), "read": read.get(row, [])}
            for row, number, text in shown["sentence", "number", "text"].rows()
        ]
        neighbours = {"previous": first - SENTENCES, "next": first + SENTENCES}
        return {"name": name, "sentences": sentences} | {
            k: n for k, n in neighbours.items() if 0 <= n < len(whole)
        }

    @cached_property
    def _searched(self) -> list[pl.DataFrame]:
        documents = self._sentences.select(text=pl.col("document").unique(maintain_order=True)).with_columns(
            row="text"
        )
        return [
            table.with_columns(fold(pl.col("text"))) for table in (pl.concat(self.names.levels), documents)
        ]

    def search(self, text: str) -> dict[str, Any]:
        """The entities and documents that have `text` in a name, the shortest names first."""
        holds = pl.col("text").str.contains(fold(text), literal=True)
        entities, documents = (
            table.filter(holds)
            .sort(pl.col("text").str.len_chars(), "row")["row"]
            .unique(maintain_order=True)
            .head(FOUND)
            for table in self._searched
        )
        listed = [{"id": self.entities[row][0], "name": self.entities[row][1]} for row in entities]
        return {"entities": listed, "documents": documents.to_list()}
