"""Time and peak memory of each command on a generated graph: python -m benchmarks.scale [FIT OPTIONS]"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import polars as pl

CLI = Path(__file__).resolve().parent.parent / "cli.py"
RELATIONS, COMMUNITY = 100, 1000


def generated_facts(count: int, entities: int) -> pl.DataFrame:
    """Power-law relations and objects. Half the objects are global hubs, half near their subject."""
    rng = np.random.default_rng(0)

    def skewed(size: int) -> np.ndarray:
        return (size ** rng.random(count)).astype(np.int64) - 1

    subject, relation = (entities * rng.random(count) ** 1.5).astype(np.int64), skewed(RELATIONS + 1)
    near = subject // COMMUNITY * COMMUNITY + (skewed(COMMUNITY) + 37 * relation) % COMMUNITY
    object = np.where(relation % 2, near, (skewed(entities) + 7919 * relation) % entities)
    facts = pl.DataFrame({"e": subject, "r": relation, "o": object})
    return facts.select(pl.format("e{}", "e"), pl.format("r{}", "r"), pl.format("e{}", "o"))


def measure(folder: str, *arguments: str) -> None:
    started = time.monotonic()
    process = subprocess.Popen([sys.executable, CLI, *arguments], cwd=folder, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"{arguments[0]} failed")
    click.echo(
        f"| `{arguments[0]}` | {time.monotonic() - started:.0f} s | {usage.ru_maxrss / 2**20:.1f} GB |"
    )


@click.command(help=__doc__, context_settings={"ignore_unknown_options": True})
@click.option("--facts", default=10_000_000, show_default=True)
@click.option("--entities", default=1_000_000, show_default=True)
@click.argument("fit_options", nargs=-1)
def main(facts: int, entities: int, fit_options: tuple[str, ...]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        generated_facts(facts, entities).write_csv(
            Path(folder, "kb.tsv"), separator="\t", include_header=False
        )
        click.echo("| command | time | peak memory |\n|---|---|---|")
        measure(folder, "ingest", "--kb", "kb.tsv")
        measure(folder, "fit", *fit_options)
        measure(folder, "predict", "--subject", "e5", "--relation", "r1")


if __name__ == "__main__":
    main()
