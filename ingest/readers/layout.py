"""Rows of cells to named columns: the header or its absence, titles, empty rows and extra columns."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.columns import SPACES, Columns, tidy
from kbzoo.src.ingest.readers.delimited import SAMPLE

logger = logging.getLogger("kbzoo")

_HEADER_WITHIN = 20  # rows

Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Layout:
    positions: dict[str, int]
    width: int  # a value beyond it means that a separator was not quoted
    first_line: int
    header: Sequence[str] = ()


def to_columns(batches: Iterable[pl.DataFrame], columns: Columns, source: str) -> Iterator[pl.DataFrame]:
    """Batches of `line` and `cells` as batches of `line` and tidy named columns."""
    layout = None
    for batch in batches:
        if layout is None:
            if not (sample := first_rows(batch)):
                continue
            layout = _with_header(sample, columns, source) or _without_header(sample, columns, source)
        yield _pick(batch.filter(pl.col("line") >= layout.first_line), layout, columns, source)


def first_rows(batch: pl.DataFrame) -> list[Row]:
    """The first rows that hold anything, without their empty last cells."""
    rows = []
    for line, raw in batch.iter_rows():
        cells = [(cell or "").strip(SPACES) for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append((line, cells))
            if len(rows) == SAMPLE:
                break
    return rows


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _with_header(sample: list[Row], columns: Columns, source: str) -> Layout | None:
    full_rows = 0
    for index, (line, cells) in enumerate(sample[:_HEADER_WITHIN]):
        positions = columns.header(cells)
        if full_rows and not (set(columns.required) <= set(columns.find(cells)) and columns.names_two(cells)):
            positions = None  # below what may be data, only an unmistakable header counts
        if not positions and not full_rows and columns.names_two(cells) and _filled(cells) > 1:
            positions = columns.of_fields(cells, f"{source}, line {line}")
        if positions:
            below = [row for _, row in sample[index + 1 :]]
            joined = _first_like(sample[:index], below, positions) if full_rows else None
            if full_rows and not joined:
                logger.warning("%s: passed over %d rows above the header on line %d", source, index, line)
            if len(positions) < _filled(cells) or positions != columns.find(cells):
                used = ", ".join(f"{cells[i]!r} as {column}" for column, i in positions.items())
                logger.info("%s: took line %d for a header, with %s", source, line, used)
            # R writes row names first, and no heading above them.
            shift = int(bool(below) and {len(row) for row in below} == {len(cells) + 1} and _counts(below))
            positions = {column: position + shift for column, position in positions.items()}
            return Layout(positions, len(cells) + shift, joined or line + 1, [""] * shift + cells)
        full_rows += _filled(cells) >= len(columns.required)
    return None


def _first_like(above: list[Row], below: list[list[str]], positions: dict[str, int]) -> int | None:
    """Where data starts above a header, as in joined files: unlike a title, it shares a value with the rest."""
    values = {(i, row[i]) for row in below for i in positions.values() if i < len(row) and row[i]}
    if values.isdisjoint(cell for _, row in above for cell in enumerate(row)):
        return None
    return next((line for line, row in above if _is_data(row)), None)


def _without_header(sample: list[Row], columns: Columns, source: str) -> Layout:
    titles = next((i for i, (_, cells) in enumerate(sample) if _is_data(cells)), 0)
    if titles:
        logger.info("%s: took what is above line %d for a title", source, sample[titles][0])
    first_line, rows = sample[titles][0], [cells for _, cells in sample[titles:]]
    usual = Counter(map(len, rows)).most_common(1)[0][0]
    used = [i for i in range(usual) if any(i < len(row) and row[i] for row in rows)]
    wanted = columns.positional
    if len(used) > len(wanted) and _counts([row[used[0] :] for row in rows]):
        used = used[1:]
    if len(used) < len(wanted) - len(columns.optional) or (columns.blanks and usual <= len(wanted)):
        used = list(range(len(wanted)))
    used += range(usual, usual + len(wanted) - len(used))
    if len(used) > len(wanted):
        extra = {row[used[len(wanted)]] for row in rows if len(row) >= usual}
        if extra in ({"1", "-1"}, {"1", "0"}) and not columns.blanks and not columns.optional:
            raise KbzooError(
                f"{source}: column {used[len(wanted)] + 1} seems to mark rows as true or false. Move the "
                f"false ones to a file of their own, or add a header ({columns.describe()}) to take them all"
            )
        logger.warning(
            "%s has %d columns and no header, so line %d was read as %s. Add a header to choose otherwise",
            *(source, len(used), first_line),
            ", ".join(
                f"{name} {rows[0][i]!r}" for name, i in zip(wanted, used, strict=False) if i < len(rows[0])
            ),
        )
    return Layout(dict(zip(wanted, used, strict=False)), max(usual, used[-1] + 1), first_line)


def _is_data(cells: Sequence[str]) -> bool:
    return _filled(cells) > 1 and not cells[0].startswith("# ")


def _counts(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first column numbers the rows."""
    firsts = [row[0] if row else "" for row in rows]
    return any(firsts == [str(start + i) for i in range(len(rows))] for start in (0, 1))


def _pick(batch: pl.DataFrame, layout: Layout, columns: Columns, source: str) -> pl.DataFrame:
    cells = pl.col("cells")
    values = {name: cells.list.get(i, null_on_oob=True) for name, i in layout.positions.items()}
    rows = tidy(
        batch.with_columns(**{name: values.get(name, pl.lit(None, pl.String)) for name in columns.headings})
    )
    found = [pl.col(name) for name in layout.positions]
    first = cells.list.first().str.strip_chars_start()
    alone = pl.sum_horizontal(value.is_not_null() for value in found) == 1
    skipped = pl.all_horizontal(value.is_null() for value in found) | (alone & first.str.contains("^(#|```)"))
    if layout.header:  # repeated where files were joined
        skipped |= pl.all_horizontal(
            pl.col(name).eq_missing(layout.header[i]) for name, i in layout.positions.items()
        )
    rows = rows.filter(~skipped.fill_null(False))
    wide = rows.filter(cells.list.len() > layout.width)
    wide = wide.filter(cells.list.slice(layout.width).list.join("").str.strip_chars(SPACES) != "")
    wide = wide.filter(~first.str.starts_with("# "))
    if wide.height:
        raise KbzooError(
            f"{source}, line {wide['line'][0]}: {len(wide['cells'][0])} values where other rows have "
            f"{layout.width}. A value that holds the separator needs quotes, in a .csv file"
        )
    return rows.drop("cells")
