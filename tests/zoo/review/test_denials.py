"""A small KB whose documents also hedge and deny."""

import pytest
from click.testing import CliRunner

import cli
import kbzoo
from kbzoo.src.zoo.training.data import TrainingData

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
    discovered = kbzoo.discover(run, top=1000)
    assert ("Bruno", "born_in", "Rome") not in discovered.select("subject", "relation", "object").rows()
    for found in (discovered.head(3), kbzoo.extract(run, corpus / "notes.txt")):
        assert set(found.select("subject", "object", "kind").rows()) == expected


def test_a_fit_learns_from_no_text_triple_that_is_only_denied(run):
    names = run.entities["id"]
    pairs = {
        (names[subject], names[object])
        for subject, _, object in TrainingData.of(run.dataset).text.graph.facts.tolist()
    }
    stated = {(person, TOWNS[number % 2]) for number, person in enumerate(PEOPLE)}
    assert pairs == stated - {("Bruno", "Rome")}


def test_a_ready_made_path_counts_even_where_a_sentence_denies_it(corpus, tmp_path):
    born = "[XXX]:<-nsubjpass>:born:<prep>:in:<pobj>:[YYY]"
    (tmp_path / "paths.tsv").write_text(f"Bruno\t{born}\tRome\t1\nNadia\t{born}\tParis\t1\n")
    dataset = kbzoo.ingest(corpus, paths=tmp_path / "paths.tsv", out=tmp_path / "dataset", workers=1)
    assert TrainingData.of(dataset).text.graph.facts.tolist() == dataset.triples("text").tolist()


def test_a_corpus_of_denials_alone_is_fitted_without_text(corpus, tmp_path):
    (tmp_path / "no.txt").write_text("Bruno was not born in Rome.")
    dataset = kbzoo.ingest(corpus / "kb.tsv", tmp_path / "no.txt", out=tmp_path / "dataset", workers=1)
    fitted = kbzoo.fit(dataset, out=tmp_path / "run", export=False, epochs=1)
    assert (dataset.summary["text_triples"], fitted.settings.text, fitted.extractor.path_reader) == (
        1,
        "none",
        None,
    )
    assert ("Bruno", "Rome") not in kbzoo.discover(fitted).select("subject", "object").rows()


def test_predict_marks_a_denial(run):
    query = ["predict", str(run.folder), "--subject=Bruno", "--relation=born in", "--candidates=-"]
    result = CliRunner().invoke(cli.main, query, input="Rome\n")
    header, answer, sentence, *_ = (line.strip() for line in result.stdout.splitlines())
    assert (header.split(), answer.split()[0]) == (["name", "score"], "Rome")
    assert sentence == 'denies: "Bruno was not born in Rome." (notes.txt)'
    assert "too few facts" in result.stderr
    with pytest.raises(kbzoo.KbzooError, match="too few facts"):
        kbzoo.discover(run, min_probability=0.5)


def test_a_sentence_that_says_something_else_only_mentions_the_pair(run):
    (evidence,) = kbzoo.predict(run, subject="Alice", relation="supports", candidates=["Paris"])["evidence"]
    assert [piece["stance"] for piece in evidence] == ["mentions"]
