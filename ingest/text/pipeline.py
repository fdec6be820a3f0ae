"""Finding the spaCy pipeline, and fetching the default one. Nothing here imports spaCy."""

import asyncio
import hashlib
import importlib.metadata
import importlib.util
import json
import logging
import re
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from kbzoo.src.ingest import storage
from kbzoo.src.ingest.cache import cache_folder
from kbzoo.src.ingest.errors import KbzooError

DEFAULT = "en_core_web_sm"
_VERSION = "3.8.0"
_CHANNEL = "conda-forge"
_PACKAGE = "spacy-model-en_core_web_sm"
_SHA256 = bytes.fromhex("27649bd0e680285e186c71d8e3e7ac393a6ead2b857b5fb45e391579280e4121")

logger = logging.getLogger("kbzoo")


@dataclass(frozen=True)
class Pipeline:
    """A pipeline on this machine. `fingerprint` changes whenever its parses might."""

    folder: Path
    language: str
    fingerprint: str
    has_ner: bool


def find_pipeline(name: str | None) -> Pipeline:
    """The pipeline in the installed package or the folder `name`; with None, the default."""
    root = _installed(name or DEFAULT) or (Path(name) if name else _fetched())
    folders = [path.parent for path in (*root.glob("config.cfg"), *sorted(root.glob("*/config.cfg")))]
    if not folders or not (folders[0] / "meta.json").is_file():
        raise KbzooError(
            f"{name or root} is neither an installed spaCy pipeline nor a folder that holds one. "
            f"Install it with: python -m spacy download {name or DEFAULT}"
        )
    folder = folders[0].resolve()
    digest = hashlib.sha256(importlib.metadata.version("spacy").encode())
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        with path.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    meta = json.loads((folder / "meta.json").read_bytes())
    has_ner = re.search(rb'factory = "(ner|entity_ruler)"', (folder / "config.cfg").read_bytes()) is not None
    return Pipeline(folder, meta["lang"], f"{meta['lang']}_{meta['name']}-{digest.hexdigest()[:16]}", has_ner)


def _installed(package: str) -> Path | None:
    spec = importlib.util.find_spec(package) if package.isidentifier() else None
    folder = Path(spec.origin).parent if spec and spec.origin else None
    # Any other module of that name must not hide the user's folder.
    return folder if folder and (folder / "meta.json").is_file() else None


def _fetched() -> Path:
    parent = cache_folder() / "pipelines"
    target = parent / f"{DEFAULT}-{_VERSION}"
    if target.is_dir():
        return target
    try:
        with FileLock(parent / "fetch.lock"), storage.scratch(parent) as stage:
            if not target.is_dir():
                logger.info("Fetching the spaCy pipeline %s into %s", DEFAULT, parent)
                _download(stage)
                next(stage.rglob("config.cfg")).parent.rename(target)
    except Exception as error:  # rattler's errors share no narrower base class
        raise KbzooError(
            f"Could not fetch the spaCy pipeline {DEFAULT} ({str(error).strip()}). Install it with "
            f"`python -m spacy download {DEFAULT}` or `conda install -c {_CHANNEL} {_PACKAGE}`, "
            "or name another with --pipeline."
        ) from error
    return target


def _download(stage: Path) -> None:
    from concurrent.futures import ThreadPoolExecutor

    from rattler import Client, Gateway
    from rattler.package_streaming import download_and_extract

    async def fetch() -> None:
        client = Client.default_client(max_retries=2, timeout=120)
        gateway = Gateway(cache_dir=stage / "index", client=client)
        found = await gateway.query([_CHANNEL], ["noarch"], [f"{_PACKAGE} =={_VERSION}"], recursive=False)
        urls = [record.url for records in found for record in records if record.sha256 == _SHA256]
        if not urls:
            raise LookupError(f"{_CHANNEL} lists no package with the expected checksum")
        sha256, _ = await download_and_extract(client, urls[0], stage / "package", _SHA256)
        if sha256 != _SHA256:
            raise ValueError("the download has the wrong checksum")

    # A notebook's own thread already runs an event loop.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, fetch()).result()
