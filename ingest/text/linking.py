"""Deciding which entity each name in a passage refers to."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from kbzoo.src.ingest.text import senses
from kbzoo.src.ingest.text.coreference import add_references
from kbzoo.src.ingest.text.graph import Context, Graph
from kbzoo.src.ingest.text.names import Match, NameIndex, Tokens
from kbzoo.src.ingest.text.records import Mention, Passage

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
        self._positions = {id_: position for position, id_ in enumerate(ids)}
        self._index = NameIndex(names, is_english=is_english)
        self._graph = Graph(pairs, len(ids))

    def link(
        self, passage: Passage, unsettled: Counter[str], found: Sequence[Sequence[Mention]] | None = None
    ) -> list[list[Mention]]:
        """Each sentence's mentions, in order. Names left unlinked are counted in `unsettled`.

        `found` holds NER's mentions by sentence, which fill the gaps between known names.
        """
        own = self._positions.get(passage.entity or "")
        sentences = [Tokens(sentence.text) for sentence in passage.sentences]
        matches = [list(self._index.find(tokens)) for tokens in sentences]
        if self._index.is_english:
            matches = senses.plausible(sentences, matches)
            matches = [
                [each for match in row for each in (match, *self._index.nested(tokens, match))]
                for tokens, row in zip(sentences, matches, strict=True)
            ]
        options = [
            [(tokens.characters(match.first, match.stop), _candidates(match, own)) for match in row]
            for tokens, row in zip(sentences, matches, strict=True)
        ]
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


def _candidates(match: Match, own: int | None) -> tuple[int, ...]:
    """The document's own entity if it has the name; else those with the best claim to it."""
    best = min(reading.rank for reading in match.readings)
    if own is not None and any(reading.entity == own for reading in match.readings):
        return (own,)
    return tuple(sorted({reading.entity for reading in match.readings if reading.rank == best}))


def _covers(span: tuple[int, int], mention: Mention, text: str) -> bool:
    """Whether a known name at `span` accounts for `mention`: it reaches its end, or they merely overlap."""
    start, end = span
    if end <= mention.start or mention.end <= start:
        return False
    rest = text[mention.start : start] + text[end : mention.end]
    return not any(map(str.isupper, rest))
