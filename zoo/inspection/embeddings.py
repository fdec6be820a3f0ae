"""Entity vectors: as a table, for TensorBoard's projector, and an entity's neighbours."""

from pathlib import Path

import numpy as np
import polars as pl

from kbzoo.src.ingest import storage
from kbzoo.src.zoo.queries.names import Names
from kbzoo.src.zoo.run import Run, RunLike, open_run
from kbzoo.src.zoo.settings import check_top

_PROJECTOR_CONFIG = """embeddings {
  tensor_name: "entities"
  tensor_path: "vectors.tsv"
  metadata_path: "metadata.tsv"
}
"""


def entity_vectors(run: Run) -> np.ndarray:
    return np.asarray(run.model.entities.all(), np.float32)


def unit_length(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)


def embeddings(
    run: RunLike = None, *, out: str | Path | None = None, projector: str | Path | None = None
) -> pl.DataFrame:
    """Each entity's `id`, `name` and `vector`.

    Args:
        out: a new Parquet file to write them to.
        projector: a new folder to write them to, for `tensorboard --logdir`.
    """
    run = open_run(run)
    for target in filter(None, (out, projector)):
        storage.check_replaceable(Path(target))
    table = run.entities.select("id", "name", vector=pl.Series(entity_vectors(run)))
    if out:
        with storage.staged_file(Path(out)) as file:
            table.write_parquet(file)
    if projector:
        with storage.staged(Path(projector)) as stage:
            _write_projector(table, stage)
    return table


def _write_projector(table: pl.DataFrame, folder: Path) -> None:
    pl.DataFrame(table["vector"].to_numpy(), orient="row").write_csv(
        folder / "vectors.tsv", separator="\t", include_header=False
    )
    labels = table.select(pl.col("name", "id").str.replace_all(r"\s+", " "))
    labels.write_csv(folder / "metadata.tsv", separator="\t", quote_style="never")
    (folder / "projector_config.pbtxt").write_text(_PROJECTOR_CONFIG, encoding="utf-8")


def neighbours(run: RunLike = None, *, entity: str, top: int = 10) -> pl.DataFrame:
    """The `id`, `name` and cosine `similarity` of the entities whose vectors are nearest to an entity's."""
    check_top(top)
    run = open_run(run)
    row, vectors = Names(run.entities, "entity").row(entity), unit_length(entity_vectors(run))
    others = run.entities.select("id", "name", similarity=vectors @ vectors[row])
    return others.filter(pl.int_range(pl.len()) != row).sort(-pl.col("similarity"), "id").head(top)
