"""Applying a curator's verdicts and merges to what was read. The files themselves are never changed."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl

from kbzoo.src.ingest.inputs import Inputs
from kbzoo.src.ingest.parts import TRUE_ROLES
from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.ingest.vocabulary import sorted_ids, with_names

if TYPE_CHECKING:
    from kbzoo.src.ingest.text.stage import ParsedText

logger = logging.getLogger("kbzoo")
_ENDS = ("subject", "object")
_NO_FACTS = pl.DataFrame(schema=dict.fromkeys(SLOTS, pl.String))


def merges(pairs: Sequence[tuple[str, str]]) -> dict[str, str]:
    """The id that each merged id ends up as, if each pair's second is merged into its first."""
    into: dict[str, str] = {}

    def last(id: str) -> str:
        while id in into:
            id = into[id]
        return id

    for first, second in pairs:
        if last(first) != last(second):
            into[last(second)] = last(first)
    return {id: last(id) for id in into}


def merge(inputs: Inputs) -> dict[str, str]:
    """Replace the merged ids in `inputs`, and return what became of each. Their ids and names become aliases."""
    if not inputs.same:
        return {}
    names = inputs.values_of("name", "names", "labels")
    ends = (rows[end] for rows in (*inputs.facts.values(), inputs.verdicts) for end in _ENDS)
    known = {*sorted_ids([*ends, *(rows["id"] for rows in inputs.attributes.values())])}
    if unknown := [pair for pair in inputs.same if not known & {*pair}]:
        logger.warning(
            "Passed over %d pairs to merge whose ids the KB lacks, such as %s", len(unknown), unknown[0]
        )
    if halves := [(first, second) for first, second in inputs.same if (first in known) != (second in known)]:
        first, second = halves[0]
        effect = f"{second} is only an alias of {first}" if first in known else f"{second} is renamed {first}"
        logger.warning(
            "%d pairs to merge have one id that the KB lacks, so check their spelling: %s",
            len(halves),
            effect,
        )
    into = merges([pair for pair in inputs.same if known & {*pair}])
    if not into:
        return into
    logger.info("Merged %s ids into others", f"{len(into):,}")

    involved = with_names(pl.Series("id", [*dict.fromkeys(into.values()), *into]), names)
    called = involved.select("id", field=pl.lit("name"), value=pl.concat_list("name", "aliases")).explode(
        "value"
    )
    former = pl.DataFrame({"id": list(into), "field": "name", "value": list(into)})
    inputs.attributes["names"] = pl.concat([called, former, inputs.attributes.get("names", former.clear())])
    for role in inputs.attributes.keys() - {"relation_names"}:
        inputs.attributes[role] = inputs.attributes[role].with_columns(pl.col("id").replace(into))
    renamed = pl.col(_ENDS).replace(into)
    inputs.facts = {role: rows.with_columns(renamed) for role, rows in inputs.facts.items()}
    inputs.verdicts = inputs.verdicts.with_columns(renamed)
    inputs.wrong_links = inputs.wrong_links.with_columns(pl.col("entity").replace(into))
    if inputs.paths is not None:
        inputs.paths = inputs.paths.with_columns(renamed)
    return into


def apply_verdicts(inputs: Inputs) -> None:
    """Add the accepted facts to train, and move the rejected ones out of the KB. A fact's last verdict counts."""
    verdicts = inputs.verdicts.unique(SLOTS, keep="last", maintain_order=True)
    if verdicts.is_empty():
        return
    accepted, rejected = (verdicts.filter(false=false).select(SLOTS) for false in (False, True))
    facts, removed = inputs.facts, 0
    for role in facts.keys() & set(TRUE_ROLES):
        accepted = accepted.join(facts[role], SLOTS, "anti", maintain_order="left")
        kept = facts[role].join(rejected, SLOTS, "anti", maintain_order="left")
        removed, facts[role] = removed + len(facts[role]) - len(kept), kept
    for role, rows in (("train", accepted), ("rejected", rejected)):
        if len(rows):
            facts[role] = pl.concat([facts.get(role, _NO_FACTS), rows])
    logger.info(
        f"The decisions add {len(accepted):,} facts and reject {len(rejected):,}, {removed:,} of them from the KB"
    )


def without_links(read: ParsedText, wrong: pl.DataFrame) -> ParsedText:
    """Drop each `mention` of an `entity` in a `document` that was reported as wrong, with its paths."""
    if wrong.is_empty():
        return read
    sentences = read.sentences.with_row_index("sentence").cast({"sentence": pl.Int32})
    words = pl.col("text").str.slice("start", pl.col("end") - pl.col("start"))
    found = read.mentions.join(
        sentences.join(wrong.lazy().select("document").unique(), "document"), "sentence"
    )
    found = found.with_columns(mention=words).join(wrong.lazy(), wrong.columns, "semi")
    spans = found.select("sentence", "start", "entity").collect().lazy()
    occurrences = read.occurrences
    for end in _ENDS:
        own = spans.rename({"start": f"{end}_start", "entity": end})
        occurrences = occurrences.join(own, ["sentence", f"{end}_start", end], "anti", maintain_order="left")
    mentions = read.mentions.join(spans, ["sentence", "start", "entity"], "anti", maintain_order="left")
    return replace(read, mentions=mentions, occurrences=occurrences)
