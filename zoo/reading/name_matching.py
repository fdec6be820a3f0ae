"""Guessed facts for relations that have few or none: pairs whose path means what the relation's name does."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from kbzoo.src.ingest.path_syntax import TOKEN_PATTERN
from kbzoo.src.ingest.text.stance import STATES
from kbzoo.src.zoo.reading.encoder import TextEncoder
from kbzoo.src.zoo.reading.instances import ENDS, Chunk
from kbzoo.src.zoo.reading.text_tables import TextTables

MAX_PHRASES, MAX_WORDS = 1500, 3
MAX_GUESSES = 40  # for each relation
LEAST, MARGIN = 0.5, 0.12  # the least similarity, and how far below a relation's best one it may be
# A name such as "place of birth" says what its object is.
_KINDS = {"DATE": "date", "GPE": "place", "LOC": "place", "NORP": "nationality"}


def guess_facts(
    text: TextTables,
    chunks: list[Chunk],
    relation_names: Sequence[Sequence[str]],
    encoder: TextEncoder,
) -> np.ndarray:
    """`[n, 3]` facts, found without any of the KB's. The earlier mention is the subject.

    Args:
        text: gives the paths.
        chunks: its instances.
        relation_names: each relation's name and aliases.
        encoder: compares meanings.
    """
    rows = pl.concat(
        chunk.instances.select(
            *ENDS,
            "path",
            "stance",
            chunk.end("object", "type"),
            gap=chunk.end("object", "place") - chunk.end("subject", "place"),
            trust=chunk.trust(text),
        ).filter(pl.col("stance") == STATES)
        for chunk in chunks
    )
    words = text.paths.gather(rows["path"]).str.replace_all(TOKEN_PATTERN, " ").str.extract_all(r"\S+")
    words = words.list.eval(pl.element().filter(~pl.element().str.starts_with("[")))
    rows = rows.with_columns(words=words.list.join(" "), length=words.list.len()).filter(
        pl.col("length") <= MAX_WORDS
    )
    kind = pl.col("type").replace_strict(_KINDS, default="", return_dtype=pl.String)
    rows = rows.with_columns(phrase=(pl.col("words") + " " + kind).str.strip_chars()).filter(
        pl.col("phrase") != ""
    )
    phrases = (
        rows["phrase"].value_counts().sort("count", "phrase", descending=True)["phrase"].head(MAX_PHRASES)
    )
    names = [(row, _spaced(name)) for row, spellings in enumerate(relation_names) for name in spellings]
    if phrases.is_empty() or not names:
        return np.zeros((0, 3), np.int32)
    relations, texts = zip(*names, strict=True)
    similarities = encoder.embed(phrases.to_list()) @ encoder.embed(texts).T
    matches = pl.DataFrame(
        {
            "phrase": phrases,
            "relation": np.array(relations)[similarities.argmax(axis=1)],
            "similarity": similarities.max(axis=1),
        }
    )
    similarity = pl.col("similarity")
    matches = matches.filter(similarity >= LEAST, similarity >= similarity.max().over("relation") - MARGIN)
    return (
        rows.join(matches, on="phrase")
        .sort(-pl.col("trust"), "length", "gap", -similarity, "subject", "object", "relation")
        .unique(["subject", "relation", "object"], keep="first", maintain_order=True)
        .filter(pl.int_range(pl.len()).over("relation") < MAX_GUESSES)
        .select("subject", "relation", "object")
        .to_numpy()
    )


def _spaced(name: str) -> str:
    """`bornIn` and `born_in` as "born in"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
