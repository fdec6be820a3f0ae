"""The two files of a search: the settings it found, and the journal of its trials."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomli_w
from filelock import FileLock

from kbzoo.src.ingest import storage
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.own_files import JOURNAL, STUDY, is_journal

if TYPE_CHECKING:
    import optuna

_KIND = "tuning file"


def journal_of(config: Path) -> Path:
    return config.parent / f"{config.stem}{JOURNAL}"


def _heading(body: bytes) -> bytes:
    """The first line. Its checksum tells a file that the user has since edited."""
    return b"# Written by kbzoo tune (%08x)\n" % zlib.crc32(body)


def _is_unedited(config: Path) -> bool:
    content = config.read_bytes()
    return content.startswith(_heading(content.partition(b"\n")[2]))


def check_replaceable(config: Path) -> None:
    storage.check_replaceable(config, _KIND, _is_unedited)
    storage.check_replaceable(journal_of(config), _KIND, is_journal)


def write_config(config: Path, settings: Mapping[str, Any], note: str) -> None:
    body = f"# {note}\n{tomli_w.dumps(settings)}".encode()
    with storage.staged_file(config, _KIND, _is_unedited) as file:
        file.write_bytes(_heading(body) + body)


def open_study(config: Path, key: str, pruner: optuna.pruners.BasePruner) -> optuna.Study:
    """The study `key` in the journal beside `config`, made if need be. A journal is JSON, a line an event."""
    import optuna
    from optuna.storages.journal import JournalFileBackend, JournalStorage

    journal = journal_of(config)
    journal.parent.mkdir(parents=True, exist_ok=True)
    # Optuna's own lock is a symbolic link, which outlives a killed process and needs privileges on Windows.
    lock: Any = FileLock(journal.with_name(f".{journal.name}.lock"))
    try:
        trials = JournalStorage(JournalFileBackend(str(journal), lock))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise KbzooError(f"{journal} is damaged. Move it away, or choose another place with --out") from error
    return optuna.create_study(
        storage=trials, study_name=STUDY + key, direction="maximize", pruner=pruner, load_if_exists=True
    )
