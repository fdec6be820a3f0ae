from pathlib import Path

import pytest

import kbzoo

TEXT = """Edith Holloway was born in Lisbon. Paris is the capital of France. Marie Curie visited Toronto.
Norway has a long coast. The capital of Norway is Oslo. Albert Einstein was born in Madrid.
The writer Jorge Luis Borges died in Geneva."""


@pytest.fixture(scope="module")
def notes(tmp_path_factory):
    file = tmp_path_factory.mktemp("new") / "notes.txt"
    file.write_text(TEXT)
    return file


@pytest.fixture(scope="module")
def everything(example_run, notes):
    return kbzoo.extract(example_run, notes, keep_known=True, keep_unrelated=True)


def outcomes(rows, subject):
    return rows.filter(subject_name=subject).select("relation", "object", "kind").rows()


def test_a_fact_is_read_about_an_entity_that_the_run_never_saw(everything):
    assert outcomes(everything, "Edith Holloway") == [("born_in", "Lisbon", "stated")]


def test_a_path_from_object_to_subject_gives_the_fact_and_its_mentions_the_right_way_round(everything):
    (sentence,) = everything.filter(subject="Oslo", relation="capital_of")["evidence"][0]
    text = sentence["text"]
    assert (text, sentence["document"]) == ("The capital of Norway is Oslo.", "notes.txt")
    assert text[sentence["subject_start"] : sentence["subject_end"]] == "Oslo"


def test_no_relation_is_an_outcome(everything):
    assert outcomes(everything, "Marie Curie") == [(None, "Toronto", "no relation")]
    assert outcomes(everything, "writer") == [(None, "Geneva", "no relation")]


def test_known_facts_and_second_birthplaces_are_marked(everything):
    assert ("capital_of", "France", "known") in outcomes(everything, "Paris")
    assert outcomes(everything, "Albert Einstein") == [("born_in", "Madrid", "conflict")]


def test_by_default_only_new_facts_are_listed(example_run, notes):
    assert set(kbzoo.extract(example_run, notes)["kind"]) == {"stated", "conflict"}


def test_text_without_entities_gives_no_rows(example_run, everything, tmp_path):
    (tmp_path / "dull.txt").write_text("nothing much happened.")
    nothing = kbzoo.extract(example_run, tmp_path, keep_unrelated=True)
    assert nothing.is_empty() and nothing.columns == everything.columns


def test_a_folder_without_documents_is_refused(example_run, tmp_path):
    with pytest.raises(kbzoo.KbzooError, match="no documents"):
        kbzoo.extract(example_run, tmp_path)


def test_a_document_of_the_corpus_gives_the_probabilities_of_score(example_run):
    found = kbzoo.extract(
        example_run, Path(__file__).parents[3] / "corpus/documents/rivers.txt", new_entities=False
    )
    assert len(found) > 2
    scored = kbzoo.score(example_run, found.select("subject", "relation", "object"))
    assert found["probability"].to_list() == pytest.approx(scored["probability"].to_list(), abs=1e-4)
