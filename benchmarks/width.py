"""Time every command, Python call and signature: python -m benchmarks.width CORPUS...

Each corpus is ingested and fitted for one epoch with default settings otherwise. Commands are whole processes.
Python calls are second calls, after the imports and on an open run. Signatures answer one query.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import click

import kbzoo
from benchmarks.measure import cli, show
from kbzoo.src.ingest.text.pipeline import find_pipeline
from kbzoo.src.ingest.vocabulary import with_ids

Timings = Iterator[tuple[str, float]]


def second_call(call: Callable[[], object]) -> float:
    call()
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def timings(corpus: Path, folder: Path) -> Timings:
    yield "`--help`", cli(folder, "--help").seconds
    pipeline = f"--pipeline={find_pipeline(None).folder}"
    yield (
        "`ingest`, empty cache",
        cli(folder, "ingest", corpus, pipeline, KBZOO_CACHE=str(folder / "cache")).seconds,
    )
    yield "`fit --epochs 1`", cli(folder, "fit", "--epochs=1").seconds
    dump = cli(folder, "dump", "--part=test")
    yield "`dump`", dump.seconds
    (folder / "facts.tsv").write_text(dump.output, "utf-8")
    run = kbzoo.open_run(folder / "runs")
    one = with_ids(run.dataset.table("test").head(1), run.entities["id"], run.relations["id"])
    subject, relation, object = one.row(0)
    (folder / "news.txt").write_text("\n".join(run.dataset.column("sentences", "text")[:100]), "utf-8")
    for label, *arguments in (
        ("`evaluate`", "evaluate"),
        ("`predict`", "predict", f"--subject={subject}", f"--relation={relation}"),
        ("`score`, the test facts", "score", "runs", "facts.tsv"),
        ("`discover`", "discover"),
        ("`extract`, 100 sentences", "extract", "runs", "news.txt"),
        ("`paths`", "paths"),
        ("`embeddings`", "embeddings"),
        ("`report`", "report"),
        ("`export`", "export"),
    ):
        yield label, cli(folder, *arguments).seconds
    yield "`kbzoo.predict`", second_call(lambda: kbzoo.predict(run, subject=subject, relation=relation))
    yield "`kbzoo.score`, one fact", second_call(lambda: kbzoo.score(run, one))

    from kbzoo.src.zoo.serving.servable import Servable

    servable = Servable(folder / "saved_models" / run.name / "1")
    inputs = {
        "subject": [subject],
        "relation": [relation],
        "object": [object],
        "entity": [subject],
        "name": [subject],
    }
    for name in ("predict_objects", "predict_subjects", "predict_relations", "score", "embed", "resolve"):
        yield f"signature `{name}`", second_call(lambda: servable(name, inputs))  # noqa: B023


@click.command(help=__doc__)
@click.argument(
    "corpora", nargs=-1, required=True, type=click.Path(exists=True, resolve_path=True, path_type=Path)
)
def main(corpora: tuple[Path, ...]) -> None:
    columns = []
    for corpus in corpora:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(dict(timings(corpus, Path(folder))))

    def cell(seconds: float) -> str:
        if seconds >= 0.2:
            return f"{seconds:.1f} s"
        return f"{1e3 * seconds:.2g} ms" if seconds < 0.01 else f"{1e3 * seconds:.0f} ms"

    show(
        ("", *(corpus.name for corpus in corpora)),
        ((what, *(cell(c[what]) for c in columns)) for what in columns[0]),
    )


if __name__ == "__main__":
    main()
