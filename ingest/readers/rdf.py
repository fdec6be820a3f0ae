"""Facts and names from N-Triples and Turtle."""

import logging
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.columns import tidy
from kbzoo.src.ingest.readers.files import open_bytes, stem_and_format

logger = logging.getLogger("kbzoo")

SUFFIXES = (".nt", ".ttl")
# An id that is not an IRI is written percent-encoded after this prefix, and read back as itself.
PLAIN_ID_PREFIX = "urn:kbzoo:"
# A relative IRI, as in Turtle's <Oslo>, is such an id too. It needs a base with a path to resolve against.
_BASE = "kbzoo:/base/"
_PLAIN = re.compile(f"{PLAIN_ID_PREFIX}|{_BASE}|kbzoo:")

_SKOS = "http://www.w3.org/2004/02/skos/core#"
_LABELS = (
    f"{_SKOS}prefLabel",
    "http://www.w3.org/2000/01/rdf-schema#label",
    "http://schema.org/name",
    "https://schema.org/name",
    "http://xmlns.com/foaf/0.1/name",
)
_ALIASES = (
    f"{_SKOS}altLabel",
    f"{_SKOS}hiddenLabel",
    "http://schema.org/alternateName",
    "https://schema.org/alternateName",
)
_NAME_RANKS = {predicate: rank for rank, predicate in enumerate((*_LABELS, *_ALIASES))}
_FACT = dict.fromkeys(("subject", "relation", "object"), pl.String)
_BATCH = 200_000


def _statements(path: Path) -> Iterator[Any]:
    """Both syntaxes are UTF-8 by definition, whatever the encoding of the user's other files."""
    import pyoxigraph as ox

    syntax = ox.RdfFormat.TURTLE if stem_and_format(path)[1] == ".ttl" else ox.RdfFormat.N_TRIPLES
    with open_bytes(path) as stream:
        if stream.peek().startswith(BOM_UTF8):
            stream.read(len(BOM_UTF8))
        try:
            yield from ox.parse(stream, syntax, base_iri=_BASE, lenient=True)
        except SyntaxError as error:
            cause = error.msg.partition(": ")[2] or error.msg
            raise KbzooError(f"{path}, line {error.lineno}: not valid {syntax.name} ({cause})") from error


def read_rdf(path: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The statements between resources, and `id, name` rows with each id's best label first."""
    import pyoxigraph as ox

    stem = stem_and_format(path)[0]
    blanks: dict[str, str] = {}

    def id_of(term: Any) -> str:
        if isinstance(term, ox.BlankNode):  # the parser names anonymous nodes at random
            return blanks.setdefault(term.value, f"_:{stem}{len(blanks) + 1}")
        iri: str = term.value
        return unquote(iri[prefix.end() :]) if (prefix := _PLAIN.match(iri)) else iri

    batches, facts, names = [], [], []
    others: Counter[str] = Counter()
    for statement in _statements(path):
        predicate, value = id_of(statement.predicate), statement.object
        if isinstance(value, ox.NamedNode | ox.BlankNode):
            facts.append((id_of(statement.subject), predicate, id_of(value)))
            if len(facts) == _BATCH:
                batches.append(pl.DataFrame(facts, _FACT, orient="row"))
                facts = []
        elif isinstance(value, ox.Literal) and predicate in _NAME_RANKS:
            rank, foreign = _NAME_RANKS[predicate], (value.language or "en").split("-")[0] != "en"
            names.append(((rank >= len(_LABELS), foreign, rank), id_of(statement.subject), value.value))
        else:
            others[predicate] += 1
    if others:
        commonest = ", ".join(f"{predicate} ({count:,})" for predicate, count in others.most_common(3))
        logger.warning(
            "%s: passed over %s literals that are not names: %s", path, f"{others.total():,}", commonest
        )
    names.sort(key=lambda name: name[0])
    named = pl.DataFrame([name[1:] for name in names], {"id": pl.String, "name": pl.String}, orient="row")
    batches.append(pl.DataFrame(facts, _FACT, orient="row"))
    return tidy(pl.concat(batches)).drop_nulls(), tidy(named).drop_nulls()
