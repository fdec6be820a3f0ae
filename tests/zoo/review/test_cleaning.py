import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import cli
import kbzoo
from kbzoo.src.zoo.review.alike_names import Likeness, alike_names
from kbzoo.src.zoo.review.new_entities import rejected_new

SLOTS = ["subject", "relation", "object"]
TOWNS = ["Oslo", "Paris", "Lisbon", "Vienna", "Madrid", "Dublin", "Prague", "Berlin", "Rome", "Athens"]
CONTRADICTED = ("p11", "city", "city6")
CONFLICTING = ("p12", "sport", "sport7")
MISTYPED = ("p13", "city", "p54")


def test_an_audit_puts_planted_errors_first_and_says_what_is_wrong(clubs, tmp_path):
    wrong = [CONTRADICTED, CONFLICTING, MISTYPED]
    facts = [fact for fact in clubs if fact[1] != "knows" and fact != ("p11", "city", "city1")] + wrong
    names = [(f"city{n}", town) for n, town in enumerate(TOWNS)] + [(f"p{n}", f"Pat{n}") for n in range(120)]
    documents = [f"Pat{n} lives in {TOWNS[n % 10]}." for n in range(60)]
    dataset = kbzoo.ingest(kb=facts, names=names, documents=documents, out=tmp_path / "dataset", workers=1)
    run = kbzoo.fit(dataset, out=tmp_path / "run", export=False, epochs=8, dimension=32, encoder="none")
    result = CliRunner().invoke(
        cli.main, ["audit", str(run.folder), "--top=8", "--json"], catch_exceptions=False
    )
    found = {tuple(row[slot] for slot in SLOTS): row for row in json.loads(result.stdout)}
    assert set(wrong) <= found.keys()
    probabilities = [row["probability"] for row in found.values()]
    assert probabilities == sorted(probabilities) and found[MISTYPED]["probability"] < 0.7
    assert found[CONTRADICTED]["kind"] == "contradicted" and "Oslo" not in found[CONTRADICTED]["reason"]
    assert found[CONTRADICTED]["evidence"][0]["text"] == "Pat11 lives in Paris."
    assert found[MISTYPED]["kind"] in ("wrong type", "conflict")
    assert found[CONFLICTING]["kind"] in ("conflict", "unsupported")


@pytest.mark.parametrize(
    ("one", "other", "likeness"),
    [
        ("Siniša Mihajlović", "sinisa_mihajlovic", Likeness.SAME_LABEL),
        ("Marie Curie", "Curie, Marie", Likeness.VARIANT),
        ("Marie Curie", "M. Curie", Likeness.VARIANT),
        ("John Fitzgerald Kennedy", "John F. Kennedy", Likeness.VARIANT),
        ("Copenhagen", "Copenhagne", Likeness.VARIANT),
        ("World Health Organization", "WHO", Likeness.PART),
        ("Ohio", "Ohio River", Likeness.PART),
        ("The Hague", "Hague", Likeness.VARIANT),
        ("Russia", "Russian", Likeness.SIMILAR),
        ("Apollo 11", "Apollo 12", None),
        ("Henry VII", "Henry VIII", None),
        ("Oslo", "Lima", None),
    ],
)
def test_how_alike_two_names_are(one, other, likeness):
    entities = pl.DataFrame({"name": [one, other, *TOWNS[1:]]}).with_columns(
        aliases=pl.lit([], pl.List(pl.String))
    )
    assert alike_names(entities).rows() == ([] if likeness is None else [(0, 1, likeness)])


def test_an_entity_split_in_two_is_found_and_namesakes_are_kept_apart(clubs, make_dataset, tmp_path):
    rng = np.random.default_rng(0)
    name = {
        f"p{n}": " ".join("".join(rng.choice(list("abdeiklmnorstu"), 7)) for _ in "ab") for n in range(120)
    }
    split = {f"p{n}" for n in range(8)}
    facts = [(f"{s}-twin" if s in split and r in ("city", "sport") else s, r, o) for s, r, o in clubs]
    name |= {
        f"p{n}-twin": name[f"p{n}"] if n % 2 else f"{name[f'p{n}'][0]}. {name[f'p{n}'][8:]}" for n in range(8)
    }
    name |= {f"p{n}": name[f"p{n + 15}"] for n in range(50, 58)}
    options = {"export": False, "epochs": 1, "dimension": 8, "evidence": False}
    run = kbzoo.fit(make_dataset(kb=facts, names=name.items()), out=tmp_path / "run", **options)
    found = kbzoo.duplicates(run)
    assert set(found.head(8).select("first", "second").rows()) == {(id, f"{id}-twin") for id in split}
    assert found["probability"][7] > 0.5 > found["probability"][8:].to_numpy().max(initial=0)
    assert found.filter(first="p0")["reason"][0].startswith("One name spelt in two ways")
    assert CliRunner().invoke(cli.main, ["duplicates", str(run.folder)]).stdout.startswith("first\tsecond\t")


def test_a_rejected_fact_with_a_new_name_stays_rejected_once_the_name_has_an_id(make_dataset, tmp_path):
    kb, names = [("E1", "born_in", "Oslo"), ("E2", "born_in", "Lima")], [("E1", "Inês Varga")]
    dataset = make_dataset(kb=kb, names=names, rejected=[("Ines Varga", "born_in", "Lima")])
    run = kbzoo.fit(dataset, out=tmp_path / "run", export=False, epochs=1, evidence=False)
    assert rejected_new(run, run.all_entities).facts.tolist() == [[0, 0, 2]]
    assert kbzoo.why(run, subject="E1", relation="born_in", object="Lima")["step"][0] == "rejected"
    with pytest.raises(kbzoo.KbzooError, match="at least 30 facts"):
        kbzoo.audit(run)
