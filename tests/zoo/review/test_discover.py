import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import cli
import kbzoo
from kbzoo.src.ingest.readers.facts import SLOTS, read_facts
from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.review.restatements import implications

CORPUS = Path(cli.__file__).parent / "corpus"


@pytest.fixture(scope="module")
def found(example_run):
    return kbzoo.discover(example_run, top=60)


@pytest.fixture(scope="module")
def untidy(untidy_run):
    return kbzoo.discover(untidy_run, top=5000)


def facts(frame):
    return set(frame.select(SLOTS).rows())


def test_facts_left_out_of_the_example_are_found_with_their_sentences(found):
    assert {("Oslo", "capital_of", "Norway"), ("Marie_Curie", "born_in", "Warsaw")} <= facts(found)
    oslo = found.filter(subject="Oslo", relation="capital_of").row(0, named=True)
    assert (oslo["kind"], oslo["evidence"][0]["text"]) == ("stated", "Oslo is the capital of Norway.")


def test_no_given_fact_is_listed_held_out_or_not(found):
    assert not facts(found) & facts(read_facts(CORPUS / "kb.tsv"))


def test_a_fact_has_the_probability_that_score_gives(example_run, found):
    scored = kbzoo.score(example_run, found.select(SLOTS))
    assert scored["probability"].to_list() == pytest.approx(found["probability"].to_list(), abs=1e-4)


def test_rejected_and_false_facts_are_never_listed(untidy):
    assert ("p0", "likes", "dish4") in facts(untidy)
    assert not facts(untidy) & {
        ("p1", "born_in", "town1"),
        ("p0", "likes", "dish3"),
        ("p0", "likes", "dish7"),
    }


def test_a_restatement_names_the_known_fact(untidy):
    row = untidy.filter(subject="p20", relation="child_of").head(1)
    assert row.select("object", "kind", "restates").rows() == [("p0", "restatement", "p0 -[parent_of]-> p20")]


def test_the_command_writes_a_new_file_and_never_replaces_one(untidy_run, tmp_path):
    command = ["discover", str(untidy_run.folder), "--top", "3"]
    listed = json.loads(CliRunner().invoke(cli.main, [*command, "--json"]).stdout)
    command += ["--out", str(tmp_path / "new.csv")]
    assert CliRunner().invoke(cli.main, command).exit_code == 0
    assert read_facts(tmp_path / "new.csv").rows() == [tuple(row[slot] for slot in SLOTS) for row in listed]
    (tmp_path / "new.csv").write_text("reviewed")
    assert "will not replace" in CliRunner().invoke(cli.main, command).stderr
    assert (tmp_path / "new.csv").read_text() == "reviewed"


def test_an_entity_and_a_relation_are_chosen_by_name(example_run):
    chosen = kbzoo.discover(example_run, entity="Marie Curie", relation=["was born in"])
    assert chosen.select(SLOTS).row(0) == ("Marie_Curie", "born_in", "Warsaw")
    assert set(chosen["relation"]) == {"born_in"} and all("Marie_Curie" in fact for fact in facts(chosen))


def test_nothing_to_propose_is_an_empty_table(untidy_run, untidy):
    nothing = kbzoo.discover(untidy_run, entity="p9", relation="born_on", min_probability=0.9)
    assert nothing.is_empty() and nothing.columns == untidy.columns


def test_an_occupation_is_not_given_a_birthplace(found):
    assert not {"writer", "painter"} & set(found.filter(pl.col("probability") > 0.5)["subject"])


def test_a_second_birthplace_or_currency_is_improbable(example_run):
    kb = read_facts(CORPUS / "kb.tsv").filter(pl.col("relation").is_in(["born_in", "uses_currency"]))
    queries = kb.with_columns(object=pl.lit("?"))
    assert kbzoo.predict(example_run, queries=queries, top=1)["probability"].max() < 0.1


def test_a_run_without_reranking_still_puts_a_stated_fact_first_and_shows_an_analogy(untidy):
    born = untidy.filter(subject="p0", relation="born_in").row(0, named=True)
    assert (born["object"], born["kind"]) == ("town0", "stated")
    assert born["evidence"][0]["text"] == "p0 ~has facts like~ p16 -[born_in]-> town0"


def test_relations_named_alike_are_synonyms_without_a_shared_pair():
    graph = Graph(np.array([(0, 0, 1), (2, 1, 3), (4, 2, 5)], np.int32), 6, 3)
    implied = set(implications(graph, pl.Series(["locatedIn", "is located in", "lives in"])).rows())
    assert {(0, 1), (1, 0)} <= implied and all(relation != 2 for _, relation in implied)
