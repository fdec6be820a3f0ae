"""The curator's job: python -m benchmarks.jobs JOB...

A job is a folder with a `corpus` that has most of the true facts, and `withheld.tsv`, which has the others. Each method
lists 20,000 facts, and is judged by where the withheld ones come.
"""

import tempfile
from pathlib import Path

import click
import numpy as np
import polars as pl

import kbzoo
from benchmarks.measure import cli, show
from benchmarks.word_baseline import word_baseline
from kbzoo.src.ingest.names import fold
from kbzoo.src.ingest.readers.facts import SLOTS, read_facts

TOP = 20_000
METHODS = {
    "words": None,
    "paths": ("--encoder=none", "--set=graph_evidence=false"),
    "+ encoder": ("--set=graph_evidence=false",),
    "+ graph": (),
}


def spelt(ids: pl.Series) -> pl.Expr:
    """A fact as one string, in which an entity beyond `ids` counts as the withheld one that is spelt like it."""
    ends = [
        pl.when(pl.col(end).is_in(ids.implode())).then(end).otherwise(fold(pl.col(end))) for end in SLOTS[::2]
    ]
    return pl.concat_str(*ends, "relation", separator="\t")


def figures(found: pl.DataFrame, withheld: pl.DataFrame, ids: pl.Series) -> list[str]:
    """Average precision, the best F1, F1 at probability 0.5, and precision from 0.9 up."""
    fact = spelt(ids)
    wanted = withheld.select(fact).to_series().implode()
    hits = found.select(fact.is_in(wanted) & fact.is_first_distinct()).to_series().to_numpy()
    right, places = hits.cumsum(), np.arange(1, len(hits) + 1)
    kept, sure = (hits[found["probability"].to_numpy() >= least] for least in (0.5, 0.9))
    values = (
        (right / places)[hits].sum() / len(withheld),
        (2 * right / (places + len(withheld))).max(),
        2 * kept.sum() / (len(kept) + len(withheld)),
    )
    return [*(f"{value:.3f}" for value in values), f"{sure.mean():.2f} of {len(sure)}" if len(sure) else ""]


def _probabilities(listed: Path) -> pl.Series:
    with listed.open(encoding="utf-8") as file:
        quote = '"' if file.read(1) == '"' else None
    return pl.read_csv(listed, separator="\t", quote_char=quote, columns=["probability"]).to_series()


def measured(job: Path, methods: tuple[str, ...], folder: Path) -> list[list[str]]:
    ingest = cli(folder, "ingest", job / "corpus")
    dataset = kbzoo.Dataset(folder / "dataset")
    withheld, ids = read_facts(job / "withheld.tsv"), dataset.column("entities", "id")
    rows = []
    for method in methods:
        if (options := METHODS[method]) is None:
            rows.append([job.name, method, *figures(word_baseline(dataset).head(TOP), withheld, ids), "", ""])
            continue
        listed = folder / f"{method.strip('+ ')}.tsv"
        costs = (
            ingest,
            cli(folder, "fit", "--all-facts", *options),
            cli(folder, "discover", f"--top={TOP}", "--out", listed),
        )
        found = read_facts(listed).with_columns(_probabilities(listed))
        seconds, gigabytes = sum(cost.seconds for cost in costs), max(cost.gigabytes for cost in costs)
        rows.append(
            [job.name, method, *figures(found, withheld, ids), f"{seconds:.0f} s", f"{gigabytes:.1f} GB"]
        )
    return rows


@click.command(help=__doc__)
@click.argument(
    "jobs", nargs=-1, required=True, type=click.Path(exists=True, resolve_path=True, path_type=Path)
)
@click.option("--method", "methods", multiple=True, type=click.Choice(list(METHODS)), default=list(METHODS))
@click.option(
    "--keep", type=click.Path(resolve_path=True, path_type=Path), help="A new folder for runs and lists."
)
def main(jobs: tuple[Path, ...], methods: tuple[str, ...], keep: Path | None) -> None:
    header = "job", "method", "AP", "best F1", "F1 at 0.5", "right from 0.9 up", "time", "memory"
    for job in jobs:
        with tempfile.TemporaryDirectory() as scratch:
            folder = (keep or Path(scratch)) / job.name
            folder.mkdir(parents=True)
            show(header, measured(job, methods, folder))


if __name__ == "__main__":
    main()
