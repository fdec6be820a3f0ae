"""Folders that kbzoo owns: marked by a manifest, written beside their target and renamed into place."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ingest.errors import KbzooError

MANIFEST = "manifest.json"


def write_manifest(folder: Path, kind: str, version: int, content: dict[str, Any]) -> None:
    """Mark `folder` as a finished `kind` ("dataset" or "run"). Call it last: it lists the other files."""
    files = {p.relative_to(folder).as_posix(): p.stat().st_size for p in folder.rglob("*") if p.is_file()}
    manifest = {"format": f"kbzoo-{kind}", "version": version, **content, "files": files}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")


def read_manifest(folder: Path, kind: str, version: int) -> dict[str, Any]:
    """The manifest of a whole `kind` whose format is no newer than `version`."""
    if not (folder / MANIFEST).is_file():
        raise KbzooError(f"{folder} is not a kbzoo {kind}")
    manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    if manifest["version"] > version:
        raise KbzooError(f"{folder} was written by a newer kbzoo")
    return manifest


@contextmanager
def staged(target: Path, kind: str) -> Iterator[Path]:
    """Yield an empty folder that replaces `target` once the block has succeeded."""
    target.parent.mkdir(parents=True, exist_ok=True)
    stage = Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent))
    yield stage
    shutil.rmtree(target, ignore_errors=True)
    stage.rename(target)


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """Yield an empty hidden folder in `parent`, removed afterwards unless it was published."""
    parent.mkdir(parents=True, exist_ok=True)
    stage = Path(tempfile.mkdtemp(prefix=".staging.", dir=parent))
    try:
        yield stage
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def publish_next(stage: Path, parent: Path) -> Path:
    """Rename a finished, world-readable `stage` to the next free integer name in `parent`."""
    number = max((int(p.name) for p in parent.iterdir() if p.name.isdecimal()), default=0) + 1
    return stage.rename(parent / str(number))
