"""Ready-made textual relations, as in the FB15k-237 release: subject, path, object, count."""

import logging
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.path_syntax import PATH_PATTERN
from kbzoo.src.ingest.readers import facts, tables
from kbzoo.src.ingest.readers.columns import Columns

logger = logging.getLogger("kbzoo")

_PATHS = Columns(
    {
        "subject": facts.SUBJECT,
        "path": ["path", "dependencypath", "textualrelation", "pattern", *facts.RELATION],
        "object": facts.OBJECT,
        "count": ["count", "frequency", "freq", "occurrences", "n"],
    },
    optional=["count"],
)
_EXAMPLE = "[XXX]:<-nsubj>:founded:<dobj>:[YYY]"


def read_paths(path: Path, *, encoding: str = "utf-8") -> Iterator[pl.DataFrame]:
    """Batches of subject, path, object and count. A missing count is 1."""
    where = tables.place(path)
    kept, malformed, first_malformed = 0, 0, ""
    for rows in tables.read_batches(path, _PATHS, encoding):
        tables.check_filled(rows, _PATHS, where)
        counts = rows["count"].fill_null("1").str.strip_suffix(".0").cast(pl.Int64, strict=False)
        if (bad := rows.filter(counts.fill_null(0) < 1)).height:
            raise KbzooError(
                f"{where} {bad['line'][0]}: the count {bad['count'][0][:80]!r} is not a whole number above 0"
            )
        well_formed = rows["path"].str.contains(PATH_PATTERN)
        if (bad := rows.filter(~well_formed)).height:
            malformed += bad.height
            first_malformed = first_malformed or f"{where} {bad['line'][0]}: {bad['path'][0][:200]!r}"
        kept += rows.height - bad.height
        yield rows.select("subject", "path", "object", counts).filter(well_formed)
    if malformed and not kept:
        raise KbzooError(f"{first_malformed} is not a dependency path such as {_EXAMPLE}")
    if malformed:
        logger.warning(
            "%s is not a dependency path such as %s. Passed over %s such rows",
            *(first_malformed, _EXAMPLE, f"{malformed:,}"),
        )
