import pandas as pd
import polars as pl
import pytest
import tensorflow as tf

import kbzoo
from kbzoo.src.zoo.path_vocabulary import graph_token_ids, token_ids, vocabulary
from kbzoo.src.zoo.queries.names import Names

SLOTS = ["subject", "relation", "object"]
FACT = {"subject": "Marie_Curie", "relation": "born_in", "object": "Warsaw"}
NAMES = Names(
    pl.DataFrame(
        [
            ("7", "Seven", ["007"]),
            ("007", "Bond", []),
            ("p1", "Paris", ["City of Light"]),
            ("p2", "Paris", ["Zoë"]),
        ],
        ["id", "name", "aliases"],
        orient="row",
    ),
    "entity",
)


def test_an_id_comes_before_a_name_and_case_counts_last():
    assert [NAMES.row(text) for text in ("007", "7", "Bond", " city of light", "Zoe\u0308")] == [
        1,
        0,
        1,
        2,
        3,
    ]


def test_an_underscore_and_a_space_are_alike():
    assert NAMES.row("city_of_light") == 2


def test_an_ambiguous_name_lists_its_ids_and_an_unknown_one_suggests():
    with pytest.raises(kbzoo.KbzooError, match=r"p1 \(Paris\), p2 \(Paris\)"):
        NAMES.row("Paris")
    with pytest.raises(kbzoo.KbzooError, match=r"unknown entity 'Bnod'. Did you mean 007 \(Bond\)"):
        NAMES.row("Bnod")


def test_a_fact_has_one_score_and_one_probability_whichever_slot_is_asked(example_run):
    expected = kbzoo.score(example_run, pl.DataFrame([FACT])).select("score", "probability").row(0)
    assert 0.5 < expected[1] < 1
    for slot in SLOTS:
        answers = kbzoo.predict(example_run, **{other: FACT[other] for other in SLOTS if other != slot})
        assert answers.filter(id=FACT[slot]).select("score", "probability").row(0) == pytest.approx(
            expected, abs=1e-4
        )
        assert answers["score"].is_sorted(descending=True)


def test_score_says_that_a_held_out_fact_was_given(example_run):
    scored = kbzoo.score(
        example_run, pl.concat([kbzoo.dump(example_run.dataset, "test"), pl.DataFrame([FACT])])
    )
    assert scored.select("known", "probability").head(-1).unique().rows() == [(True, 1)]
    assert not scored["known"][-1]


def test_a_relation_in_words_gets_no_other_relations_evidence(example_run):
    query = {"subject": "Australia", "relation": "X was born in Y", "candidates": ["Australian dollar"]}
    (evidence,) = kbzoo.predict(example_run, **query)["evidence"]
    assert {(piece["stance"], piece["strength"]) for piece in evidence} == {("mentions", 0)}


def test_given_facts_are_probable_and_nonsense_is_not(example_run):
    facts = pd.DataFrame(
        [("Paris", "capital_of", "France"), ("Danube", "born_in", "Marie Curie")], columns=SLOTS
    )
    given, nonsense = kbzoo.score(example_run, facts)["probability"]
    assert nonsense < 0.02 < 0.5 < given


def test_given_answers_are_left_out_unless_kept(example_run):
    query = {"relation": "capital_of", "object": "France"}
    assert kbzoo.known_answers(example_run, **query)["id"].to_list() == ["Paris"]
    assert "Paris" not in kbzoo.predict(example_run, **query, top=1000)["id"]
    assert kbzoo.predict(example_run, **query, keep_known=True).select("id", "known").row(0) == (
        "Paris",
        True,
    )


def test_candidates_can_be_a_list_or_those_seen_in_the_slot(example_run):
    query = {"subject": "Marie Curie", "relation": "in_continent", "top": 100}
    assert set(kbzoo.predict(example_run, **query, candidates=["Asia", "Oslo"])["id"]) == {"Asia", "Oslo"}
    continents = set(kbzoo.predict(example_run, **query, seen_only=True)["id"])
    assert {"Asia", "Europe"} <= continents
    assert len(continents) <= 7


def test_many_queries_keep_their_order_and_pass_over_unknown_names(example_run, tmp_path):
    (tmp_path / "q.tsv").write_text(
        "?\tborn_in\tWarsaw\nNobody\tborn_in\t?\nMarie Curie\t?\tWarsaw\nMarie Curie\tborn_in\t\n"
    )
    answers = kbzoo.predict(example_run, queries=tmp_path / "q.tsv", top=1)
    assert answers["query"].to_list() == [0, 2, 3]
    assert answers.select(SLOTS).to_dicts() == [FACT] * 3


def test_score_returns_every_row_in_order_with_unknown_names_marked(example_run):
    rows = [
        ("Nobody", "born_in", "Warsaw"),
        tuple(FACT.values()),
        ("Paris", "likes", "France"),
        tuple(FACT.values()),
    ]
    scored = kbzoo.score(example_run, pl.DataFrame(rows, SLOTS, orient="row"))
    assert scored.select(SLOTS).rows() == rows
    assert (
        scored["score"].is_null().to_list()
        == scored["probability"].is_null().to_list()
        == [True, False, True, False]
    )


def test_a_relation_in_words_is_parsed_and_encoded(example_run):
    answers = kbzoo.predict(example_run, subject="Marie Curie", relation="X was born in Y", top=3)
    assert "Warsaw" in answers["id"]
    assert answers["probability"].is_null().all()


def test_a_rejected_fact_is_never_proposed_and_a_tiny_graph_has_no_probabilities(make_dataset, tmp_path):
    dataset = make_dataset(kb=[("a", "p", "b"), ("a", "q", "c")], rejected=[("a", "p", "c")])
    answers = kbzoo.predict(kbzoo.fit(dataset, out=tmp_path / "run", export=False), subject="a", relation="p")
    assert answers.select("id", "probability").rows() == [("a", None)]


def test_paths_get_the_same_tokens_in_python_and_in_a_graph():
    paths = pl.Series(["[XXX]:<-nmod:poss>:a:b:<dobj>:[YYY]", "[XXX]:<-nmod:poss>:<3:<prep>:a:b:<x>:[YYY]"])
    words = vocabulary(paths)
    assert words.to_list() == ["<-nmod:poss>", "[XXX]", "[YYY]", "a:b"]
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(words.to_list(), tf.range(4)), -1)
    expected = [[3, 2, 5, 1, 4, 0, 0], [3, 2, 1, 1, 5, 1, 4]]
    assert token_ids(paths, words).tolist() == expected
    assert graph_token_ids(tf.constant(paths.to_list()), table.lookup)[:, :7].numpy().tolist() == expected
