"""The on-disk format of a run, and its only reader and writer. TensorFlow is imported only when needed."""

import dataclasses
import logging
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from kbzoo.src.ingest import storage
from kbzoo.src.ingest.dataset import SPLITS, Dataset
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.migrations.sizes import sizes_of_format_1
from kbzoo.src.zoo.settings import Settings, Sizes

if TYPE_CHECKING:
    from kbzoo.src.zoo.extraction.extractor import RelationExtractor
    from kbzoo.src.zoo.graph import Graph
    from kbzoo.src.zoo.models.model import KnowledgeModel
    from kbzoo.src.zoo.ranking.pipeline import Pipeline

log = logging.getLogger("kbzoo")
VERSION = 2
RUNS = Path("runs")
DATASET = "dataset"
FOLD_RANKS = "fold_ranks.parquet"
_WEIGHTS, _STATEMENTS, _PATH_READER = "weights", "statements.parquet", "path_reader.weights.h5"


class Run:
    """A trained model with all that its commands need. `record` is its manifest.

    A `partial` run holds the best embeddings of an interrupted fit, and nothing that is fitted after them.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.record = storage.read_manifest(self.folder, "run", VERSION)
        try:
            self.settings = Settings(**self.record["settings"])
            sizes = self.record["sizes"]
            self.sizes = sizes_of_format_1(sizes) if self.record["version"] == 1 else Sizes(**sizes)
            self.name: str = self.record["name"]
        except (KeyError, TypeError) as error:
            raise self._edited(error) from error
        self.partial = bool(self.record.get("partial"))
        if self.partial:
            log.warning("%s is a partial run: its fit was interrupted. `fit --resume` finishes it", folder)

    def _edited(self, error: Exception) -> KbzooError:
        cause = f"{type(error).__name__}: {error}".partition("\n")[0]
        return KbzooError(
            f"the run {self.folder} is damaged: its {storage.MANIFEST} does not describe it ({cause}). "
            "Undo any edit to that file, or fit again"
        )

    def __repr__(self) -> str:
        shown = {
            "model": self.settings.model,
            "dimension": self.settings.dimension,
            "text": self.settings.text,
            "entities": self.sizes.entities,
            "relations": self.sizes.relations,
            **({"partial": True} if self.partial else {}),
        }
        return f"Run({str(self.folder)!r}, {', '.join(f'{key}={value!r}' for key, value in shown.items())})"

    @cached_property
    def dataset(self) -> Dataset:
        """The run's own copy, whose `train` is exactly what the embeddings were trained on."""
        return Dataset(self.folder / DATASET)

    @cached_property
    def entities(self) -> pl.DataFrame:
        return self.dataset.scan("entities").drop("description", "types").collect()

    @cached_property
    def all_entities(self) -> pl.DataFrame:
        """`entities`, and then the names and values that only the text knows."""
        return pl.concat([self.entities, self.dataset.table("new_entities").select(self.entities.columns)])

    @cached_property
    def relations(self) -> pl.DataFrame:
        return self.dataset.table("relations")

    @cached_property
    def graph(self) -> Graph:
        """The training facts."""
        from kbzoo.src.zoo.graph import Graph

        return Graph(self.dataset.triples("train"), self.sizes.entities, self.sizes.relations)

    @cached_property
    def given(self) -> Graph:
        """Every fact that the user gave, held out or not."""
        return self.graph.with_facts(
            np.concatenate([self.graph.facts, *map(self.dataset.triples, SPLITS[1:])])
        )

    @cached_property
    def words(self) -> pl.Series:
        """The vocabulary of the path encoder and the path reader."""
        return pl.read_parquet(self.folder / "words.parquet", glob=False)["word"]

    @property
    def why_no_metrics(self) -> str:
        return str(self.dataset.summary.get("unsplit_reason") or "none were held out")

    @cached_property
    def model(self) -> KnowledgeModel:
        from kbzoo.src.zoo.arrays import load_weights
        from kbzoo.src.zoo.migrations.weights import load_format_1
        from kbzoo.src.zoo.models.build import build_model

        try:
            model = build_model(self.settings, self.sizes)
            if self.record["version"] == 1:
                load_format_1(model, self.folder / "model.weights.h5")
            else:
                load_weights(self.folder / _WEIGHTS, model)
        except (ValueError, TypeError, AttributeError) as error:
            raise self._edited(error) from error
        return model

    @cached_property
    def _fitted(self) -> Path:
        """The folder with all that was fitted after the embeddings."""
        if self.record["version"] == VERSION:
            return self.folder
        from kbzoo.src.zoo.training.migration import migrated

        return migrated(self)

    @cached_property
    def pipeline(self) -> Pipeline:
        from kbzoo.src.zoo.ranking.pipeline import Pipeline

        return Pipeline.load(
            self._fitted / "pipeline", self.model, self.graph, *held_out_and_false(self.dataset, self.graph)
        )

    @property
    def statements(self) -> pl.LazyFrame | None:
        """What the run's own documents say, or None if it uses no text."""
        file = self._fitted / _STATEMENTS
        return pl.scan_parquet(file, glob=False) if file.exists() else None

    @property
    def fold_ranks(self) -> pl.DataFrame:
        """The ids of the training facts that were hidden in a fold, and the `reciprocal_rank` that each then got."""
        return pl.read_parquet(self._fitted / FOLD_RANKS, glob=False)

    @cached_property
    def extractor(self) -> RelationExtractor | None:
        from kbzoo.src.zoo.extraction.extractor import RelationExtractor
        from kbzoo.src.zoo.extraction.path_reader import PathReader
        from kbzoo.src.zoo.extraction.text import Text

        if self.statements is None:
            return None
        path_reader = None
        if (self._fitted / _PATH_READER).exists():
            path_reader = PathReader(len(self.words), self.sizes.relations)
            path_reader.load_weights(self._fitted / _PATH_READER)
        reader = None
        if self.settings.encoder != "none":
            from kbzoo.src.zoo.reading.reader import Reader

            reader = Reader.load(self._fitted)
        return RelationExtractor(
            Text.of(self.dataset, self.words), self.graph, path_reader, self.words, reader=reader
        )


type RunLike = Run | str | Path | None


def is_partial(folder: Path) -> bool:
    return bool((storage.peek_manifest(folder) or {}).get("partial"))


def open_run(run: RunLike = None) -> Run:
    """Open a run.

    Args:
        run: a run's folder, or a folder of runs such as `runs/dataset-complex`, by default `runs`. Of several
            runs, the newest finished one is opened.
    """
    if isinstance(run, Run):
        return run
    folder = RUNS if run is None else Path(run)
    if not (folder / storage.MANIFEST).exists():
        below = [*folder.glob(f"[!.]*/{storage.MANIFEST}"), *folder.glob(f"[!.]*/[!.]*/{storage.MANIFEST}")]
        below.sort(key=lambda manifest: -manifest.stat().st_mtime_ns)
        runs = [manifest.parent for manifest in below if storage.kind_of(manifest.parent) == "run"]
        if finished := next((found for found in runs if not is_partial(found)), None):
            return Run(finished)
        if runs:
            raise KbzooError(
                f"there is no finished run under {folder}/: go on with `kbzoo fit --resume`, "
                f"or name the partial run {runs[0]}"
            )
        if run is None:
            raise KbzooError(f"there is no run under {RUNS}/: train one with `kbzoo fit`, or name its folder")
    return Run(folder)


def held_out_and_false(dataset: Dataset, graph: Graph) -> tuple[Graph, Graph]:
    """The facts that are never proposed besides the training facts: the user's other true ones, and false ones."""
    held_out = np.concatenate([dataset.triples(part) for part in ("valid", "test")])
    false = np.concatenate(
        [dataset.triples(part) for part in ("rejected", "valid_negatives", "test_negatives")]
    )
    return graph.with_facts(held_out), graph.with_facts(false)


def entity_types(dataset: Dataset, graph: Graph) -> pl.Series:
    """For each entity and then each new one: the user's first type, or else NER's, or else an empty string.

    A type tells a new entity from one that poses as new, so all are empty unless the KB is a full catalogue.
    """
    from kbzoo.src.zoo.graph import MIN_UNLISTED

    types = pl.concat(
        [dataset.column("entities", "types").list.first(), dataset.column("new_entities", "type")]
    )
    return (types.clear(len(types)) if graph.unlisted_share > MIN_UNLISTED else types).fill_null("")


def write_pipeline(
    folder: Path,
    pipeline: Pipeline,
    extractor: RelationExtractor | None,
    statements: pl.DataFrame | None,
    fold_ranks: pl.DataFrame,
) -> None:
    pipeline.save(folder / "pipeline")
    fold_ranks.write_parquet(folder / FOLD_RANKS)
    if statements is not None:
        statements.write_parquet(folder / _STATEMENTS)
    if extractor and extractor.path_reader is not None:
        extractor.path_reader.save_weights(folder / _PATH_READER)
    if extractor and extractor.reader is not None:
        extractor.reader.save(folder)


def write_run(
    folder: Path,
    model: KnowledgeModel,
    words: pl.Series,
    settings: Settings,
    sizes: Sizes,
    record: Mapping[str, Any],
) -> None:
    """Finish `folder`, which already holds its dataset and its pipeline."""
    from kbzoo.src.zoo.arrays import save_weights

    save_weights(folder / _WEIGHTS, model)
    words.rename("word").to_frame().write_parquet(folder / "words.parquet")
    described = {"settings": dataclasses.asdict(settings), "sizes": dataclasses.asdict(sizes)}
    storage.write_manifest(folder, "run", VERSION, {**record, **described})
