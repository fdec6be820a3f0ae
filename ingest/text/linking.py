"""Deciding which entity each name in a passage refers to."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ingest.text import english
from ingest.text.coreference import add_references
from ingest.text.graph import Context, Graph
from ingest.text.names import Case, Match, NameIndex, Rank, Reading, Tokens
from ingest.text.records import Mention, Passage

MAX_CANDIDATES = 50


class Linker:
    """Links the entities `ids`, given the `names` of each and training `pairs` of their positions."""

    def __init__(
        self,
        ids: Sequence[str],
        names: Sequence[Sequence[str]],
        pairs: np.ndarray,
        *,
        is_english: bool = True,
    ) -> None:
        self._ids = ids
        self._names = names
        self.positions = {id_: position for position, id_ in enumerate(ids)}
        self._index = NameIndex(names, is_english=is_english)
        self._graph = Graph(pairs, len(ids))

    def link(
        self, passage: Passage, unsettled: Counter[str], found: Sequence[Sequence[Mention]] | None = None
    ) -> list[list[Mention]]:
        """Each sentence's mentions, in order. Names left unlinked are counted in `unsettled`.

        `found` holds NER's mentions by sentence, which fill the gaps between known names.
        """
        own = self.positions.get(passage.entity or "")
        sentences = [Tokens(sentence.text) for sentence in passage.sentences]
        options = [self._options(tokens, own) for tokens in sentences]
        anchors = (entities[0] for row in options for _, entities in row if len(entities) == 1)
        context: Context | None = None
        choices: dict[tuple[int, ...], int | None] = {}
        mentions: list[list[Mention]] = []
        for number, (tokens, row) in enumerate(zip(sentences, options, strict=True)):
            linked = []
            for (start, end), entities in row:
                if 1 < len(entities) <= MAX_CANDIDATES and entities not in choices:
                    context = context or Context(self._graph, anchors, own)
                    choices[entities] = context.choose(entities)
                entity = entities[0] if len(entities) == 1 else choices.get(entities)
                if entity is None:
                    unsettled[tokens.text[start:end]] += 1
                else:
                    linked.append(Mention(start, end, self._ids[entity]))
            if found:
                # A known name that NER also saw is not a new entity, even where it stays ambiguous.
                known = [span for span, _ in row]
                new = [m for m in found[number] if not any(_covers(span, m, tokens.text) for span in known)]
                linked = sorted(
                    new + [a for a in linked if all(a.end <= b.start or b.end <= a.start for b in new)]
                )
            mentions.append(linked)
        own_names = [passage.entity or ""] if own is None else self._names[own]
        return add_references(passage, sentences, mentions, own_names, is_english=self._index.is_english)

    def _options(self, tokens: Tokens, own: int | None) -> list[tuple[tuple[int, int], tuple[int, ...]]]:
        """The characters of each name in a sentence, with the entities that it may mean."""
        matches = list(self._index.find(tokens))
        adjectives = {m.first for m in matches if any(r.rank == Rank.DEMONYM for r in m.readings)}
        options = []
        for match in matches:
            readings = match.readings
            if self._index.is_english:
                if _is_part_of_longer_name(tokens, match, adjectives):
                    continue
                if match.first in adjectives:
                    readings = _place_or_language(tokens, match, adjectives)
            if readings:
                best = min(reading.rank for reading in readings)
                entities = {reading.entity for reading in readings if reading.rank == best}
                if own is not None and any(reading.entity == own for reading in readings):
                    entities = {own}
                options.append((tokens.characters(match.first, match.stop), tuple(sorted(entities))))
        return options


def _covers(span: tuple[int, int], mention: Mention, text: str) -> bool:
    """Whether a known name at `span` accounts for `mention`: it reaches its end, or they merely overlap."""
    start, end = span
    if end <= mention.start or mention.end <= start:
        return False
    rest = text[mention.start : start] + text[end : mention.end]
    return not any(map(str.isupper, rest))


def _is_part_of_longer_name(tokens: Tokens, match: Match, adjectives: set[int]) -> bool:
    """Whether this is the "Paris" of "Paris Hilton" or the "England" of "New England"."""
    if not tokens.is_capitalised(match.first) or tokens.words[match.stop - 1].islower():
        return False
    before, after = match.first - 1, match.stop
    if tokens.is_capitalised(after) and after not in adjectives and tokens.key(after) not in english.TITLES:
        return True
    if not tokens.is_capitalised(before) or before in adjectives or match.stop - match.first > 1:
        return False
    if all(reading.case == Case.ACRONYM for reading in match.readings):
        return False
    word = tokens.keys[before]
    if word in english.TITLES or word in english.FUNCTION_WORDS:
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
    modifies = tokens.key(index).isalnum() and tokens.key(index) not in english.FUNCTION_WORDS
    if tokens.key(index) in english.LANGUAGE_CUES:
        return named
    if modifies or tokens.key(match.first - 1) in ("a", "an", "the", "is", "was", "of"):
        return [reading for reading in match.readings if reading.rank == Rank.DEMONYM]
    return named
