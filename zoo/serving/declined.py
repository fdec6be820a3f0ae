"""The outcome of an export that was asked to publish no worse a model, and did not publish."""

from typing import NamedTuple

from kbzoo.src.ingest.errors import KbzooError


class Comparison(NamedTuple):
    facts: int
    mrr: float
    published_mrr: float
    interval: tuple[float, float]  # the 95% interval of `mrr` − `published_mrr`, paired by fact


class Declined(KbzooError):
    """`comparison` is None if the run could not be compared with the published version."""

    def __init__(self, message: str, comparison: Comparison | None = None) -> None:
        super().__init__(message)
        self.comparison = comparison
