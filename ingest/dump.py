"""A part of a dataset by its ids: as a data frame, or as text that `ingest` reads back."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import polars as pl

from kbzoo.src.ingest.dataset import SPLITS, Dataset
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.delimited import BATCH, ESCAPED
from kbzoo.src.ingest.readers.facts import SLOTS, read_statements
from kbzoo.src.ingest.vocabulary import with_ids


def dump(dataset: Dataset | str | Path = "dataset", part: str = "train") -> pl.DataFrame:
    """The subject, relation and object ids of `part`: train, valid, test, or paths, which adds `count`."""
    return pl.concat(_Part(dataset, part).batches())


class _Part:
    def __init__(self, dataset: Dataset | str | Path, part: str) -> None:
        if part not in (*SPLITS, "paths"):
            raise KbzooError(f"part must be train, valid, test or paths, not {part!r}")
        dataset = dataset if isinstance(dataset, Dataset) else Dataset(dataset)
        self.rows = dataset.table("text" if part == "paths" else part)
        self.entities = dataset.column("entities", "id")
        self.relations = (
            dataset.column("paths", "path") if part == "paths" else dataset.column("relations", "id")
        )

    def batches(self) -> Iterator[pl.DataFrame]:
        for start in range(0, max(self.rows.height, 1), BATCH):
            yield with_ids(self.rows.slice(start, BATCH), self.entities, self.relations)


def dump_text(folder: str | Path, part: str, *, as_json: bool = False) -> Iterator[str]:
    """Pieces of text that add up to `part` as TSV or a JSON list."""
    read = _Part(folder, part)
    entities, relations, batches = read.entities, read.relations, (b for b in read.batches() if b.height)
    if as_json:
        yield "["
        for index, rows in enumerate(batches):
            yield ("," if index else "") + "\n" + rows.write_ndjson().rstrip("\n").replace("\n", ",\n")
        yield "\n]\n"
    else:
        # Such ids would not come back from plain TSV. The reader accepts quotes around all values.
        plain = not pl.concat([entities, relations.alias("id")]).str.contains(rf"[\t\r\n]|{ESCAPED}").any()
        for index, rows in enumerate(batches):
            # `ingest` strips the invisible word joiner, without which the row would be a comment.
            guarded = rows.with_columns(pl.col("subject").str.replace("^# ", "\u2060# "))
            write = partial(guarded.write_csv, separator="\t", quote_style="never" if plain else "always")
            text = write(include_header=False)
            yield text if index or part == "paths" or _reads_back(text, rows) else write(include_header=True)


def _reads_back(text: str, facts: pl.DataFrame) -> bool:
    """Whether `ingest` reads `text` as `facts`. If it stops to ask, the text needs a header."""
    with tempfile.TemporaryDirectory() as folder, suppress(KbzooError):
        (file := Path(folder, "kb.tsv")).write_bytes(text.encode())
        return read_statements(file)[0].select(SLOTS).equals(facts)
    return False
