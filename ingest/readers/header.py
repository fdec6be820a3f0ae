"""Which row of a table is its header, if any, and which column holds what."""

from collections.abc import Mapping

from kbzoo.src.ingest.readers.columns import RELATION, Columns, heading_key
from kbzoo.src.ingest.readers.tables import Table

_HEADER_WITHIN = 20  # rows


def find_header(table: Table, columns: Columns, given: Mapping[str, str]) -> tuple[int, list[str]]:
    """The first line of data, and the headings if there are any. `given` is what the user said."""
    rows = table.sample
    if rows and rows[0][0] == 0:
        if not _is_numbering(rows[0][1]):
            return 1, rows[0][1]
        rows = rows[1:]
    named = {value.casefold() for key, value in given.items() if key != "header" and not value.isdecimal()}
    above: list[tuple[int, list[str]]] = []  # the rows so far that could be data
    for index, (line, cells) in enumerate(rows[:_HEADER_WITHIN] if given.get("header") != "no" else ()):
        found = columns.find(cells)
        rest = [row for _, row in rows[index + 1 :] if row != cells]
        below = {cell for row in rest for cell in enumerate(row) if cell[1]}
        words = [key for i in found.values() if len(key := heading_key(cells[i])) > 1]  # letters are also ids
        is_full = sum(map(bool, cells)) >= columns.fewest and not cells[0].startswith("# ")
        is_vague = "relation" in found and heading_key(cells[found["relation"]]) not in RELATION.split()
        is_header = columns.complete(found) and (not above or (len(words) > 1 and not is_vague))
        if (is_full or len(words) > 1) and not above:
            is_numbering = _is_numbering(cells) and not all(value.isdecimal() for _, value in below)
            is_sparql = all(cell.startswith("?") and cell[1:] for cell in cells)
            hinted = (
                len(words) > 1 or bool({"id", *RELATION.split()} & set(words)) or is_numbering or is_sparql
            )
            is_header |= given.get("header") == "yes" or (hinted and below.isdisjoint(enumerate(cells)))
        if is_header or (named - {"none"}) & {cell.casefold() for cell in cells}:
            # Unlike a title, data above a header shares values with the rest: two files were joined.
            joined = any(cell in below for _, row in above for cell in enumerate(row))
            # R writes row names first, and no heading above them.
            is_wider = "relation" in found and {len(row) for row in rest} == {len(cells) + 1}
            has_row_names = is_wider and _counts(rest)
            return above[0][0] if joined else line + 1, [""] * has_row_names + cells
        above += [(line, cells)] * is_full
    has_title = len(rows) > 1 and len(rows[0][1]) == 1 < len(rows[1][1]) and rows[1][0] > rows[0][0] + 1
    return rows[1][0] if has_title else 1, []


def find_positions(
    header: list[str], data: list[list[str]], columns: Columns, ordered: bool
) -> dict[str, int]:
    """The position of each column. `ordered` says that the order of the headings means something."""
    if not header:
        # A sheet may have an empty margin, and the first column may number the rows.
        first = min((next(i for i, cell in enumerate(row) if cell) for row in data), default=0)
        first = 0 if "subject" in columns.omissible else first
        is_wide = min(map(len, data), default=0) > first + len(columns.required)
        first += is_wide and _counts([row[first:] for row in data])
        return {column: first + i for i, column in enumerate(columns.required)}
    found = columns.find(header)
    filled = [i for i, cell in enumerate(header) if cell]
    missing = [column for column in columns.required if column not in found]
    others = [i for i in filled if i not in found.values()]
    if len(filled) != len(columns.required) or len(missing) != len(others):
        return found
    if len(missing) == 1:  # unless a fact such as "Target type Retailer" only looks like a header
        is_plain = "relation" not in found or heading_key(header[found["relation"]]) in RELATION.split()
    else:
        is_plain = ordered and found.items() <= set(zip(columns.required, filled, strict=True))
    return found | dict(zip(missing, others, strict=True)) if is_plain else found


def _is_numbering(cells: list[str]) -> bool:
    """Whether these are the headings that pandas or polars makes up, such as 0, 1, 2."""
    numbers = [cell.removeprefix("column_") for cell in cells if cell]
    return numbers == list(map(str, range(len(numbers))))


def _counts(rows: list[list[str]]) -> bool:
    """Whether the first column numbers the rows."""
    return any([row[0] for row in rows] == [str(start + i) for i in range(len(rows))] for start in (0, 1))
