"""Reads a corpus's tables by role, and says what each file was read as."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from kbzoo.src.ingest.corpus import Corpus
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.facts import FACTS, SLOTS, read_statements, read_verdicts
from kbzoo.src.ingest.readers.files import display_name
from kbzoo.src.ingest.readers.names import NAMES, TYPES, read_names
from kbzoo.src.ingest.readers.openke import read_numbering
from kbzoo.src.ingest.readers.pairs import read_pairs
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
    "entity_numbers": "the names of numbered entities",
    "relation_numbers": "the names of numbered relations",
    "types": "types",
    "paths": "ready-made paths",
    "same": "ids to merge",
    "decisions": "decisions",
}
_NUMBERED = {"entity_numbers": ("names", "subject"), "relation_numbers": ("relation_names", "relation")}
# Where the rows that a file marks as false go. Those of any other file are rejected facts.
_FALSE_ROLES = {
    role: f"{part}_negatives" for part in ("valid", "test") for role in (part, f"{part}_negatives")
}
_VERDICTS = {**dict.fromkeys(SLOTS, pl.String), "false": pl.Boolean}
_LINKS = dict.fromkeys(("document", "mention", "entity"), pl.String)


@dataclass
class Inputs:
    facts: dict[str, pl.DataFrame] = field(default_factory=dict)  # by role
    # `id`, `field` and `value` of names, types and descriptions, by role. "labels" has those from RDF facts.
    attributes: dict[str, pl.DataFrame] = field(default_factory=dict)
    paths: pl.LazyFrame | None = None
    # What a curator decided: facts with whether each is `false`, ids to merge, and mentions to unlink.
    verdicts: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_VERDICTS))
    same: list[tuple[str, str]] = field(default_factory=list)
    wrong_links: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_LINKS))
    report: dict[str, Any] = field(default_factory=lambda: {"read": [], "passed_over": []})

    def values_of(self, kind: str, *roles: str) -> pl.DataFrame:
        """`id` and a column called `kind`, which is name, type or description, from the files of `roles`."""
        empty = pl.DataFrame(schema=dict.fromkeys(("id", "field", "value"), pl.String))
        rows = pl.concat(self.attributes.get(role, empty) for role in roles)
        return rows.filter(field=kind).select("id", pl.col("value").alias(kind))


def read_inputs(
    corpus: Corpus, options: Mapping[str, Any], scratch: Path, encoding: str, columns: Mapping[str, str]
) -> Inputs:
    """Read the corpus's tables and those of `options`, which are files or tables in memory, by role."""
    if unknown := set(columns) - {*FACTS.headings, *NAMES.headings, "header"}:
        known = ", ".join([*FACTS.headings, *NAMES.headings, "header"])
        raise KbzooError(f"--columns has no {min(unknown)!r} to name, only {known}")
    inputs = Inputs()
    _report_passed_over(corpus.passed_over, inputs.report)
    sources = {**corpus.tables, **{role: [source] for role, source in options.items()}}
    path_files: list[Path] = []
    for role, read_as in _READ_AS.items():
        for source in sources.get(role, ()):
            name = display_name(source) if isinstance(source, Path) else f"the table given as {role}"
            if role == "paths":
                rows = _spill_paths(source, scratch, encoding, path_files)
            elif role == "same":
                rows = len(pairs := read_pairs(source, encoding))
                inputs.same += pairs
            elif role == "decisions":
                rows = _read_decisions(inputs, source, encoding)
            else:
                rows = _read_table(inputs, role, source, name, encoding, columns)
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


def _read_table(
    inputs: Inputs, role: str, source: Any, name: str, encoding: str, columns: Mapping[str, str]
) -> int:
    if role in _NUMBERED:
        names_role, slot = _NUMBERED[role]
        rows = read_numbering(source, encoding).select(id="number", field=pl.lit("name"), value="id")
        if not all(facts[slot].str.contains(r"^\d+$").all() for facts in inputs.facts.values()):
            rows = rows.clear()  # the facts spell out their ids, and have no use for the numbers
        _append(inputs.attributes, names_role, rows)
    elif role in ("names", "relation_names", "types"):
        option = _columns_for(NAMES.headings, columns) if role == "names" else None
        rows = read_names(source, encoding, option, name, TYPES if role == "types" else NAMES)
        _append(inputs.attributes, role, rows)
    else:
        option = None if role == "rejected" else _columns_for(FACTS.headings, columns)
        rows, labels = read_statements(source, encoding, option, name)
        _append(inputs.attributes, "labels", labels)
        is_false = pl.col("false") | (role not in ("kb", "train", "valid", "test"))
        _append(inputs.facts, role, rows.filter(~is_false).select(SLOTS))
        _append(inputs.facts, _FALSE_ROLES.get(role, "rejected"), rows.filter(is_false).select(SLOTS))
        if marked := rows["false"].sum():
            logger.info("%s marks %s rows as false, and they are read as false facts", name, f"{marked:,}")
    return rows.height


def _read_decisions(inputs: Inputs, source: Path, encoding: str) -> int:
    """The log of `review`, or a table of facts with a column of verdicts."""
    if source.suffix != ".jsonl":
        rows = read_verdicts(source, encoding)
        inputs.verdicts = pl.concat([inputs.verdicts, rows])
        return len(rows)
    from kbzoo.src.ingest.decisions import OnFact, OnPair, read_log  # pydantic is slow to import

    decisions = [decision for decision in read_log(source) if decision.verdict != "skip"]
    facts = [d for d in decisions if isinstance(d, OnFact)]
    pairs = [d for d in decisions if isinstance(d, OnPair)]
    verdicts = pl.DataFrame([(*d.key, d.verdict != "accept") for d in facts], _VERDICTS, orient="row")
    links = pl.DataFrame(
        [(d.document, d.mention, d.entity) for d in facts if d.mention], _LINKS, orient="row"
    )
    inputs.verdicts = pl.concat([inputs.verdicts, verdicts])
    inputs.wrong_links = pl.concat([inputs.wrong_links, links])
    inputs.same += [(d.first, d.second) for d in pairs if d.verdict == "same"]
    inputs.report.setdefault("different", []).extend(d.key for d in pairs if d.verdict == "different")
    return len(decisions)


def _columns_for(headings: Mapping[str, str], columns: Mapping[str, str]) -> dict[str, str]:
    """The part of `--columns` that is about one kind of table. A lone `header` is about the facts."""
    own = {key: value for key, value in columns.items() if key in headings}
    has_header = "header" in columns and (own or (len(columns) == 1 and "subject" in headings))
    return own | ({"header": columns["header"]} if has_header else {})


def _append(tables: dict[str, pl.DataFrame], role: str, rows: pl.DataFrame) -> None:
    if rows.height:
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
