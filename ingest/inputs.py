"""Reads a corpus's tables by role, and says what each file was read as."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from kbzoo.src.ingest.corpus import Corpus
from kbzoo.src.ingest.readers import rdf
from kbzoo.src.ingest.readers.facts import facts_from_frame, read_facts
from kbzoo.src.ingest.readers.files import display_name, stem_and_format
from kbzoo.src.ingest.readers.names import names_from_frame, read_names
from kbzoo.src.ingest.readers.paths import read_paths

logger = logging.getLogger("kbzoo")

_LISTED = 5  # files of one kind that are named on the terminal
_RECORDED = 100  # and in the summary
_READ_AS = {
    "kb": "facts",
    "train": "training facts",
    "valid": "validation facts",
    "test": "test facts",
    "valid_negatives": "false facts for validation",
    "test_negatives": "false facts for the test",
    "rejected": "rejected facts",
    "names": "names",
    "relation_names": "relation names",
    "paths": "ready-made paths",
}


@dataclass
class Inputs:
    facts: dict[str, pl.DataFrame] = field(default_factory=dict)  # by role
    names: dict[str, pl.DataFrame] = field(default_factory=dict)  # by role, and "labels" from RDF facts
    paths: pl.LazyFrame | None = None
    report: dict[str, Any] = field(default_factory=lambda: {"read": [], "passed_over": []})

    def names_for(self, *roles: str) -> pl.DataFrame:
        empty = pl.DataFrame(schema={"id": pl.String, "name": pl.String})
        return pl.concat([empty, *(self.names[role] for role in roles if role in self.names)])


def read_inputs(corpus: Corpus, options: Mapping[str, Any], scratch: Path, encoding: str) -> Inputs:
    """Read the corpus's tables and those of `options`, which are files or data frames by role."""
    inputs = Inputs()
    _report_passed_over(corpus.passed_over, inputs.report)
    sources = {**corpus.tables, **{role: [source] for role, source in options.items()}}
    path_files: list[Path] = []
    for role, read_as in _READ_AS.items():
        for source in sources.get(role, ()):
            name = display_name(source) if isinstance(source, Path) else f"the data frame given as {role}"
            if role == "paths":
                rows = _spill_paths(source, scratch, encoding, path_files)
            else:
                rows = _read_table(inputs, role, source, name, encoding)
            logger.log(
                logging.INFO if rows else logging.WARNING,
                "Read %s as %s: %s rows",
                name,
                read_as,
                f"{rows:,}",
            )
            inputs.report["read"].append({"file": name, "as": role, "rows": rows})
    if path_files:
        inputs.paths = pl.scan_parquet(path_files, glob=False)
    if documents := [file for file, _ in corpus.documents]:
        logger.info("Reading as documents: %s", _listing(documents))
        inputs.report["read"] += [{"file": str(file), "as": "documents"} for file in documents[:_RECORDED]]
    return inputs


def _read_table(inputs: Inputs, role: str, source: Any, name: str, encoding: str) -> int:
    is_file = isinstance(source, Path)
    if role in ("names", "relation_names"):
        rows = read_names(source, encoding=encoding) if is_file else names_from_frame(source, source=name)
        _append(inputs.names, role, rows)
        return rows.height
    if is_file and stem_and_format(source)[1] in rdf.SUFFIXES:
        rows, labels = rdf.read_rdf(source)
        _append(inputs.names, "labels", labels)
    else:
        rows = read_facts(source, encoding=encoding) if is_file else facts_from_frame(source, source=name)
    if rows.height:
        _append(inputs.facts, role, rows)
    return rows.height


def _append(tables: dict[str, pl.DataFrame], role: str, rows: pl.DataFrame) -> None:
    tables[role] = pl.concat([tables[role], rows]) if role in tables else rows


def _spill_paths(source: Path, scratch: Path, encoding: str, files: list[Path]) -> int:
    """Write the rows of `source` to files in `scratch`, as there can be many millions."""
    rows = 0
    for batch in read_paths(source, encoding=encoding):
        files.append(scratch / f"ready-made-{len(files)}.parquet")
        batch.write_parquet(files[-1], compression="lz4")
        rows += batch.height
    return rows


def _report_passed_over(passed_over: Sequence[tuple[Path, str]], report: dict[str, Any]) -> None:
    by_reason = defaultdict(list)
    for file, reason in passed_over:
        by_reason[reason].append(file)
    for reason, files in by_reason.items():
        logger.info("Passed over %s: %s", _listing(files), reason)
        report["passed_over"] += [{"file": str(file), "reason": reason} for file in files[:_RECORDED]]


def _listing(files: Sequence[Path]) -> str:
    more = f" and {len(files) - _LISTED:,} more" if len(files) > _LISTED else ""
    return ", ".join(map(str, files[:_LISTED])) + more
