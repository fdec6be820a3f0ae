"""Cleaning and reviewing a KB: python -m benchmarks.cleaning TABLE DATA

DATA holds the folders jobs and codex-s. The errors and the duplicates are planted by this script.
"""

import gc
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click
import httpx
import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

import kbzoo
from benchmarks.jobs import spelt
from benchmarks.measure import DATA, cli, show
from kbzoo.src.ingest.readers.facts import SLOTS, read_facts

Rows = Iterable[tuple[object, ...]]
WRONG_SHARE, SPLIT, CARDS = 0.02, 50, 500


def _copy(source: Path, folder: Path, **tables: pl.DataFrame) -> Path:
    """A corpus with these tables in the place of its facts, or of its names."""
    shutil.rmtree(folder, ignore_errors=True)
    facts = shutil.ignore_patterns("kb.*", "train.*", "valid*", "test*")
    shutil.copytree(source, folder, ignore=facts, copy_function=shutil.copyfile).chmod(0o700)
    for stem, table in tables.items():
        table.write_csv(folder / f"{stem}.tsv", separator="\t", quote_style="never")
    return folder


def _audited(corpus: Path, work: Path, wrong: pl.DataFrame) -> tuple[object, ...]:
    dataset = kbzoo.ingest(corpus, out=work / "dataset")
    run = kbzoo.fit(dataset, out=work / corpus.name.replace("corpus", "run"), all_facts=True, export=False)
    started = time.monotonic()
    found = kbzoo.audit(run, top=len(run.given))
    seconds = time.monotonic() - started
    is_wrong = found.select(pl.struct(SLOTS).is_in(wrong.to_struct().implode())).to_series().to_numpy()
    figures = is_wrong[: len(wrong)].mean(), roc_auc_score(is_wrong, -found["probability"])
    return (
        len(wrong),
        *(f"{figure:.3f}" for figure in figures),
        f"{seconds:.0f} s",
        f"{run.record['seconds']:.0f} s",
    )


def audit(data: Path, work: Path, seed: int) -> Rows:
    """Give some facts an object that their relation has elsewhere, or mix in verified false ones."""
    yield "KB", "wrong facts", "wrong among as many top rows", "AUC", "audit", "fit"
    rng, job = np.random.default_rng(seed), data / "jobs/re-docred"
    facts = read_facts(job / "corpus/kb.tsv").sample(fraction=1, shuffle=True, seed=seed)
    true = {*facts.rows(), *read_facts(job / "withheld.tsv").rows()}
    objects = {relation: rows["object"] for (relation,), rows in facts.group_by("relation")}
    rows = facts.rows()
    wrong: list[tuple[str, ...]] = []
    for place, (subject, relation, _) in enumerate(rows):
        fact = subject, relation, objects[relation][int(rng.integers(len(objects[relation])))]
        if len(wrong) < WRONG_SHARE * len(rows) and fact not in true and fact not in wrong:
            rows[place] = fact
            wrong.append(fact)
    planted, errors = (pl.DataFrame(part, SLOTS, orient="row") for part in (rows, wrong))
    yield "Re-DocRED", *_audited(_copy(job / "corpus", work / "re-docred-corpus", kb=planted), work, errors)

    source = data / "codex-s"
    errors = read_facts(source / "test_negatives.tsv").unique()
    mixed = pl.concat(
        [*(read_facts(source / f"{split}.tsv") for split in ("train", "valid", "test")), errors]
    )
    yield "CoDEx-S", *_audited(_copy(source, work / "codex-s-corpus", kb=mixed), work, errors)


def _respelt(name: str, rng: np.random.Generator) -> str:
    """With an initial, in another order, with a word more, or with a letter dropped or two exchanged."""
    words, place = name.split(), int(rng.integers(1, len(name) - 2))
    spellings = [
        name[:place] + name[place + 1 :],
        name[:place] + name[place + 1] + name[place] + name[place + 2 :],
    ]
    if len(words) > 1:
        spellings += [
            " ".join([f"{words[0][0]}.", *words[1:]]),
            f"{words[-1]}, {' '.join(words[:-1])}",
            f"The {name}",
        ]
    return str(rng.choice([spelling for spelling in spellings if spelling != name]))


def duplicates(data: Path, work: Path, seed: int) -> Rows:
    """Share the facts of some entities with a new id, and give other entities the label of one in the same role."""
    yield "KB", "same label, found", "other spelling, found", "namesakes in the top 100", "time"
    for name, source in (("Re-DocRED", data / "jobs/re-docred/corpus"), ("CoDEx-S", data / "codex-s")):
        rng, whole = np.random.default_rng(seed), kbzoo.ingest(source, out=work / "dataset")
        entities = whole.table("entities")
        facts = np.concatenate([whole.triples(s) for s in ("train", "valid", "test")])
        ids, labels, aliases = (entities[column].to_list() for column in ("id", "name", "aliases"))
        degrees = np.bincount(facts[:, ::2].ravel(), minlength=len(ids))
        pool = [
            int(e)
            for e in rng.permutation(np.flatnonzero(degrees >= 4))
            if len(labels[e]) > 5 and not labels[e][0].isdigit()
        ]
        split, rest, pairs = pool[:SPLIT], pool[SPLIT:], []
        for number, entity in enumerate(split):
            places = np.argwhere(facts[:, ::2] == entity)
            moved = rng.permutation(places)[: len(places) // 2]
            facts[moved[:, 0], 2 * moved[:, 1]] = len(ids)
            pairs.append({ids[entity], f"twin-{number}"})
            ids.append(f"twin-{number}")
            labels.append(_respelt(labels[entity], rng) if number % 2 else labels[entity])
            aliases.append([])
        role = {entity: facts[facts[:, 0] == entity, 1].tolist()[:1] for entity in rest}
        rest.sort(key=lambda entity: role[entity])
        starts = rng.choice(np.arange(0, len(rest) - 1, 2), SPLIT, replace=False)
        for one, other in ((rest[start], rest[start + 1]) for start in starts):
            labels[other], aliases[other] = labels[one], []
            pairs.append({ids[one], ids[other]})

        relations = whole.column("relations", "id").to_list()
        kb = pl.DataFrame([(ids[s], relations[r], ids[o]) for s, r, o in facts], SLOTS, orient="row")
        names = pl.DataFrame(
            {"id": ids, "name": [[label, *more] for label, more in zip(labels, aliases, strict=True)]}
        )
        corpus = _copy(source, work / "corpus", kb=kb, names=names.explode("name"))
        options: dict[str, Any] = {
            "evidence": False,
            "epochs": 1,
            "dimension": 8,
        }  # `duplicates` uses no model.
        run = kbzoo.fit(
            kbzoo.ingest(corpus, out=work / "dataset"), out=work / f"run-{name}", export=False, **options
        )
        started = time.monotonic()
        listed = [set(pair) for pair in kbzoo.duplicates(run).select("first", "second").rows()]
        is_listed = np.array([pair in listed for pair in pairs])
        groups = is_listed[:SPLIT:2], is_listed[1:SPLIT:2], is_listed[SPLIT:]
        yield (
            name,
            *(f"{group.sum()} of {len(group)}" for group in groups),
            f"{time.monotonic() - started:.0f} s",
        )


def curator(data: Path, work: Path, seed: int) -> Rows:
    """Answer the page's cards from a job's withheld facts. `work` may hold the runs that `jobs --keep` left."""
    yield (
        "job",
        "proposals queued",
        "accepted from the fixed list",
        "from the page",
        "a card, median",
        "slowest",
    )
    for job in sorted((data / "jobs").iterdir()):
        if not (folder := work / job.name).exists():
            folder.mkdir()
            cli(folder, "ingest", job / "corpus")
            cli(folder, "fit", "--all-facts", "--no-export")
        run = kbzoo.open_run(folder / "runs")
        fact = spelt(run.entities["id"])
        true = read_facts(job / "withheld.tsv").select(fact).to_series().implode()
        with (
            tempfile.TemporaryDirectory() as corpus,
            kbzoo.ReviewPage(run, corpus=corpus, port=0) as page,
            httpx.Client(base_url=page.url, trust_env=False) as client,
        ):
            cards = page.session.proposals.cards.with_columns(is_true=fact.is_in(true))
            verdicts = {tuple(row[:3]): row[3] for row in cards.select(*SLOTS, "is_true").rows()}
            fixed = cards.filter(pl.col("new").is_null()).head(CARDS)["is_true"].sum()
            gc.freeze()  # as the command does
            view, seconds = client.get("/api/card").json(), []
            for _ in range(CARDS):
                key, started = view["card"]["key"], time.perf_counter()
                verdict = "accept" if verdicts[tuple(key)] else "reject"
                view = (
                    client.post("/api/decide", json={"key": key, "verdict": verdict})
                    .raise_for_status()
                    .json()
                )
                seconds.append(time.perf_counter() - started)
        times = (f"{1000 * value:.0f} ms" for value in (np.median(seconds), max(seconds)))
        yield job.name, len(cards), fixed, view["progress"]["yes"], *times


TABLES: dict[str, Callable[[Path, Path, int], Rows]] = {t.__name__: t for t in (audit, duplicates, curator)}


@click.command(help=__doc__)
@click.argument("table", type=click.Choice(list(TABLES)))
@DATA
@click.option("--seed", type=int, default=0, help="For what is planted.")
@click.option("--keep", type=click.Path(resolve_path=True, path_type=Path), help="A folder for the runs.")
def main(table: str, data: Path, seed: int, keep: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        (work := keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        rows = iter(TABLES[table](data, work, seed))
        show([str(heading) for heading in next(rows)], rows)


if __name__ == "__main__":
    main()
