"""Ready-made textual relations, as in the FB15k-237 release: subject, path, object, count."""

import logging
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.path_syntax import PATH_PATTERN
from kbzoo.src.ingest.readers.columns import ENDS, RELATION, Columns
from kbzoo.src.ingest.readers.layout import Layout, refuse
from kbzoo.src.ingest.readers.tables import Table

logger = logging.getLogger("kbzoo")

_HEADINGS = {
    "path": f"path dependencypath textualrelation pattern {RELATION}",
    "count": "count frequency freq n",
}
_PATHS = Columns(ENDS | _HEADINGS, ("subject", "path", "object"), optional=["count"])
_EXAMPLE = "a dependency path such as [XXX]:<-nsubj>:founded:<dobj>:[YYY]"


def read_paths(path: Path, *, encoding: str = "utf-8") -> Iterator[pl.DataFrame]:
    """Batches of subject, path, object and count. A missing count is 1."""
    table = Table(path, _PATHS, encoding)
    count = pl.col("count").fill_null("1").str.strip_suffix(".0").cast(pl.Int64, strict=False)
    kept = malformed = 0
    example = ""
    for rows in Layout(table).batches():
        refuse(rows, count.fill_null(0) < 1, table.place, "the count is not a whole number above 0", "count")
        well_formed = rows["path"].str.contains(PATH_PATTERN)
        if (bad := rows.filter(~well_formed)).height and not example:
            example = f"{table.place} {bad['line'][0]}: {bad['path'][0]!r:.200} is not {_EXAMPLE}"
        malformed += bad.height
        kept += rows.height - bad.height
        yield rows.select("subject", "path", "object", count).filter(well_formed)
    if malformed and not kept:
        raise KbzooError(example)
    if malformed:
        logger.warning("%s. Passed over %s such rows", example, f"{malformed:,}")
