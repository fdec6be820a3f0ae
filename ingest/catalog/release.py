"""A benchmark's published files, checked and copied under the names that a corpus folder uses."""

import hashlib
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO

from kbzoo.src.ingest.catalog.benchmarks import Benchmark, Part
from kbzoo.src.ingest.errors import KbzooError


def collect_parts(
    benchmark: Benchmark, folder: Path, fetch: Callable[[str], Path], archive: str | Path | None
) -> dict[str, Path]:
    """Write each part into `folder` and return the files by stem.

    The parts come from `archive` if there is one. Otherwise `fetch` turns addresses into local files.
    """
    targets = {part: folder / f"{part.stem}.tsv" for part in benchmark.parts}
    if archive is not None:
        if not Path(archive).is_file():
            raise KbzooError(f"{archive} is not a file")
        _unpack(benchmark, Path(archive), targets, source=str(archive))
    elif benchmark.is_archive:
        _unpack(benchmark, Path(fetch(benchmark.url)), targets, source=benchmark.url)
    else:
        for part, target in targets.items():
            shutil.copyfile(fetch(benchmark.url + part.member), target)
    for part, target in targets.items():
        _verify(target, part.checksum, source=f"{part.member} from {archive or benchmark.url}")
    return {part.stem: target for part, target in targets.items()}


def _unpack(benchmark: Benchmark, archive: Path, targets: dict[Part, Path], *, source: str) -> None:
    """Copy out the wanted members only, so that no name in the archive ever becomes a path on disk."""

    def copy(names: list[str], open_member: Callable[[str], IO[bytes] | None]) -> None:
        for part, target in targets.items():
            matches = [name for name in names if f"/{name}".endswith(f"/{part.member}")]
            if not matches:
                raise KbzooError(f"{source} does not hold {part.member}")
            member = open_member(min(matches, key=len))
            assert member is not None  # `names` lists regular files
            with member, target.open("wb") as file:
                shutil.copyfileobj(member, file)

    _verify(archive, benchmark.checksum, source=source)
    try:
        if benchmark.archive_format == "zip":
            with zipfile.ZipFile(archive) as zipped:
                copy(zipped.namelist(), zipped.open)
        else:
            with tarfile.open(archive) as tarred:
                copy([member.name for member in tarred if member.isfile()], tarred.extractfile)
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError) as error:
        raise KbzooError(f"{source} is not a whole {benchmark.archive_format} archive") from error


def _verify(path: Path, checksum: str | None, *, source: str) -> None:
    if checksum is None:
        return
    algorithm, expected = checksum.split(":")
    with path.open("rb") as file:
        found = hashlib.file_digest(file, algorithm).hexdigest()
    if found != expected:
        raise KbzooError(f"{source} is not the published file: its {algorithm} is {found}, not {expected}")
