"""The tables of docs/results.md: python -m benchmarks.accuracy TABLE DATA

DATA holds the corpus folders fb15k-237, wn18rr and codex-s. Each fit's figures are kept under --work, so a
table that was cut short goes on where it stopped; empty that folder to measure anew.
"""

import json
import shutil
import time
from pathlib import Path
from typing import Any

import click
import numpy as np
import polars as pl

import kbzoo
from benchmarks.measure import DATA, show

FB, WN, CODEX = CORPORA = ("fb15k-237", "wn18rr", "codex-s")
PERMUTED = "codex-s-permuted"
FACTS_ONLY = {"text": "none", "evidence": False}
ACCURACY = ("classification", "accuracy")
SEEDS = (0, 1, 2)
Results = dict[str, Any]


class Bench:
    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work = data, work
        work.mkdir(parents=True, exist_ok=True)

    def dataset(self, corpus: str) -> Path:
        if not (self.work / corpus).exists():
            source = self._permuted() if corpus == PERMUTED else self.data / corpus
            kbzoo.ingest(source, out=self.work / corpus)
        return self.work / corpus

    def _permuted(self) -> Path:
        """CoDEx-S with each entity's names, and so its document, handed to another."""
        folder = self.work / "permuted-corpus"
        shutil.copytree(self.data / CODEX, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
        rows = [line.split("\t", 1) for line in (folder / "names.tsv").read_text("utf-8").splitlines()]
        ids = sorted({id for id, _ in rows})
        other = dict(zip(ids, np.random.default_rng(0).permutation(ids).tolist(), strict=True))
        (folder / "names.tsv").write_text("".join(f"{other[id]}\t{name}\n" for id, name in rows), "utf-8")
        documents = pl.read_ndjson(folder / "corpus.jsonl")
        documents.with_columns(pl.col("entity").replace_strict(other)).write_ndjson(folder / "corpus.jsonl")
        return folder

    def fit(self, corpus: str, **settings: Any) -> Results:
        """`evaluate`'s figures, with the `seconds` that fitting and evaluating took."""
        settings = {"model": "complex", "seed": 0, **settings}
        file = self.work / (" ".join([corpus, *(f"{k}={v}" for k, v in sorted(settings.items()))]) + ".json")
        if not file.exists():
            dataset, fit, started = self.dataset(corpus), kbzoo.fit, time.monotonic()
            run = fit(dataset, out=self.work / "run", export=False, **settings)
            results = kbzoo.evaluate(run) | {"seconds": time.monotonic() - started, "run": run.record}
            file.write_text(json.dumps(results))
        return dict(json.loads(file.read_text()))

    def seeds(self, corpus: str, **settings: Any) -> list[Results]:
        return [self.fit(corpus, seed=seed, **settings) for seed in SEEDS]


def figure(runs: Results | list[Results], *keys: str) -> str:
    """The mean of `run[key][...]` over the runs."""
    values: list[Any] = runs if isinstance(runs, list) else [runs]
    for key in keys or ("mrr",):
        values = [value[key] for value in values]
    return f"{np.mean(values):.0f} s" if keys == ("seconds",) else f"{np.mean(values):.3f}".removeprefix("0")


def by_mentions(runs: Results | list[Results]) -> list[str]:
    return [figure(runs), figure(runs, "with_mentions", "mrr"), figure(runs, "without_mentions", "mrr")]


def cell(bench: Bench, corpus: str, **settings: Any) -> Results:
    """Two minutes; CoDEx-S's own schedule ends well before that."""
    return bench.fit(corpus, **FACTS_ONLY, **({} if corpus == CODEX else {"time": 120}), **settings)


def models(bench: Bench) -> None:
    names = ("complex", "distmult", "cake", "transe", "transh", "rotate", "e", "f")
    show(
        ("model", *CORPORA),
        ((name, *(figure(cell(bench, c, model=name)) for c in CORPORA)) for name in names),
    )
    show((CODEX, "MRR"), [("complex, `--time 120`", figure(bench.fit(CODEX, time=120, **FACTS_ONLY)))])


def joint(bench: Bench) -> None:
    def figures(model: str, text: str, tau: float) -> list[str]:
        short = {"evidence": False, "dimension": 256, "epochs": 15}
        return by_mentions(bench.seeds(CODEX, model=model, text=text, tau=tau, **short))

    cases = ((m, text) for m in ("f", "e", "distmult", "e+distmult") for text in ("none", "basic", "conv"))
    columns = ("all", "with mentions", "without")
    show(("model", "text", *columns), ((m, text, *figures(m, text, 0.5)) for m, text in cases))
    show(("τ", *columns), ((tau, *figures("distmult", "conv", tau)) for tau in (0.1, 0.25, 1, 2)))


def cake(bench: Bench) -> None:
    cases: dict[str, dict[str, Any]] = {
        "TransE": {"model": "transe"},
        "TransH": {"model": "transh"},
        "CAKE, LDA": {"model": "cake"},
        "CAKE, HDP": {"model": "cake", "contexts": "hdp"},
        "CAKE, uniform p_c": {"model": "cake", "contexts": "uniform"},
    }
    runs = {
        name: [cell(bench, corpus, **settings) for corpus in (FB, CODEX)] for name, settings in cases.items()
    }
    for name, contexts in (("LDA", 32), ("HDP", "hdp")):
        paper = {"model": "cake", "preset": "paper", "contexts": contexts, **FACTS_ONLY}
        runs[f"CAKE `paper`, {name}"] = [bench.fit(corpus, **paper) for corpus in (FB, CODEX)]
    rows = ((name, figure(fb), figure(codex), figure(codex, *ACCURACY)) for name, (fb, codex) in runs.items())
    show(("", f"{FB} MRR", f"{CODEX} MRR", f"{CODEX} classification"), rows)


def default(bench: Bench) -> None:
    runs = {corpus: [bench.fit(corpus)] for corpus in CORPORA}
    runs[f"{CODEX}, from folds alone"] = [bench.fit(CODEX, learn_from_valid=False)]
    keys = (("mrr",), ("hits@1",), ("hits@10",), ("seconds",))
    header = ("data", "MRR", "hits@1", "hits@10", "time")
    show(header, ((corpus, *(figure(results, *key) for key in keys)) for corpus, results in runs.items()))


def ablation(bench: Bench) -> None:
    cases = {
        "embeddings": bench.fit(CODEX, **FACTS_ONLY),
        "+ joint text": bench.fit(CODEX, evidence=False),
        "+ text evidence": bench.fit(CODEX, graph_evidence=False),
        "+ graph evidence (the default)": bench.fit(CODEX),
        "`--text none`": bench.fit(CODEX, text="none"),
        "the default, with names permuted": bench.fit(PERMUTED),
    }
    rows = {name: [run] for name, run in cases.items()}
    rows["the default, three seeds"] = bench.seeds(CODEX)
    rows["`--text none`, three seeds"] = bench.seeds(CODEX, text="none")
    figures = ((name, *by_mentions(runs), figure(runs, *ACCURACY)) for name, runs in rows.items())
    show(("", "all", "with mentions", "without", "classification"), figures)


TABLES = {table.__name__: table for table in (default, ablation, models, joint, cake)}


@click.command(help=__doc__)
@click.argument("table", type=click.Choice(list(TABLES)))
@DATA
@click.option("--work", type=click.Path(path_type=Path), default="build/accuracy", show_default=True)
def main(table: str, data: Path, work: Path) -> None:
    TABLES[table](Bench(data, work))


if __name__ == "__main__":
    main()
