"""Names and values that the KB lacks, from files to tables."""

import polars as pl
import pytest

import kbzoo
from kbzoo.src.ingest.text.new_entities import lacks_names, recognised
from kbzoo.src.ingest.text.records import Parse

KB = [
    ("Ada Quill", "born in", "Oslo"),
    ("Ada Quill", "born on", "1941-07-12"),
    ("Siniša_Mihajlović", "born in", "Oslo"),
]


@pytest.fixture
def ingest(tmp_path):
    def ingest(*documents, files=(), **options):
        corpus = tmp_path / "corpus"
        corpus.mkdir()
        for name, rows in dict(files).items():
            (corpus / name).write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")
        return kbzoo.ingest(corpus, **{"documents": documents, "kb": KB, **options}, out=tmp_path / "dataset")

    return ingest


def pairs(dataset, table="occurrences"):
    ids = [*dataset.column("entities", "id"), *dataset.column("new_entities", "id")]
    return {(ids[subject], ids[object_]) for subject, _, object_ in dataset.triples(table)}


def test_new_names_and_values_are_kept_apart_from_what_is_trained_on(ingest):
    dataset = ingest("Ada Quill was born in Oslo. Mary Carter was born in Oslo on 3 May 1950.")
    assert dataset.table("new_entities").rows() == [
        ("1950-05-03", "3 May 1950", [], "DATE", True),
        ("Mary Carter", "Mary Carter", [], "PERSON", False),
    ]
    assert {("Mary Carter", "Oslo"), ("Mary Carter", "1950-05-03")} < pairs(dataset)
    assert pairs(dataset, "text") == {("Ada Quill", "Oslo")}
    assert dataset.summary["entities"] == dataset.table("entities").height == 4
    assert dataset.column("mentions", "type").to_list()[2:] == ["PERSON", "GPE", "DATE"]


def test_new_names_are_trained_on_if_asked_and_values_never(ingest):
    dataset = ingest("Mary Carter was born in Oslo on 3 May 1950.", new_entities=True)
    assert pairs(dataset, "text") == {("Mary Carter", "Oslo")}
    assert dataset.column("new_entities", "id").to_list() == ["1950-05-03"]


def test_a_name_is_reconciled_with_the_kb_before_it_counts_as_new(ingest):
    dataset = ingest("Sinisa Mihajlovic left Oslo in July.", "Critics say that Ada M. Quill loved Oslo.")
    assert dataset.table("new_entities").is_empty()
    assert pairs(dataset) == {("Siniša_Mihajlović", "Oslo"), ("Ada Quill", "Oslo")}


def test_the_name_that_opens_a_page_about_a_code_is_that_entity(ingest):
    page = pl.DataFrame({"entity": ["E99"], "text": ["Ines Varga is a poet. Varga lives in Oslo."]})
    dataset = ingest(documents=page, kb=[("E99", "occupation", "poet"), ("E1", "lives in", "Oslo")])
    assert dataset.table("new_entities").is_empty()
    assert pairs(dataset) == {("E99", "poet"), ("E99", "Oslo")}


def test_a_piece_of_a_date_is_no_mention(ingest):
    dataset = ingest("Ada Quill was born on July 12, 1941.", kb=[*KB, ("July", "follows", "June")])
    assert pairs(dataset) == {("Ada Quill", "1941-07-12")}


def test_titles_and_quoted_strings_are_found_whole(ingest):
    dataset = ingest(
        'Man in the Sand is set in Oslo, or "the tiger city".', kb=[("Oslo", "nickname", '"Christiania"')]
    )
    assert dataset.table("new_entities").select("id", "is_value").rows() == [
        ('"the tiger city"', True),
        ("Man in the Sand", False),
    ]


def test_an_entity_or_a_relation_needs_only_a_name(ingest):
    names = [("D1", "aspirin"), ("S1", "pain"), ("D2", "ibuprofen"), ("S2", "fever"), ("treats", "cures")]
    files = {"relation_names.tsv": [("R2", "causes")]}
    dataset = ingest(
        "Aspirin treats pain. Ibuprofen treats fever.", kb=[("D1", "treats", "S1")], names=names, files=files
    )
    assert dataset.column("entities", "id").to_list() == ["D1", "D2", "S1", "S2"]
    assert dataset.column("relations", "name").to_list() == ["causes", "cures"]
    assert pairs(dataset, "text") == {("D1", "S1"), ("D2", "S2")}


def test_without_facts_the_listed_relations_are_the_relations(ingest):
    dataset = ingest(
        "Mary Carter was born in Oslo.", kb=None, files={"relation_names.tsv": [("P19", "born in")]}
    )
    assert dataset.column("relations", "id").to_list() == ["P19"]
    assert dataset.table("train").is_empty() and not dataset.summary["facts_from_text"]
    assert pairs(dataset, "text") == {("Mary Carter", "Oslo")}


def test_a_rejected_fact_with_an_unknown_id_is_kept(ingest):
    rejected = [("Mary Carter", "born in", "Oslo"), ("Oslo", "born in", "Ada Quill")]
    dataset = ingest("Ada Quill left Oslo.", files={"rejected.tsv": rejected})
    assert dataset.table("rejected_ids").rows() == rejected[:1]
    assert dataset.table("rejected").height == 1


@pytest.mark.parametrize(
    ("names", "ends", "expected"), [("AB", "AB", True), ("ab", "ab", False), ("AB", "ABBA", False)]
)
def test_names_are_sought_only_where_proper_names_are_in_one_fact_each(names, ends, expected):
    entities = pl.DataFrame({"id": list(names), "name": list(names)})
    assert (
        lacks_names(entities, pl.DataFrame({"subject": list(ends[::2]), "object": list(ends[1::2])}))
        == expected
    )


@pytest.mark.parametrize(
    ("text", "pieces", "expected"),
    [
        ('Then Robert "Bob" Quill left.', {"Robert": "PERSON", "Quill": "ORG"}, ['Robert "Bob" Quill']),
        ("We met Dame Ada Quill FRS there.", {"Dame Ada Quill FRS": "PERSON"}, ["Ada Quill"]),
        ("We met Ada Quill III there.", {"Ada Quill III": "PERSON"}, ["Ada Quill III"]),
        ("He joined Acme, LLC last year.", {"Acme": "ORG", "LLC": "ORG"}, ["Acme, LLC"]),
        (
            "She left Brenmoor College of Art in anger.",
            {"Brenmoor College": "ORG"},
            ["Brenmoor College of Art"],
        ),
        ("It is run by Acme Trust (ACT) alone.", {"Acme Trust (ACT": "ORG"}, ["Acme Trust", "ACT"]),
    ],
)
def test_names_that_ner_cuts_badly_are_mended(text, pieces, expected):
    named = [(text.index(piece), text.index(piece) + len(piece), kind) for piece, kind in pieces.items()]
    found = recognised(text, Parse([], [], [], [], named), is_english=True)
    assert [text[mention.start : mention.end] for mention in found] == expected
