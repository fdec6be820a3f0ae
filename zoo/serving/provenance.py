"""The files beside a version that say where its answers come from. TF Serving does not read them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from kbzoo.src.ingest import storage
from kbzoo.src.ingest.dataset import SPLITS
from kbzoo.src.zoo.run import FOLD_RANKS, Run
from kbzoo.src.zoo.serving.servable import EXTRAS

KIND, VERSION = "export", 1


def write_provenance(run: Run, version: Path, options: Mapping[str, Any]) -> None:
    """Write the version's entities, facts and sentences. Call it last: its manifest lists all the extra files."""
    folder = version / EXTRAS
    run.entities.select("id", "name").write_parquet(folder / "entities.parquet")
    named_facts(run).sink_parquet(folder / "facts.parquet", compression="lz4", statistics=False)
    run.fold_ranks.write_parquet(folder / FOLD_RANKS)
    _sentences(run).sink_parquet(folder / "sentences.parquet")
    record = {"name": run.name, "run": str(run.folder), "settings": run.record["settings"], **options}
    storage.write_manifest(folder, KIND, VERSION, {**record, "partial": run.partial})


def read_provenance(version: Path) -> tuple[pl.Series, pl.DataFrame, pl.DataFrame | None]:
    """A version's entity ids in its own order, its facts as `named_facts` gives them, and any `fold_ranks`."""
    folder = version / EXTRAS
    storage.read_manifest(folder, KIND, VERSION)
    entities, facts = (pl.read_parquet(folder / f"{t}.parquet", glob=False) for t in ("entities", "facts"))
    ranks = folder / FOLD_RANKS
    return entities["id"], facts, pl.read_parquet(ranks, glob=False) if ranks.exists() else None


def named_facts(run: Run) -> pl.LazyFrame:
    """The ids of each given fact's `subject`, `relation` and `object`, and its `split`."""
    entities, relations = run.entities["id"], run.relations["id"]
    facts = pl.concat([run.dataset.scan(split).with_columns(split=pl.lit(split)) for split in SPLITS])
    return facts.with_columns(_at(entities, "subject"), _at(relations, "relation"), _at(entities, "object"))


def _at(values: pl.Series, column: str) -> pl.Expr:
    """`values` at the row numbers in `column`, a batch at a time."""
    return pl.col(column).map_batches(values.gather, pl.String, is_elementwise=True)


def _sentences(run: Run) -> pl.LazyFrame:
    """A row for each pair of entities in each sentence; none if the run did not use the text."""
    read, ids = run.dataset.scan("occurrences").filter(confidence=1), run.all_entities["id"]
    if run.statements is None:
        read = read.clear()
    sentences = run.dataset.scan("sentences").with_row_index("sentence").cast({"sentence": pl.Int32})
    path = _at(run.dataset.column("paths", "path"), "relation").alias("path")
    return read.join(sentences, on="sentence", maintain_order="left").select(
        _at(ids, "subject"), _at(ids, "object"), path, "document", "number", "text", "^.*_(start|end)$"
    )
