"""Opening a user's file, plain or compressed, and naming it in errors."""

import io
import lzma
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import cast

import smart_open

from kbzoo.src.ingest.errors import KbzooError

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError

COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")
MAX_LINE = 1_000_000  # characters
_ENCODING_HINT = "Name the file's encoding with --encoding, such as --encoding cp1252 or --encoding utf-16"


def stem_and_format(path: Path) -> tuple[str, str]:
    """`("train", ".tsv")` for `Train.TSV.gz`."""
    name = Path(path.name.lower())
    if name.suffix in COMPRESSIONS:
        name = Path(name.stem)
    return name.stem, name.suffix


def display_name(path: Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def check_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    except LookupError:
        raise KbzooError(f"unknown encoding {encoding!r}: try utf-8, cp1252, latin-1 or utf-16") from None


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """The decompressed content of `path`, or standard input for `-`."""
    if str(path) == "-":
        yield cast(io.BufferedReader, sys.stdin.buffer)
        return
    if not path.exists() or path.is_dir():
        raise KbzooError(f"{path} is a folder, not a file" if path.is_dir() else f"{path} does not exist")
    try:
        with smart_open.open(path.absolute(), "rb") as stream:  # absolute, so never taken for an address
            yield cast(io.BufferedReader, stream)
    except (OSError, EOFError, zlib.error, lzma.LZMAError, ZstdError) as error:
        if getattr(error, "errno", None):  # the system's failure, where gzip's and bz2's have no number
            raise
        raise KbzooError(f"{path} is damaged or cut short: {error}") from error


def read_lines(path: Path, encoding: str, max_line: int = MAX_LINE) -> Iterator[str]:
    """The file's lines with their ends, and without a byte order mark."""
    check_encoding(encoding)
    name, number = display_name(path), 0

    def not_text(line: int) -> KbzooError:
        return KbzooError(f"{name}, line {line}: not {encoding} text. {_ENCODING_HINT}")

    with open_bytes(path) as stream:
        text = io.TextIOWrapper(stream, encoding)
        try:
            for number, line in enumerate(iter(partial(text.readline, max_line + 1), ""), 1):
                if len(line) > max_line:
                    raise KbzooError(
                        f"{name}, line {number}: longer than the limit of {max_line:,} characters"
                    )
                if "\0" in line:
                    raise not_text(number)
                yield line if number > 1 else line.removeprefix("\ufeff")
        except UnicodeDecodeError as error:
            raise not_text(number + 1 + error.object.count(b"\n", 0, error.start)) from error
        except UnicodeError as error:  # utf-16 without its mark
            raise not_text(number + 1) from error
        finally:
            text.detach()  # or it would close standard input
