"""What the user says about reading a file: `--columns`, and the `kbzoo.toml` beside the file."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kbzoo.src.ingest.errors import KbzooError

SETTINGS = "kbzoo.toml"


def settings_of(path: Path) -> dict[str, str]:
    """The `role`, `columns` and `encoding` that the folder's settings give to this file."""
    if str(path) == "-" or not (file := path.parent / SETTINGS).is_file():
        return {}
    try:
        sections = tomllib.loads(file.read_text("utf-8-sig"))
    except ValueError as error:
        raise KbzooError(f"{file} is not TOML: {error}") from error
    for name, section in sections.items():
        valid = isinstance(section, dict) and set(section) <= {"role", "columns", "encoding"}
        if not valid or not all(isinstance(value, str) for value in section.values()):
            raise KbzooError(f'{file}: expected ["FILE"] with role, columns or encoding as text, at {name!r}')
        if not (path.parent / name).exists() and not any(path.parent.glob(name)):
            raise KbzooError(f"{file}: there is no file {name!r} beside it")
    matching = (section for name, section in sections.items() if name == path.name or path.match(name))
    return {key: value for section in matching for key, value in section.items()}


def parse_columns(columns: str | Mapping[str, Any] | None) -> dict[str, str]:
    """`subject=x_id,object=3` as a dictionary."""
    if not isinstance(columns, str):
        return {key: str(value) for key, value in (columns or {}).items()}
    pairs = [part.split("=", 1) for part in columns.split(",") if part]
    if any(len(pair) != 2 for pair in pairs):
        raise KbzooError(f"columns are named as in subject=x_id,relation=2,object=y_id, not {columns!r}")
    return {key.strip(): value.strip() for key, value in pairs}
