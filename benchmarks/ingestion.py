"""Time `ingest` of CoDEx-S against the stock spaCy pipeline parsing it on as many processes.

Run it from the repository's root: python -m benchmarks.ingestion DATA_FOLDER
"""

import os
import tempfile
from pathlib import Path

import click

from benchmarks.measure import DATA, cli, python
from kbzoo.src.ingest.text.pipeline import find_pipeline

# Batches of a few documents keep every process busy, and are faster than spaCy's default.
_STOCK = """
import json, sys, spacy
pipeline, corpus, workers = sys.argv[1:]
texts = (json.loads(line)["text"] for line in open(corpus, encoding="utf-8"))
for _ in spacy.load(pipeline).pipe(texts, n_process=int(workers), batch_size=16):
    pass
"""


@click.command(help=__doc__)
@DATA
@click.option("--workers", type=click.IntRange(min=1), default=os.cpu_count())
def main(data: Path, workers: int) -> None:
    corpus, pipeline = data / "codex-s", find_pipeline(None).folder
    with tempfile.TemporaryDirectory() as folder:
        command = (Path(folder), "ingest", corpus, f"--pipeline={pipeline}", f"--workers={workers}")
        cold = cli(*command, f"--out={folder}/cold", KBZOO_CACHE=f"{folder}/cache").seconds
        warm = cli(*command, f"--out={folder}/warm", KBZOO_CACHE=f"{folder}/cache").seconds
    stock = python(
        "-c", _STOCK, pipeline, corpus / "corpus.jsonl", str(workers), OPENBLAS_NUM_THREADS="1"
    ).seconds
    click.echo(f"stock pipeline, {workers} processes  {stock:5.1f} s")
    click.echo(f"ingest, empty parse cache    {cold:5.1f} s  {stock / cold:4.1f}x")
    click.echo(f"ingest, full parse cache     {warm:5.1f} s  {stock / warm:4.1f}x")


if __name__ == "__main__":
    main()
