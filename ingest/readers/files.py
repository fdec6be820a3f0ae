"""A user's file, plain or compressed, as bytes or as lines of text."""

import codecs
import io
import logging
import lzma
import re
import sys
import zlib
from collections.abc import Iterator
from compression.zstd import ZstdError
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import chardet
import smart_open
from polars.exceptions import PanicException

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.settings import SETTINGS, settings_of

COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")
MAX_LINE = 1_000_000  # characters
MAX_EMPTY_LINES = 2_000_000  # more than a spreadsheet has rows
_BLOCK = 1 << 20  # bytes
_REMEDY = f"Name the file's encoding with --encoding, or in {SETTINGS}"
_UNICODE = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32"
_CODE_PAGES = "cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp932 cp949 gb18030 big5 koi8-r mac-roman"
_WORD = re.compile(rb"[0-~]{0,20}(?:[\x80-\xff][0-~]{0,20})+")  # one that is not ASCII

logger = logging.getLogger("kbzoo")
# Bytes that do not decode become a null character, which is refused with its line.
codecs.register_error("kbzoo.null", lambda error: ("\0", cast(UnicodeDecodeError, error).end))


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
        chardet.UniversalDetector(include_encodings=[encoding])
    except ValueError:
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
    except (OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError, ZstdError) as error:
        if getattr(error, "errno", None):  # the system's failure, where gzip's and bz2's have no number
            raise
        raise KbzooError(f"{path} is damaged or cut short: {error}") from error


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[io.BytesIO]:
    """The content of a binary file, for a parser that may raise almost anything if it is not of this `kind`."""
    with open_bytes(path) as stream:
        content = io.BytesIO(stream.read())
    try:
        yield content
    except (Exception, PanicException) as error:
        raise KbzooError(f"{path} is not a readable {kind}: {error}") from error


def read_lines(path: Path, encoding: str | None, max_line: int = MAX_LINE) -> Iterator[str]:
    """The file's lines with their ends, none longer than `max_line` characters.

    `encoding` applies to a file that is not Unicode, and the default of "utf-8" leaves it to chardet. With None
    such a file is read as Latin-1 without a warning, which serves for a look at its headings.
    """
    name = display_name(path)
    number = empty = 0
    rest = ""  # the line that is not yet whole
    for codec, block in _decoded_blocks(path, encoding, max_line):
        # Separators aside, a line that holds anything has two characters or more, so this never counts too many.
        empty += max(0, 2 * block.count("\n") + sum(map(block.count, " \t,;")) - len(block))
        if empty > MAX_EMPTY_LINES:
            raise KbzooError(f"{name} has more than the limit of {MAX_EMPTY_LINES:,} empty lines")
        if "\0" in block:
            number += 1 + block.count("\n", 0, block.index("\0"))
            raise KbzooError(f"{name}, line {number}: not {codec} text. {_REMEDY}")
        lines = (rest + block).split("\n")
        if len(longest := max(lines, key=len)) > max_line:
            number += 1 + lines.index(longest)
            raise KbzooError(f"{name}, line {number}: longer than the limit of {max_line:,} characters")
        rest = lines.pop()
        number += len(lines)
        yield from [line + "\n" for line in lines]
    yield from filter(None, [rest])


def _decoded_blocks(path: Path, given: str | None, max_line: int) -> Iterator[tuple[str, str]]:
    """The encoding, and text with plain newlines. The first block that is not ASCII settles the encoding."""
    declared = settings_of(path).get("encoding")
    check_encoding(declared or given or "utf-8")
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    codec = ""
    decoder = codecs.getincrementaldecoder(declared or "ascii")("kbzoo.null")
    with open_bytes(path) as stream:
        while block := stream.read(_BLOCK) + stream.readline(max_line):
            if not codec and (not block.isascii() or b"\0" in block):
                codec = declared or _encoding_of(block, given or "latin-1")
                decoder = codecs.getincrementaldecoder(codec)("kbzoo.null")
                if given and not codec.lower().startswith("utf"):
                    sample = re.findall(r".{0,40}[^\0-\x7f].{0,40}|$", block.decode(codec, "replace"))[0]
                    logger.warning("Read %s as %s, as in %r", display_name(path), codec, sample.strip())
            yield codec, newlines.decode(decoder.decode(block).removeprefix("\ufeff"))
    yield codec, newlines.decode(decoder.decode(b"", final=True), final=True)


def _encoding_of(block: bytes, given: str) -> str:
    """chardet's choice between Unicode and `given`, or between Unicode and the common code pages."""
    candidates = f"{_UNICODE} {_CODE_PAGES if given.lower().startswith('utf') else given}".split()
    # Rows of ASCII would drown the few words that tell encodings apart. UTF-16 cannot be cut into words.
    sample = block if b"\0" in block else b" ".join([*_WORD.findall(block)[:200], b""])
    return chardet.detect(sample, include_encodings=candidates, no_match_encoding=None)["encoding"] or "utf-8"
