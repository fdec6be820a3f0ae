"""Recognising the files that kbzoo writes in a format of documents, which `ingest` must not read as such."""

from pathlib import Path

JOURNAL, STUDY = ".trials.jsonl", "kbzoo-tune-"
_GENERATOR = b'<meta name="generator" content="kbzoo report">'


def is_report(file: Path) -> bool:
    with file.open("rb") as page:
        return _GENERATOR in page.read(256)


def is_journal(file: Path) -> bool:
    """Whether it holds the trials of `tune`, or none yet."""
    with file.open("rb") as lines:
        first = lines.readline()
    return not first or f'"{STUDY}'.encode() in first


def is_own(file: Path) -> bool:
    if file.name.endswith(JOURNAL):
        return is_journal(file)
    return file.suffix.lower() in (".html", ".htm") and is_report(file)
