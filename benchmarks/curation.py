"""Measure `discover` and `extract` on CoDEx-S, against facts and documents withheld from the run.

Run it from the repository's root: python -m benchmarks.curation DATA_FOLDER
"""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
import polars as pl

import kbzoo
from benchmarks.measure import DATA
from kbzoo.src.ingest.dataset import SPLITS
from kbzoo.src.ingest.readers.facts import SLOTS, read_facts
from kbzoo.src.ingest.text.stage import TextOptions
from kbzoo.src.ingest.vocabulary import number_facts, with_ids
from kbzoo.src.zoo.run import Run

TOP = 100
# Nothing of the test split, whose false facts would otherwise be struck from the proposals.
_GIVEN = ("train", "valid", "valid_negatives", "names", "relation_names")


def fitted(source: Path, documents: list[str], folder: Path, **settings: Any) -> Run:
    corpus = folder / "corpus"
    corpus.mkdir(parents=True)
    for stem in _GIVEN:
        shutil.copyfile(source / f"{stem}.tsv", corpus / f"{stem}.tsv")
    (corpus / "documents.jsonl").write_text("".join(documents), encoding="utf-8")
    return kbzoo.fit(
        kbzoo.ingest(corpus, out=folder / "dataset"), out=folder / "run", export=False, **settings
    )


def among(facts: pl.DataFrame, others: pl.DataFrame) -> int:
    return len(facts.join(others, on=SLOTS, how="semi"))


def extractions(run: Run, file: Path, kb: pl.DataFrame) -> Iterator[tuple[str, int, float, float]]:
    """Each method's name, number of facts, precision and recall."""
    from kbzoo.src.zoo.extraction.statements import STATED
    from kbzoo.src.zoo.graph import as_frame
    from kbzoo.src.zoo.review.extract import read_documents

    assert run.extractor is not None
    read, text = read_documents(run, [file], TextOptions()).text, run.extractor.text
    found = read.occurrences.filter(confidence=1)
    found = found.select("subject", "object", path=read.paths.gather(found["relation"]))
    pairs = found.select("subject", relation=0, object="object").to_numpy()
    ids = run.entities["id"], run.relations["id"]
    within_reach = int(run.given.with_facts(pairs).links(number_facts(kb, *ids).to_numpy()).sum())

    counts = text.counts(run.given).sort("facts", "relation", descending=True).unique("path", keep="first")
    counts = counts.with_columns(pairs=text.pairs[counts["path"]], path=text.paths.gather(counts["path"]))
    matched = found.join(counts, on="path")
    facts = np.stack(run.given.as_facts(*matched.select(SLOTS).to_numpy().T), axis=1)
    baseline = with_ids(as_frame(facts), *ids).hstack(matched.select("facts", "pairs"))
    options: dict[str, Any] = {"keep_known": True, "new_entities": False}
    methods = {
        "`extract`": kbzoo.extract(run, file, **options),
        "`extract --no-check-sorts`": kbzoo.extract(run, file, check_sorts=False, **options),
        "each path's most frequent relation": baseline,
        f"the same, where {STATED:.0%} of its pairs have it": baseline.filter(
            pl.col("facts") >= STATED * pl.col("pairs")
        ),
    }
    for name, proposed in methods.items():
        distinct = proposed.select(SLOTS).unique()
        yield name, len(distinct), among(distinct, kb) / len(distinct), among(distinct, kb) / within_reach


@click.command(help=__doc__)
@DATA
@click.option("--epochs", type=int, help="[default: as `fit`]")
@click.option("--dimension", type=int, help="[default: as `fit`]")
def main(data: Path, **settings: int | None) -> None:
    source = data / "codex-s"
    with (source / "corpus.jsonl").open(encoding="utf-8") as lines:
        documents = list(lines)
    kb = {split: read_facts(source / f"{split}.tsv") for split in SPLITS}
    click.echo("| method | facts | precision | recall | F1 |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        proposed = kbzoo.discover(fitted(source, documents, folder / "all", **settings), top=TOP)
        click.echo(
            f"| `discover --top {TOP}` | {len(proposed)} | {among(proposed, kb['test']) / TOP:.2f} | | |"
        )

        withheld = folder / "withheld.jsonl"
        withheld.write_text("".join(documents[::5]), encoding="utf-8")
        kept = [document for number, document in enumerate(documents) if number % 5]
        run = fitted(source, kept, folder / "most", epochs=1, dimension=16)  # extract uses no embeddings
        for method, count, precision, recall in extractions(run, withheld, pl.concat(kb.values())):
            f1 = 2 * precision * recall / (precision + recall)
            click.echo(f"| {method} | {count:,} | {precision:.3f} | {recall:.3f} | {f1:.3f} |")


if __name__ == "__main__":
    main()
