"""New entities without another fit: python -m benchmarks.updates TABLE DATA

DATA holds the folders grail, wn18rr, wn18rr-new-entities, codex-s and hetionet-core.
"""

import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import click
import numpy as np
import polars as pl

import kbzoo
from benchmarks.measure import DATA, cli, show
from kbzoo.src.ingest.readers.facts import SLOTS, read_facts

Rows = Iterable[tuple[object, ...]]
SPLITS = ("train", "valid", "test")
PEOPLE, FACTS_EACH = 60, 2


def _facts(folder: Path, split: str) -> pl.DataFrame:
    return read_facts(next(folder.glob(f"{split}.tsv*"))).select(SLOTS)


def _corpus(folder: Path, source: Path, facts: dict[str, pl.DataFrame], lacking: Iterable[str] = ()) -> Path:
    """A corpus of `facts`, with the names and documents of `source` but for those of some entities."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    names = pl.read_csv(
        next(source.glob("names.tsv*")), separator="\t", has_header=False, quote_char=None, infer_schema=False
    )
    tables = {**facts, "names": names.filter(~pl.nth(0).is_in(list(lacking)))}
    for stem, table in tables.items():
        table.write_csv(folder / f"{stem}.tsv", separator="\t", include_header=False, quote_style="never")
    documents = pl.read_ndjson(next(source.glob("corpus.jsonl*")))
    documents.filter(~pl.col("entity").is_in(list(lacking))).write_ndjson(folder / "corpus.jsonl")
    return folder


def grail(data: Path, work: Path) -> Rows:
    """Fit on each first graph, update to the second, and test on that one's valid and test facts together."""
    yield "split", "MRR", "update"
    figures = []
    for second in sorted((data / "grail").glob("*_ind")):
        first = second.with_name(second.name.removesuffix("_ind"))
        if not (fitted := work / first.name).exists():  # An earlier call may have kept it.
            kbzoo.fit(kbzoo.ingest(first, out=work / "first"), out=fitted, export=False)
        dataset = kbzoo.ingest(second, out=work / "second")
        run = kbzoo.update(dataset, start_from=fitted, out=work / "updated", export=False)
        held_out = pl.concat(_facts(second, split) for split in SPLITS[1:])
        figures.append(kbzoo.evaluate(run, facts=held_out)["mrr"])
        yield second.name, f"{figures[-1]:.3f}", f"{run.record['seconds']:.0f} s"
    yield "mean", f"{np.mean(figures):.3f}", ""


def glosses(data: Path, work: Path) -> Rows:
    """Fit on BLP's training facts and their entities' glosses, and update with the other entities' glosses."""
    yield "split", "MRR"
    facts = {split: _facts(data / "wn18rr-new-entities", split) for split in SPLITS}
    ids = {split: {*rows["subject"], *rows["object"]} for split, rows in facts.items()}
    unseen = (ids["valid"] | ids["test"]) - ids["train"]
    corpus = _corpus(work / "corpus", data / "wn18rr", {"train": facts["train"]}, unseen)
    run = kbzoo.fit(kbzoo.ingest(corpus, out=work / "dataset"), out=work / "fitted", export=False)
    dataset = kbzoo.ingest(_corpus(corpus, data / "wn18rr", facts), out=work / "dataset")
    run = kbzoo.update(dataset, start_from=run, out=work / "updated", export=False)
    for split in SPLITS[1:]:
        yield split, f"{kbzoo.evaluate(run, split=split)['mrr']:.3f}"


def people(data: Path, work: Path) -> Rows:
    """Add people to CoDEx-S with a page and a few facts each, and test on all their other facts."""
    yield "", "asked about", "as answers", "both"
    source = data / "codex-s"
    facts = {split: _facts(source, split) for split in SPLITS}
    everyone = facts["train"].filter(relation="P106")["subject"].unique().sort()  # those with an occupation
    new = everyone.sample(PEOPLE, seed=0).to_list()
    is_theirs = pl.col("subject").is_in(new) | pl.col("object").is_in(new)
    theirs = pl.concat(facts.values()).filter(is_theirs).sample(fraction=1, shuffle=True, seed=0)
    about = theirs.filter(~pl.col("object").is_in(new))
    given = about.group_by("subject", maintain_order=True).head(FACTS_EACH).select(SLOTS)
    old = {split: rows.filter(~is_theirs) for split, rows in facts.items()}
    cli(work, "ingest", _corpus(work / "corpus", source, old, new))
    cli(work, "fit", "--no-export")
    before = kbzoo.open_run(work / "runs")
    added = {
        **old,
        "train": pl.concat([old["train"], given]),
        "test": pl.concat([old["test"], theirs.join(given, SLOTS, "anti")]),
    }
    costs = [cli(work, "ingest", _corpus(work / "corpus", source, added)), cli(work, "update")]
    after = kbzoo.open_run(work / "runs")
    for name, run, asked in (
        ("new people", after, about.join(given, SLOTS, "anti")),
        ("established people", after, old["test"].filter(pl.col("subject").is_in(everyone.implode()))),
        ("old facts, before", before, old["test"]),
        ("old facts, after", after, old["test"]),
    ):
        results = kbzoo.evaluate(run, facts=asked)
        groups = results["by_side"]["object"], results["by_side"]["subject"], results
        yield name, *(f"{group['mrr']:.3f}" for group in groups)
    yield "ingest, update with export", *(f"{cost.seconds:.1f} s" for cost in costs), ""


def types(data: Path, work: Path) -> Rows:
    """How many of the top ten answers to what treats a disease, and to what a compound treats, have the wrong type."""
    yield "types", "wrong compounds", "wrong diseases", "compounds that are candidates", "MRR of CtD"
    source = data / "hetionet-core"
    type_of = dict(pl.read_csv(source / "types.tsv", separator="\t", has_header=False).rows())
    for name, files in (("given", [source]), ("inferred", [source / "kb.tsv", source / "names.tsv"])):
        run = kbzoo.fit(kbzoo.ingest(*files, out=work / "dataset"), out=work / "run", export=False)
        ids = {
            kind: [id for id in run.entities["id"] if type_of[id] == kind] for kind in ("Compound", "Disease")
        }
        queries = {
            "Compound": [(None, "CtD", id) for id in ids["Disease"]],
            "Disease": [(id, "CtD", None) for id in ids["Compound"]],
        }
        wrong = [
            np.mean([type_of[id] != kind for id in kbzoo.predict(run, queries=asked)["id"]])
            for kind, asked in queries.items()
        ]
        listed = kbzoo.predict(
            run, relation="CtD", object=ids["Disease"][0], top=len(type_of), keep_known=True
        )
        possible = listed["id"].is_in(ids["Compound"]).sum()
        mrr = kbzoo.evaluate(run)["by_relation"]["CtD"]["mrr"]
        yield (
            name,
            *(f"{share:.1%}" for share in wrong),
            f"{possible} of {len(ids['Compound'])}",
            f"{mrr:.3f}",
        )


TABLES: dict[str, Callable[[Path, Path], Rows]] = {t.__name__: t for t in (grail, glosses, people, types)}


@click.command(help=__doc__)
@click.argument("table", type=click.Choice(list(TABLES)))
@DATA
@click.option("--keep", type=click.Path(resolve_path=True, path_type=Path), help="A folder for the runs.")
def main(table: str, data: Path, keep: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        (work := keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        rows = iter(TABLES[table](data, work))
        show([str(heading) for heading in next(rows)], rows)


if __name__ == "__main__":
    main()
