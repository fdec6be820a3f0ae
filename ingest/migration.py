"""The tables of a dataset in format 1, as format 2 has them. Nothing is written."""

from collections.abc import Callable

import polars as pl

from kbzoo.src.ingest.text.stance import ANY_CUE, STATES, stance

_SPANS = ("subject_start", "subject_end", "object_start", "object_end")
_SURE = pl.lit(1, pl.Float32).alias("confidence")


def from_format_1(table: str, stored: Callable[[str], pl.LazyFrame]) -> pl.LazyFrame:
    """The format 2 `table`, made from the tables that `stored` scans.

    Format 1 kept only the sentences and mentions on a path. Each document becomes one passage.
    """
    if table == "entities":
        return stored(table).with_columns(types=pl.lit([], pl.List(pl.String)))
    if table not in ("passages", "sentences", "mentions", "occurrences"):
        return stored(table)
    sentences = stored("sentences").with_columns(passage=pl.col("document").rle_id().cast(pl.Int32))
    if table == "sentences":
        return sentences
    occurrences = stored("occurrences")
    if table == "mentions":
        ends = (
            occurrences.select("sentence", start=f"{end}_start", end=f"{end}_end", entity=end)
            for end in ("subject", "object")
        )
        named = pl.concat(ends).filter(pl.col("start") >= 0).unique().sort(pl.all())
        return named.with_columns(pl.lit(None, pl.String).alias("type"), _SURE)
    sentences = sentences.with_row_index("sentence").cast({"sentence": pl.Int32})
    if table == "passages":
        # A subject that its sentence does not name is the entity that the document is about.
        about = occurrences.filter(pl.col("subject_start") < 0).select("sentence", "subject")
        grouped = sentences.join(about, on="sentence", how="left").group_by("passage")
        passages = grouped.agg(pl.col("document").first(), entity=pl.col("subject").min()).sort("passage")
        return passages.drop("passage").with_columns(page=pl.lit(None, pl.Int32))
    cued = sentences.filter(pl.col("text").str.contains(ANY_CUE.pattern)).select("sentence", "text")
    paths = stored("paths").with_row_index("relation").cast({"relation": pl.Int32})
    read = occurrences.join(cued, on="sentence").join(paths, on="relation").collect()
    found = pl.Series(
        [stance(*row) for row in read.select("text", "path", *_SPANS).iter_rows()], dtype=pl.String
    )
    keys = ["sentence", "relation", *_SPANS]
    judged = read.select(keys).with_columns(stance=found).unique().lazy()
    joined = occurrences.join(judged, on=keys, how="left", maintain_order="left")
    return joined.with_columns(pl.col("stance").fill_null(STATES), _SURE)
