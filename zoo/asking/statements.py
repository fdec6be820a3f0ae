"""Which relation a dependency path states, and how reliably."""

import numpy as np
import polars as pl

from kbzoo.src.zoo.facts import directed
from kbzoo.src.zoo.path_vocabulary import token_ids
from kbzoo.src.zoo.run import Run

READER_WEIGHT = 4.0  # pairs' worth of weight that the path reader has against a path's own counts
STATED = 0.3  # the strength from which a path counts as stating a relation
RIVAL = 0.6  # of a path's best strength. Below it a relation only goes along, as birthplace with "died in"
FAINT = 0.02  # strengths below this are dropped
_STRENGTHS = {"path": pl.String, "relation": pl.Int32, "strength": pl.Float64}


def uses_text(run: Run) -> bool:
    settings = run.settings
    return bool(run.dataset.summary["text_triples"]) and (settings.text != "none" or settings.text_evidence)


def numbered(triples: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame(triples, dict.fromkeys(("subject", "relation", "object"), pl.Int32), orient="row")


def path_counts(run: Run, among: pl.Series | None = None) -> pl.DataFrame:
    """Each `path` with its `pairs`, and the `facts` among them of a directed `relation`, which may be null."""
    text = numbered(run.dataset.triples("text")).rename({"relation": "row"})
    paths = run.dataset.column("paths", "path")
    if among is not None:
        text = text.filter(paths.is_in(among.implode()).gather(text["row"]))
    facts = numbered(directed(run.given, run.sizes.relations))
    held = text.join(facts, on=["subject", "object"]).group_by("row", "relation").agg(facts=pl.len())
    counts = text.group_by("row").agg(pairs=pl.len()).join(held, on="row", how="left").sort("row", "relation")
    return counts.select(paths.gather(counts["row"]), "pairs", "relation", pl.col("facts").fill_null(0))


def strengths(run: Run, paths: pl.Series) -> pl.DataFrame:
    """For distinct `paths`, seen before or not: the share of their pairs that have each directed `relation`.

    A path's own counts are shrunk towards what the path reader makes of its words.
    """
    read, offset = [pl.DataFrame(schema=_STRENGTHS)], 0
    if run.reader is not None and len(paths):
        for probabilities in run.reader.probabilities(token_ids(paths, run.words)):
            row, relation = np.nonzero(probabilities >= FAINT)
            columns = paths.gather(row + offset), relation, probabilities[row, relation]
            read.append(pl.DataFrame(dict(zip(_STRENGTHS, columns, strict=True))).cast(pl.Schema(_STRENGTHS)))
            offset += len(probabilities)
    counts = path_counts(run, paths)
    both = pl.concat(read).join(
        counts.drop("pairs").drop_nulls(), on=["path", "relation"], how="full", coalesce=True
    )
    both = both.join(counts.select("path", "pairs").unique(), on="path", how="left").fill_null(0)
    strength = (pl.col("facts") + READER_WEIGHT * pl.col("strength")) / (pl.col("pairs") + READER_WEIGHT)
    least = pl.max_horizontal(FAINT, RIVAL * pl.max("strength").over("path"))
    return both.select("path", "relation", strength=strength).filter(pl.col("strength") >= least)


def oriented(rows: pl.DataFrame, relation_count: int) -> pl.DataFrame:
    """Rows with a directed `relation` as facts: where it is an inverse, the two ends and their spans swap."""
    backward = pl.col("relation") >= relation_count
    suffixes = [column.removeprefix("subject") for column in rows.columns if column.startswith("subject")]
    return rows.with_columns(
        pl.col("relation") % relation_count,
        *(
            pl.when(backward).then(other + suffix).otherwise(own + suffix).alias(own + suffix)
            for suffix in suffixes
            for own, other in (("subject", "object"), ("object", "subject"))
        ),
    )
