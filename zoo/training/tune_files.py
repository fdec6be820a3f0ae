"""The two files of a search: the settings it found, and the journal of its trials."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomli_w

from kbzoo.src.ingest import storage
from kbzoo.src.ingest.errors import KbzooError

if TYPE_CHECKING:
    import optuna

_STUDY = "kbzoo-tune-"


def journal_of(config: Path) -> Path:
    return config.parent / f"{config.stem}.trials.jsonl"


def _heading(body: bytes) -> bytes:
    """The first line. Its checksum tells a file that the user has since edited."""
    return b"# Written by kbzoo tune (%08x)\n" % zlib.crc32(body)


def check_replaceable(config: Path) -> None:
    if not config.exists():
        return
    content = config.read_bytes() if config.is_file() else b""
    if not content.startswith(_heading(content.partition(b"\n")[2])):
        raise KbzooError(
            f"{config} was not written by tune, or has been edited since, so it stays. "
            "Move it away, or choose another place with --out"
        )


def write_config(config: Path, settings: Mapping[str, Any], note: str) -> None:
    body = f"# {note}\n{tomli_w.dumps(settings)}".encode()
    target = config.resolve()
    with storage.scratch(target.parent) as stage:
        (stage / target.name).write_bytes(_heading(body) + body)
        check_replaceable(config)
        (stage / target.name).replace(target)


def open_study(config: Path, key: str, pruner: "optuna.pruners.BasePruner") -> "optuna.Study":
    """The study `key` in the journal beside `config`, made if need be. A journal is JSON, a line an event."""
    import optuna
    from optuna.storages.journal import JournalFileBackend, JournalStorage

    journal = journal_of(config)
    journal.parent.mkdir(parents=True, exist_ok=True)
    try:
        if journal.exists() and journal.stat().st_size:
            with journal.open("rb") as lines:
                if not json.loads(lines.readline())["study_name"].startswith(_STUDY):
                    raise ValueError("another program's study")
        trials = JournalStorage(JournalFileBackend(str(journal)))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise KbzooError(
            f"{journal} is damaged or was not written by tune. Move it away, or choose another place with --out"
        ) from error
    return optuna.create_study(
        storage=trials, study_name=_STUDY + key, direction="maximize", pruner=pruner, load_if_exists=True
    )
