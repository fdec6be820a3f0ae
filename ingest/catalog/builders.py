"""TFDS builders for the published benchmarks."""

import abc
import tempfile
from pathlib import Path
from typing import Any

import polars as pl
import tensorflow_datasets as tfds

from kbzoo.src.ingest.catalog.benchmarks import BENCHMARKS, Benchmark
from kbzoo.src.ingest.catalog.release import collect_parts
from kbzoo.src.ingest.catalog.triple_builder import TripleBuilder
from kbzoo.src.ingest.readers.facts import read_facts
from kbzoo.src.ingest.readers.paths import read_paths


class _BenchmarkBuilder(TripleBuilder):
    """`archive` is a copy of the release to read instead of downloading it."""

    def __init__(self, *, archive: str | Path | None = None, **options: Any) -> None:
        self._archive = None if archive is None else Path(archive)
        super().__init__(**options)

    @abc.abstractmethod
    def _benchmark(self) -> Benchmark: ...

    def _credit(self) -> dict[str, str]:
        benchmark = self._benchmark()
        return {
            "description": benchmark.description,
            "homepage": benchmark.url,
            "citation": benchmark.citation,
            "license": benchmark.licence,
        }

    def _tables(self, dl_manager: tfds.download.DownloadManager) -> dict[str, pl.DataFrame]:
        with tempfile.TemporaryDirectory() as folder:
            files = collect_parts(
                self._benchmark(),
                Path(folder),
                fetch=lambda url: Path(dl_manager.download(url)),
                archive=self._archive,
            )
            return self._read(files)

    def _read(self, files: dict[str, Path]) -> dict[str, pl.DataFrame]:
        return {stem: read_facts(path) for stem, path in files.items()}


class Fb15k237(_BenchmarkBuilder):
    """FB15k-237. The textual mentions take minutes to write, so they have a config of their own."""

    name = "fb15k237"
    BUILDER_CONFIGS = (
        tfds.core.BuilderConfig(name="facts", description="The facts alone."),
        tfds.core.BuilderConfig(name="text", description="The facts, and textual mentions as split `text`."),
    )

    def _benchmark(self) -> Benchmark:
        return BENCHMARKS["fb15k-237"]

    def _read(self, files: dict[str, Path]) -> dict[str, pl.DataFrame]:
        mentions = files.pop("text_emnlp")
        tables = super()._read(files)
        if self.builder_config.name == "text":
            tables["text"] = pl.concat(read_paths(mentions)).rename({"path": "relation"})
        return tables


class Wn18rr(_BenchmarkBuilder):
    """WN18RR."""

    name = "wn18rr"

    def _benchmark(self) -> Benchmark:
        return BENCHMARKS["wn18rr"]


class Codex(_BenchmarkBuilder):
    """CoDEx, with one config per size."""

    name = "codex"
    BUILDER_CONFIGS = tuple(
        tfds.core.BuilderConfig(name=size, description=f"CoDEx-{size.upper()}.") for size in "sml"
    )

    def _benchmark(self) -> Benchmark:
        return BENCHMARKS[f"codex-{self.builder_config.name}"]


def register_tfds() -> list[str]:
    """Make the benchmarks known to `tfds.load`, and return their names there."""
    # TFDS registers a builder when its class is defined, which importing this module has done.
    return [builder.name for builder in _BenchmarkBuilder.__subclasses__()]
