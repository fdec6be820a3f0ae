"""Names and values that only the text knows."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

import polars as pl

from kbzoo.src.ingest.text import english
from kbzoo.src.ingest.text.demonyms import ADJECTIVES
from kbzoo.src.ingest.text.records import Mention, Parse
from kbzoo.src.ingest.text.tokens import Tokens, capitalised_runs, key_of, name_words

# Until every shard is read, a new name's id is this mark and the key that its spellings share.
PROVISIONAL = "\0"
# A new value's id is final at once, and follows this mark.
NEW_VALUE = PROVISIONAL + "\1"
_NOT_NAMES = frozenset(("DATE", "TIME", "PERCENT", "MONEY", "QUANTITY", "ORDINAL", "CARDINAL"))
PEOPLE = frozenset(("PERSON", "PER"))
_TRIMMED = re.compile(r"""\W*(?:[Tt]he )?(.*?)(?:['’]s| of| and| the| for)?[\s,;:"“”'’(]*""", re.DOTALL)
_QUOTED = re.compile(r"""(?<!\w)["“] ?(\w[^"“”]{0,60}?)[,.]? ?["”](?!\w)""")
_VERB = r" (?:is|was|has|had|\w\w+ed)\b| \("
_SUBJECT = re.compile(rf"(?!\w+(?:ed|ing|ly|s) )\w+(?: [A-Z][\w.-]*)*(?:{_VERB})")
# A title that opens a sentence, such as "Man in the Sand is", which NER tends to cut at its small words.
_WORD = r"[A-Z\d][\w'’-]*"
_SMALL = "of|the|in|for|and|to|a|on|with|from|:"
_TITLE = re.compile(rf"(?:The )?((?!\w+ed ){_WORD}(?: (?:{_WORD}|{_SMALL}))*? {_WORD})(?= is | was | \()")
# Names that NER cuts in two, or short: one with a nickname, "X University of Y", and "Acme, LLC".
_NAME = r"[A-Z][\w.'’-]*(?: [A-Z][\w.'’-]*)*"
_INSTITUTION = "|".join(sorted(map(str.title, english.INSTITUTIONS)))
_WHOLE = re.compile(
    rf"""{_NAME} ["“(][A-Z][a-z]+["”)] [A-Z][\w'’-]+"""
    rf"|(?:{_NAME} )?(?:{_INSTITUTION}) (?:of|for) (?:the )?{_WORD}(?: (?:and )?[A-Z][\w'’-]*)*"
    rf"|{_NAME},? (?:(?i:llc|llp|plc|gmbh)\b|(?:Inc|Ltd|L\.P|[JS]r)\b\.?)"
)
# What NER takes along: a person's title and honours, as in "Dame Ada Quill FRS".
_STYLED = re.compile(
    rf"(?:(?i:{'|'.join(sorted(english.TITLES))})\.? )*(.+? .+?[a-z])(?: [A-Z]{{3,4}}(?<![IVX]{{3}}))*"
)
_MIN_UNSEEN = 0.05

# How often each provisional id had each spelling and type. The type is "" where it is unknown.
Spellings = Counter[tuple[str, str, str]]
Span = tuple[int, int, str]  # start, end and type


def lacks_names(entities: pl.DataFrame, facts: pl.DataFrame) -> bool:
    """Whether the KB's missing facts are likely to need proper names that it lacks.

    By Good and Turing's estimate, the share of missing facts with an unseen entity is the share of the known
    `facts` with an entity that is in no other. NER finds only those with a capital letter.
    """
    ends = pl.concat([facts["subject"], facts["object"]])
    lone = entities.filter(pl.col("id").is_in(ends.filter(ends.is_unique()).implode()))
    return int(lone["name"].str.contains(r"[\p{Lu}\p{Lo}]").sum()) >= _MIN_UNSEEN * len(facts)


def recognised(text: str, parse: Parse, *, is_english: bool) -> Iterator[Mention]:
    """The names in a sentence, without dates and numbers: NER's, and in English those that capitals show."""
    spans = _with_capitals(Tokens(text), parse.named) if is_english else parse.named
    for offset, stop, kind in _cut_at_brackets(text, _mended(text, spans) if is_english else spans):
        match = None if kind in _NOT_NAMES else _TRIMMED.fullmatch(text, offset, stop)
        if match and _is_name(match[1]) and (text.islower() or not match[1].islower()):
            yield Mention(*match.span(1), provisional_id(match[1]), kind or None)


def _mended(text: str, spans: Sequence[Span]) -> Iterator[Span]:
    """English `spans` with the pieces of a name joined, and without titles and honours."""
    spans = list(spans)
    for whole in _WHOLE.finditer(text):
        start, end = whole.span()
        if pieces := [span for span in spans if span[0] < end and start < span[1]]:
            start = max(start, min(span[0] for span in pieces))
            spans = [*(span for span in spans if span not in pieces), (start, end, pieces[0][2])]
    for start, end, kind in spans:
        styled = _STYLED.fullmatch(text, start, end) if kind in PEOPLE else None
        yield (*styled.span(1), kind) if styled else (start, end, kind)


def _cut_at_brackets(text: str, spans: Iterable[Span]) -> Iterator[Span]:
    """A span that ends inside a bracket, as "Acme Trust (ACT" does, is two names."""
    for start, end, kind in spans:
        bracket = text.rfind(" (", start, end)
        if bracket > start and ")" not in text[bracket:end]:
            yield from ((start, bracket, kind), (bracket + 2, end, kind))
        else:
            yield start, end, kind


def _with_capitals(tokens: Tokens, named: Sequence[Span]) -> list[Span]:
    """NER's spans, widened to whole runs of capitalised words, and the runs that it missed."""
    spans = list(named)
    if sum(map(str.islower, tokens.words)) < 2:  # a heading
        return spans
    for first, stop in capitalised_runs(tokens):
        first += stop - first > 1 and tokens.words[first] in ADJECTIVES
        start, end = tokens.characters(first, stop)
        inside = [span for span in spans if span[0] < end and start < span[1]]
        # Any word opens a sentence with a capital, so there a lone one must look like the subject of a verb.
        is_plain = tokens.opens(first) and not _SUBJECT.match(tokens.text, start)
        if len(inside) == 1 and inside[0][2] not in _NOT_NAMES:
            spans.remove(span := inside[0])
            is_widened = not is_plain and (span[2] not in PEOPLE or tokens.opens(first))
            spans.append((min(start, span[0]) if is_widened else span[0], max(end, span[1]), span[2]))
        elif not inside and not is_plain and end - start > 1:
            spans.append((start, end, ""))
    may_open = tokens.is_content_word(0) or tokens.keys[0] in ("the", "a", "an")
    if (
        may_open
        and (title := _TITLE.match(tokens.text))
        and not any(span[1] > title.end() > span[0] for span in spans)
    ):
        inside = [span for span in spans if span[0] < title.end()]
        if not any(span[0] <= title.start(1) and span[1] == title.end() for span in inside):
            spans = [(0, title.end(), ""), *(span for span in spans if span not in inside)]
    return spans


def quoted(text: str, *, as_values: bool) -> Iterator[Mention]:
    """Short quotations: all of them `as_values`, or else those with a capital, which may be titles."""
    for match in _QUOTED.finditer(text):
        if as_values:
            yield Mention(*match.span(1), f'{NEW_VALUE}"{match[1]}"', "STRING")
        elif all(
            word[0].isupper() or word in english.FUNCTION_WORDS for word in match[1].split()
        ) and _is_name(match[1]):
            yield Mention(*match.span(1), provisional_id(match[1]))


def _is_name(text: str) -> bool:
    is_acronym = text.isupper() and len(text) > 1
    is_number = not any(map(str.isalpha, text)) or (text[0].isdigit() and text.islower())
    return is_acronym or not (is_number or text.lower() in english.FUNCTION_WORDS or text in english.CALENDAR)


def provisional_id(name: str) -> str:
    """What spellings share that differ in case, accents, dots or hyphens."""
    words = list(map(key_of, name_words(name)))
    return PROVISIONAL + ("" if all(len(word) == 1 for word in words) else " ").join(words)


def settle(
    spellings: Spellings, known: Container[str], given: Mapping[str, str]
) -> dict[str, tuple[str, str, list[str], str | None, bool]]:
    """The row of `new_entities` for each provisional id, with its commonest spelling and type.

    `given` maps provisional ids to the ids that the user gave the same entities. A lone surname that is also
    the end of a full name gets no entity, since it may be any of its bearers.
    """
    surnames = {id_.rpartition(" ")[2] for id_, _, kind in spellings if kind in PEOPLE and " " in id_}
    lone = {id_ for id_, _, kind in spellings if kind in PEOPLE and id_[1:] in surnames}
    counts: dict[str, tuple[Counter[str], Counter[str]]] = {}
    for (id_, spelling, kind), count in sorted(spellings.items()):
        if id_ not in lone:
            forms, kinds = counts.setdefault(id_, (Counter(), Counter()))
            forms[spelling] += count
            kinds[kind] += count if kind else 0
    settled = {}
    for id_, (forms, kinds) in counts.items():
        name, *aliases = (spelling for spelling, _ in forms.most_common())
        is_value = id_.startswith(NEW_VALUE)
        final = id_.removeprefix(NEW_VALUE) if is_value else name
        final = given.get(id_) or (f"{final} (text)" if final in known else final)
        settled[id_] = (final, name, aliases, kinds.most_common(1)[0][0] or None, is_value)
    return settled
