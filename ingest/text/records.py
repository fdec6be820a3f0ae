"""What passes between the steps from a document to its textual relations."""

import json
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from spacy.tokens import Doc, Span


POSSIBLE = 0.5  # the confidence that the possible mentions of one name share


class Mention(NamedTuple):
    """The characters from `start` to `end` refer to the entity with the id `entity`.

    `type` is a NER label. `confidence` is 1 for a sure mention, and less for one that is only possible.
    """

    start: int
    end: int
    entity: str
    type: str | None = None
    confidence: float = 1.0


class Parse(NamedTuple):
    """A sentence's dependency tree, by token. A root is its own head. `named` is NER's start, end, type."""

    starts: Sequence[int]
    ends: Sequence[int]
    heads: Sequence[int]
    labels: Sequence[str]
    named: Sequence[tuple[int, int, str]] = ()

    @classmethod
    def of(cls, tokens: Doc | Span) -> Parse:
        from spacy.attrs import DEP, HEAD, IDX, LENGTH

        columns = tokens.to_array([IDX, LENGTH, HEAD, DEP]).T  # type: ignore[union-attr]
        starts, lengths, steps = columns[:3].astype("int64")
        offset, strings = int(starts[0]), tokens.vocab.strings
        return cls(
            (starts - offset).tolist(),
            (starts - offset + lengths).tolist(),
            [token + step for token, step in enumerate(steps.tolist())],
            [strings[label] for label in columns[3].tolist()],
            [(span.start_char - offset, span.end_char - offset, span.label_) for span in tokens.ents],
        )

    def to_bytes(self) -> bytes:
        return zlib.compress(json.dumps(self).encode(), 1)

    @classmethod
    def from_bytes(cls, blob: bytes) -> Parse:
        *tree, named = json.loads(zlib.decompress(blob))
        return cls._make([*tree, [tuple(span) for span in named]])


class Sentence(NamedTuple):
    """`parse` and `mentions` are None unless the user supplied them."""

    text: str
    parse: Parse | None = None
    mentions: Sequence[Mention] | None = None
    page: int | None = None


@dataclass(frozen=True)
class Document:
    """Either `text` or, from a parsed file, `sentences`. `entity` is what the document is about.

    A file that is one document has a `title`, which may name its entity. `pages` has the place in `text`
    where each page starts.
    """

    id: str
    text: str = ""
    entity: str | None = None
    mentions: Sequence[Mention] | None = None
    sentences: Iterable[Sentence] | None = None
    title: str | None = None
    pages: Sequence[int] = ()


class Passage(NamedTuple):
    """Consecutive sentences of a document, from its sentence number `first`: the context for linking."""

    document: str
    entity: str | None
    first: int
    sentences: Sequence[Sentence]
