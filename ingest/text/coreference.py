"""Resolving surnames, given names, abbreviations and pronouns to entities that a passage has already named."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from kbzoo.src.ingest.text import english
from kbzoo.src.ingest.text.new_entities import PROVISIONAL
from kbzoo.src.ingest.text.records import POSSIBLE, Mention, Passage
from kbzoo.src.ingest.text.tokens import Tokens, capitalised_runs, key_of, name_words

_SUFFIXES = frozenset(("jr", "sr", "ii", "iii", "iv"))
_DEFINED = re.compile(r" ?\(([^\W_][\w-]{1,9})[);,]")


def add_references(
    passage: Passage,
    sentences: Sequence[Tokens],
    mentions: Sequence[list[Mention]],
    own_names: Sequence[str],
    *,
    is_english: bool,
) -> list[list[Mention]]:
    """`mentions` with the references to them, and to the passage's own entity, which has `own_names`."""
    own = passage.entity
    own_words = {key_of(word) for name in own_names for word in name_words(name) if word[0].isupper()}
    # Each surname's bearers. The document's own entity keeps its short forms to itself.
    bearers: dict[str, set[str]] = {}
    # An entity that has only a code, such as E99, takes the name that its document opens with.
    is_unnamed = own_names[0] == own and " " not in own_names[0] and any(map(str.isdigit, own_names[0]))
    is_unnamed = is_unnamed and all(m.entity != own for row in mentions for m in row)
    given_names: dict[str, set[str]] = {}
    own_short = {_surname(name_words(own_names[0]))} if own else set()
    own_pronoun = _commonest_pronoun(sentences) if own and is_english else None
    topic, result = None, []
    for number, (tokens, linked) in enumerate(zip(sentences, mentions, strict=True), passage.first):
        row = list(linked)
        for first, stop in capitalised_runs(tokens):
            start, end = tokens.characters(first, stop)
            keys = tokens.keys[first:stop]
            overlapping = [m for m in row if m.start < end and start < m.end]
            whole = next((m for m in overlapping if m.start <= start and end <= m.end), None)
            surname = _surname(tokens.words[first:stop])
            entity = None
            confidence = 1.0
            if (
                own
                and number == 0
                and first <= 2
                and (not whole or whole.entity.startswith(PROVISIONAL))
                and _is_full_name(tokens, first, stop, set(keys) if is_unnamed else own_words)
            ):
                entity = own
                own_words.update(keys)
                own_short.add(surname)
            elif whole and (whole.entity == own or (whole.start, whole.end) != (start, end) or len(keys) > 1):
                if surname and len(keys) > 1 and whole.end == end:
                    bearers.setdefault(surname, set()).add(whole.entity)
                    given_names.setdefault(keys[0], set()).add(whole.entity)
            elif tokens.key(first - 1) == "the" and own_pronoun in ("he", "she"):
                continue
            elif keys[-1] in own_short and own_words.issuperset(keys):
                entity = own
            elif len(keys) == 1 and len(bearers.get(keys[0], ())) == 1 and tokens.key(first - 1) != "the":
                (entity,) = bearers[keys[0]]
            elif (
                len(keys) == 1
                and len(given_names.get(keys[0], ())) == 1
                and (not whole or whole.entity.startswith(PROVISIONAL))
            ):
                (entity,) = given_names[keys[0]]
                # A first word such as "Islamic" or "Earth" often means something else, unless it is the subject.
                confidence = 1.0 if tokens.opens(first) else POSSIBLE
            elif surname and len(keys) > 1:
                bearers.setdefault(surname, set()).add("")  # someone unknown shares it
            if entity:
                row = [
                    *(m for m in row if m not in overlapping),
                    Mention(start, end, entity, None, confidence),
                ]
        row.sort(key=_place)
        if is_english:
            # "It" does not go on about what has a surname.
            if english.PRONOUNS.get(tokens.key(0)) in ("it", "they") and any(
                topic in b for b in bearers.values()
            ):
                topic = None
            row = sorted(row + list(_pronouns(tokens, row, own, own_pronoun, topic)), key=_place)
            topic = _topic(tokens, row)
        result.append(row)
    return result


def add_abbreviations(
    sentences: Sequence[Tokens], mentions: Sequence[list[Mention]]
) -> Iterator[list[Mention]]:
    """`mentions` with the abbreviations that the passage defines, as in "marsh lung fever (MLF)".

    After Schwartz and Hearst (2003), the abbreviation starts as the name does, and its letters follow in order.
    """
    defined: dict[str, str] = {}
    for tokens, row in zip(sentences, mentions, strict=True):
        for mention in row:
            if (short := _DEFINED.match(tokens.text, mention.end)) and not short[1][1:].islower():
                letters = [letter for letter in short[1].lower() if letter.isalnum()]
                name = tokens.text[mention.start : mention.end].lower()
                rest = iter(name)
                if name[0] == letters[0] and all(letter in rest for letter in letters):
                    defined[short[1]] = mention.entity
        for abbreviation in (short for short in defined if short in tokens.text):
            for use in re.finditer(rf"(?<!\w){re.escape(abbreviation)}s?(?!\w)", tokens.text):
                start, end = use.span()
                inside = [m for m in row if start <= m.start and m.end <= end]
                if all(m.end <= start or end <= m.start for m in row if m not in inside):
                    row = [*(m for m in row if m not in inside), Mention(start, end, defined[abbreviation])]
        yield row


def _place(mention: Mention) -> tuple[int, int]:
    return mention.start, mention.end


def _surname(words: Sequence[str]) -> str:
    """The last word of what may be a person's name, or ""."""
    keys = [key_of(word) for word in words if word[0].isupper() and word.lower() not in _SUFFIXES]
    is_personal = keys and words[-1][0].isupper() and english.IMPERSONAL.isdisjoint(map(str.lower, words))
    return keys[-1] if is_personal and len(keys[-1]) > 1 else ""


def _is_full_name(tokens: Tokens, first: int, stop: int, own_words: set[str]) -> bool:
    """Whether a document opens with a longer form of its entity's name."""
    shared = own_words.intersection(tokens.keys[first:stop]) - english.IMPERSONAL
    return bool(shared) and tokens.key(stop) in ("(", ",", "is", "was", "are", "were", '"', "“")


def _commonest_pronoun(sentences: Sequence[Tokens]) -> str | None:
    """The pronoun of a document's own entity. One that opens a sentence counts for more."""
    counts: Counter[str] = Counter()
    for tokens in sentences:
        for index, key in enumerate(tokens.keys):
            if pronoun := english.PRONOUNS.get(key):
                counts[pronoun] += 3 if index == 0 else 1
    return counts.most_common(1)[0][0] if counts else None


def _pronouns(
    tokens: Tokens, row: Sequence[Mention], own: str | None, own_pronoun: str | None, topic: str | None
) -> Iterator[Mention]:
    for index, key in enumerate(tokens.keys):
        pronoun = english.PRONOUNS.get(key)
        if pronoun is None or (index and tokens.is_capitalised(index)):
            continue
        start, end = tokens.spans[index]
        if any(mention.start <= start < mention.end for mention in row):
            continue
        # Inside a sentence, "it" and "they" too often mean something nearer.
        leads = index == 0 or (pronoun in ("he", "she") and not any(m.start < start for m in row))
        if own and pronoun == own_pronoun and (leads or pronoun in ("he", "she")):
            yield Mention(start, end, own)
        elif topic and topic != own and (index == 0 or (leads and key in ("he", "she"))):
            yield Mention(start, end, topic)


def _topic(tokens: Tokens, row: Sequence[Mention]) -> str | None:
    """The entity that a sentence is about: the one that opens it, or follows its opening phrase."""
    starts = {start: index for index, (start, _) in enumerate(tokens.spans)}
    ends = {end: index for index, (_, end) in enumerate(tokens.spans)}
    opening = 0
    if tokens.key(0) in english.FUNCTION_WORDS - {"the", *english.PRONOUNS} and "," in tokens.keys[:8]:
        opening = tokens.keys.index(",") + 1
    opening += tokens.key(opening) == "the" or tokens.key(opening) in english.TITLES
    for mention in row:
        if starts.get(mention.start) == opening:
            is_possessor = tokens.key(ends.get(mention.end, -2) + 1) == "'"
            is_name = tokens.is_capitalised(opening) or tokens.keys[opening] in english.PRONOUNS
            return mention.entity if is_name and not is_possessor else None
    return None
