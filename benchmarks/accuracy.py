"""The tables of docs/results.md: python -m benchmarks.accuracy TABLE DATA

DATA holds the corpus folders fb15k-237, wn18rr, codex-s, umls and kinships. Each fit's figures are kept under
--work, so a table that was cut short goes on where it stopped; empty that folder to measure anew.
"""

import json
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np
import polars as pl

import kbzoo
from benchmarks.measure import DATA, show

FB, WN, CODEX = CORPORA = ("fb15k-237", "wn18rr", "codex-s")
PERMUTED = "codex-s-permuted"
FACTS_ONLY: dict[str, Any] = {"text": "none", "evidence": False}
# The published figures fit no weights on the validation facts, so neither do these.
INPUTS: dict[str, dict[str, Any]] = {
    "facts": {"text": "none", "learn_from_valid": False},
    "facts and text": {"learn_from_valid": False},
}
SHORT: dict[str, dict[str, Any]] = {
    FB: {"dimension": 128, "epochs": 8},
    WN: {"dimension": 128, "epochs": 12, "negatives": 512},
    CODEX: {"dimension": 256, "epochs": 15},
}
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

    def fit(self, corpus: str, more: Callable[[Any], Results] | None = None, /, **settings: Any) -> Results:
        """`evaluate`'s figures, with the `seconds` that fitting and evaluating took, and any `more` about the run."""
        settings = {"model": "complex", "seed": 0, **settings}
        parts = [
            corpus,
            *(f"{k}={v}" for k, v in sorted(settings.items())),
            *([more.__name__] if more else []),
        ]
        file = self.work / f"{' '.join(parts)}.json"
        if not file.exists():
            dataset, fit, started = self.dataset(corpus), kbzoo.fit, time.monotonic()
            with tempfile.TemporaryDirectory() as folder:
                run = fit(dataset, out=Path(folder, "run"), export=False, **settings)
                results = kbzoo.evaluate(run) | {"seconds": time.monotonic() - started, "run": run.record}
                file.write_text(json.dumps(results | (more(run) if more else {})))
        return dict(json.loads(file.read_text()))

    def seeds(self, corpus: str, **settings: Any) -> list[Results]:
        return [self.fit(corpus, seed=seed, **settings) for seed in SEEDS]


def figure(runs: Results | list[Results], *keys: str) -> str:
    """The mean of `run[key][...]` over the runs."""
    values: list[Any] = runs if isinstance(runs, list) else [runs]
    for key in keys or ("mrr",):
        values = [value[key] for value in values]
    return f"{np.mean(values):.3f}".removeprefix("0")


def by_mentions(runs: Results | list[Results]) -> list[str]:
    return [figure(runs), figure(runs, "with_mentions", "mrr"), figure(runs, "without_mentions", "mrr")]


def models(bench: Bench) -> None:
    def cell(corpus: str, model: str) -> str:
        """CoDEx-S's own schedule is shorter than the others' budget."""
        return figure(
            bench.fit(corpus, model=model, **FACTS_ONLY, **({} if corpus == CODEX else {"time": 90}))
        )

    names = ("complex", "distmult", "e+distmult", "rotate", "transe", "transh", "tucker", "conve", "e")
    show(("model", *CORPORA), ((name, *(cell(corpus, name) for corpus in CORPORA)) for name in names))
    show(
        ("complex", "MRR"),
        ((corpus, figure(bench.fit(corpus, **FACTS_ONLY))) for corpus in ("umls", "kinships")),
    )


def long(bench: Bench) -> None:
    def row(name: str, **settings: Any) -> tuple[str, ...]:
        runs = [bench.fit(corpus, time=600, **settings) for corpus in CORPORA]
        return name, *map(figure, runs), figure(runs[-1], *ACCURACY)

    show(
        ("`--time 600`", *CORPORA, "classification"),
        (row(name, **settings) for name, settings in INPUTS.items()),
    )
    show(
        (f"{FB}, embeddings alone", "MRR"), [("`--time 300`", figure(bench.fit(FB, time=300, **FACTS_ONLY)))]
    )


def joint(bench: Bench) -> None:
    def row(model: str, text: str) -> tuple[str, ...]:
        run = bench.fit(
            CODEX, _by_2015, model=model, text=text, tau=0.5, evidence=False, dimension=256, epochs=15
        )
        return (
            model,
            text,
            *by_mentions(run),
            *by_mentions(run["typed"])[:2],
            *by_mentions(run["relations"])[:2],
        )

    cases = ((m, text) for m in ("f", "e", "distmult", "e+distmult") for text in ("none", "basic", "conv"))
    columns = (
        "all",
        "with mentions",
        "without",
        "2015: all",
        "with mentions",
        "relations: all",
        "with mentions",
    )
    show(("model", "text", *columns), (row(*case) for case in cases))


def _by_2015(run: Any) -> Results:
    """The 2015 paper's protocol, and the relations as the embeddings alone rank them."""
    import tensorflow as tf

    from kbzoo.src.zoo.evaluation.evaluate import metrics_of, ranked

    def relation_scores(subject: tf.Tensor, object: tf.Tensor) -> tf.Tensor:
        triples = (tf.stack([subject, 0 * subject + r, object], 1) for r in range(run.sizes.relations))
        return tf.stack([run.model.call(facts) for facts in triples], 1)

    ranks = ranked(run, run.dataset.triples("test"), "relation", relation_scores)
    return {
        "typed": kbzoo.evaluate(run, protocol="2015"),
        "relations": metrics_of(run, ranks, "test", "relation", ()),
    }


def cake(bench: Bench) -> None:
    def row(name: str, contexts: int | str) -> tuple[str, ...]:
        runs = (bench.seeds(c, model="cake", contexts=contexts, **FACTS_ONLY, **SHORT[c]) for c in CORPORA)
        return name, *map(figure, runs)

    show(("contexts", *CORPORA), (row("uniform", "uniform"), row("LDA", 32), row("HDP", "hdp")))


def default(bench: Bench) -> None:
    def spread(runs: list[Results]) -> str:
        low, high = (figure(pick(runs, key=lambda run: run["mrr"])) for pick in (min, max))
        return f"{figure(runs)} ({low} to {high})"

    runs = {(corpus, name): bench.seeds(corpus, **INPUTS[name]) for corpus in CORPORA for name in INPUTS}
    rows = (
        (*case, spread(found), figure(found, "hits@1"), figure(found, "hits@10"))
        for case, found in runs.items()
    )
    show(("data", "from", "MRR", "hits@1", "hits@10"), rows)


def unlinked(bench: Bench) -> None:
    """FB15k-237's held-out pairs are never linked in training. This gives that rule alone to each order."""

    def with_the_rule(run: Any) -> Results:
        import tensorflow as tf

        from kbzoo.src.zoo.batching import leave_out
        from kbzoo.src.zoo.evaluation.evaluate import ranked

        neighbours = (
            run.graph.with_facts(run.graph.queries() * np.array([1, 0, 1], np.int32)).indexed().answers
        )

        def mrr(scores: Callable[..., tf.Tensor]) -> float:
            return float(
                np.mean(1 / ranked(run, run.dataset.triples("test"), score_all=scores)["rank"].to_numpy())
            )

        def ruled(scores: Callable[..., tf.Tensor]) -> float:
            return mrr(lambda e, r: leave_out(scores(e, r), neighbours.cells(e, 0 * r)))

        plain, reranked = run.model.score, run.pipeline.entity_scores
        return {"plain": mrr(plain), "plain, ruled": ruled(plain), "ruled": ruled(reranked)}

    run = bench.fit(FB, with_the_rule, **INPUTS["facts"])
    rows = [("embeddings", "plain", "plain, ruled"), ("reranked", "mrr", "ruled")]
    show(
        ("", "as it is", "with linked entities last"),
        ((name, figure(run, a), figure(run, b)) for name, a, b in rows),
    )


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


TABLES = {table.__name__: table for table in (default, long, unlinked, ablation, models, joint, cake)}


@click.command(help=__doc__)
@click.argument("table", type=click.Choice(list(TABLES)))
@DATA
@click.option("--work", type=click.Path(path_type=Path), default="build/accuracy", show_default=True)
def main(table: str, data: Path, work: Path) -> None:
    TABLES[table](Bench(data, work))


if __name__ == "__main__":
    main()
