"""How kbzoo writes files and folders: beside their target, and then renamed into place.

One rule, `check_replaceable`, covers every output: kbzoo replaces only its own earlier output of the same
kind. Folders are recognised by their manifest. Permissions are left to the umask.

Work in progress lives in a hidden holder, which its process keeps locked:

    .kbzoo-staging-*/lock
                     work/              the folder being written
                     previous/<name>/   what `work` is replacing, for the instant between two renames

Whoever finds a holder with a free lock knows that its process died, puts `previous` back if `work` never
took its place, and removes the rest.
"""

import errno
import json
import os
import secrets
import shutil
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock

from kbzoo.src.ingest.errors import KbzooError

Recognise = Callable[[Path], bool]  # whether an existing file is an earlier output
MANIFEST = "manifest.json"
_HOLDER = ".kbzoo-staging-"
_DESKTOP_LITTER = (".DS_Store", "Thumbs.db", "desktop.ini")
_MAX_CHECKSUMMED = 64 * 2**20  # larger files are checked by size alone, so that opening a folder stays quick
_TAKEN = (errno.ENOTEMPTY, errno.EEXIST, errno.ENOTDIR)
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_ELSEWHERE = "Move it away, or choose another place with --out"


def write_manifest(folder: Path, kind: str, version: int, content: dict[str, Any]) -> None:
    """Mark `folder` as a finished `kind` ("dataset" or "run"). Call it last: it lists the other files."""
    files = {name: (folder / name).stat().st_size for name in _files(folder)}
    checksums = {name: _checksum(folder / name) for name, size in files.items() if size <= _MAX_CHECKSUMMED}
    manifest = {"format": f"kbzoo-{kind}", "version": version, **content, "files": files, "crc32": checksums}
    draft = folder / f"{_HOLDER}{MANIFEST}"
    draft.write_text(json.dumps(manifest, indent=2), encoding="utf-8")
    draft.replace(folder / MANIFEST)


def read_manifest(folder: Path, kind: str, version: int) -> dict[str, Any]:
    """The manifest of a whole `kind` whose format is no newer than `version`."""
    return _settled(lambda: _read_manifest(folder, kind, version))


def _read_manifest(folder: Path, kind: str, version: int) -> dict[str, Any]:
    if not folder.exists():
        _recover(folder.resolve())
    if not folder.exists():
        maker = {"dataset": ": build it with `kbzoo ingest`", "run": ": train one with `kbzoo fit`"}
        raise KbzooError(f"there is no {kind} at {folder}{maker.get(kind, '')}")
    manifest = peek_manifest(folder)
    if manifest is None:
        if (folder / MANIFEST).exists():
            raise KbzooError(f"{folder} is damaged or not a kbzoo {kind}: its {MANIFEST} is not kbzoo's")
        raise KbzooError(f"{folder} is not a kbzoo {kind}: it has no {MANIFEST}")
    if manifest["format"] != f"kbzoo-{kind}":
        raise KbzooError(f"{folder} is a kbzoo {kind_of(folder)}, not a {kind}")
    if manifest["version"] > version:
        raise KbzooError(
            f"{folder} was written by a newer kbzoo (format {manifest['version']}; this one reads up to "
            f"{version}). Upgrade kbzoo"
        )
    if damage := _damage(folder, manifest):
        if peek_manifest(folder) != manifest:  # replaced while it was being checked
            return _read_manifest(folder, kind, version)
        raise KbzooError(f"the {kind} {folder} is damaged: {damage}. Restore it or make it again")
    return manifest


def kind_of(folder: Path) -> str | None:
    """What kbzoo wrote `folder` as, if it did."""
    manifest = peek_manifest(folder)
    return manifest["format"].removeprefix("kbzoo-") if manifest else None


def check_replaceable(target: Path, kind: str | None = None, recognise: Recognise | None = None) -> None:
    """Refuse to write `target` if that would lose anything but an earlier output of the same kind.

    Args:
        target: the file or folder to write.
        kind: what is being written. Without it, `target` must not exist.
        recognise: for a file. A folder must be empty, or hold only what its manifest lists.
    """
    if obstacle := _obstacle(target, kind, recognise):
        raise KbzooError(f"{target} {obstacle}, so kbzoo will not replace it. {_ELSEWHERE}")


def _obstacle(target: Path, kind: str | None, recognise: Recognise | None) -> str | None:
    if kind is None:
        return "already exists" if os.path.lexists(target) else None
    if not target.exists():
        return None
    foreign = f"exists and is not a kbzoo {kind}"
    if recognise:
        return None if target.is_file() and recognise(target) else f"{foreign}, or has been edited"
    if not target.is_dir():
        return "is a file"
    manifest = peek_manifest(target)
    files = _files(target)
    if manifest is None:
        if files or (target / MANIFEST).exists() or any(path.is_dir() for path in target.iterdir()):
            return foreign
    elif manifest["format"] != f"kbzoo-{kind}":
        return f"is a kbzoo {kind_of(target)}, not a {kind}"
    elif unlisted := [name for name in files if name not in manifest["files"]]:
        return f"holds {unlisted[0]}, which kbzoo did not write"
    real = target.resolve()
    with suppress(PermissionError):  # a folder further up may belong to someone else
        if (owner := peek_manifest(real.parent)) and f"{real.name}/{MANIFEST}" in owner["files"]:
            return f"is part of the {kind_of(real.parent)} {real.parent}"
    if Path.cwd().is_relative_to(real) or os.path.ismount(target):
        return "is the current folder or a mount point"
    return None


def check_holds_versions(folder: Path) -> None:
    """Refuse to add a numbered version to a file, or to a folder that is itself one output."""
    if folder.is_file() or (folder / "saved_model.pb").exists() or kind_of(folder):
        raise KbzooError(f"{folder} is not a folder of versions: name one, or a new folder, with --to")


@contextmanager
def staged_file(target: Path, kind: str | None = None, recognise: Recognise | None = None) -> Iterator[Path]:
    """Yield a path to write, which becomes `target` once the block has succeeded."""
    real = target.resolve()
    check_replaceable(target, kind, recognise)
    with scratch(real.parent) as stage:
        yield stage / real.name
        _sync(stage / real.name)
        check_replaceable(target, kind, recognise)
        if kind is None:
            real.touch(exist_ok=False)  # fails if another command has just taken the name
        (stage / real.name).replace(real)


@contextmanager
def staged(target: Path, kind: str | None = None) -> Iterator[Path]:
    """Yield an empty folder, which becomes `target` once the block has succeeded."""
    real = target.resolve()  # a link stays, and the folder behind it is replaced
    _recover(real)
    _settled(lambda: check_replaceable(target, kind))
    with scratch(real.parent) as stage:
        yield stage
        _seal(stage)
        previous = stage.parent / "previous"
        while not _rename_if_free(stage, real):
            _settled(lambda: check_replaceable(target, kind))
            shutil.rmtree(previous, ignore_errors=True)
            previous.mkdir()
            with suppress(FileNotFoundError):  # another command is replacing it too, and the last one wins
                real.rename(previous / real.name)
        _sync(real.parent)


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """Yield an empty hidden folder under `parent`, removed afterwards unless it was published."""
    parent.mkdir(parents=True, exist_ok=True)
    for holder in parent.glob(f"{_HOLDER}*/"):
        _clear_if_abandoned(holder)
    holder = parent / f"{_HOLDER}{secrets.token_hex(6)}"
    try:
        holder.mkdir()
    except OSError as error:
        raise KbzooError(f"cannot write in {parent}: {error.strerror}") from error
    try:
        with full_disk_explained(parent), FileLock(holder / "lock"):
            try:
                (holder / "work").mkdir()
                yield holder / "work"
            finally:
                _empty(holder)
    finally:
        _remove(holder)


@contextmanager
def full_disk_explained(folder: Path) -> Iterator[None]:
    """Name `folder` when its disk is full. polars, h5py and TensorFlow each report that in their own way."""
    try:
        yield
    except Exception as error:
        causes = [cause for cause in map(os.strerror, _FULL) if cause in str(error)]
        if not causes or isinstance(error, KbzooError):
            raise
        raise KbzooError(f"cannot write in {folder}: {causes[0]}") from error


def publish_next(stage: Path, parent: Path) -> Path:
    """Rename the finished `stage` to the next free integer name in `parent`."""
    _seal(stage)
    parent.mkdir(parents=True, exist_ok=True)
    last = max((int(p.name) for p in parent.iterdir() if p.name.isdecimal()), default=0)
    target = next(parent / str(n) for n in count(last + 1) if _rename_if_free(stage, parent / str(n)))
    _sync(parent)
    return target


def peek_manifest(folder: Path) -> dict[str, Any] | None:
    """The manifest of `folder` if kbzoo wrote one, without checking the files that it lists."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, RecursionError:
        return None
    match manifest:
        case {"format": str(name), "version": int(), "files": dict()} if name.startswith("kbzoo-"):
            return manifest
    return None


def _files(folder: Path) -> list[str]:
    """Every file and link in `folder` but its own manifest, work in progress and desktop litter."""
    found = []
    for root, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(_HOLDER)]
        links = [name for name in folders if Path(root, name).is_symlink()]
        names = (name for name in files + links if name not in _DESKTOP_LITTER)
        kept = (name for name in names if not name.startswith(_HOLDER))
        found += [Path(root, name).relative_to(folder).as_posix() for name in kept]
    return sorted(name for name in found if name != MANIFEST)


def _checksum(file: Path) -> int:
    return zlib.crc32(file.read_bytes())


def _damage(folder: Path, manifest: dict[str, Any]) -> str | None:
    checksums = manifest.get("crc32", {})
    for name, size in manifest["files"].items():
        try:
            if (found := (folder / name).stat().st_size) != size:
                return f"{name} has {found} bytes instead of {size}"
            if name in checksums and _checksum(folder / name) != checksums[name]:
                return f"{name} has changed"
        except FileNotFoundError:
            return f"{name} is missing"
    return None


def _settled[T](look: Callable[[], T]) -> T:
    """Look again if `look` fails, since another command may have been replacing the folder just then."""
    for _ in range(5):
        with suppress(KbzooError, FileNotFoundError):
            return look()
        time.sleep(0.02)
    return look()


def _rename_if_free(stage: Path, target: Path) -> bool:
    try:
        stage.rename(target)
    except OSError as error:
        if error.errno not in _TAKEN:
            raise
        return False
    return True


def _seal(stage: Path) -> None:
    """Make `stage` safe from a power cut."""
    for path in (*stage.rglob("*"), stage):
        if not path.is_symlink():
            _sync(path)


def _sync(path: Path) -> None:
    """Flush `path` to disk where that is possible. Windows and many shared folders refuse to."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if path.is_file() and error.errno in (errno.EIO, *_FULL):  # the data did not reach the disk
            raise


def _recover(target: Path) -> None:
    """Wait for a replacement of `target` that is under way, or undo one that was killed half-way."""
    deadline = time.monotonic() + 5
    for holder in target.parent.glob(f"{_HOLDER}*/"):
        with suppress(OSError):  # another user's holder
            while not target.exists() and (holder / "previous" / target.name).exists():
                _clear_if_abandoned(holder)
                if time.monotonic() > deadline:
                    return
                time.sleep(0.01)


def _clear_if_abandoned(holder: Path) -> None:
    with suppress(OSError):  # which includes the timeout on a lock that is held
        # A new holder is unlocked for an instant, during which it has no subfolder.
        if any(holder.glob("*/")) or time.time() - holder.stat().st_mtime > 60:
            with FileLock(holder / "lock", timeout=0):
                _empty(holder)
            _remove(holder)


def _empty(holder: Path) -> None:
    if (holder / "work").exists():
        for replaced in holder.glob("previous/*"):
            _rename_if_free(replaced, holder.parent / replaced.name)
    for name in ("work", "previous"):
        shutil.rmtree(holder / name, ignore_errors=True)


def _remove(holder: Path) -> None:
    """Remove an emptied holder. One whose `previous` could not be put back stays for the next try."""
    with suppress(OSError):
        (holder / "lock").unlink(missing_ok=True)
        holder.rmdir()
