"""Deciding which entity each name and value in a passage refers to.

A mention is sure or possible. The rules pick the sure ones, which the embeddings train on. Whatever else the
words could mean stays as a possible mention, since a fact can never be found for a name that is left unlinked.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from kbzoo.src.ingest.text import senses
from kbzoo.src.ingest.text.coreference import add_abbreviations, add_references
from kbzoo.src.ingest.text.english import FUNCTION_WORDS, PARTICLES
from kbzoo.src.ingest.text.graph import Context, Graph
from kbzoo.src.ingest.text.names import Match, NameIndex
from kbzoo.src.ingest.text.new_entities import NEW_VALUE, PEOPLE, PROVISIONAL, Spellings, quoted
from kbzoo.src.ingest.text.records import POSSIBLE, Mention, Passage
from kbzoo.src.ingest.text.tokens import Tokens, name_words, unquoted
from kbzoo.src.ingest.text.values import DATES, NUMBER, Values

MAX_CANDIDATES = 50
MAX_POSSIBLE = 4  # entities for one name
_SMALL_WORDS = FUNCTION_WORDS | PARTICLES

Span = tuple[int, int]


class Linker:
    """Links the entities `ids`, given the `names` of each and training `pairs` of their positions."""

    def __init__(
        self, ids: Sequence[str], names: Sequence[Sequence[str]], pairs: np.ndarray, *, language: str = "en"
    ) -> None:
        self._ids = ids
        self._names = names
        self._positions = {id_: position for position, id_ in enumerate(ids)}
        self._index = NameIndex(names, is_english=language == "en")
        self._graph = Graph(pairs, len(ids))
        # In a dictionary most words have several senses, and keeping them all would multiply the pairs tenfold.
        labels = Counter(label for label, *_ in names if label.islower())
        self._is_dictionary = sum(count for count in labels.values() if count > 1) > len(ids) / 4
        subjects, objects = (set(np.unique(end).tolist()) for end in pairs.T)
        self._values = Values(ids, names, subjects, len(objects), language)
        self._has_strings = any(
            unquoted(names[entity][0]) != names[entity][0] for entity in objects - subjects
        )

    def link(
        self,
        passage: Passage,
        unsettled: Counter[str],
        spellings: Spellings,
        found: Sequence[Sequence[Mention]] | None = None,
    ) -> list[list[Mention]]:
        """Each sentence's mentions, in order.

        Args:
            passage: The sentences.
            unsettled: Counts the names that have several entities and no sure one.
            spellings: Counts the spellings of new names and values.
            found: NER's mentions by sentence, if new names are wanted. They fill the gaps between known ones.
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
        context = Context(self._graph, anchors, own)
        names, values, possible = [], [], []
        for number, (tokens, row) in enumerate(zip(sentences, options, strict=True)):
            spelt, fragments = self._link_values(tokens.text, [span for span, _ in row], context)
            row = [option for option in row if option[0] not in fragments]
            linked = []
            for (start, end), entities in row:
                if len(entities) <= MAX_CANDIDATES and (entity := context.choose(entities)) is not None:
                    linked.append(Mention(start, end, self._ids[entity]))
                else:
                    unsettled[tokens.text[start:end]] += 1
            others = list(self._possible_names(tokens, spelt, context))
            taken = [*(span for span, _ in row), *(m[:2] for m in spelt)]
            new = list(self._new(tokens.text, found[number] if found else None, taken, others, context))
            names.append(
                sorted(new + [a for a in linked if not any(_overlap(a, b) for b in new)], key=lambda m: m[:3])
            )
            values.append(spelt)
            possible.append(others)
        own_names = [passage.entity or ""] if own is None else self._names[own]
        referred = add_references(passage, sentences, names, own_names, is_english=self._index.is_english)
        result = []
        for number, sure in enumerate(add_abbreviations(sentences, referred)):
            mentions = _merged([*sure, *values[number]], possible[number], found[number] if found else ())
            # Only a name's own spelling counts, not a pronoun or a surname that stands for it.
            for m in (*names[number], *values[number]):
                if m.entity.startswith(PROVISIONAL):
                    spellings[m.entity, sentences[number].text[m.start : m.end], m.type or ""] += 1
            result.append(mentions)
        return result

    def _link_values(
        self, text: str, named: Sequence[Span], context: Context
    ) -> tuple[list[Mention], set[Span]]:
        """The mentions of values, and the spans among `named` that are only a piece of a date, such as "July"."""
        mentions: list[Mention] = []
        fragments: set[Span] = set()
        for start, end, readings in self._values.find(text):
            kind = readings[0].kind
            type_ = "DATE" if kind in DATES else "CARDINAL" if kind == NUMBER else "QUANTITY"
            if kind in DATES:
                fragments.update(s for s in named if start <= s[0] and s[1] <= end and s != (start, end))
            # The most exact reading of a kind that the KB uses is the sure one, unless it is part of a name.
            # The first reading that the KB has is at least possible.
            is_open = not any(_overlap(span, (start, end)) for span in named if span not in fragments)
            for value in readings:
                entities = self._values.entities.get(value, [])
                alike = [e for e in entities if self._names[e][0] == text[start:end]] or entities
                if is_open and value.kind in self._values.spellings and len(alike) <= 1:
                    id_ = self._ids[alike[0]] if alike else NEW_VALUE + self._values.new_id(value)
                    mentions.append(Mention(start, end, id_, type_))
                is_open &= not entities and value.kind not in self._values.spellings
                mentions += [m._replace(type=type_) for m in self._possibly(start, end, entities, context)]
                if entities:
                    break
        return mentions, fragments

    def _possible_names(
        self, tokens: Tokens, values: Sequence[Mention], context: Context
    ) -> Iterator[Mention]:
        dates = [value for value in values if value.type == "DATE"]
        for match in self._index.possible(tokens):
            start, end = tokens.characters(match.first, match.stop)
            if self._is_dictionary and tokens.text[start:end].islower():
                continue
            if not any(date.start <= start and end <= date.end for date in dates):
                yield from self._possibly(start, end, (reading.entity for reading in match.readings), context)

    def _possibly(self, start: int, end: int, entities: Iterable[int], context: Context) -> list[Mention]:
        candidates = tuple(sorted(set(entities)))
        likeliest = context.likeliest(candidates, MAX_POSSIBLE) if len(candidates) <= MAX_CANDIDATES else []
        return [
            Mention(start, end, self._ids[entity], None, POSSIBLE / len(candidates)) for entity in likeliest
        ]

    def _new(
        self,
        text: str,
        found: Sequence[Mention] | None,
        taken: Sequence[Span],
        possible: list[Mention],
        context: Context,
    ) -> Iterator[Mention]:
        """The names and quoted strings that the KB lacks. One that it may have is added to `possible` instead."""
        strings = (
            list(quoted(text, as_values=self._has_strings)) if self._has_strings or found is not None else []
        )
        # A nickname in quotes is a part of its bearer's name, while NER's pieces of a quotation are not names.
        strings = [
            s for s in strings if not any(m.start < s.start - 1 and s.end + 1 < m.end for m in found or ())
        ]
        for mention in (*strings, *(m for m in found or () if not any(_overlap(m, s) for s in strings))):
            # A known name that NER also saw is not a new entity, even where it stays ambiguous.
            if any(_covers(span, mention, text) for span in taken) or any(
                m[:2] == mention[:2] for m in possible
            ):
                continue
            if entities := self._index.resembling(name_words(text[mention.start : mention.end])):
                possible += self._possibly(mention.start, mention.end, entities, context)
            else:
                yield mention


def _candidates(match: Match, own: int | None) -> tuple[int, ...]:
    """The document's own entity if it has the name; else those with the best claim to it."""
    best = min(reading.rank for reading in match.readings)
    if own is not None and any(reading.entity == own for reading in match.readings):
        return (own,)
    return tuple(sorted({reading.entity for reading in match.readings if reading.rank == best}))


def _merged(
    linked: Sequence[Mention], possible: Sequence[Mention], found: Sequence[Mention]
) -> list[Mention]:
    """The mentions in order, with NER's types. Of those of one entity that overlap, the surest and longest stays."""
    last = {m.end: m for m in found if m.type}
    kept: list[Mention] = []
    for mention in sorted((*linked, *possible), key=lambda m: (-m.confidence, m.start - m.end)):
        around = [other for other in kept if _overlap(mention, other)]
        outer = next((m for m in around if m.end - m.start > mention.end - mention.start), None)
        if any(other.entity == mention.entity for other in around):
            continue
        if outer and mention.confidence < 1:
            # A piece of a person's name means someone else only if it is the KB's one name for a new person.
            is_new = outer.entity.startswith(PROVISIONAL)
            if outer.type in PEOPLE and not (is_new and mention.confidence == POSSIBLE):
                continue
            mention = mention._replace(confidence=mention.confidence / 2)
        if not mention.type and mention.end in last and last[mention.end].start >= mention.start:
            mention = mention._replace(type=last[mention.end].type)
        kept.append(mention)
    return sorted(kept, key=lambda m: m[:3])


def _overlap(a: Mention | Span, b: Mention | Span) -> bool:
    return a[0] < b[1] and b[0] < a[1]


def _covers(span: Span, mention: Mention, text: str) -> bool:
    """Whether a known name at `span` accounts for NER's `mention`, which is otherwise a longer, new name."""
    start, end = span
    if not _overlap(span, mention):
        return False
    rest = f"{text[mention.start : start]} {text[end : mention.end]}"
    is_clause = any(word.islower() and word not in _SMALL_WORDS for word in rest.split())
    is_titled = end >= mention.end and " " in text[start:end] and len(rest.split()) == 1  # "Poet Ada Quill"
    return is_clause or is_titled or not any(map(str.isupper, rest))
