import json
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

import cli
import kbzoo
from kbzoo.src.ingest.readers.facts import SLOTS, read_facts

CORPUS = Path(cli.__file__).parent / "corpus"


@pytest.fixture(scope="module")
def found(example_run):
    return kbzoo.discover(example_run, top=60)


@pytest.fixture(scope="module")
def untidy(untidy_run):
    """With the weakest guesses too, so that whatever is absent was ruled out."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("kbzoo.src.zoo.curation.discover._least_score", lambda run: -1e9)
        return kbzoo.discover(untidy_run, top=2000)


def facts(frame):
    return set(frame.select(SLOTS).rows())


def test_facts_left_out_of_the_example_are_found_with_their_sentences(found):
    assert {("Oslo", "capital_of", "Norway"), ("Marie_Curie", "born_in", "Warsaw")} <= facts(found)
    oslo = found.filter(subject="Oslo", relation="capital_of").row(0, named=True)
    assert (oslo["kind"], oslo["evidence"][0]["text"]) == ("stated", "Oslo is the capital of Norway.")


def test_no_given_fact_is_listed_held_out_or_not(found):
    assert not facts(found) & facts(read_facts(CORPUS / "kb.tsv"))


def test_no_relation_crowds_the_top(found):
    assert found["relation"].head(30).value_counts()["count"].max() <= 10


def test_an_occupation_is_not_given_a_birthplace(found):
    assert not {"writer", "painter"} & set(found["subject"])


def test_a_fact_has_the_probability_that_score_gives(example_run, found):
    scored = kbzoo.score(example_run, found.select(SLOTS))
    assert scored["probability"].to_list() == pytest.approx(found["probability"].to_list(), abs=1e-4)


def test_an_entity_and_a_relation_are_chosen_by_name(example_run):
    chosen = kbzoo.discover(example_run, entity="Marie Curie", relation=["was born in"])
    assert chosen.select(SLOTS).rows() == [("Marie_Curie", "born_in", "Warsaw")]


def test_without_calibration_there_is_no_probability(untidy_run, untidy):
    assert len(untidy) > 50 and untidy["probability"].is_null().all()
    with pytest.raises(kbzoo.KbzooError, match="probabilities"):
        kbzoo.discover(untidy_run, min_probability=0.5)


def test_without_calibration_the_weakest_guesses_are_left_out_and_stated_facts_stay(untidy_run, untidy):
    listed = kbzoo.discover(untidy_run, top=2000)
    dropped = untidy.join(listed, on=SLOTS, how="anti").filter(pl.col("kind") != "restatement")
    assert set(dropped["kind"]) == {"inferred"}
    assert dropped["score"].median() < listed.filter(kind="inferred")["score"].min()


def test_rejected_and_false_facts_are_never_listed(untidy):
    assert ("p0", "likes", "dish4") in facts(untidy)
    assert not facts(untidy) & {
        ("p1", "born_in", "town1"),
        ("p0", "likes", "dish3"),
        ("p0", "likes", "dish7"),
    }


def test_nobody_gets_a_second_birthplace_even_from_text(untidy):
    born = untidy.filter(relation="born_in")
    assert sorted(born.filter(pl.col("subject").str.starts_with("p"))["subject"]) == ["p0", "p1"]
    assert born.filter(subject="p0").select("object", "kind").rows() == [("town0", "stated")]


def test_a_year_is_proposed_only_where_text_states_it(untidy):
    years = untidy.filter(pl.any_horizontal(pl.col("subject", "object").str.starts_with("19")))
    assert facts(years) == {("p0", "born_on", "1900")}


def test_a_restatement_names_the_known_fact(untidy):
    row = untidy.filter(subject="p20", relation="child_of")
    assert row.select("object", "kind", "restates").rows() == [("p0", "restatement", "p0 -[parent_of]-> p20")]


def test_nothing_to_propose_is_an_empty_table(untidy_run, untidy):
    nothing = kbzoo.discover(untidy_run, entity="p9", relation="born_on")
    assert nothing.is_empty() and nothing.columns == untidy.columns


def test_the_command_writes_a_new_file_and_never_replaces_one(untidy_run, tmp_path):
    command = ["discover", str(untidy_run.folder), "--top", "3"]
    listed = json.loads(CliRunner().invoke(cli.main, [*command, "--json"]).stdout)
    command += ["--out", str(tmp_path / "new.csv")]
    assert CliRunner().invoke(cli.main, command).exit_code == 0
    assert read_facts(tmp_path / "new.csv").rows() == [tuple(row[slot] for slot in SLOTS) for row in listed]
    (tmp_path / "new.csv").write_text("reviewed")
    assert "will not replace" in CliRunner().invoke(cli.main, command).stderr
    assert (tmp_path / "new.csv").read_text() == "reviewed"


def test_without_pair_evidence_a_stated_fact_leads_however_improbable(make_dataset, clubs, tmp_path):
    knows = "[XXX]:<-nsubj>:knows:<dobj>:[YYY]"
    pairs = [(subject, object) for subject, relation, object in clubs[60:] if relation == "knows"]
    paths = [(subject, knows, object, 1) for subject, object in [*pairs, ("p0", "p1")]]  # of two clubs
    dataset = make_dataset(train=clubs[60:], valid=clubs[:60], paths=paths)
    run = kbzoo.fit(dataset, out=tmp_path / "run", export=False, evidence=False, epochs=15)
    best = kbzoo.discover(run, relation="knows", top=1).row(0, named=True)
    assert (best["subject"], best["object"], best["kind"]) == ("p0", "p1", "stated")
    assert best["probability"] < 0.1
