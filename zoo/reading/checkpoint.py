"""Finding a pretrained encoder's files, in a folder or on the Hugging Face Hub."""

import hashlib
import json
import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub as hub
import numpy as np
import polars as pl
from huggingface_hub.errors import RemoteEntryNotFoundError, RepositoryNotFoundError, RevisionNotFoundError
from safetensors.numpy import load_file

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.text.english import is_english

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
MULTILINGUAL = (
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2@e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
)
CONFIG, TOKENIZER, WEIGHTS = "config.json", "tokenizer.json", "model.safetensors"
_TIMEOUT = 5  # seconds to wait for the hub's first answer
_OLD_NAMES = {"gamma": "weight", "beta": "bias"}

logger = logging.getLogger("kbzoo")


class EncoderUnavailableError(KbzooError):
    """The encoder is not on this machine, and the hub cannot be reached."""


@dataclass(frozen=True)
class Checkpoint:
    """A BERT model on this machine. `name` finds it again, and `fingerprint` changes with its files."""

    name: str
    folder: Path
    config: dict[str, Any]
    fingerprint: str

    def weights(self) -> dict[str, np.ndarray]:
        """The tensors, under the names that a bare `BertModel` has today."""
        return {
            re.sub(r"(gamma|beta)$", lambda old: _OLD_NAMES[old[0]], name.removeprefix("bert.")): tensor
            for name, tensor in load_file(self.folder / WEIGHTS).items()
        }


def default_encoder(sentences: pl.Series) -> str:
    """The English encoder, unless more than a fifth of a sample of `sentences` is in other languages."""
    starts = range(0, len(sentences), max(len(sentences) // 25, 5))
    english = [is_english(" ".join(sentences[start : start + 5])) for start in starts]
    return ENGLISH if sum(english) >= 0.8 * len(english) else MULTILINGUAL


def find_checkpoint(name: str) -> Checkpoint:
    """The checkpoint in the folder `name`, or else the hub's model `owner/model` or `owner/model@revision`."""
    is_folder = Path(name).is_dir()
    folder = Path(name).resolve() if is_folder else _fetch(name, CONFIG).parent
    found = str(folder) if is_folder else f"{name.partition('@')[0]}@{folder.name}"
    digest = hashlib.sha256()
    for file in (CONFIG, TOKENIZER, WEIGHTS):
        path = folder / file if is_folder else _fetch(found, file)
        if not path.is_file():
            raise KbzooError(f"the encoder {name} has no {file}")
        if file == CONFIG:  # checked before the large files are fetched
            config = _config(name, path)
        with path.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return Checkpoint(found, folder, config, digest.hexdigest())


def _config(name: str, file: Path) -> dict[str, Any]:
    try:
        config = dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise KbzooError(f"{file} is not a model's configuration: {error}") from error
    supported = {"hidden_act": "gelu", "position_embedding_type": "absolute", "model_type": "bert"}
    stated = {**supported, "model_type": None, **config}
    for key, value in reversed(supported.items()):
        if stated[key] != value:
            raise KbzooError(
                f"the encoder {name} has the {key} {stated[key]!r}, and kbzoo reads only {value!r}. "
                "Use a BERT model, such as MiniLM or E5"
            )
    return config


def _fetch(name: str, file: str) -> Path:
    """One file of a hub model. A file that was downloaded before needs no network."""
    model, _, revision = name.partition("@")
    try:
        cached = hub.try_to_load_from_cache(model, file, revision=revision or None)
        if isinstance(cached, str):
            return Path(cached)
        # A download retries for a long time when the hub is out of reach, and this request does not.
        url = hub.hf_hub_url(model, file, revision=revision or None)
        size = hub.get_hf_file_metadata(url, timeout=_TIMEOUT).size or 0
        if file == WEIGHTS:
            logger.info("Downloading the encoder %s (%.0f MB), once", model, size / 1e6)
        return Path(hub.hf_hub_download(model, file, revision=revision or None))
    except RemoteEntryNotFoundError as error:
        raise KbzooError(f"the encoder {name} has no {file}") from error
    except (RepositoryNotFoundError, RevisionNotFoundError, hub.errors.HFValidationError) as error:
        if name not in (ENGLISH, MULTILINGUAL):
            raise KbzooError(f"the encoder {name} is neither a folder nor a model on the hub") from error
        raise EncoderUnavailableError(f"the hub does not offer the encoder {model}") from error
    except Exception as error:  # the hub's client lets its HTTP library's own errors through
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise EncoderUnavailableError(f"cannot download the encoder {model}: {cause}") from error
