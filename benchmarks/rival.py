"""Running a peer against the clock, and judging its tables as kbzoo judges its own."""

import json
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click
import numpy as np
import tensorflow as tf

from benchmarks.measure import ROOT
from benchmarks.peers.referee import MARK
from kbzoo.src.ingest.dataset import SPLITS, Dataset
from kbzoo.src.zoo.evaluation.ranks import Ranker
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.models.complex import ComplEx
from kbzoo.src.zoo.models.model import KnowledgeModel


def validation_mrr(model: KnowledgeModel, dataset: Dataset) -> float:
    """On all validation facts, both sides, filtered against all splits."""
    facts = np.concatenate([dataset.triples(split) for split in SPLITS])
    known = Graph(facts, model.entity_count, model.relation_count)
    return float(
        np.mean(1 / Ranker(model.score, known)(known.with_facts(dataset.triples("valid")).queries()))
    )


class Rival:
    """One peer's process. Its clock starts with the process, and stands still while its tables are judged."""

    def __init__(self, process: subprocess.Popen[str], folder: Path, dataset: Dataset) -> None:
        self.process, self.folder, self.dataset = process, folder, dataset
        self.started, self.out_of_time = time.monotonic(), False

    def _hear(self, patience: float) -> str | None:
        """The peer's next message, or None if it took too long and was stopped."""

        def give_up() -> None:
            self.out_of_time = True
            self.stop()

        assert self.process.stdout
        (timer := threading.Timer(patience, give_up)).start()
        message = next((line[len(MARK) :] for line in self.process.stdout if line.startswith(MARK)), None)
        timer.cancel()
        if message is None and not self.out_of_time:
            raise click.ClickException((self.folder / "log").read_text()[-3000:])
        return message

    def epochs(self, limit: float) -> Iterator[tuple[float, float]]:
        """(seconds, validation MRR) after each epoch that ends within `limit` seconds."""
        seconds = 0.0
        while self._hear(limit - seconds):
            seconds += time.monotonic() - self.started
            self._hear(limit)
            yield seconds, self._validation_mrr()
            self.started = time.monotonic()
            print("go on", file=self.process.stdin, flush=True)

    def evaluation_seconds(self, limit: float) -> float | None:
        """What the peer's own filtered evaluation of the test facts takes, which ends its process."""
        print("evaluate", file=self.process.stdin, flush=True)
        return float(seconds) if (seconds := self._hear(limit)) else None

    def _validation_mrr(self) -> float:
        with np.load(self.folder / "tables.npz") as tables:
            entities, relations = tables["entities"], tables["relations"]
        model = KnowledgeModel(ComplEx(entities.shape[1]), len(entities), len(relations) // 2, scale=0)
        model.set_weights([entities, relations])
        return validation_mrr(model, self.dataset)

    def stop(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)


@contextmanager
def rival(name: str, python: Path, dataset: Dataset, settings: Mapping[str, Any]) -> Iterator[Rival]:
    """Start `benchmarks.peers.NAME` under the peer's own `python`."""
    tf.constant(0)  # TensorFlow starts up before the peer does
    # The peer must not inherit what importing kbzoo sets.
    env = {key: value for key, value in os.environ.items() if key != "XLA_FLAGS"} | {"PYTHONPATH": str(ROOT)}
    with tempfile.TemporaryDirectory() as temporary, Path(temporary, "log").open("w") as log:
        folder = Path(temporary)
        for split in SPLITS:
            np.save(folder / f"{split}.npy", dataset.triples(split).astype(np.int64))
        sizes = [len(dataset.table(table)) for table in ("entities", "relations")]
        (folder / "sizes.json").write_text(json.dumps(sizes))

        def command(job: str) -> list[str]:
            return [str(python), "-m", f"benchmarks.peers.{name}", job, temporary, json.dumps(settings)]

        subprocess.run(command("prepare"), cwd=folder, env=env, check=True, stdout=log)
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
        with subprocess.Popen(
            command("fit"), cwd=folder, env=env, text=True, start_new_session=True, **pipes
        ) as process:
            peer = Rival(process, folder, dataset)
            try:
                yield peer
            finally:
                peer.stop()
