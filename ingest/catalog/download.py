"""A published benchmark as a corpus folder. Needs neither TensorFlow nor TFDS."""

import logging
import shutil
from functools import partial
from http.client import HTTPException, IncompleteRead
from pathlib import Path
from urllib.request import urlopen

from tqdm import tqdm

from kbzoo.src.ingest import storage
from kbzoo.src.ingest.catalog.benchmarks import BENCHMARKS, Benchmark
from kbzoo.src.ingest.catalog.release import collect_parts
from kbzoo.src.ingest.errors import KbzooError

_TIMEOUT_SECONDS = 30  # of silence, not for the whole file

logger = logging.getLogger("kbzoo")


def download(name: str, out: str | Path | None = None, *, archive: str | Path | None = None) -> Path:
    """Write the benchmark `name` as the new corpus folder `out` (by default `name`) and return it.

    With `archive`, a copy of the release that is already on disk, nothing is fetched.
    """
    benchmark = BENCHMARKS.get(name.lower())
    if benchmark is None:
        raise KbzooError(f"no benchmark is called {name!r}; choose from {', '.join(BENCHMARKS)}")
    out = Path(benchmark.name if out is None else out)
    with storage.staged(out) as corpus, storage.scratch(out.parent) as downloads:
        logger.info("Licence of %s: %s", benchmark.name, benchmark.licence)
        collect_parts(benchmark, corpus, partial(_fetch, folder=downloads), archive)
        (corpus / "README.md").write_text(_credit(benchmark), encoding="utf-8")
    return out


def _fetch(url: str, folder: Path) -> Path:
    target = folder / url.rpartition("/")[2]
    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response, target.open("wb") as file:
            with tqdm.wrapattr(file, "write", response.length, desc=target.name, disable=None) as counted:
                shutil.copyfileobj(response, counted)
            if response.length:  # reading in chunks does not notice a connection that closed early
                raise IncompleteRead(b"", response.length)
    except IncompleteRead as error:
        raise KbzooError(f"the download of {url} was cut short; try again") from error
    except (OSError, HTTPException) as error:
        reason = getattr(error, "reason", error)
        raise KbzooError(f"could not download {url}: {reason}. If you have a copy, use --archive") from error
    return target


def _credit(benchmark: Benchmark) -> str:
    return (
        f"# {benchmark.name}\n\n{benchmark.description}\n\n"
        f"Source: {benchmark.url} (files renamed, contents unchanged)\n\n"
        f"Licence: {benchmark.licence}\n\n```bibtex\n{benchmark.citation}\n```\n"
    )
