"""Time and peak memory of each command on large inputs: python -m benchmarks.scale LOAD DATA

DATA holds the corpus folders fb15k-237 and codex-s, and the job jobs/knowledgenet. LOAD is one of:

\b
graph      10 million generated facts over a million entities
budgets    `fit --time` on FB15k-237's facts and on that graph
paths      FB15k-237 with 4 million generated text triples, of 2.7 million paths
text       100 MB of documents, as copies of KnowledgeNet's with other names. The KB has a tenth of the copies
hubs       a million generated facts, and the same with half of them pointing at ten entities
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import polars as pl

from benchmarks.copies import write_copies
from benchmarks.generated import generated_facts, generated_text
from benchmarks.measure import DATA, Cost, cli, facts_only, python, show
from kbzoo.src.ingest.dataset import Dataset
from kbzoo.src.ingest.text.pipeline import find_pipeline

Rows = Iterator[tuple[str, Cost]]


def write(file: Path, *columns: pl.Series) -> None:
    pl.DataFrame({str(i): c for i, c in enumerate(columns)}).write_csv(
        file, separator="\t", include_header=False
    )


def write_facts(file: Path, facts: np.ndarray) -> None:
    write(
        file, *(prefix + pl.Series(ids).cast(pl.String) for prefix, ids in zip("ere", facts.T, strict=True))
    )


def imports() -> tuple[str, Cost]:
    """What any command that uses a model spends before it starts."""
    program = "import kbzoo; from kbzoo.src.zoo import runtime; runtime.owns_process = True; kbzoo.fit"
    return "the imports alone", python("-c", program)


def commands(folder: Path, subject: str, relation: str) -> Rows:
    yield imports()
    yield "`fit`, with export and evaluation", cli(folder, "fit")
    cost = cli(folder, "evaluate")
    click.echo(cost.output, err=True)
    yield "`evaluate`", cost
    yield "`export`", cli(folder, "export")
    yield "`predict`", cli(folder, "predict", "--subject", subject, "--relation", relation)


def graph(data: Path, folder: Path) -> Rows:
    write_facts(folder / "kb.tsv", generated_facts(10**7, 10**6))
    yield "`ingest`", cli(folder, "ingest", "--kb", "kb.tsv")
    yield from commands(folder, "e5", "r1")


def budgets(data: Path, folder: Path) -> Rows:
    yield imports()
    dataset = facts_only(data / "fb15k-237", folder)
    for seconds in (15, 30):
        yield f"FB15k-237, `--time {seconds}`", cli(folder, "fit", dataset, f"--time={seconds}")
    write_facts(folder / "kb.tsv", generated_facts(10**7, 10**6))
    cli(folder, "ingest", "--kb", "kb.tsv")
    yield "a million entities, `--time 60`", cli(folder, "fit", "--time=60")


def paths(data: Path, folder: Path) -> Rows:
    dataset = Dataset(facts_only(data / "fb15k-237", folder))
    text, names = generated_text(dataset.triples("train"), 4_000_000, 2_700_000)
    ids = dataset.column("entities", "id")
    write(folder / "paths.tsv", ids.gather(text[:, 0]), names.gather(text[:, 1]), ids.gather(text[:, 2]))
    del text, names
    splits = (
        f"--{o}={next((data / 'fb15k-237').glob(f'{s}.*'))}"
        for o, s in (("kb", "train"), ("valid",) * 2, ("test",) * 2)
    )
    yield "`ingest`", cli(folder, "ingest", *splits, "--paths=paths.tsv")
    yield from commands(folder, ids[0], dataset.column("relations", "id")[0])


def text(data: Path, folder: Path) -> Rows:
    write_copies(data / "jobs/knowledgenet/corpus", folder / "corpus", 100)
    cache = {"KBZOO_CACHE": str(folder / "cache")}
    yield "`ingest`", cli(folder, "ingest", "corpus", f"--pipeline={find_pipeline(None).folder}", **cache)
    sentences = Dataset(folder / "dataset").column("sentences", "text")
    click.echo(
        f"{sentences.unique().str.len_bytes().to_numpy().sum() / 1e6:.0f} MB of distinct sentences", err=True
    )
    yield "`fit --all-facts`", cli(folder, "fit", "--all-facts", **cache)
    yield "`discover`", cli(folder, "discover", **cache)


def hubs(data: Path, folder: Path) -> Rows:
    facts = generated_facts(10**6, 10**5)
    for label in ("as generated", "with ten hubs"):
        write_facts(folder / "kb.tsv", facts)
        cli(folder, "ingest", "--kb", "kb.tsv")
        yield (
            f"`fit --epochs 1`, {label}",
            cli(folder, "fit", "--epochs=1", "--set=dimension=32", "--no-export"),
        )
        facts[::2, 2] = np.arange(len(facts) // 2) % 10


LOADS = {load.__name__: load for load in (graph, budgets, paths, text, hubs)}


@click.command(help=__doc__)
@click.argument("load", type=click.Choice(list(LOADS)))
@DATA
def main(load: str, data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        rows = LOADS[load](data, Path(folder))
        show(
            (load, "time", "peak memory"),
            ((what, f"{c.seconds:.1f} s", f"{c.gigabytes:.1f} GB") for what, c in rows),
        )


if __name__ == "__main__":
    main()
