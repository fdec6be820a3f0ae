"""Pairs of ids that stand for one entity."""

from pathlib import Path

import polars as pl

from kbzoo.src.ingest.readers.checks import check_first_row
from kbzoo.src.ingest.readers.columns import Columns
from kbzoo.src.ingest.readers.layout import Layout
from kbzoo.src.ingest.readers.tables import Table

_HEADINGS = {
    "first": "first keep id canonical id1 entity1",
    "second": "second merge duplicate same sameas id2 entity2",
}
PAIRS = Columns(_HEADINGS, ("first", "second"))


def read_pairs(source: Path, encoding: str) -> list[tuple[str, str]]:
    layout = Layout(Table(source, PAIRS, encoding))
    check_first_row(layout)
    return pl.concat(layout.batches()).select(PAIRS.required).rows()
