"""What a training step costs: python -m benchmarks.steps DATA

DATA holds the corpus folders fb15k-237 and wn18rr. The steps that are compared take turns, so that a busy
moment of the machine slows them alike.
"""

import dataclasses
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np
import polars as pl

from benchmarks.generated import generated_facts, generated_text
from benchmarks.measure import DATA, facts_only, show
from kbzoo.src.ingest.dataset import Dataset
from kbzoo.src.zoo.runtime import import_tensorflow

import_tensorflow()

import tensorflow as tf  # noqa: E402

from kbzoo.src.zoo.extraction.text import Text  # noqa: E402
from kbzoo.src.zoo.graph import Graph, as_frame  # noqa: E402
from kbzoo.src.zoo.models.registry import SCORERS  # noqa: E402
from kbzoo.src.zoo.training.data import TrainingData  # noqa: E402
from kbzoo.src.zoo.training.devices import Devices  # noqa: E402
from kbzoo.src.zoo.training.embeddings import EmbeddingFit  # noqa: E402
from kbzoo.src.zoo.training.presets import choose_settings  # noqa: E402

TURNS, CALLS = 9, 10
SQUARE = 2048


class Step:
    def __init__(self, data: TrainingData, **overrides: Any) -> None:
        self.fit = EmbeddingFit(data, choose_settings(data, overrides), Devices("cpu"))
        self.fit.trainer.make_train_function()
        self.batches = iter(self.fit.batches.dataset())

    def __call__(self) -> None:
        self.fit.trainer.train_function(self.batches)

    @property
    def operations(self) -> float:
        """In the products of queries with negatives and with relations: one forward and two backward."""
        settings, batches = self.fit.settings, self.fit.batches
        columns = batches.sampler.count + bool(settings.relation_weight) * self.fit.model.relations.rows
        return 3 * 2 * batches.size * columns * settings.dimension


def seconds(*calls: Callable[[], object]) -> np.ndarray:
    """The median time of each."""

    def turn(call: Callable[[], object]) -> float:
        call()
        started = time.perf_counter()
        for _ in range(CALLS):
            call()
        return (time.perf_counter() - started) / CALLS

    return np.median([[turn(call) for call in calls] for _ in range(TURNS)], axis=0)


def share_of_peak(corpus: str, data: TrainingData, **overrides: Any) -> tuple[str, ...]:
    step, square = Step(data, **overrides), tf.random.normal([SQUARE, SQUARE])
    ours, product = seconds(step, lambda: tf.matmul(square, square))
    rate, peak = step.operations / ours / 1e9, 2 * SQUARE**3 / product / 1e9
    kind = "bfloat16" if step.fit.settings.mixed_precision else "float32"
    return corpus, kind, f"{1e3 * ours:.1f} ms", f"{rate:.0f}", f"{peak:.0f}", f"{rate / peak:.0%}"


def compared(what: str, first: Step, second: Step) -> tuple[str, ...]:
    plain, other = 1e3 * seconds(first, second)
    return what, f"{plain:.1f} ms", f"{other:.1f} ms", f"{other / plain:.2f}×"


def ready_made(triples: np.ndarray, paths: pl.Series, entities: int) -> Text:
    return Text(paths, as_frame(triples).with_columns(stance=pl.lit("states"), confidence=1.0), entities)


def generated(entities: int) -> TrainingData:
    facts = generated_facts(2_000_000, entities)
    no_text = ready_made(facts[:0], pl.Series(dtype=pl.String), entities)
    return TrainingData(Graph(facts, entities, int(facts[:, 1].max()) + 1), facts[:0], no_text)


@click.command(help=__doc__)
@DATA
def main(data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        graphs = {
            name: TrainingData.of(Dataset(facts_only(data / name, Path(folder))))
            for name in ("fb15k-237", "wn18rr")
        }
    cases = [(name, graph, own) for name, graph in graphs.items() for own in ({}, {"mixed_precision": False})]
    show(
        ("default step", "products in", "time", "GFLOP/s", "float32 peak", "share"),
        (share_of_peak(name, graph, **own) for name, graph, own in cases),
    )

    facts = graphs["fb15k-237"]
    text, paths = generated_text(facts.graph.facts, len(facts.graph), len(facts.graph) // 2)
    worded = dataclasses.replace(facts, text=ready_made(text, paths, facts.graph.entity_count))
    same = {"dimension": 128, "answers": 1, "negatives": 1024, "batch_size": 1024, "self_negative": False}
    rows = [
        compared("without text, and with `conv`", Step(facts), Step(worded, text="conv")),
        compared(
            "15,000 entities, and 1,000,000", Step(generated(15_000), **same), Step(generated(10**6), **same)
        ),
    ]
    show(("step", "first", "second", "ratio"), rows)

    steps = {name: Step(facts, model=name, dimension=128, contexts="uniform") for name in SCORERS}
    show(
        ("model", *steps),
        [("step at 128 floats", *(f"{1e3 * time:.1f} ms" for time in seconds(*steps.values())))],
    )


if __name__ == "__main__":
    main()
