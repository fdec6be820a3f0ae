"""A table with a text column as documents, one for each row."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kbzoo.src.ingest.readers import tables
from kbzoo.src.ingest.readers.columns import Columns
from kbzoo.src.ingest.readers.facts import FACTS
from kbzoo.src.ingest.readers.layout import Layout
from kbzoo.src.ingest.text.records import Document

SUFFIXES = tuple(suffix for suffix in tables.SUFFIXES if suffix not in (".txt", ".jsonl"))
_HEADINGS = {"id": "id docid documentid pmid", "title": "title headline", "entity": "entity entityid"}
_TEXT = "text fulltext body content contents abstract passage sentence"
DOCUMENTS = Columns({"text": _TEXT, **_HEADINGS}, ["text"], omissible=["text"], is_prose=True)


def has_text_column(path: Path) -> bool:
    """Whether the table's header has a text column, and not the columns of facts."""
    rows = (
        tables.Table(path, DOCUMENTS, None).sample if path.is_file() else []
    )  # a pipe can be read only once
    return any("text" in DOCUMENTS.find(row) and not FACTS.complete(FACTS.find(row)) for _, row in rows[:1])


def table_documents(source: Any, name: str, encoding: str = "utf-8") -> Iterator[Document]:
    """The documents of a file or a data frame. Without an `id`, a document is `name` and its row's number."""
    layout = Layout(tables.Table(source, DOCUMENTS, encoding, name))
    for batch in layout.batches():
        for line, text, id_, title, entity in batch.select("line", *DOCUMENTS.headings).iter_rows():
            yield Document(id_ or f"{name}:{line}", text or "", entity, title=None if entity else title)
