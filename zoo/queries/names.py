"""From what a user typed to a row of the entities or the relations."""

import difflib
from collections.abc import Iterable

import polars as pl

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.names import fold

SHOWN = 8


class Names:
    """Looks text up as an id, then as a label, then as an alias, and last as any of those when folded."""

    def __init__(self, table: pl.DataFrame, kind: str) -> None:
        self.table, self.kind = table, kind
        rows = table.with_row_index("row")
        aliases = rows.select("row", text="aliases").explode("text").drop_nulls()
        self.levels = [rows.select("row", text="id"), rows.select("row", text="name"), aliases]

    def matches(self, texts: pl.Series) -> pl.Series:
        """For each text, the list of rows that it may mean, or null."""
        wanted = texts.cast(pl.String).rename("text").str.strip_chars().str.normalize("NFC").to_frame()
        found = pl.Series([None] * len(texts), dtype=pl.List(pl.UInt32))
        for level in [*self.levels, None]:
            if not found.has_nulls():
                break
            if level is None:
                level, wanted = (
                    f.with_columns(fold(pl.col("text"))) for f in (pl.concat(self.levels), wanted)
                )
            rows = (
                level.join(wanted, on="text", how="semi").group_by("text").agg(pl.col("row").unique().sort())
            )
            found = found.zip_with(
                found.is_not_null(), wanted.join(rows, on="text", how="left", maintain_order="left")["row"]
            )
        return found

    def rows(self, texts: pl.Series) -> pl.Series:
        """Each text's row; null where it is unknown or ambiguous."""
        matches = pl.lit(self.matches(texts))
        return pl.select(
            pl.when(matches.list.len() == 1).then(matches.list.first()).cast(pl.Int32)
        ).to_series()

    def all_rows(self, texts: str | Iterable[str]) -> list[int]:
        """As `row`, for one text or many."""
        texts = [texts] if isinstance(texts, str) else list(texts)
        rows = self.rows(pl.Series(texts, dtype=pl.String))
        return [self.row(text) if row is None else row for text, row in zip(texts, rows, strict=True)]

    def row(self, text: str) -> int:
        """The row, or an error that lists the ids that `text` may mean or the names near it."""
        rows = self.matches(pl.Series([str(text)])).to_list()[0] or []
        if len(rows) == 1:
            return int(rows[0])
        if rows:
            raise KbzooError(f"{text!r} names {len(rows)} {self.kind} ids; give one of: {self._listed(rows)}")
        near = self._near(fold(str(text)))
        raise KbzooError(
            f"unknown {self.kind} {text!r}" + (f". Did you mean {self._listed(near)}?" if near else "")
        )

    def _near(self, text: str) -> list[int]:
        known = pl.concat(self.levels).with_columns(fold(pl.col("text")))
        pieces = [text[i : i + 2] for i in range(min(len(text), 40) - 1)] or [text]
        shared = pl.sum_horizontal(pl.col("text").str.contains(piece, literal=True) for piece in set(pieces))
        known = known.top_k(300, by=shared / (pl.col("text").str.len_chars() + len(text)).sqrt())
        rows = dict(zip(known["text"], known["row"], strict=True))
        close = (
            difflib.get_close_matches(text, rows, 5) + [name for name in rows if text and text in name][:3]
        )
        return list(dict.fromkeys(rows[name] for name in close))

    def _listed(self, rows: list[int]) -> str:
        shown = self.table[rows[:SHOWN]].select("id", "name").rows()
        listed = ", ".join(id if id == name else f"{id} ({name})" for id, name in shown)
        return listed + (f" and {len(rows) - SHOWN} more" if len(rows) > SHOWN else "")


def with_ids_and_names(
    facts: pl.DataFrame, entities: pl.DataFrame, relations: pl.DataFrame
) -> list[pl.Series]:
    """The three ids of numbered `facts`, and then their three names."""
    tables = {"subject": entities, "relation": relations, "object": entities}
    return [
        table[column].gather(facts[slot]).alias(slot + suffix)
        for column, suffix in (("id", ""), ("name", "_name"))
        for slot, table in tables.items()
    ]
