"""What every TFDS builder here shares: one example format, and no look-ups in TFDS's cloud bucket."""

import abc
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl
import tensorflow_datasets as tfds

from kbzoo.src.ingest.readers.facts import SLOTS

Examples = Iterator[tuple[int, dict[str, Any]]]

# TFDS's usual names, where they differ from kbzoo's.
_SPLIT_NAMES = {"valid": "validation", "valid_negatives": "validation_negatives"}


class _LocalInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """The bucket holds none of these datasets, and asking it stalls a machine that is offline."""


class TripleBuilder(tfds.core.GeneratorBasedBuilder):
    """Examples are `subject`, `relation` and `object` ids, and a `count` that is 1 for a fact."""

    VERSION = tfds.core.Version("1.0.0")

    @abc.abstractmethod
    def _credit(self) -> dict[str, str]:
        """The `description`, `citation` and so on of `tfds.core.DatasetInfo`."""

    @abc.abstractmethod
    def _tables(self, dl_manager: tfds.download.DownloadManager) -> Mapping[str, pl.DataFrame]:
        """Each part's rows: the three ids as text, and `count` for text triples."""

    def download_and_prepare(
        self, *, download_config: tfds.download.DownloadConfig | None = None, **options: Any
    ) -> None:
        config = (download_config or tfds.download.DownloadConfig()).replace(try_download_gcs=False)
        super().download_and_prepare(download_config=config, **options)

    def _info(self) -> tfds.core.DatasetInfo:
        features = {**{column: tfds.features.Text() for column in SLOTS}, "count": np.int64}
        return _LocalInfo(builder=self, features=tfds.features.FeaturesDict(features), **self._credit())

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Examples]:
        return {
            _SPLIT_NAMES.get(part, part): self._generate_examples(table)
            for part, table in self._tables(dl_manager).items()
            if table.height  # TFDS refuses an empty split
        }

    def _generate_examples(self, table: pl.DataFrame) -> Examples:
        for number, row in enumerate(table.iter_rows(named=True)):
            yield number, {"count": 1, **row}
