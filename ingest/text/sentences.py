"""Documents to sentences and passages, without the parser, so that only the sentences worth it reach that."""

import bisect
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

import sentencex

from kbzoo.src.ingest.text.records import Document, Mention, Parse, Passage, Sentence

MAX_SENTENCE_CHARACTERS = 1_000
PASSAGE_CHARACTERS = 20_000

# Ends that the library misses.
_BREAK = re.compile(
    r"""
      ;(?=\ ["“])                            # a gloss, then its examples
    | \.(?<=\d{4}\.)(?=[A-Z][a-z])            # "in 2013.She"
    | \n(?=[ \t\r]{0,80}(?:\n|[-*•]\ ))      # a paragraph or a list item
    | \n(?=(?P<line>[^\W\d_]))               # perhaps one of a list of lines
    """,
    re.VERBOSE,
)
_SHORT_LINE = 40
_WINDOW = 2_000  # characters
_QUOTES = re.compile(r"""["“”„«»`]|(?<!\w)['‘’]|['‘’](?!\w)""")
_CLOSERS = re.compile(r"""["”“«»'’]{0,3}\ ?""")
# Ends that the library finds, and that are none.
_NO_END = re.compile(
    r"""
      (?<=[.!?]) (?![A-Z][a-z]|A\ ) \w       # "ASP.NET"
    | (?<=[!?]\ |\.\.) \ ? (?:[a-z]|\(\d)    # "Jeopardy! is", "Go Home! (1966)"
    | (?<=[!?]["”’']\ ) [a-z(]             # '"Go!" he said'
    | (?<=\b[A-Z]\.\s) [A-Z]\.               # "C. S. Lewis"
    """,
    re.VERBOSE,
)
_AFTER_LETTER = re.compile(r"\b(\w{1,30}[ -][A-Z])\.(?=\s+[A-Z])")
_STOP_IN_NAME = re.compile(r"(?<!\w)(?=(\w+[.!?] \w+))")
_SPACE = re.compile(r"[\s\u200b\ufeff]+")
_BROKEN_WORD = re.compile(r"\xad\s*|-(?<=[^\W\d_]-)[ \r]?\n[ \t]*(?=[a-zß-ÿа-я])")
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}


class Splitter:
    """Finds where the sentences of a `language` end, knowing the `names` that hold or precede a full stop."""

    def __init__(self, language: str = "en", names: Iterable[str] = ()) -> None:
        self._language = language
        self._inner: set[str] = set()  # "1. FC", from "1. FC Istrel"
        self._final: set[str] = set()  # "kinase A", whose letter is no initial
        for name in names:
            if ". " in name or "! " in name or "? " in name:
                self._inner.update(_STOP_IN_NAME.findall(name))
            if name[-2:-1] in (" ", "-"):
                self._final.update(_AFTER_LETTER.findall(f"{name}. A")[-1:])

    def ends(self, text: str) -> list[int]:
        """The places in `text` where a sentence ends, in order."""
        found = self._boundaries(text)
        ends = {end for end in found if not _NO_END.match(text, end) and not self._is_in_name(text, end)}
        ends.update(match.end() for match in _BREAK.finditer(text) if _ends_line(match))
        if self._final:
            ends.update(match.end() for match in _AFTER_LETTER.finditer(text) if match[1] in self._final)
        return sorted({*ends, len(text)})

    def _boundaries(self, text: str) -> Iterator[int]:
        """The library's ends. It never splits between two quotes or brackets, however far apart they are.

        So it sees no quotes, and only a window at a time, which also keeps its time linear.
        """
        start = 0
        while start < len(text):
            window = _QUOTES.sub(" ", text[start : start + _WINDOW])
            found = sentencex.get_sentence_boundaries(self._language, window)[:-1]
            stops = [
                start + each["start_index"] + len(each["text"].rstrip())
                for each in found
                if each["text"].strip()
            ]
            yield from (_CLOSERS.match(text, stop).end() for stop in stops)  # type: ignore[union-attr]
            if start + _WINDOW >= len(text):
                return
            start = max([start + _WINDOW // 2, *stops[-1:]])

    def _is_in_name(self, text: str, end: int) -> bool:
        before = re.search(r"\w+[.!?] $", text[max(end - 20, 0) : end]) if self._inner else None
        after = before and re.match(r"\w+", text[end : end + 30])
        return bool(before and after and before[0] + after[0] in self._inner)


def passages(document: Document, splitter: Splitter, cuts: Counter[str]) -> Iterator[Passage]:
    """The sentences of `document` in runs of about `PASSAGE_CHARACTERS`."""
    run: list[Sentence] = []
    first = size = 0
    sentences = (
        split(document, splitter, cuts) if document.sentences is None else _pieces(document.sentences, cuts)
    )
    for sentence in sentences:
        run.append(sentence)
        size += len(sentence.text)
        if size >= PASSAGE_CHARACTERS:
            yield Passage(document.id, document.entity, first, run)
            run, first, size = [], first + len(run), 0
    if run:
        yield Passage(document.id, document.entity, first, run)


def split(document: Document, splitter: Splitter, cuts: Counter[str]) -> Iterator[Sentence]:
    """The tidied sentences of a document's text. No boundary falls inside one of the user's mentions."""
    text, mentions = document.text, document.mentions
    start = taken = 0
    for end in _limited(text, splitter.ends(text), cuts):
        inside = []
        if mentions:
            stop = bisect.bisect_left(mentions, end, lo=taken, key=lambda mention: mention.start)
            inside = list(mentions[taken:stop])
            if any(m.end > end for m in inside) and end - start < 2 * MAX_SENTENCE_CHARACTERS:
                continue
            taken = stop
        if tidied := tidy(text[start:end]):
            moved = [_moved(mention, text, start, end) for mention in inside if mention.end <= end]
            kept = None if mentions is None else [m for m in moved if m.start < m.end]
            opening = end - len(text[start:end].lstrip())
            yield Sentence(tidied, mentions=kept, page=bisect.bisect_right(document.pages, opening) or None)
        start = end


def _pieces(sentences: Iterable[Sentence], cuts: Counter[str]) -> Iterator[Sentence]:
    """Parsed sentences, with long ones cut. A token whose head is in another piece becomes a root."""
    for sentence in sentences:
        if sentence.parse is None or len(sentence.text) <= MAX_SENTENCE_CHARACTERS:
            yield sentence
            continue
        cuts["long_sentences"] += 1
        starts, ends, heads, labels, named = sentence.parse
        first = 0
        while first < len(starts):
            offset = starts[first]
            stop = max(bisect.bisect_right(ends, offset + MAX_SENTENCE_CHARACTERS), first + 1)
            tokens, end = range(first, stop), ends[stop - 1]
            parse = Parse(
                [starts[token] - offset for token in tokens],
                [ends[token] - offset for token in tokens],
                [(heads[token] if heads[token] in tokens else token) - first for token in tokens],
                labels[first:stop],
                [(a - offset, b - offset, kind) for a, b, kind in named if offset <= a and b <= end],
            )
            yield Sentence(sentence.text[offset:end], parse)
            first = stop


def tidy(text: str) -> str:
    """`text` with composed accents and single spaces, and without ligatures and hyphens that break a word."""
    text = text if text.isascii() else unicodedata.normalize("NFC", text).translate(_LIGATURES)
    return _SPACE.sub(" ", _BROKEN_WORD.sub("", text)).strip()


def _moved(mention: Mention, text: str, start: int, end: int) -> Mention:
    stop = len(tidy(text[start : mention.end]))
    return Mention(stop - len(tidy(text[mention.start : min(mention.end, end)])), stop, mention.entity)


def _limited(text: str, ends: Iterable[int], cuts: Counter[str]) -> Iterator[int]:
    """The `ends` of sentences, with more wherever one is too long."""
    start = 0
    for end in ends:
        cuts["long_sentences"] += end - start > MAX_SENTENCE_CHARACTERS
        while end - start > MAX_SENTENCE_CHARACTERS:
            window = (start + MAX_SENTENCE_CHARACTERS // 2, start + MAX_SENTENCE_CHARACTERS)
            breaks = (text.rfind(mark, *window) + 1 for mark in ("\n", ";", ",", " "))
            start = next(filter(None, breaks), window[1])
            yield start
        yield end
        start = end


def _ends_line(match: re.Match[str]) -> bool:
    """Whether a break ends a sentence. A lone line break does so between a short line and a capital."""
    start = max(match.start() - _SHORT_LINE, 0)
    is_short = start == 0 or "\n" in match.string[start : match.start()]
    return not match["line"] or (is_short and match["line"].isupper())
