"""Documents to sentences and passages, by rule, so that only the sentences worth it reach the parser."""

import bisect
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

from kbzoo.src.ingest.text.english import ABBREVIATIONS, FUNCTION_WORDS
from kbzoo.src.ingest.text.records import Document, Mention, Parse, Passage, Sentence

MAX_SENTENCE_CHARACTERS = 1_000
PASSAGE_CHARACTERS = 20_000

_BOUNDARY = re.compile(
    r"""
      [.!?]["”’')\]]{0,3} (?=\s{0,20}["“‘(]?(?P<next>[^\W\d_]{1,20}))  # also when glued to the next
    | [。！？।]
    | ;(?=\ ["“])                                                      # a gloss, then its examples
    | \n(?=[ \t\r]{0,80}(?:\n|[-*•]\ ))                                # a paragraph or a list item
    | \n(?=(?P<line>[^\W\d_]))                                         # perhaps one of a list of lines
    """,
    re.VERBOSE,
)
_SHORT_LINE = 40
_LAST_WORD = re.compile(r"\w*$")
_SPACE = re.compile(r"[\s\u200b\ufeff]+")


def passages(document: Document, cuts: Counter[str]) -> Iterator[Passage]:
    """The sentences of `document` in runs of about `PASSAGE_CHARACTERS`."""
    run: list[Sentence] = []
    first = size = 0
    sentences = split(document, cuts) if document.sentences is None else _pieces(document.sentences, cuts)
    for sentence in sentences:
        run.append(sentence)
        size += len(sentence.text)
        if size >= PASSAGE_CHARACTERS:
            yield Passage(document.id, document.entity, first, run)
            run, first, size = [], first + len(run), 0
    if run:
        yield Passage(document.id, document.entity, first, run)


def split(document: Document, cuts: Counter[str]) -> Iterator[Sentence]:
    """The tidied sentences of a document's text. No boundary falls inside one of the user's mentions."""
    text, mentions = document.text, document.mentions
    start = taken = 0
    for end in _limited(text, cuts):
        inside = []
        if mentions:
            stop = bisect.bisect_left(mentions, end, lo=taken, key=lambda mention: mention.start)
            inside = list(mentions[taken:stop])
            if any(m.end > end for m in inside) and end - start < 2 * MAX_SENTENCE_CHARACTERS:
                continue
            taken = stop
        if tidied := tidy(text[start:end]):
            moved = [_moved(mention, text, start, end) for mention in inside if mention.end <= end]
            yield Sentence(
                tidied, mentions=None if mentions is None else [m for m in moved if m.start < m.end]
            )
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
    """`text` with composed accents and single spaces."""
    return _SPACE.sub(" ", unicodedata.normalize("NFC", text)).strip()


def _moved(mention: Mention, text: str, start: int, end: int) -> Mention:
    stop = len(tidy(text[start : mention.end]))
    return Mention(stop - len(tidy(text[mention.start : min(mention.end, end)])), stop, mention.entity)


def _limited(text: str, cuts: Counter[str]) -> Iterator[int]:
    """The ends of sentences, with more wherever one is too long."""
    start = 0
    for end in (*map(re.Match.end, filter(_ends_sentence, _BOUNDARY.finditer(text))), len(text)):
        cuts["long_sentences"] += end - start > MAX_SENTENCE_CHARACTERS
        while end - start > MAX_SENTENCE_CHARACTERS:
            window = (start + MAX_SENTENCE_CHARACTERS // 2, start + MAX_SENTENCE_CHARACTERS)
            breaks = (text.rfind(mark, *window) + 1 for mark in ("\n", ";", ",", " "))
            start = next(filter(None, breaks), window[1])
            yield start
        yield end
        start = end


def _ends_sentence(match: re.Match[str]) -> bool:
    if match["line"]:
        start = max(match.start() - _SHORT_LINE, 0)
        is_short = start == 0 or "\n" in match.string[start : match.start()]
        return is_short and match["line"].isupper()
    following = match["next"]
    if following is None:
        return True
    if following[0].islower():
        return False
    text, stop = match.string, match.start()
    before = _LAST_WORD.findall(text, max(0, stop - 12), stop)[0]
    glued = match.start("next") == stop + 1
    if text[stop] != ".":
        return not glued or following.istitle()
    if before.lower() in ABBREVIATIONS or (len(before) == 1 and before.isalpha()):
        is_initial = text.startswith(".", match.end("next"))
        opens = following.istitle() and following.lower() in FUNCTION_WORDS and not is_initial
        return opens and not (glued and len(following) == 1) and before.lower() not in ("vs", "v", "g", "e")
    return not glued or (following[1:].islower() or (following == "A" and before.islower()))
