"""Finding the names of entities in a sentence: longest match, with letter case and plurals."""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from ingest.text import english
from ingest.text.demonyms import demonyms

# Scripts without spaces match by character. Hyphens, dots and underscores only separate.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"[^\W_{_UNSPACED}](?:[^\W_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963])*|[^\s._\-‐‑–]")
_QUALIFIER = re.compile(r"[ _]\([^()]*\)$")
_OPENERS = frozenset('"“‘(:*•')


class Tokens:
    """A text's words and marks, as written (`words`) and as compared (`keys`)."""

    def __init__(self, text: str) -> None:
        self.text = text
        matches = list(_TOKEN.finditer(text.replace("’", "'")))
        self.spans = [match.span() for match in matches]
        self.words = [match[0] for match in matches]
        self.keys = [word.lower() for word in self.words]

    def key(self, index: int) -> str:
        """The key at `index`, or "" beyond either end."""
        return self.keys[index] if 0 <= index < len(self.keys) else ""

    def is_capitalised(self, index: int) -> bool:
        return 0 <= index < len(self.words) and self.words[index][0].isupper()

    def opens(self, index: int) -> bool:
        """Whether any word at `index` would be capitalised."""
        return index == 0 or (index == 1 and self.keys[0] in _OPENERS)

    def characters(self, first: int, stop: int) -> tuple[int, int]:
        return self.spans[first][0], self.spans[stop - 1][1]


def name_words(name: str) -> list[str]:
    """The words of a name, without a closing qualifier such as "(band)"."""
    return _TOKEN.findall(_QUALIFIER.sub("", name).replace("’", "'"))


class Case(IntEnum):
    """How a name has to be written."""

    ANY = 0
    COMMON = 1
    PROPER = 2
    ACRONYM = 3


class Rank(IntEnum):
    """How a form belongs to its entity. Lower ranks win."""

    LABEL = 0
    ALIAS = 1
    PLURAL = 2
    PLURAL_ALIAS = 3
    DEMONYM = 4


class Reading(NamedTuple):
    entity: int
    rank: Rank
    case: Case


class Match(NamedTuple):
    """The tokens from `first` to `stop` are a name of each entity in `readings`."""

    first: int
    stop: int
    readings: Sequence[Reading]


class NameIndex:
    """Every form of every name. Entities are positions in `names`, which lists each one's label first."""

    def __init__(self, names: Sequence[Sequence[str]], *, is_english: bool) -> None:
        self.is_english = is_english
        # A KB written all in one case does not say which of its names are proper names.
        mixed = sum(not label.islower() and not label.isupper() for label, *_ in names)
        self._is_cased = mixed * 50 > len(names)
        self._readings: dict[str, list[Reading]] = {}
        self._prefixes: set[str] = set()
        for entity, (label, *aliases) in enumerate(names):
            self._add_name(entity, label, Rank.LABEL, label)
            for alias in aliases:
                self._add_name(entity, alias, Rank.ALIAS, label)
        if is_english:
            self._add_demonyms()

    def _add_name(self, entity: int, name: str, rank: Rank, label: str) -> None:
        words = name_words(name)
        keys, letters = [word.lower() for word in words], "".join(words)
        if not any(map(str.isalpha, letters)) or (len(letters) == 1 and letters.isascii()):
            return
        case = self._case(letters, label)
        if case != Case.ACRONYM:
            is_code = rank == Rank.ALIAS and len(letters) <= 2 + label[:1].isupper() and letters.islower()
            is_function = self.is_english and english.FUNCTION_WORDS.issuperset(keys)
            if is_code or (is_function and (len(keys) == 1 or case != Case.PROPER)):
                return
        self._add(keys, Reading(entity, rank, case))
        if case == Case.ACRONYM:
            self._add(
                list(letters.lower()) if len(keys) == 1 else [letters.lower()], Reading(entity, rank, case)
            )
        elif self.is_english and words[-1].islower() and len(keys[-1]) > 2:
            for plural in english.plurals(keys[-1]):
                if plural not in english.FUNCTION_WORDS:
                    self._add([*keys[:-1], plural], Reading(entity, Rank(rank + Rank.PLURAL), case))

    def _case(self, letters: str, label: str) -> Case:
        if not self._is_cased or letters.lower() == letters.upper():
            return Case.ANY
        if letters.isupper() and len(letters) <= 5:
            return Case.ACRONYM
        if letters.islower():
            return Case.COMMON if self.is_english else Case.ANY
        return Case.PROPER

    def _add(self, keys: Sequence[str], reading: Reading) -> None:
        self._readings.setdefault(" ".join(keys), []).append(reading)
        self._prefixes.update(" ".join(keys[:stop]) for stop in range(1, len(keys)))

    def _add_demonyms(self) -> None:
        for adjective, places in demonyms():
            found = (self._readings.get(" ".join(name_words(place)).lower()) for place in places)
            readings = next(filter(None, found), [])
            best = min((reading.rank for reading in readings), default=None)
            for entity in [reading.entity for reading in readings if reading.rank == best]:
                self._add(name_words(adjective.lower()), Reading(entity, Rank.DEMONYM, Case.PROPER))

    def find(self, tokens: Tokens) -> Iterator[Match]:
        """The longest names in `tokens`, from left to right and without overlap."""
        keys, resume = tokens.keys, 0
        for first, key in enumerate(keys):
            if first < resume or (key not in self._readings and key not in self._prefixes):
                continue
            longest, stop = None, first + 1
            while True:
                if key in self._readings and (readings := _fitting(self._readings[key], tokens, first, stop)):
                    longest = Match(first, stop, readings)
                if stop == len(keys) or key not in self._prefixes:
                    break
                key, stop = f"{key} {keys[stop]}", stop + 1
            if self.is_english and (longest is None or longest.stop == first + 1):
                longest = self._with_shared_head(tokens, first) or longest
            if longest:
                resume = longest.stop
                yield longest

    def _with_shared_head(self, tokens: Tokens, first: int) -> Match | None:
        """In "film, radio and stage director", "film" stands for "film director"."""
        if not tokens.words[first].islower():
            return None
        index = first + 1
        while tokens.key(index) == "," and tokens.key(index + 1) not in ("and", "or") and index < first + 9:
            index += 2
        index += tokens.key(index) == ","
        if tokens.key(index) not in ("and", "or") or tokens.key(index + 1) in english.FUNCTION_WORDS:
            return None
        readings = self._readings.get(f"{tokens.keys[first]} {tokens.key(index + 2)}", [])
        readings = [reading for reading in readings if reading.case <= Case.COMMON]
        return Match(first, first + 1, readings) if readings else None


def _fitting(readings: Iterable[Reading], tokens: Tokens, first: int, stop: int) -> list[Reading]:
    """The readings that the letter case of the tokens allows."""
    written = "".join(tokens.words[first:stop])
    lower = written.islower() or (tokens.opens(first) and written[1:].islower())
    allowed = (True, lower, not written.islower(), written.isupper())
    return [reading for reading in readings if allowed[reading.case]]
