"""Ruling out what the English words around a name show it not to mean."""

from collections import Counter
from collections.abc import Sequence

from kbzoo.src.ingest.text import english
from kbzoo.src.ingest.text.names import Case, Match, Rank, Reading
from kbzoo.src.ingest.text.tokens import Tokens

_DETERMINERS = frozenset(
    ("a", "an", "the", "this", "that", "each", "every", "any", "his", "her", "their", "s")
)


def plausible(sentences: Sequence[Tokens], matches: Sequence[Sequence[Match]]) -> list[list[Match]]:
    """Each sentence's matches, with only the readings that fit."""
    counted = _count_nouns(sentences, matches)
    result = []
    for tokens, row in zip(sentences, matches, strict=True):
        adjectives = {m.first for m in row if any(r.rank == Rank.DEMONYM for r in m.readings)}
        kept = []
        for match in row:
            readings = match.readings
            if match.first in adjectives:
                readings = _place_or_language(tokens, match, adjectives)
            elif _is_clipped(match) and (
                tokens.keys[match.first] in counted or _is_counted(tokens, match.first)
            ):
                continue
            if readings and not _is_part_of_longer_name(tokens, match, adjectives):
                kept.append(match._replace(readings=readings))
        result.append(kept)
    return result


def _is_clipped(match: Match) -> bool:
    return all(reading.rank == Rank.CLIPPED for reading in match.readings)


def _count_nouns(sentences: Sequence[Tokens], matches: Sequence[Sequence[Match]]) -> set[str]:
    """The clipped names that a passage uses as nouns of their own: a word keeps one sense in a passage."""
    votes: Counter[str] = Counter()
    for tokens, row in zip(sentences, matches, strict=True):
        for match in filter(_is_clipped, row):
            votes[tokens.keys[match.first]] += 3 if _is_counted(tokens, match.first) else -1
    return {key for key, vote in votes.items() if vote >= 0}


def _is_counted(tokens: Tokens, index: int) -> bool:
    """Whether a word ends a phrase with a determiner, as in "a small country in", not "a country singer"."""
    following = tokens.key(index + 1)
    if following in (",", "and", "or", "/") and tokens.is_content_word(index + 2):
        return tokens.key(index - 1) == "the"
    if tokens.is_content_word(index + 1) and not following.endswith("ed") and following != "became":
        return False
    before = index - 1
    while before > index - 6 and (tokens.is_content_word(before) or tokens.key(before) == "most"):
        before -= 1
    return tokens.key(before) in _DETERMINERS


def _is_part_of_longer_name(tokens: Tokens, match: Match, adjectives: set[int]) -> bool:
    """Whether this is the "Paris" of "Paris Hilton" or the "England" of "New England"."""
    if not tokens.is_capitalised(match.first) or tokens.words[match.stop - 1].islower():
        return False
    before, after = match.first - 1, match.stop
    continues = tokens.is_capitalised(after) and tokens.touches_next(after - 1)
    if continues and after not in adjectives and tokens.key(after) not in english.TITLES:
        return True
    if not tokens.is_capitalised(before) or before in adjectives or match.stop - match.first > 1:
        return False
    if not tokens.touches_next(before) or all(reading.case == Case.ACRONYM for reading in match.readings):
        return False
    word = tokens.keys[before]
    if word in english.TITLES or word in english.FUNCTION_WORDS:
        return False
    if tokens.keys[match.first] in english.CONTINENTS and word.startswith(english.COMPASS):
        return False
    is_hyphenated = tokens.text[tokens.spans[before][1]] in "-–"
    return not is_hyphenated and not (tokens.opens(before) and word.endswith(("ed", "ing", "ly")))


def _place_or_language(tokens: Tokens, match: Match, adjectives: set[int]) -> list[Reading]:
    """In "a French poet" the word means the country; in "written in French" it is a name of its own."""
    following = tokens.key(match.stop)
    named = [reading for reading in match.readings if reading.rank != Rank.DEMONYM]
    if following in english.LANGUAGE_CUES or following == ":":
        return named
    index = match.stop
    while tokens.key(index) in ("and", "or", ",", "/") or index in adjectives:
        index += 1
    if index > match.stop and index - 1 not in adjectives:
        index = match.stop
    modifies = tokens.is_content_word(index)
    if tokens.key(index) in english.LANGUAGE_CUES:
        return named
    if modifies or tokens.key(match.first - 1) in ("a", "an", "the", "is", "was", "of"):
        return [reading for reading in match.readings if reading.rank == Rank.DEMONYM]
    return named
