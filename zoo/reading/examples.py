"""The instances that the heads learn from, labelled by the KB's facts between their entities."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from kbzoo.src.ingest.text.stance import STATES
from kbzoo.src.ingest.text_tables import pair_key
from kbzoo.src.zoo.graph import pair_keys
from kbzoo.src.zoo.reading.coverage import with_coverage
from kbzoo.src.zoo.reading.instances import ENDS, LOW_TRUST, Chunk
from kbzoo.src.zoo.reading.text_tables import TextTables

FOLDS = 4
MAX_LABELLED, MAX_UNLABELLED = 40_000, 70_000  # instances
MAX_CHARACTERS = 6e6  # of the passages that examples are drawn from
MAX_BAG = 6  # instances of one pair
TRUE, FALSE = 1, -1


def fold_of(text: TextTables, pairs: pl.DataFrame) -> np.ndarray:
    """The head that scores each `subject` and `object`, and so never learns from them."""
    return (FOLDS * text.pair_hashes(pairs["subject"].to_numpy(), pairs["object"].to_numpy())).astype(int)


@dataclass(frozen=True)
class LabelledInstances:
    """A sample of the instances, in the order of their chunks.

    Attributes:
        table: the `chunk` and the `row` there; `subject`, `object`, `passage`, `pair` and `fold`; and
            `is_sampled`, which is false for a row that is here only for a guess.
        labels: `[examples, 2 * relations]`, in the order of the head's logits: `TRUE`, `FALSE`, or 0 for unknown.
        guesses: likewise, for the facts that were guessed from the relations' names.
    """

    table: pl.DataFrame
    labels: sparse.csr_array
    guesses: sparse.csr_array

    def by_chunk(self, chunks: list[Chunk]) -> list[Chunk]:
        """The chunks that have examples, with only those instances."""
        parts = self.table.partition_by("chunk")
        return [chunks[part["chunk"][0]].only(part["row"].to_numpy()) for part in parts]


def sample_passages(text: TextTables, facts: np.ndarray, seed: int) -> TextTables:
    """`text`, or a sample of a long one. Passages with a path for one of the `facts` get half of it, if they can."""
    passage = text.sentences["passage"].to_numpy()
    sizes = np.bincount(passage, text.sentences["text"].str.len_chars().to_numpy())
    if sizes.sum() <= MAX_CHARACTERS:
        return text
    known = text.occurrences.filter(pair_key().is_in(pair_keys(facts).implode()))
    teaches = np.bincount(passage[known["sentence"].to_numpy()], minlength=len(sizes)) > 0
    teaching = sizes[teaches].sum()
    kept = min(teaching, max(MAX_CHARACTERS / 2, MAX_CHARACTERS * teaching / sizes.sum()))
    chances = np.where(
        teaches, kept / max(teaching, 1), (MAX_CHARACTERS - kept) / max(sizes[~teaches].sum(), 1)
    )
    is_drawn = np.random.default_rng(seed).random(len(sizes)) < chances
    return text.of_sentences(pl.Series(np.flatnonzero(is_drawn[passage])))


def sample_examples(
    text: TextTables,
    chunks: list[Chunk],
    facts: np.ndarray,
    false_facts: np.ndarray,
    guesses: np.ndarray,
    relations: int,
) -> LabelledInstances:
    """Sample whole pairs by their hash, and unlabelled ones in proportion to what the KB's silence says.

    Sentences that the rules find denied or hedged teach nothing.

    Args:
        text: gives the pairs' hashes.
        chunks: the instances.
        facts: `[n, 3]` subjects, relations and objects that are true.
        false_facts: those that are known to be false.
        guesses: facts that stand in for those of a relation with few.
        relations: how many there are.
    """
    table = pl.concat(
        chunk.instances.with_row_index("row")
        .with_columns(weight=chunk.trust(text), has_path=pl.col("path").is_not_null(), chunk=number)
        .filter(pl.col("stance").fill_null(STATES) == STATES)
        .select("chunk", "row", *ENDS, "passage", "pair", "weight", "has_path")
        for number, chunk in enumerate(chunks)
    )
    table = (
        table.sort("weight", "has_path", descending=True, maintain_order=True)
        .filter(pl.int_range(pl.len()).over("pair") < MAX_BAG)
        .sort("chunk", "row")
        .with_columns(pl.col("weight").max().over("pair") / pl.col("weight").max())
    )
    cells = pl.concat([_cells(false_facts, relations, FALSE), _cells(facts, relations, TRUE)])
    cells = cells.unique(["subject", "object", "column"], keep="first")
    guessed = _cells(guesses, relations, TRUE)
    is_labelled, is_guessed = (np.diff(_labels(table, x, relations).indptr) > 0 for x in (cells, guessed))
    weights = table["weight"].to_numpy() * np.where(_is_uncovered(table, is_labelled), LOW_TRUST, 1)
    chances = np.where(
        is_labelled,
        MAX_LABELLED / max(is_labelled.sum(), 1),
        weights * min(MAX_UNLABELLED / max(weights.sum(), 1), 1),
    )
    draws = text.pair_hashes(table["subject"].to_numpy(), table["object"].to_numpy()) * FOLDS % 1
    table = table.with_columns(fold=fold_of(text, table), is_sampled=draws < chances)
    table = table.filter((draws < chances) | is_guessed)
    return LabelledInstances(table, _labels(table, cells, relations), _labels(table, guessed, relations))


def _is_uncovered(table: pl.DataFrame, is_labelled: np.ndarray) -> np.ndarray:
    """Whether each instance is in a passage that the KB probably does not cover, judging by its sure pairs."""
    pairs = table.with_columns(known=is_labelled).filter(weight=1).unique(["passage", "pair"], keep="first")
    pairs = with_coverage(pairs.with_columns(is_alone=pl.len().over("pair") == 1), ["has_path"])
    return table["passage"].is_in(pairs.filter(pl.col("uncovered") > 0.5)["passage"].implode()).to_numpy()


def _cells(facts: np.ndarray, relations: int, label: int) -> pl.DataFrame:
    """Each fact's column among the labels, for an instance in either order."""
    subject, relation, object = facts.reshape(-1, 3).astype(np.int32).T
    both = {
        "subject": (subject, object),
        "object": (object, subject),
        "column": (relation, relation + relations),
    }
    cells = pl.DataFrame({name: np.concatenate(parts) for name, parts in both.items()})
    return cells.with_columns(label=pl.lit(label, pl.Int8))


def _labels(table: pl.DataFrame, cells: pl.DataFrame, relations: int) -> sparse.csr_array:
    found = table.select("subject", "object").with_row_index().join(cells, on=["subject", "object"])
    index, column, label = (found[name].to_numpy() for name in ("index", "column", "label"))
    return sparse.csr_array((label, (index, column)), shape=(len(table), 2 * relations))
