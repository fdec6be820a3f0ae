import gc
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import kbzoo

ROOT = Path(__file__).parent.parent
# No test downloads an encoder, or finds one on this machine. So a default fit reads paths alone, which is quick.
os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(ROOT / "tests" / "no-such-folder")}
# Each core has a worker of its own, and the tests' tensors are too small to gain from more threads.
os.environ |= dict.fromkeys(("TF_NUM_INTEROP_THREADS", "TF_NUM_INTRAOP_THREADS", "OMP_NUM_THREADS"), "1")
# oneDNN's rewriting of each graph makes these small tests a sixth slower. Set this to 1 to test kbzoo's default.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
gc.set_threshold(50_000)  # as the command does, since tracing makes many small objects and little garbage


@pytest.fixture(scope="session")
def example_dataset(tmp_path_factory):
    return kbzoo.ingest(ROOT / "corpus", out=tmp_path_factory.mktemp("example") / "dataset")


@pytest.fixture(scope="session")
def example_run(example_dataset, tmp_path_factory):
    """The default model, with text, evidence and probabilities."""
    return kbzoo.fit(example_dataset, out=tmp_path_factory.mktemp("example") / "run", export=False, epochs=15)


@pytest.fixture(scope="session")
def make_dataset(tmp_path_factory):
    """Builds a dataset from lists of rows, given by the stems of a corpus folder."""

    def make(**files):
        corpus = tmp_path_factory.mktemp("corpus")
        for stem, rows in files.items():
            (corpus / f"{stem}.tsv").write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
        return kbzoo.ingest(corpus, out=tmp_path_factory.mktemp("made") / "dataset")

    return make


@pytest.fixture(scope="session")
def clubs():
    """Shuffled facts with a pattern to learn: people in one club share a city, a sport and their friends."""
    rng = np.random.default_rng(0)
    facts = set()
    for person in range(120):
        club = person % 10
        facts |= {(f"p{person}", relation, f"{relation}{club}") for relation in ("club", "city", "sport")}
        facts |= {(f"p{person}", "knows", f"p{10 * other + club}") for other in rng.choice(12, 3)}
    return pl.DataFrame(sorted(facts), orient="row").sample(fraction=1, shuffle=True, seed=0).rows()


@pytest.fixture(scope="session")
def clubs_dataset(make_dataset, clubs):
    return make_dataset(train=clubs[120:], valid=clubs[:60], test=clubs[60:120])


@pytest.fixture(scope="session")
def make_data():
    """Builds `TrainingData` from arrays of facts and of text triples, which have one path."""
    kbzoo.fit  # noqa: B018  starts TensorFlow as a fit would
    from kbzoo.src.zoo.extraction.text import Text
    from kbzoo.src.zoo.graph import Graph, as_frame
    from kbzoo.src.zoo.training.data import TrainingData

    def make(facts, entity_count, relation_count, text=None):
        occurrences = as_frame(facts[:0] if text is None else text).with_columns(
            stance=pl.lit("states"), confidence=1.0
        )
        text = Text(pl.Series(["[XXX]:<appos>:[YYY]"]), occurrences, entity_count)
        return TrainingData(Graph(facts, entity_count, relation_count), facts[:0], text)

    return make
