"""The curator's job from files to `discover`, with a tiny random encoder in the place of a pretrained one."""

import logging
import shutil

import docx
import numpy as np
import polars as pl
import pytest
import tensorflow as tf
from polars.testing import assert_frame_equal

import kbzoo
from kbzoo.src.zoo.extraction.extractor import from_reader
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.reading.reader import Reader
from kbzoo.src.zoo.reading.text_tables import TextTables
from kbzoo.src.zoo.training.folds import posing

SLOTS = ["subject", "relation", "object"]
TOWNS = ["Oslo", "Paris", "Lisbon", "Vienna", "Madrid", "Dublin"]
GIVEN = [
    "Anna",
    "Boris",
    "Clara",
    "David",
    "Elena",
    "Frank",
    "Greta",
    "Henry",
    "Irene",
    "James",
    "Laura",
    "Mark",
]
FAMILY = ["Adams", "Baker", "Carter", "Dunn", "Ellis", "Foster", "Grant", "Hayes", "Irwin", "Jones"]
PEOPLE = [f"{given} {family}" for family in FAMILY for given in GIVEN]
BORN = {(person, "born_in", TOWNS[n % 6]) for n, person in enumerate(PEOPLE)}
# Only a second sentence tells where each died, and it names nobody.
DIED = {(person, "died_in", TOWNS[(n + 1 + n // 6 % 2) % 6]) for n, person in enumerate(PEOPLE)}
MISSING = {fact for fact in BORN | DIED if PEOPLE.index(fact[0]) % 7 < 2}
UNLISTED = set(PEOPLE[::7])


def write_corpus(folder, facts):
    folder.mkdir()
    for n, person in enumerate(PEOPLE):
        born, died, visited = (TOWNS[town % 6] for town in (n, n + 1 + n // 6 % 2, n + 4))
        text = f"{person} was born in {born} and visited {visited}. Death came in {died}."
        (folder / f"life-{n}.txt").write_text(text)
    (folder / "relation_names.tsv").write_text("born_in\twas born in\ndied_in\tdied in\n")
    if facts:
        (folder / "kb.tsv").write_text("".join("\t".join(fact) + "\n" for fact in sorted(facts)))
    return folder


@pytest.fixture(scope="module")
def run(tiny_encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    corpus = write_corpus(folder / "corpus", (BORN | DIED) - MISSING)
    listed = [
        name for name in [*PEOPLE, *TOWNS, "Nora Quinn", "Otto Reed", "Paula Stone"] if name not in UNLISTED
    ]
    (corpus / "names.tsv").write_text("id\tname\n" + "".join(f"{name}\t{name}\n" for name in listed))
    (corpus / "rejected.tsv").write_text(f"{PEOPLE[0]}\tborn_in\tOslo\n")
    pages = docx.Document()
    pages.add_paragraph("Otto Reed was never born in Paris.")
    pages.add_page_break()
    pages.add_paragraph("Nora Quinn was born in Oslo and visited Madrid.")
    pages.save(corpus / "notes.docx")
    dataset = kbzoo.ingest(corpus, out=folder / "dataset", workers=1)
    options = {"encoder": tiny_encoder.checkpoint.name, "epochs": 3, "dimension": 16, "export": False}
    return kbzoo.open_run(kbzoo.fit(dataset, out=folder / "run", all_facts=True, **options).folder)


@pytest.fixture(scope="module")
def found(run):
    return kbzoo.discover(run, top=300)


def row(frame, *fact):
    return frame.row(
        by_predicate=pl.all_horizontal(pl.col(s) == v for s, v in zip(SLOTS, fact, strict=True)), named=True
    )


def test_missing_facts_come_first_even_if_they_span_sentences_or_have_a_new_end(found):
    top = set(found.head(len(MISSING)).select(SLOTS).rows())
    assert len(top & MISSING) > 0.85 * len(MISSING)
    died = row(found, PEOPLE[1], "died_in", "Lisbon")
    assert (died["kind"], died["new"]) == ("stated", None)
    sentence = died["evidence"][0]
    assert sentence["text"][sentence["object_start"] : sentence["object_end"]] == "Lisbon"
    new = row(found, PEOPLE[7], "born_in", "Paris")
    assert (new["new"], new["new_type"]) == ("subject", "PERSON") and new["probability"] > 0.3


def test_a_stated_answer_reaches_the_shortlist_whatever_the_embeddings_say(run):
    featurizer = run.pipeline.featurizer
    person, town = (run.entities["id"].index_of(id) for id in (PEOPLE[1], "Lisbon"))
    query = tf.constant([person]), tf.constant([run.relations["id"].index_of("died_in")])
    scores = -tf.one_hot([town], run.sizes.entities)
    assert featurizer.mix["reader"] > 0
    assert town in featurizer.shortlist(*query, 5, mix={"reader": 1.0}, scores=scores).ids.numpy()


def test_evidence_names_the_page_and_a_rejected_fact_with_a_new_end_is_left_out(found):
    sentence = row(found, "Nora Quinn", "born_in", "Oslo")["evidence"][0]
    assert (sentence["document"], sentence["page"]) == ("notes.docx", 2)
    listed = set(found.select(SLOTS).rows())
    assert not listed & {(PEOPLE[0], "born_in", "Oslo"), ("Otto Reed", "born_in", "Paris")}


def test_every_command_and_the_export_give_one_probability(run, found, tmp_path):
    from kbzoo.src.zoo.serving.servable import Servable

    np.testing.assert_allclose(
        kbzoo.score(run, found.select(SLOTS))["probability"], found["probability"], atol=1e-4
    )
    expected = pytest.approx(row(found, PEOPLE[1], "died_in", "Lisbon")["probability"], abs=1e-4)
    best = kbzoo.predict(run, subject=PEOPLE[1], relation="died_in").row(0, named=True)
    assert (best["name"], best["probability"]) == ("Lisbon", expected)
    served = Servable(kbzoo.export(run, to=tmp_path / "model"))
    assert (
        served("predict_objects", {"subject": [PEOPLE[1]], "relation": ["died_in"]})["probabilities"][0, 0]
        == expected
    )


def test_accepted_rows_are_read_back_as_facts(found, tmp_path):
    kbzoo.write_facts(found, tmp_path / "kb.csv")
    assert sum(
        kbzoo.ingest(tmp_path / "kb.csv", out=tmp_path / "dataset").summary["triples"].values()
    ) == len(found)


def test_fit_records_what_to_expect_of_discover(run, found):
    kept = set(found.filter(pl.col("probability") >= 0.5).select(SLOTS).rows())
    expected = run.record["discovery"]
    assert expected["recall"] == pytest.approx(len(kept & MISSING) / len(MISSING), abs=0.25)
    assert expected["precision"] == pytest.approx(len(kept & MISSING) / len(kept), abs=0.25)


@pytest.mark.parametrize(
    ("subject", "object", "step"),
    [
        (PEOPLE[2], "Lisbon", "known"),
        (PEOPLE[0], "Oslo", "rejected"),
        (PEOPLE[1], "Paris", "stated"),
        ("Otto Reed", "Paris", "denied"),
        ("Zed Nobody", "Paris", "names"),
        ("Paula Stone", "Paris", "linking"),
        ("Nora Quinn", "Paris", "passages"),
        (PEOPLE[1], "Lisbon", "reading"),
    ],
)
def test_why_names_the_step(run, subject, object, step):
    assert kbzoo.why(run, subject=subject, relation="born_in", object=object)["step"].item() == step


def test_extract_reads_new_documents_with_the_stored_reader(run, tmp_path):
    file = tmp_path / "news.txt"
    file.write_text("Paula Stone was born in Vienna and visited Paris. Death came in Madrid.")
    facts = kbzoo.extract(run, file, workers=1).filter(pl.col("probability") > 0.3).select(SLOTS).rows()
    assert set(facts) == {("Paula Stone", "born_in", "Vienna"), ("Paula Stone", "died_in", "Madrid")}


@pytest.mark.slow
def test_relations_that_have_only_a_name_yield_proposals(tiny_encoder, tmp_path, caplog):
    dataset = kbzoo.ingest(write_corpus(tmp_path / "corpus", ()), out=tmp_path / "dataset", workers=1)
    with caplog.at_level(logging.WARNING), pytest.raises(kbzoo.KbzooError, match="needs an encoder"):
        kbzoo.fit(dataset, out=tmp_path / "run")
    assert "dependency paths alone" in caplog.text
    run = kbzoo.fit(dataset, out=tmp_path / "run", encoder=tiny_encoder.checkpoint.name, export=False)
    best = kbzoo.discover(run, top=40, relation="born_in").select(SLOTS).rows()
    assert len(set(best) & BORN) > 30


def test_entities_pose_as_new_only_if_the_kb_lists_few_without_facts():
    facts = np.array([(n, 0, 200) for n in range(200)], np.int32)

    def posed(entity_count):
        graph = Graph(facts, entity_count, 1)
        return posing(graph, graph.with_facts(facts[100:]), seed=0)

    assert posed(201)[:100].all() and not posed(201)[100:].any()
    assert 0 < posed(400).sum() < 15


def test_an_update_reads_only_what_changed_and_forgets_a_removed_document(
    run, tiny_encoder, tmp_path, monkeypatch
):
    corpus = shutil.copytree(run.folder.parent / "corpus", tmp_path / "corpus")
    (corpus / "notes.docx").unlink()
    (corpus / "a-letter.txt").write_text("Paula Stone was born in Vienna and visited Paris.")
    lengths, read = [], Reader.read
    monkeypatch.setattr(
        Reader, "read", lambda self, text: lengths.append(len(text.sentences)) or read(self, text)
    )
    dataset = kbzoo.ingest(corpus, out=tmp_path / "dataset", workers=1)
    updated = kbzoo.update(dataset, start_from=run, out=tmp_path / "run", export=False)
    assert lengths == [1] and updated.record["update"]["removed"]["documents"] == 1

    text = TextTables.of(updated.dataset)
    whole = from_reader(updated.extractor.reader.read(text), text.sentences)
    stored = updated.statements.filter("by_reader").collect()
    assert_frame_equal(stored, whole, check_row_order=False, abs_tol=1e-4)
    found = kbzoo.discover(updated, top=300)
    assert row(found, "Paula Stone", "born_in", "Vienna")["evidence"][0]["document"] == "a-letter.txt"
    assert kbzoo.why(updated, subject="Nora Quinn", relation="born_in", object="Oslo")["step"][0] == "linking"


@pytest.mark.slow
def test_a_description_alone_places_a_new_entity(tiny_encoder, clubs, make_dataset, tmp_path):
    words = [letter * 5 for letter in "abcdefghij"]
    names = [("id", "description"), *((f"p{n}", words[n % 10]) for n in range(120))]
    options = {
        "epochs": 15,
        "dimension": 32,
        "export": False,
        "description_encoder": tiny_encoder.checkpoint.name,
    }
    run = kbzoo.fit(make_dataset(kb=clubs, names=names), out=tmp_path / "run", **options)
    dataset = make_dataset(kb=clubs, names=names + [(f"new{n}", word) for n, word in enumerate(words)])
    updated = kbzoo.update(dataset, start_from=run, out=tmp_path / "updated", export=False)
    facts = [(f"new{n}", "city", f"city{n}") for n in range(10)]
    assert kbzoo.evaluate(updated.folder, facts=facts, side="object")["mrr"] > 0.8
