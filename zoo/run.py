"""The on-disk format of a run, and its only reader and writer. TensorFlow is imported only when needed."""

import dataclasses
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import polars as pl

from kbzoo.src.ingest import storage
from kbzoo.src.ingest.dataset import SPLITS, Dataset
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.settings import Settings, Sizes

if TYPE_CHECKING:
    from kbzoo.src.zoo.evidence.reader import PathReader
    from kbzoo.src.zoo.models.model import KnowledgeModel
    from kbzoo.src.zoo.predictor import Predictor

VERSION = 1
RUNS = Path("runs")
DATASET = "dataset"
_ARRAYS = ("observed", "term", "calibration")


class Run:
    """A trained model with all that its commands need. `record` is its manifest."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.record = storage.read_manifest(self.folder, "run", VERSION)
        self.settings, self.sizes = Settings(**self.record["settings"]), Sizes(**self.record["sizes"])
        self.name: str = self.record["name"]

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    @cached_property
    def dataset(self) -> Dataset:
        """The run's own copy, whose `train` is exactly what the embeddings were trained on."""
        return Dataset(self.folder / DATASET)

    @cached_property
    def entities(self) -> pl.DataFrame:
        return self.dataset.scan("entities").drop("description", "types").collect()

    @cached_property
    def relations(self) -> pl.DataFrame:
        return self.dataset.table("relations")

    @cached_property
    def given(self) -> np.ndarray:
        """Every fact that the user gave, held out or not."""
        return np.concatenate([self.dataset.triples(split) for split in SPLITS])

    @cached_property
    def words(self) -> pl.Series:
        """The vocabulary of the path encoder and the path reader."""
        return pl.read_parquet(self.folder / "words.parquet", glob=False)["word"]

    @property
    def why_no_metrics(self) -> str:
        return str(self.dataset.summary.get("unsplit_reason") or "none were held out")

    @cached_property
    def model(self) -> "KnowledgeModel":
        from kbzoo.src.zoo.models.build import build_model

        model = build_model(self.settings, self.sizes)
        model.load_weights(self.folder / "model.weights.h5")
        return model

    @cached_property
    def reader(self) -> "PathReader | None":
        from kbzoo.src.zoo.evidence.reader import PathReader

        if "reader.weights.h5" not in self.record["files"]:
            return None
        reader = PathReader(len(self.words), self.sizes.relations)
        reader.load_weights(self.folder / "reader.weights.h5")
        return reader

    @cached_property
    def predictor(self) -> "Predictor":
        from kbzoo.src.zoo.predictor import assemble

        arrays = (dict(np.load(self.folder / f"{name}.npz", allow_pickle=False)) for name in _ARRAYS)
        return assemble(self.model, self.dataset.triples("train"), *arrays)


RunLike: TypeAlias = Run | str | Path | None


def open_run(run: RunLike = None) -> Run:
    """The run in a folder; the newest below it, as for `runs/dataset-complex`; or the newest of all."""
    if isinstance(run, Run):
        return run
    folder = RUNS if run is None else Path(run)
    if not (folder / storage.MANIFEST).exists():
        below = [*folder.glob(f"[!.]*/{storage.MANIFEST}"), *folder.glob(f"[!.]*/[!.]*/{storage.MANIFEST}")]
        if below := [manifest for manifest in below if storage.kind_of(manifest.parent) == "run"]:
            return Run(max(below, key=lambda manifest: manifest.stat().st_mtime_ns).parent)
        if run is None:
            raise KbzooError(f"there is no run under {RUNS}/: train one with `kbzoo fit`, or name its folder")
    return Run(folder)


def write_run(
    folder: Path,
    predictor: "Predictor",
    reader: "PathReader | None",
    words: pl.Series,
    settings: Settings,
    sizes: Sizes,
    record: Mapping[str, Any],
) -> None:
    """Finish `folder`, which already holds its dataset."""
    predictor.model.save_weights(folder / "model.weights.h5")
    if reader is not None:
        reader.save_weights(folder / "reader.weights.h5")
    words.rename("word").to_frame().write_parquet(folder / "words.parquet")
    for name in _ARRAYS:
        np.savez(folder / f"{name}.npz", **getattr(predictor, name))
    described = {"settings": dataclasses.asdict(settings), "sizes": dataclasses.asdict(sizes)}
    storage.write_manifest(folder, "run", VERSION, {**record, **described})
