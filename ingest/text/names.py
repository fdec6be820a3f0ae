"""Finding the names of entities in a sentence: longest match, with letter case and plurals."""

import re
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from kbzoo.src.ingest.text import english
from kbzoo.src.ingest.text.demonyms import ADJECTIVES, demonyms
from kbzoo.src.ingest.text.tokens import GREEK_LETTERS, Tokens, key_of, name_words, words_of

_GREEK = ("alpha", "beta", "gamma", "delta", "kappa")  # those that are also written as the end of a word
_PIECES = re.compile(rf"\d+|\D+?(?=\d|$|(?:{'|'.join(_GREEK)})$)")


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
    RESPACED = 4  # "IL6" for "IL-6"
    CLIPPED = 5  # "country" for "country music"
    DEMONYM = 6
    WEAK = 7  # never a sure mention: a single letter, the film "Her", or "Acme" for "Acme Ltd"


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
        # Short names in capitals are acronyms, unless the KB writes its long names so too.
        long = [label for label, *_ in names if len(label) > 5 and not any(map(str.isdigit, label))]
        self._has_acronyms = self._is_cased or sum(map(str.isupper, long)) * 2 < len(long)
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
        if words[:1] == ["the"] and (len(words) > 2 or words[-1] in ADJECTIVES):
            del words[0]  # or it would outmatch the name after it
        keys, letters = list(map(key_of, words)), "".join(words)
        if not any(map(str.isalpha, letters)):
            return
        case = self._case(letters, words[-1])
        is_letter = len(letters) == 1 and letters.isascii()
        if case != Case.ACRONYM or is_letter:
            is_code = rank == Rank.ALIAS and len(letters) <= 2 + label[:1].isupper() and letters.islower()
            is_function = self.is_english and english.FUNCTION_WORDS.issuperset(keys)
            if is_letter or is_code or (is_function and (len(keys) == 1 or case != Case.PROPER)):
                if rank == Rank.LABEL and letters[0].isupper():
                    self._add(keys, Reading(entity, Rank.WEAK, Case.NICKNAME))
                return
        if name.endswith(")"):
            self._add(list(map(key_of, words_of(name))), Reading(entity, rank, Case.ANY))
        if rank == Rank.LABEL:
            for short in _short_forms(words):
                self._add(short, Reading(entity, Rank.WEAK, Case.NICKNAME))
        if "-" in name or not (letters.isalpha() and letters.isascii()) or keys[-1].endswith(_GREEK):
            pieces = [piece for key in keys for piece in _PIECES.findall(key)]
            for form in (pieces, ["".join(keys)]):
                if form != keys and len(pieces) <= 4:
                    self._add(form, Reading(entity, Rank.RESPACED, case))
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
        if self._has_acronyms and letters.isupper() and len(letters) <= 5:
            return Case.ACRONYM
        if not self._is_cased or letters.lower() == letters.upper():
            return Case.ANY
        if letters.islower():
            return Case.COMMON if self.is_english else Case.ANY
        return Case.ANY if _is_common(key_of(last) if last in GREEK_LETTERS else last) else Case.PROPER

    def _add(self, keys: Sequence[str], reading: Reading) -> None:
        self._readings.setdefault(" ".join(keys), []).append(reading)
        self._prefixes.update(" ".join(keys[:stop]) for stop in range(1, len(keys)))

    def _add_demonyms(self) -> None:
        for adjective, places in demonyms():
            found = (self._readings.get(" ".join(map(key_of, name_words(place)))) for place in places)
            readings = next(filter(None, found), [])
            best = min((reading.rank for reading in readings), default=None)
            for entity in [reading.entity for reading in readings if reading.rank == best != Rank.WEAK]:
                self._add(name_words(adjective.lower()), Reading(entity, Rank.DEMONYM, Case.PROPER))

    def find(self, tokens: Tokens) -> Iterator[Match]:
        """The longest names in `tokens`, from left to right and without overlap."""
        resume = 0
        for first, key in enumerate(tokens.keys):
            if first < resume or (key not in self._readings and key not in self._prefixes):
                continue
            longest = None
            for stop, named in self._starting(tokens, first):
                if readings := [r for r in _fitting(named, tokens, first, stop) if r.rank != Rank.WEAK]:
                    longest = Match(first, stop, readings)
            if self.is_english and (longest is None or longest.stop == first + 1):
                longest = self._with_shared_head(tokens, first) or longest
            if longest:
                resume = longest.stop
                yield longest

    def possible(self, tokens: Tokens) -> Iterator[Match]:
        """Every name in `tokens`, also inside another and in an unusual letter case."""
        for first, key in enumerate(tokens.keys):
            if key in self._readings or key in self._prefixes:
                for stop, named in self._starting(tokens, first):
                    written = "".join(tokens.words[first:stop])
                    is_word = tokens.opens(first) and stop == first + 1 and key in english.FUNCTION_WORDS
                    # "A cat" is not the gene CAT, but "Akt" may well be AKT.
                    strict = (Case.ACRONYM, Case.NICKNAME) if written.islower() else ()
                    if not is_word and (readings := [r for r in named if r.case not in strict]):
                        yield Match(first, stop, readings)

    def resembling(self, words: Sequence[str]) -> set[int]:
        """The entities with a name that is a short form of `words`, as "Ada Quill" is of "Ada M. Quill"."""
        forms = (self._readings.get(" ".join(form), ()) for form in _short_forms(words))
        return {reading.entity for readings in forms for reading in readings if reading.rank != Rank.WEAK}

    def _starting(self, tokens: Tokens, first: int) -> Iterator[tuple[int, list[Reading]]]:
        """The stop and the readings of each name that starts at `first`, shortest first."""
        key = tokens.keys[first]
        for stop in range(first + 1, len(tokens.keys) + 1):
            if key in self._readings:
                yield stop, self._readings[key]
            if key not in self._prefixes:
                return
            key = f"{key} {tokens.key(stop)}"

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


def _short_forms(words: Sequence[str]) -> Iterator[list[str]]:
    """The keys of a proper name without what follows its comma, its legal form or its middle names."""
    if len(words) < 2 or not words[0][0].isupper():
        return
    keys = list(map(key_of, words))
    if "," in keys:
        yield keys[: keys.index(",")]
    elif keys[-1] in english.LEGAL_FORMS:
        yield keys[:-1]
    elif len(keys) in (3, 4) and all(map(str.istitle, words)) and english.IMPERSONAL.isdisjoint(keys):
        yield [keys[0], keys[-1]]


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
