"""OpenKE's id files: facts as numbers in `train2id.txt`, and the numbers' ids in `entity2id.txt`."""

from pathlib import Path

import polars as pl

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.columns import tidy
from kbzoo.src.ingest.readers.files import read_lines, stem_and_format
from kbzoo.src.ingest.readers.layout import refuse

ROLES = {"train2id": "train", "valid2id": "valid", "test2id": "test", "triple2id": "kb"}
VOCABULARIES = ("entity2id", "relation2id")
DERIVED = ("type_constrain", "test2id_all", "1-1", "1-n", "n-1", "n-n", "stat")


def read_openke(path: Path, encoding: str) -> pl.DataFrame:
    """The facts of `path`, with the ids that the files beside it give to its numbers."""
    pattern = r"^(?<subject>\d+)\s+(?<object>\d+)\s+(?<relation>\d+)$"
    rows = _rows(path, pattern, "three numbers: subject, object, relation", encoding)
    for stem, slots in zip(VOCABULARIES, (("subject", "object"), ("relation",)), strict=True):
        file = next((p for p in sorted(path.parent.iterdir()) if stem_and_format(p)[0] == stem), None)
        if file is None:
            raise KbzooError(f"{path} is in OpenKE's format and needs {stem}.txt beside it")
        ids = read_numbering(file, encoding)
        refuse(
            ids, ~pl.col("number").is_first_distinct(), f"{file}, line", "a number is given twice", "number"
        )
        for slot in slots:
            named = rows[slot].replace_strict(ids["number"], ids["id"], default=None, return_dtype=pl.String)
            refuse(rows, named.is_null(), f"{path}, line", f"a number is not in {file.name}", slot)
            rows = rows.with_columns(named)
    return rows.select("subject", "relation", "object")


def read_numbering(path: Path, encoding: str) -> pl.DataFrame:
    """`id` and `number` from a file such as `entity2id.txt`."""
    return _rows(path, r"^(?<id>[^\t]*\S)\s+(?<number>\d+)(?:\t.*)?$", "an id and its number", encoding)


def _rows(path: Path, pattern: str, expected: str, encoding: str) -> pl.DataFrame:
    text = pl.Series("text", list(read_lines(path, encoding)), pl.String)
    lines = tidy(text.to_frame().with_row_index("line", offset=1)).drop_nulls()
    if lines.height and lines["text"][0].isdecimal():  # the number of rows
        lines = lines[1:]
    refuse(lines, ~pl.col("text").str.contains(pattern), f"{path}, line", f"expected {expected}", "text")
    return lines.select("line", pl.col("text").str.extract_groups(pattern)).unnest("text")
