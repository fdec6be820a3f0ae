"""Finding the names of entities in a sentence: longest match, with letter case and plurals."""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from kbzoo.src.ingest.text import english
from kbzoo.src.ingest.text.demonyms import demonyms

# Scripts without spaces match by character. Hyphens, dots and underscores only separate.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"[^\W_{_UNSPACED}](?:[^\W_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963])*|[^\s._\-‐‑–]")
_QUALIFIER = re.compile(r"[ _]\([^()]*\)$")
_ADJECTIVES = frozenset(adjective for adjective, _ in demonyms())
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


def name_words(name: str) -> list[str]:
    """The words of a name, without a closing qualifier such as "(band)"."""
    return _TOKEN.findall(_QUALIFIER.sub("", name).replace("’", "'"))


class Case(IntEnum):
    """How a name has to be written."""

    ANY = 0
    COMMON = 1
    PROPER = 2
    ACRONYM = 3
    NICKNAME = 4  # "The King": even the article is capitalised


class Rank(IntEnum):
    """How a form belongs to its entity. Lower ranks win."""

    LABEL = 0
    ALIAS = 1
    PLURAL = 2
    PLURAL_ALIAS = 3
    CLIPPED = 4  # "country" for "country music"
    DEMONYM = 5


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
            # The label "Comedy" is a common noun if it has an alias such as "comedy film".
            lowered = label.lower()
            if lowered != label and any(
                f" {lowered} " in f" {alias} " for alias in aliases if len(alias) > 3
            ):
                self._add_name(entity, lowered, Rank.LABEL, lowered)
        if is_english:
            self._add_demonyms()

    def _add_name(self, entity: int, name: str, rank: Rank, label: str) -> None:
        words = name_words(name)
        if words[:1] == ["the"] and (len(words) > 2 or words[-1] in _ADJECTIVES):
            del words[0]  # or it would outmatch the name after it
        keys, letters = [word.lower() for word in words], "".join(words)
        if not any(map(str.isalpha, letters)) or (len(letters) == 1 and letters.isascii()):
            return
        case = self._case(letters, words[-1])
        if case != Case.ACRONYM:
            is_code = rank == Rank.ALIAS and len(letters) <= 2 + label[:1].isupper() and letters.islower()
            is_function = self.is_english and english.FUNCTION_WORDS.issuperset(keys)
            if is_code or (is_function and (len(keys) == 1 or case != Case.PROPER)):
                return
        if rank == Rank.ALIAS and self.is_english:
            if case == Case.PROPER and words[0] == "The" and not label.startswith("The "):
                case = Case.NICKNAME
            elif case == Case.COMMON and len(keys) == 1 and label.lower().startswith(f"{keys[0]} "):
                rank = Rank.CLIPPED
        self._add(keys, Reading(entity, rank, case))
        if case == Case.ACRONYM:
            self._add(
                list(letters.lower()) if len(keys) == 1 else [letters.lower()], Reading(entity, rank, case)
            )
        elif self.is_english and rank != Rank.CLIPPED and words[-1].islower() and len(keys[-1]) > 2:
            for plural in english.plurals(keys[-1]):
                if plural not in english.FUNCTION_WORDS:
                    self._add([*keys[:-1], plural], Reading(entity, Rank(rank + Rank.PLURAL), case))

    def _case(self, letters: str, last: str) -> Case:
        if not self._is_cased or letters.lower() == letters.upper():
            return Case.ANY
        if letters.isupper() and len(letters) <= 5:
            return Case.ACRONYM
        if letters.islower():
            return Case.COMMON if self.is_english else Case.ANY
        return Case.ANY if _is_common(last) else Case.PROPER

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

    def nested(self, tokens: Tokens, match: Match) -> Iterator[Match]:
        """The names within a name: a compound's head, both halves of "singer-songwriter", a city's state."""
        keys = tokens.keys[match.first : match.stop]
        if not self._is_cased or len(keys) < 2 or not english.FUNCTION_WORDS.isdisjoint(keys):
            return
        spans = [(match.stop - 1, match.stop)]
        if "," in keys[:-1]:
            spans = [(match.first + keys.index(",") + 1, match.stop)]
        elif tokens.is_capitalised(match.stop - 1):
            return
        elif tokens.text[tokens.spans[match.first][1]] == "-" and len(keys) == 2:
            spans.insert(0, (match.first, match.first + 1))
        outer = {reading.entity for reading in match.readings}
        for first, stop in spans:
            named = self._readings.get(" ".join(tokens.keys[first:stop]), ())
            readings = [
                r for r in _fitting(named, tokens, first, stop) if r.rank in (Rank.LABEL, Rank.PLURAL)
            ]
            if readings and outer.isdisjoint(reading.entity for reading in readings):
                yield Match(first, stop, readings)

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
        if (
            tokens.keys[first] in self._readings
            and " ".join(tokens.keys[index + 1 : index + 3]) not in self._readings
        ):
            return None
        return Match(first, first + 1, readings) if readings else None


def _fitting(readings: Iterable[Reading], tokens: Tokens, first: int, stop: int) -> list[Reading]:
    """The readings that the letter case of the tokens allows."""
    written, last = "".join(tokens.words[first:stop]), tokens.words[stop - 1]
    if len(last) == len(tokens.key(stop)) == 1 and tokens.is_capitalised(stop) and last.isupper():
        return []  # the "U" of "U.S."
    proper = not written.islower() and not _is_common(last)
    allowed = {
        Case.ANY: True,
        Case.COMMON: written.islower() or (tokens.opens(first) and written[1:].islower()),
        Case.PROPER: proper,
        Case.ACRONYM: written.isupper(),
        Case.NICKNAME: proper and written[0].isupper(),
    }
    return [reading for reading in readings if allowed[reading.case]]


def _is_common(word: str) -> bool:
    return len(word) > 2 and word.islower()
