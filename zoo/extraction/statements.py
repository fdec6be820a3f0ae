"""The table of statements: what each sentence says about each relation between two entities."""

import logging

import polars as pl

from kbzoo.src.ingest.readers.facts import SLOTS
from kbzoo.src.ingest.text.stance import DENIES, HEDGES, STATES

MENTIONS = "mentions"  # the stance of a sentence that has both entities, and is not about the relation
SPANS = ("subject_start", "subject_end", "object_start", "object_end")
STATED = 0.3  # the confidence from which a sentence counts as being about a relation
GAP = " … "
MAX_STATEMENTS = 1_000_000  # from the reader, and as many from paths

STATEMENTS = {
    # `relation` is null for a denial of something that could not be made out.
    **dict.fromkeys(SLOTS, pl.Int32),
    # True if the reader made it, and false if it follows from the dependency path alone.
    "by_reader": pl.Boolean,
    # The reader's probability, or the share of the pairs with such a path that have the relation in the KB.
    "confidence": pl.Float32,
    "link": pl.Float32,  # the product of the linker's confidences in the two mentions
    # False if the relation merely goes along with a likelier one, as a birthplace does with "died in".
    "leads": pl.Boolean,
    "stance": pl.String,
    # Rows of the dataset's tables. A ready-made path has no sentence. If the entities are in two sentences,
    # there is no path, and the spans count the characters of both, with `GAP` between them.
    **dict.fromkeys(("path", "sentence", "later_sentence", *SPANS), pl.Int32),
    "passage": pl.Int32,  # null unless the reader made it from one of the dataset's documents
}


def is_clear(threshold: float = STATED) -> pl.Expr:
    """Whether a statement is clearly about its relation."""
    return pl.col("leads") & (pl.col("confidence") >= threshold)


def surest(statements: pl.LazyFrame) -> pl.DataFrame:
    """All of them, or about `MAX_STATEMENTS`. Most of a long text's are faint, and would take much of the memory."""
    confidence = statements.select("confidence").collect(engine="streaming").to_series()
    if len(confidence) <= MAX_STATEMENTS:
        return statements.collect()
    least = min(confidence.top_k(MAX_STATEMENTS).to_numpy().min(), STATED)
    logging.getLogger("kbzoo").info(
        "The text is long, so statements with a confidence under %.2f are left out", least
    )
    return statements.filter(pl.col("confidence") >= least).collect(engine="streaming")


def swapped(rows: pl.DataFrame, where: pl.Expr) -> pl.DataFrame:
    """`rows` with the subject and the object, and their spans, exchanged `where` that is true."""
    return rows.with_columns(
        pl.when(where).then(other + suffix).otherwise(own + suffix).alias(own + suffix)
        for suffix in ("", "_start", "_end")
        for own, other in (("subject", "object"), ("object", "subject"))
    )


def kinds(statements: pl.DataFrame, facts: pl.DataFrame) -> pl.Series:
    """For each of `facts`: "stated", else "denied", else "hedged", or null if no sentence is about it.

    A denial that could not be made out counts against every relation between its two entities.
    """
    clear = statements.filter(is_clear()).group_by(SLOTS)
    stances = clear.agg(
        (pl.col("stance") == stance).any().alias(stance) for stance in (STATES, DENIES, HEDGES)
    )
    vague = statements.filter(pl.col("relation").is_null()).select("subject", "object", vague=True).unique()
    joined = facts.select(SLOTS).join(stances, on=SLOTS, how="left", maintain_order="left")
    joined = joined.join(vague, on=["subject", "object"], how="left", maintain_order="left")
    kind = pl.coalesce(
        pl.when(STATES).then(pl.lit("stated")),
        pl.when(pl.col(DENIES) | pl.col("vague")).then(pl.lit("denied")),
        pl.when(HEDGES).then(pl.lit("hedged")),
    )
    return joined.select(kind=kind).to_series()
