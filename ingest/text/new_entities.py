"""Entities that only the text knows, from NER."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Mapping

from kbzoo.src.ingest.names import fold
from kbzoo.src.ingest.text import english
from kbzoo.src.ingest.text.names import name_words
from kbzoo.src.ingest.text.records import Mention, Parse

# Until every shard is read, a new entity's id is this mark and the key that its spellings share.
PROVISIONAL = "\0"
_NOT_ENTITIES = frozenset(("DATE", "TIME", "PERCENT", "MONEY", "QUANTITY", "ORDINAL", "CARDINAL"))
_PEOPLE = frozenset(("PERSON", "PER"))
_TRIMMED = re.compile(r"""\W*(?:[Tt]he )?(.*?)(?:['’]s)?[\s,;:"“”'’(]*""", re.DOTALL)

# How often each provisional id had each spelling, as a person's name or not.
Spellings = Counter[tuple[str, str, bool]]


def recognised(text: str, parse: Parse, spellings: Spellings) -> Iterator[Mention]:
    """NER's mentions in a sentence, without dates and numbers."""
    for offset, stop, kind in parse.named:
        match = None if kind in _NOT_ENTITIES else _TRIMMED.fullmatch(text, offset, stop)
        if match and _is_name(match[1]):
            id_ = provisional_id(match[1])
            spellings[id_, match[1], kind in _PEOPLE] += 1
            yield Mention(*match.span(1), id_)


def _is_name(text: str) -> bool:
    is_acronym = text.isupper() and len(text) > 1
    is_number = not any(map(str.isalpha, text)) or (text[0].isdigit() and text.islower())
    return is_acronym or not (is_number or text.lower() in english.FUNCTION_WORDS)


def provisional_id(name: str) -> str:
    """What spellings share that differ in case, accents, dots or hyphens."""
    words = name_words(fold(name))
    return PROVISIONAL + ("" if all(len(word) == 1 for word in words) else " ").join(words)


def settle(
    spellings: Spellings, used: Container[str], known: Container[str], given: Mapping[str, str]
) -> dict[str, tuple[str, str, list[str]]]:
    """The id, name and aliases for each `used` provisional id. Its commonest spelling is its name.

    `given` maps provisional ids to the ids that the user gave the same entities. A lone surname that is also
    the end of a full name gets no entity, since it may be any of its bearers.
    """
    surnames = {id_.rpartition(" ")[2] for id_, _, is_person in spellings if is_person and " " in id_}
    lone = {id_ for id_, _, is_person in spellings if is_person and id_[1:] in surnames}
    counts: dict[str, Counter[str]] = {}
    for (id_, spelling, _), count in sorted(spellings.items()):
        if id_ in used and id_ not in lone:
            counts.setdefault(id_, Counter())[spelling] += count
    settled = {}
    for id_, forms in counts.items():
        name, *aliases = (spelling for spelling, _ in forms.most_common())
        settled[id_] = (given.get(id_) or (f"{name} (text)" if name in known else name), name, aliases)
    return settled
