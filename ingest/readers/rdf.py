"""RDF statements, from a file or from a table of terms, sorted into facts, names, types and descriptions."""

import json
import logging
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.columns import tidy
from kbzoo.src.ingest.readers.files import read_lines, stem_and_format

logger = logging.getLogger("kbzoo")

SUFFIXES = (".nt", ".ttl", ".nq", ".trig", ".n3", ".rdf", ".owl", ".jsonld")
# An id that is not an IRI is written percent-encoded after this prefix, and read back as itself.
PLAIN_ID_PREFIX = "urn:kbzoo:"
# A relative IRI, as in Turtle's <Oslo>, is such an id too. It needs a base with a path to resolve against.
_BASE = "kbzoo:/base/"
_PLAIN = re.compile(f"{PLAIN_ID_PREFIX}|{_BASE}|kbzoo:")
_NAMESPACES = r"^https?://(schema\.org/|.*/(rdf-schema#|skos/core#|oboInOwl#|foaf/0\.1/))"
_LABELS = ["prefLabel", "label", "name"]  # best first
_ALIASES = ["altLabel", "hiddenLabel", "alternateName", "alias", "hasExactSynonym"]
_DESCRIPTIONS = ["definition", "description", "comment"]
_TYPE = ("http://www.w3.org/1999/02/22-rdf-syntax-ns#type", "rdf:type")
_TERM = r"""(?s)^(?:<(.*)>|["'](.*)["'](?:@([\w-]+)|\^\^\S+)?)$"""
_ESCAPE = re.compile(r"\\(u[\dA-Fa-f]{4}|.)")
IS_FOREIGN = ~pl.col("language").fill_null("").str.contains("(?i)^(en(-|$)|$)")


def read_rdf(path: Path, encoding: str) -> pl.DataFrame:
    """Subject, relation, object and `language`, which is null unless the object is a literal."""
    import pyoxigraph as ox

    stem, suffix = stem_and_format(path)
    blanks: dict[str, str] = {}

    def id_of(term: Any) -> str:
        if isinstance(term, ox.BlankNode):  # the parser names anonymous nodes at random
            return blanks.setdefault(term.value, f"_:{stem}{len(blanks) + 1}")
        prefix = isinstance(term, ox.NamedNode) and _PLAIN.match(term.value)
        return unquote(term.value[prefix.end() :]) if prefix else getattr(term, "value", str(term))

    def row_of(quad: Any) -> tuple[str | None, ...]:
        language = (quad.object.language or "") if isinstance(quad.object, ox.Literal) else None
        return id_of(quad.subject), id_of(quad.predicate), id_of(quad.object), language

    text = "".join(read_lines(path, encoding, sys.maxsize))
    owl = "rdf" if re.match(r"\s*<(\?xml|!|rdf:)", text) else "ttl"
    syntax: Any = ox.RdfFormat.from_extension(owl if suffix == ".owl" else suffix[1:])
    schema = dict.fromkeys(("subject", "relation", "object", "language"), pl.String)
    try:
        rows = pl.DataFrame(
            map(row_of, ox.parse(text, syntax, base_iri=_BASE, lenient=True)), schema, orient="row"
        )
    except SyntaxError as error:
        place = f"{path}, line {error.lineno}" if error.lineno else path
        raise KbzooError(f"{place}: not valid {syntax.name} ({error.msg.split(': ', 1)[-1]})") from error
    return tidy(rows.drop("language")).with_columns(rows["language"]).drop_nulls(list(schema)[:3])


def unwrap_terms(rows: pl.DataFrame, required: Sequence[str]) -> pl.DataFrame:
    """`<iri>` and `"text"@en` as their values. `language` is as in `read_rdf`."""
    first, last = (pl.col(column) for column in (required[0], required[-1]))
    is_quoted = last.str.contains("^[\"']") & ~first.str.contains("^[\"']")
    literal = is_quoted | (first.str.starts_with("<") & ~last.str.contains("^(<|_:)"))
    rows = rows.with_columns(language=pl.when(literal).then(last.str.extract(_TERM, 3).fill_null("en")))
    for column in rows.select(pl.col(pl.String).exclude("language")):
        inner = column.str.extract(_TERM, 1).fill_null(column.str.extract(_TERM, 2))
        if inner.str.contains("\\", literal=True).any():
            inner = inner.map_elements(lambda text: _ESCAPE.sub(_unescaped, text), pl.String)
        rows = rows.with_columns(inner.fill_null(column).alias(column.name))
    return tidy(rows)


def _unescaped(escape: re.Match[str]) -> str:
    return json.loads(f'"{escape[0]}"') if re.fullmatch("[tnr]|u[^dD]...", escape[1]) else escape[1]


def sort_statements(rows: pl.DataFrame, source: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The facts, and the `id`, `field` and `value` of what else is said, with each id's best label first."""
    rows = rows if "language" in rows.columns else rows.with_columns(language=pl.lit(None, pl.String))
    facts = rows.filter(pl.col("language").is_null()).drop("language")
    ranks = {name: rank for rank, name in enumerate(_LABELS + _ALIASES + _DESCRIPTIONS)}
    rank = pl.col("relation").str.replace(_NAMESPACES, "").replace_strict(ranks, default=None)
    literals = rows.filter(pl.col("language").is_not_null(), ~pl.col("false")).with_columns(rank=rank)
    if (others := literals.filter(pl.col("rank").is_null())["relation"]).len():
        commonest = ", ".join(f"{name} ({n:,})" for name, n in others.value_counts(sort=True).head(3).rows())
        logger.warning("%s: passed over %d literals that are not names: %s", source, len(others), commonest)
    is_name = pl.col("rank") < len(_LABELS + _ALIASES)
    field = pl.when(is_name).then(pl.lit("name")).otherwise(pl.lit("description"))
    said = literals.drop_nulls().sort(pl.col("rank") >= len(_LABELS), IS_FOREIGN, "rank", maintain_order=True)
    types = facts.filter(pl.col("relation").is_in(_TYPE), ~pl.col("false"))
    parts = (said.with_columns(field=field), types.with_columns(field=pl.lit("type")))
    return facts, pl.concat(part.select(id="subject", field="field", value="object") for part in parts)
