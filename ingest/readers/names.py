"""Names, types and descriptions. An id's first name is its label, and the rest are aliases."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from kbzoo.src.ingest.readers import facts, rdf
from kbzoo.src.ingest.readers.checks import check_first_row
from kbzoo.src.ingest.readers.columns import Columns, tidy
from kbzoo.src.ingest.readers.files import stem_and_format
from kbzoo.src.ingest.readers.layout import Layout
from kbzoo.src.ingest.readers.tables import NESTED, Table

logger = logging.getLogger("kbzoo")

_HEADINGS = {
    "id": "id entityid nodeid relationid identifier qid mid iri uri curie key code entity relation "
    "property predicate item s",
    "name": "name label entityname relationname entitylabel itemlabel propertylabel preflabel title text names alias",
    "aliases": "aliases alias synonyms synonym altlabel altlabels altnames othernames aka",
    "type": "type types category categories class entitytype kind",
    "description": "description itemdescription definition desc comment",
}
NAMES = Columns(_HEADINGS, ("id", "name"), omissible=["name"])
TYPES = Columns({key: _HEADINGS[key] for key in ("id", "type")}, ("id", "type"), omissible=["type"])
_STATEMENTS = (["node1", "label", "node2"], ["?s", "?p", "?o"])  # the headers of KGTK and of SPARQL


def read_names(
    source: Any,
    encoding: str = "utf-8",
    option: Mapping[str, str] | None = None,
    name: str = "the table",
    columns: Columns = NAMES,
) -> pl.DataFrame:
    """`id`, `field` and `value` of each name, type and description in a file, a frame or a list of rows."""
    if isinstance(source, Path) and stem_and_format(source)[1] in rdf.SUFFIXES:
        return facts.read_statements(source, encoding)[1]
    table = Table(source, columns, encoding, name)
    if not option and table.sample and table.sample[0][1][-3:] in _STATEMENTS:
        table.columns = facts.FACTS
        return facts.table_statements(table)[1]
    layout = Layout(table, option)
    check_first_row(layout)
    more = [] if layout.header else _unheaded_aliases(layout)
    rows = pl.concat(layout.batches()).with_columns(more)
    if layout.has_terms:
        rows = rows.sort(rdf.IS_FOREIGN, maintain_order=True)
    lists = {"aliases": r"[^|]+", "type": r"[^|;]+"}
    fields = []
    for column in list(columns.headings)[1:]:
        value = pl.col(column).str.strip_prefix(NESTED).str.extract_all(lists.get(column, "(?s).+"))
        fields.append(rows.select("id", field=pl.lit(column.replace("aliases", "name")), value=value))
    found = tidy(pl.concat(fields).drop_nulls().explode("value")).drop_nulls()
    if (blank := rows.join(found, on="id", how="anti")).height:
        if found.is_empty():
            layout.stop(f"no row has a {columns.required[1]}")
        logger.warning("%s: %d rows have only an id, such as %.80r", table.name, blank.height, blank["id"][0])
    return found


def _unheaded_aliases(layout: Layout) -> list[pl.Expr]:
    """The aliases of a table without a header, whose rows then vary in length as Wikidata5M's do."""
    rest = pl.col("cells").list.slice(layout.positions.get("aliases", layout.positions.get("name", 0) + 1))
    extra = tidy(layout.sample.select(rest.list.first())).to_series().drop_nulls()
    if layout.columns is not NAMES or extra.is_empty() or (layout.given and "aliases" not in layout.given):
        return []
    is_ragged = len({len(cells) for _, cells in layout.table.sample}) > 1 and layout.table.separator != ","
    # Descriptions are long, and types recur.
    are_names = 2 * (extra.is_unique() & (extra.str.count_matches(" ") < 4)).sum() > len(extra)
    if not layout.given and not (is_ragged and are_names):
        layout.stop(
            "it has more than two columns and no header", "id=1,name=2 and aliases, type or description=3"
        )
    layout.width = None
    return [rest.list.join("|").alias("aliases")]
