"""The words of a sentence or a name, in the form in which the two are compared."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from kbzoo.src.ingest.names import fold
from kbzoo.src.ingest.text import english

# Scripts without spaces match by character, and Greek letters stand apart from Latin ones, as in "TNFα".
# Hyphens, dots and underscores only separate.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_GREEK = "µ\u0386\u0388-\u03f5\u1f00-\u1ffc\U0001d6a8-\U0001d7cb"
_LETTER = rf"[^\W_{_UNSPACED}{_GREEK}]"
_TOKEN = re.compile(rf"{_LETTER}(?:{_LETTER}|[\u0300-\u036f\u0900-\u0963])*|[{_GREEK}]+|[^\s._\-‐‑–]")
_OPENERS = frozenset('"“‘(:*•')
# Roman numerals are no qualifier: iron (II) is not iron (III).
QUALIFIER = re.compile(r"[ _]\((?![IVX]+\))[^()]*\)$")
GREEK_LETTERS = {
    chr(code): unicodedata.name(chr(code)).split()[-1].lower().replace("lamda", "lambda")
    for code in range(ord("α"), ord("ω") + 1)
}


def key_of(word: str) -> str:
    """The folded word, with a lone Greek letter spelt out."""
    return word.lower() if word.isascii() else _folded(word)


@lru_cache(maxsize=50_000)
def _folded(word: str) -> str:
    folded = fold(word) or '"'
    return GREEK_LETTERS.get(folded, folded)


def words_of(text: str) -> list[str]:
    """The words and marks of `text`."""
    return _TOKEN.findall(text.replace("’", "'"))


def name_words(name: str) -> list[str]:
    """The words of a name, without quotes around it or a closing qualifier such as "(band)"."""
    return words_of(QUALIFIER.sub("", unquoted(name)))


def unquoted(name: str) -> str:
    """`name` without the quotes that some KBs put around a string."""
    return name[1:-1] if len(name) > 2 and name[0] == name[-1] == '"' else name


class Tokens:
    """A text's words and marks, as written (`words`) and as compared (`keys`)."""

    def __init__(self, text: str) -> None:
        self.text = text
        matches = list(_TOKEN.finditer(text.replace("’", "'")))
        self.spans = [match.span() for match in matches]
        self.words = [match[0] for match in matches]
        self.keys = list(map(key_of, self.words))

    def key(self, index: int) -> str:
        """The key at `index`, or "" beyond either end."""
        return self.keys[index] if 0 <= index < len(self.keys) else ""

    def is_capitalised(self, index: int) -> bool:
        return 0 <= index < len(self.words) and self.words[index][0].isupper()

    def touches_next(self, index: int) -> bool:
        """Whether only a space, a hyphen or an initial's dot parts the word at `index` from the next."""
        if not 0 <= index < len(self.words) - 1:
            return False
        return self.text[self.spans[index][1] : self.spans[index + 1][0]] in (" ", "-", ". ", ".")

    def is_content_word(self, index: int) -> bool:
        return self.key(index).isalnum() and self.keys[index] not in english.FUNCTION_WORDS

    def opens(self, index: int) -> bool:
        """Whether any word at `index` would be capitalised."""
        return index == 0 or (index == 1 and self.keys[0] in _OPENERS)

    def characters(self, first: int, stop: int) -> tuple[int, int]:
        return self.spans[first][0], self.spans[stop - 1][1]


def capitalised_runs(tokens: Tokens) -> Iterator[tuple[int, int]]:
    """The first and stop of each run of capitalised words, without the titles before it."""
    stop = 0
    for first, word in enumerate(tokens.words):
        if first < stop or not word[0].isupper():
            continue
        key = tokens.keys[first]
        if (key in english.FUNCTION_WORDS and len(key) > 1) or (
            key in english.TITLES and tokens.is_capitalised(first + 1)
        ):
            continue
        stop = first + 1
        while True:
            joins = tokens.key(stop) in english.PARTICLES or (
                tokens.key(stop) == "'" and len(tokens.keys[stop - 1]) == 1
            )
            if not tokens.is_capitalised(stop + joins) or not (joins or tokens.touches_next(stop - 1)):
                break
            stop += 1 + joins
        yield first, stop
