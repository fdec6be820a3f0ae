"""Time kbzoo and its peers to the same accuracy, in turn: python -m benchmarks.race DATA --peer NAME PYTHON ...

DATA holds the corpus folders fb15k-237 and wn18rr. NAME is biggraph, libkge, pykeen or ampligraph, and PYTHON is
the interpreter of an environment that has it. Name the likeliest winner first: a peer is stopped once it
can no longer be the fastest. docs/speed.md has the method.
"""

import math
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path

import click
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

import kbzoo
from benchmarks.measure import DATA, cli, facts_only, python, show
from kbzoo.src.ingest.dataset import Dataset, write_tables
from kbzoo.src.zoo.runtime import import_tensorflow

TARGETS = {"fb15k-237": (0.31, 0.33), "wn18rr": (0.44,)}
BUDGETS = (3.5, 3.75, 4, 4.25, 4.5, 5, 5.5, 6, 6.5, 7, 8, 9, 10, 12, 15, 20, 30, 60)
PEERS = tomllib.loads((Path(__file__).parent / "peers/settings.toml").read_text())
_EVALUATE = """
import sys, time, kbzoo
evaluate, started = kbzoo.evaluate, time.perf_counter()
evaluate(sys.argv[1])
print(time.perf_counter() - started)
"""
_RANK = """
import sys, time, kbzoo
kbzoo.evaluate
from kbzoo.src.zoo.evaluation.ranks import Ranker
started, run = time.perf_counter(), kbzoo.open_run(sys.argv[1])
ranker = Ranker(run.model.score, run.given)
(1 / ranker(run.given.with_facts(run.dataset.triples("test")).queries())).mean()
print(time.perf_counter() - started)
"""
Curve = list[tuple[float, float]]  # seconds, validation MRR


def until(points: Iterator[tuple[float, float]], target: float, label: str) -> Curve:
    curve = []
    for seconds, mrr in points:
        click.echo(f"{label}: {seconds:.1f} s, {mrr:.4f}", err=True)
        curve.append((seconds, mrr))
        if mrr >= target:
            break
    return curve


def our_points(dataset: Dataset) -> Iterator[tuple[float, float]]:
    """One whole `fit` for each budget. It gets no test facts, since no peer evaluates them on the clock."""
    from benchmarks.rival import validation_mrr

    with tempfile.TemporaryDirectory() as temporary:
        folder, summary = Path(temporary), dataset.summary
        (folder / "dataset").mkdir()
        tables = {name: dataset.table(name) for name in ("entities", "relations", "train", "valid")}
        write_tables(folder / "dataset", tables, summary | {"triples": summary["triples"] | {"test": 0}})
        for budget in BUDGETS:
            cost = cli(folder, "fit", "--no-evidence", "--no-export", f"--time={budget}")
            yield cost.seconds, validation_mrr(kbzoo.open_run(folder / "runs").model, dataset)


def reached(curves: list[Curve], target: float) -> float:
    return min((seconds for curve in curves for seconds, mrr in curve if mrr >= target), default=math.inf)


def race(dataset: Dataset, pythons: dict[str, Path], limit: float) -> dict[str, list[Curve]]:
    """Each runner's curves, one for each of its settings. Prints the times to the targets."""
    from benchmarks.rival import rival

    corpus, limits = dataset.folder.name, {}
    top = TARGETS[corpus][-1]
    curves = {"kbzoo": [until(our_points(dataset), top, "kbzoo")]}
    for name, interpreter in pythons.items():
        curves[name] = []
        for settings in PEERS[name][corpus]:
            with rival(name, interpreter, dataset, PEERS[name]["always"] | settings) as peer:
                curves[name].append(until(peer.epochs(limit), top, name))
            limits[name], limit = limit, min(limit, reached(curves[name], top))

    def row(target: float) -> list[str]:
        ours, *theirs = times = [reached(runs, target) for runs in curves.values()]
        bounds = [BUDGETS[-1], *limits.values()]
        cells = [
            f"{t:.1f} s" if t < math.inf else f"over {bound:.0f} s"
            for t, bound in zip(times, bounds, strict=True)
        ]
        fastest = min(*theirs, math.inf)
        return [
            f"{target}",
            *cells,
            f"{fastest / ours:.1f}×" if fastest < math.inf else f"over {limit / ours:.0f}×",
        ]

    show((f"{corpus}, to validation MRR", *curves, "ratio"), map(row, TARGETS[corpus]))
    return curves


def race_evaluation(dataset: Dataset, pythons: dict[str, Path], limit: float) -> None:
    from benchmarks.rival import rival

    folder, times = dataset.folder.parent, {}
    options = ("--no-evidence", "--no-export", "--epochs=1", "--set=dimension=256", "--out=run")
    cli(folder, "fit", dataset.folder, *options)
    programs = {"filtered ranking": _RANK, "the same; ours also classifies": _EVALUATE}
    ours = {what: float(python("-c", program, folder / "run").output) for what, program in programs.items()}
    for name, interpreter in pythons.items():
        with rival(name, interpreter, dataset, PEERS[name]["always"] | PEERS[name]["evaluation"]) as peer:
            next(peer.epochs(3600))
            seconds = peer.evaluation_seconds(limit)
        times[name], limit = (
            f"{seconds:.1f} s" if seconds else f"over {limit:.0f} s",
            min(limit, seconds or limit),
        )
    show(
        (dataset.folder.name, "kbzoo", *times, "ratio"),
        ((what, f"{time:.1f} s", *times.values(), f"{limit / time:.1f}×") for what, time in ours.items()),
    )


def plot(races: dict[str, dict[str, list[Curve]]], file: Path) -> None:
    figure = Figure((9, 3.4), layout="constrained")
    for axes, (corpus, runners) in zip(figure.subplots(1, len(races)), races.items(), strict=True):
        for colour, (name, curves) in enumerate(runners.items()):
            for number, curve in enumerate(filter(None, curves)):
                axes.plot(*zip(*curve, strict=True), f"C{colour}.-", label=None if number else name)
        for target in TARGETS[corpus]:
            axes.axhline(target, color="grey", linestyle=":", linewidth=1)
        axes.set(title=corpus, xscale="log", xlabel="seconds", ylabel="validation MRR")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 4, 6)))
        axes.xaxis.set_major_formatter("{x:.0f}")
        axes.minorticks_off()
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(file, dpi=100)


@click.command(help=__doc__)
@DATA
@click.option(
    "--peer", "peers", type=(click.Choice(list(PEERS)), click.Path(exists=True)), multiple=True, required=True
)
@click.option("--limit", default=1200.0, show_default=True, help="Seconds after which a peer is stopped.")
@click.option("--plot", "file", type=click.Path(path_type=Path), default="race.png", show_default=True)
def main(data: Path, peers: tuple[tuple[str, str], ...], limit: float, file: Path) -> None:
    import_tensorflow()
    pythons = {name: Path(interpreter).absolute() for name, interpreter in peers}
    with tempfile.TemporaryDirectory() as folder:
        datasets = {corpus: Dataset(facts_only(data / corpus, Path(folder))) for corpus in TARGETS}
        plot({corpus: race(dataset, pythons, limit) for corpus, dataset in datasets.items()}, file)
        race_evaluation(datasets["fb15k-237"], pythons, limit)


if __name__ == "__main__":
    main()
