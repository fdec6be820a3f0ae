"""TFDS builders for the published benchmarks."""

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


class _BenchmarkBuilder(TripleBuilder, skip_registration=True):  # type: ignore[call-arg]
    """`archive` is a copy of the release to read instead of downloading it."""

    benchmark_name: str  # its key in `BENCHMARKS`, which may depend on the `config`

    def __init__(self, *, archive: str | Path | None = None, **options: Any) -> None:
        self._archive = archive
        super().__init__(**options)

    def _benchmark(self) -> Benchmark:
        return BENCHMARKS[self.benchmark_name.format(config=self.builder_config)]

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
            files = collect_parts(self._benchmark(), Path(folder), dl_manager.download, self._archive)
            return self._read(files)

    def _read(self, files: dict[str, Path]) -> dict[str, pl.DataFrame]:
        return {stem: read_facts(path) for stem, path in files.items()}


class Fb15k237(_BenchmarkBuilder):
    """FB15k-237. The textual mentions take minutes to write, so they have a config of their own."""

    name = "fb15k237"
    benchmark_name = "fb15k-237"
    BUILDER_CONFIGS = (
        tfds.core.BuilderConfig(name="facts", description="The facts alone."),
        tfds.core.BuilderConfig(name="text", description="The facts, and textual mentions as split `text`."),
    )

    def _read(self, files: dict[str, Path]) -> dict[str, pl.DataFrame]:
        mentions = files.pop("text_emnlp")
        tables = super()._read(files)
        if self.builder_config.name == "text":
            tables["text"] = pl.concat(read_paths(mentions)).rename({"path": "relation"})
        return tables


class Wn18rr(_BenchmarkBuilder):
    """WN18RR."""

    name = "wn18rr"
    benchmark_name = "wn18rr"


class Codex(_BenchmarkBuilder):
    """CoDEx, with one config per size."""

    name = "codex"
    benchmark_name = "codex-{config.name}"
    BUILDER_CONFIGS = tuple(
        tfds.core.BuilderConfig(name=size, description=f"CoDEx-{size.upper()}.") for size in "sml"
    )


def register_tfds() -> list[str]:
    """Make the benchmarks known to `tfds.load`, and return their names there."""
    # TFDS registers a builder when its class is defined, which importing this module has done.
    return [builder.name for builder in _BenchmarkBuilder.__subclasses__()]
