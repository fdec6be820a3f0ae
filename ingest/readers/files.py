"""Opening a user's file, plain or compressed, and naming it in errors."""

import codecs
import io
import lzma
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from xopen import xopen

from ingest.errors import KbzooError

COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")
MAX_LINE = 1_000_000  # characters
_BLOCK = 8_000_000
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
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The decompressed content of `path`, or standard input for `-`."""
    if str(path) == "-":
        yield sys.stdin.buffer
        return
    if not path.exists() or path.is_dir():
        raise KbzooError(f"{path} is a folder, not a file" if path.is_dir() else f"{path} does not exist")
    try:
        with xopen(path, "rb", threads=0) as stream:
            yield stream
    except Exception as error:
        # isal and zstd raise classes of their own, from modules that differ between platforms.
        damaged = isinstance(error, EOFError | zlib.error | lzma.LZMAError)
        damaged |= type(error).__name__ in ("IsalError", "ZstdError", "error")
        if damaged or (isinstance(error, OSError) and error.errno is None):
            raise KbzooError(f"{path} is damaged or cut short: {error}") from error
        raise


def text_blocks(path: Path, encoding: str, max_line: int = MAX_LINE) -> Iterator[tuple[int, list[str]]]:
    """The file's lines without their ends, a few megabytes at a time, with the first one's number."""
    check_encoding(encoding)
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    name, first = display_name(path), 1
    with open_bytes(path) as stream:
        # Bytes that do not decode come through as surrogates, so that the error can name their line.
        text = io.TextIOWrapper(stream, encoding=codec, errors="surrogateescape")
        try:
            while block := text.read(_BLOCK) + text.readline(max_line + 1):
                if (position := _first_non_text(block)) >= 0:
                    line = first + block.count("\n", 0, position)
                    raise KbzooError(f"{name}, line {line}: not {encoding} text. {_ENCODING_HINT}")
                lines = block.removesuffix("\n").split("\n")
                if max(map(len, lines)) > max_line:
                    line = first + next(i for i, content in enumerate(lines) if len(content) > max_line)
                    raise KbzooError(f"{name}, line {line}: longer than the limit of {max_line:,} characters")
                yield first, lines
                first += len(lines)
        except UnicodeError as error:
            raise KbzooError(f"{name} is not {encoding} text. {_ENCODING_HINT}") from error
        finally:
            text.detach()


def _first_non_text(block: str) -> int:
    try:
        block.encode()
    except UnicodeEncodeError as error:
        return error.start
    return block.find("\0")
