"""A user's file, plain or compressed, as bytes or as lines of text."""

import codecs
import io
import logging
import lzma
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import cast

import smart_open

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.settings import SETTINGS, settings_of

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError

COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")
MAX_LINE = 1_000_000  # characters
MAX_EMPTY_LINES = 2_000_000  # more than a spreadsheet has rows
_BLOCK = 1 << 20  # bytes
_ENCODINGS = (
    "utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257"
)
_ENCODINGS += " cp1258 cp850 cp874 cp932 cp949 gb18030 big5 euc-jp koi8-r iso8859-2 mac-roman"
_REMEDY = f"Name the file's encoding with --encoding, or in {SETTINGS}"

logger = logging.getLogger("kbzoo")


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
    """The file's lines with their ends. `encoding` applies only to a file that is not Unicode."""
    name = display_name(path)
    number = empty = 0
    pieces = [""]  # of the line that is not yet whole
    for block in _decoded_blocks(path, settings_of(path).get("encoding", encoding)):
        # Separators aside, a line that holds anything has two characters or more, so this never counts too many.
        empty += max(0, 2 * block.count("\n") + sum(map(block.count, " \t,;")) - len(block))
        if empty > MAX_EMPTY_LINES:
            raise KbzooError(f"{name} has more than the limit of {MAX_EMPTY_LINES:,} empty lines")
        *lines, rest = block.split("\n")
        if lines:
            lines[0] = "".join([*pieces, lines[0]])
            pieces = []
        pieces.append(rest)
        lengths = [*map(len, lines), sum(map(len, pieces))]
        if max(lengths) > max_line:
            number += 1 + lengths.index(max(lengths))
            raise KbzooError(f"{name}, line {number}: longer than the limit of {max_line:,} characters")
        yield from [line + "\n" for line in lines]
        number += len(lines)
    yield from filter(None, ["".join(pieces)])


def _decoded_blocks(path: Path, encoding: str) -> Iterator[str]:
    """The file's text with plain newlines. The first block that is not ASCII settles the encoding."""
    check_encoding(encoding)
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    decoder = None
    line = 1
    with open_bytes(path) as stream:
        for block in chain(iter(lambda: stream.read(_BLOCK) + stream.readline(_BLOCK), b""), [b""]):
            if not decoder and (not block.isascii() or b"\0" in block):
                encoding = _encoding_of(block, encoding, display_name(path))
                decoder = codecs.getincrementaldecoder(encoding)()
            try:
                text = decoder.decode(block, not block) if decoder else block.decode()
            except UnicodeError as error:  # reported where it occurs, as a null character is
                text = block[: getattr(error, "start", 0)].decode("latin-1").replace("\0", "") + "\0"
            line += text.partition("\0")[0].count("\n")
            if "\0" in text:
                kind = encoding.lower().removesuffix("-sig")
                raise KbzooError(f"{display_name(path)}, line {line}: not {kind} text. {_REMEDY}")
            yield newlines.decode(text, not block)


def _encoding_of(block: bytes, given: str, name: str) -> str:
    # A file that is partly UTF-8 is read as UTF-8, and refused at its first other line.
    lines = [line for line in block.splitlines() if not line.isascii()]
    valid = [line for line in lines if line.decode(errors="ignore").encode() == line]
    marked = block.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    is_unicode = marked or b"\0" in block
    if not is_unicode and 10 * len(valid) >= len(lines):
        return "utf-8"
    if codecs.lookup(given).name != "utf-8" and not marked:
        return given
    import chardet

    sample = block if is_unicode else b"\n".join(lines)
    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_ENCODINGS.split())
    best = guesses[0]["encoding"] or "utf-8"
    if is_unicode:
        return best if best.lower().startswith("utf") else "utf-8"
    # A few accents suit many encodings. Windows-1252 is the commonest, so it wins a near tie, and to rule it
    # out takes a wide margin.
    scores = {guess["encoding"]: guess["confidence"] for guess in guesses}
    western = scores.get("Windows-1252", 0) / (guesses[0]["confidence"] or 1)
    found = "cp1252" if western > 0.7 else best
    if 0.25 < western <= 0.7 and sample.decode(best, "replace") != sample.decode("cp1252", "replace"):
        readings = " or ".join(f"{e} ({lines[0].decode(e, 'replace')!r:.80})" for e in ("cp1252", best))
        raise KbzooError(f"{name} is not UTF-8, and may be {readings}. {_REMEDY}")
    logger.warning("Read %s as %s, as in %.80r", name, found, lines[0].decode(found, "replace"))
    return found
