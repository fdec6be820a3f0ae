"""A small KB whose documents also hedge and deny."""

import pytest
from click.testing import CliRunner

import cli
import kbzoo

PEOPLE = [
    "Alice",
    "Bruno",
    "Carla",
    "David",
    "Elena",
    "Frank",
    "Grace",
    "Henry",
    "Irene",
    "James",
    "Karen",
    "Louis",
    "Maria",
    "Nadia",
]
TOWNS = ["Paris", "Rome"]
NOTES = """Alice was born in Paris. Bruno was not born in Rome. Carla was perhaps born in Paris.
David was not born in Rome. David was born in Rome."""


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    corpus = tmp_path_factory.mktemp("denials")
    homes = [(person, TOWNS[number % 2]) for number, person in enumerate(PEOPLE)]
    facts = [f"{person}\tborn_in\t{town}\n" for person, town in homes[4:]]
    facts += [f"{person}\tsupports\t{town} FC\n" for person, town in homes]
    (corpus / "kb.tsv").write_text("".join(facts))
    (corpus / "known.txt").write_text(" ".join(f"{person} was born in {town}." for person, town in homes[4:]))
    (corpus / "notes.txt").write_text(NOTES)
    return corpus


@pytest.fixture(scope="module")
def run(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    return kbzoo.fit(
        kbzoo.ingest(corpus, out=folder / "dataset", workers=1), out=folder / "run", export=False
    )


def test_a_denied_fact_is_not_proposed_unless_another_sentence_states_it(run, corpus):
    expected = {("Alice", "Paris", "stated"), ("Carla", "Paris", "hedged"), ("David", "Rome", "stated")}
    for found in (kbzoo.discover(run), kbzoo.extract(run, corpus / "notes.txt")):
        assert set(found.select("subject", "object", "kind").rows()) == expected


def test_predict_marks_a_denial_and_shows_a_similar_entity(run):
    question = ["predict", str(run.folder), "--subject=Bruno", "--relation=born in", "--top=1"]
    result = CliRunner().invoke(cli.main, question)
    header, answer, sentence, analogy = (line.strip() for line in result.stdout.splitlines())
    assert (header.split(), answer.split()[0]) == (["name", "score"], "Rome")
    assert sentence == 'denies: "Bruno was not born in Rome." (notes.txt)'
    assert analogy == "Bruno ~has facts like~ Frank -[born_in]-> Rome"
    assert "too few validation facts" in result.stderr


def test_a_sentence_that_says_something_else_only_mentions_the_pair(run):
    (evidence,) = kbzoo.predict(run, subject="Alice", relation="supports", candidates=["Paris"])["evidence"]
    assert [piece["stance"] for piece in evidence] == ["mentions"]
