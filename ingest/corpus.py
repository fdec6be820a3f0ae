"""What each file of a corpus is read as."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kbzoo.src.ingest import storage
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.own_files import is_own
from kbzoo.src.ingest.readers import document_tables, facts, openke
from kbzoo.src.ingest.readers.documents import SUFFIXES as DOCUMENT_SUFFIXES
from kbzoo.src.ingest.readers.files import stem_and_format
from kbzoo.src.ingest.readers.settings import SETTINGS, settings_of

_OWN_STEMS = ("kb", "train", "valid", "test", "valid_negatives", "test_negatives", "rejected")
ROLES = {
    **{
        stem: stem for stem in (*_OWN_STEMS, "names", "relation_names", "types", "paths", "same", "decisions")
    },
    **openke.ROLES,
    **dict.fromkeys(("triples", "edges", "relationships"), "kb"),
    "nodes": "names",
    "entity2id": "entity_numbers",
    "relation2id": "relation_numbers",
    "dev": "valid",
    "dev_negatives": "valid_negatives",
    "text_emnlp": "paths",
    "text_cvsc": "paths",
}
_NOT_A_DOCUMENT = re.compile(r"(?i:readme|licen[cs]e|copying)(\.|$)|(README|LICEN[CS]E|MSR-LA)[_ -]")


@dataclass
class Corpus:
    tables: dict[str, list[Path]] = field(default_factory=dict)  # by role
    documents: list[tuple[Path, str]] = field(default_factory=list)  # file, name within its corpus
    passed_over: list[tuple[Path, str]] = field(default_factory=list)  # file, reason


def survey(sources: Sequence[Path], options: Mapping[str, Path | None]) -> Corpus:
    """Sort the files in `sources` by role.

    `options` holds the roles that the user filled otherwise, with the file if it was one. They take
    the place of the corpus's own.
    """
    corpus = Corpus()
    seen = {file.resolve() for file in options.values() if file}
    for source in sources:
        if not source.exists() and str(source) != "-":
            raise KbzooError(f"{source} does not exist")
        if kind := storage.kind_of(source):
            raise KbzooError(f"{source} is a kbzoo {kind}, not a corpus")
        for file, role, reason in _walk(source) if source.is_dir() else [_named_file(source)]:
            if file.resolve() in seen:
                continue
            seen.add(file.resolve())
            if role in options:
                corpus.passed_over.append((file, f"--{role} takes its place"))
            elif role == "documents":
                name = file.relative_to(source).as_posix() if source.is_dir() else file.name
                corpus.documents.append((file, name))
            elif role:
                corpus.tables.setdefault(role, []).append(file)
            else:
                corpus.passed_over.append((file, reason))
    corpus.documents = _with_distinct_names(corpus.documents)
    return corpus


def _with_distinct_names(documents: list[tuple[Path, str]]) -> list[tuple[Path, str]]:
    """Two corpora may each have a notes.txt, in which case whole paths name the documents."""
    names = [name for _, name in documents]
    return documents if len(set(names)) == len(names) else [(file, file.as_posix()) for file, _ in documents]


def _role(file: Path) -> str | None:
    """The role that the file's stem gives it. KGX names its files like `drugs_nodes.tsv`."""
    stem, suffix = stem_and_format(file)
    stem = re.sub("[ -]", "_", stem)
    if suffix in (".tsv", ".csv", ".jsonl"):
        stem = re.sub(r".*_(?=(nodes|edges)$)", "", stem)
    if suffix == ".txt" and stem in ("same", "decisions"):  # more likely prose
        return None
    return ROLES.get(stem) if suffix in (*facts.SUFFIXES, "") else None


def _declared_role(file: Path) -> str | None:
    """The role that the folder's settings give the file."""
    role = settings_of(file).get("role")
    if role not in (None, "documents", *ROLES):
        raise KbzooError(
            f"{file.parent / SETTINGS}: no role {role!r}. There are documents, {', '.join(ROLES)}"
        )
    return role and ROLES.get(role, role)


def _holds_documents(file: Path) -> bool:
    suffix = stem_and_format(file)[1]
    return suffix in DOCUMENT_SUFFIXES or (
        suffix in document_tables.SUFFIXES and document_tables.has_text_column(file)
    )


def _named_file(file: Path) -> tuple[Path, str | None, str]:
    """A file that the user names is always read: a table with no telling stem holds facts."""
    suffix = stem_and_format(file)[1]
    if role := _declared_role(file) or _role(file):
        return file, role, ""
    if _holds_documents(file):
        return file, "documents", ""
    if suffix in facts.SUFFIXES or str(file) == "-":
        return file, "kb", ""
    raise KbzooError(
        f"{file} is not in a format that kbzoo reads. Documents: {' '.join(DOCUMENT_SUFFIXES)}. "
        f"Facts: {' '.join(facts.SUFFIXES)}"
    )


def _walk(top: Path) -> Iterator[tuple[Path, str | None, str]]:
    """Each file with its role, or the reason why it has none."""
    visited = set()

    def fail(error: OSError) -> None:
        raise error

    for name, subfolders, files in os.walk(top, onerror=fail, followlinks=True):
        folder = Path(name)
        written = storage.kind_of(folder) or ("SavedModel" if "saved_model.pb" in files else None)
        if written or folder.resolve() in visited or "pyvenv.cfg" in files:
            subfolders.clear()
            yield (
                folder,
                None,
                f"a kbzoo {written}" if written else "a repeated folder or a Python environment",
            )
            continue
        visited.add(folder.resolve())
        subfolders[:] = sorted(n for n in subfolders if not n.startswith((".", "__MACOSX")))
        stems = {stem_and_format(Path(n))[0] for n in files if folder == top}
        for file in (folder / n for n in sorted(files) if not n.startswith((".", "~$"))):
            yield file, *_classify(file, folder == top, stems)


def _classify(file: Path, at_top: bool, stems: set[str]) -> tuple[str | None, str]:
    """`stems` are those of the files at the top of the corpus, if `file` is among them."""
    stem, suffix = stem_and_format(file)
    if not file.is_file():
        return None, "not a regular file"
    if file.name == SETTINGS:
        return None, "it says how to read the other files"
    if (stem in openke.VOCABULARIES and stems & set(openke.ROLES)) or (
        stem in openke.DERIVED and "entity2id" in stems
    ):
        return None, "goes with the id files"
    if role := _declared_role(file) or (_role(file) if at_top else None):
        return role, ""
    if _NOT_A_DOCUMENT.match(file.name):
        return None, "a README or a licence"
    if is_own(file):
        return None, "written by kbzoo"
    try:
        if _holds_documents(file):
            return "documents", ""
    except KbzooError as error:
        return None, str(error)
    if suffix in facts.SUFFIXES:
        return (
            None,
            "its name gives no role; use --kb, --names or kbzoo.toml"
            if at_top
            else "subfolders hold only documents",
        )
    return None, "not a format that kbzoo reads"
