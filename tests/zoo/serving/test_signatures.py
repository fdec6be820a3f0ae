import hypothesis
import numpy as np
import polars as pl
import pytest
import tensorflow as tf
from hypothesis import strategies as st

import kbzoo
from benchmarks.serving import held_out, served_mrr
from kbzoo.src.ingest.names import fold
from kbzoo.src.zoo.serving.names import Folder
from kbzoo.src.zoo.serving.servable import Servable

SLOTS = ("subject", "relation", "object")
EVIDENCE = {"evidence", "evidence_kind", "document"}
LISTS = {"ids", "names", "scores", "probabilities", "known_ids", *EVIDENCE}
INTERFACE = {
    "serving_default": ({"subject", "relation"}, LISTS),
    "predict_objects": ({"subject", "relation"}, LISTS),
    "predict_subjects": ({"relation", "object"}, LISTS),
    "predict_relations": ({"subject", "object"}, LISTS),
    "score": (set(SLOTS), {"score", "probability", "known", *EVIDENCE}),
    "score_entities": ({"entity", "relation", "slot"}, {"scores"}),
    "embed": ({"entity"}, {"vector"}),
    "resolve": ({"name"}, {"ids"}),
}
GOOD = {
    "subject": "Abuja",
    "relation": "located_in",
    "object": "Nigeria",
    "entity": "Abuja",
    "name": "Abuja",
    "slot": "object",
}
PATH = "[XXX]:<-nsubj>:is:<attr>:capital:<prep>:of:<pobj>:[YYY]"
CLOSE = {"rel": 1e-3, "abs": 1e-4}


def texts(row):
    return [value.decode() for value in row if value]


@pytest.fixture(scope="module")
def facts(example_version):
    return held_out(example_version).select(SLOTS).gather_every(7)


@pytest.fixture(scope="module")
def tiny(tiny_version):
    return Servable(tiny_version)


@pytest.fixture(scope="module")
def folder():
    return Folder()


@pytest.mark.parametrize("signature", INTERFACE)
def test_an_empty_batch_gives_every_output_with_no_rows(served, signature):
    inputs, outputs = INTERFACE[signature]
    assert set(served.signatures[signature].inputs) == inputs
    answer = served(signature, {name: [] for name in inputs})
    assert {name: len(values) for name, values in answer.items()} == dict.fromkeys(
        [*outputs, "valid", "unknown"], 0
    )


@pytest.mark.parametrize("signature", INTERFACE)
def test_a_bad_name_spoils_only_its_own_row(served, signature):
    inputs, bad = INTERFACE[signature][0], ["Atlantis", "", b"\xff\xfe", "Abuja\0", b"[XXX]:<a\xff"]
    alone = served(signature, {name: [GOOD[name]] for name in inputs})
    for spoilt in inputs:
        columns = {name: [*(bad if name == spoilt else [GOOD[name]] * 5), GOOD[name]] for name in inputs}
        answer = served(signature, columns)
        assert answer["valid"].tolist() == [False] * 5 + [True]
        assert answer.pop("unknown").tolist() == [spoilt.encode()] * 5 + [b""]
        for name, values in answer.items():
            if values.dtype == object:
                assert not any(values[:5].ravel())
                assert values[5:].tolist() == alone[name].tolist()
            elif name != "valid":
                assert np.isfinite(values).all()
                assert values[5] == pytest.approx(alone[name][0], **CLOSE)


@pytest.mark.parametrize(
    ("signature", "slot"),
    [
        ("serving_default", "object"),
        ("predict_objects", "object"),
        ("predict_subjects", "subject"),
        ("predict_relations", "relation"),
    ],
)
def test_answers_are_those_of_predict(served, example_run, facts, signature, slot):
    answer = served(signature, facts.to_dict(as_series=False))
    predicted = kbzoo.predict(example_run, queries=facts.with_columns(pl.lit("?").alias(slot)))
    for row, fact in enumerate(facts.to_dicts()):
        expected = predicted.filter(query=row)
        count = len(expected)
        assert texts(answer["ids"][row]) == expected["id"].to_list()
        assert texts(answer["names"][row]) == expected["name"].to_list()
        assert answer["scores"][row, :count] == pytest.approx(expected["score"].to_list(), **CLOSE)
        assert answer["probabilities"][row, :count] == pytest.approx(
            expected["probability"].to_list(), **CLOSE
        )
        for place, pieces in enumerate(expected["evidence"].to_list()):
            best = next((piece for piece in pieces if piece["stance"] != "mentions"), {})
            served_piece = [
                answer[name][row, place].decode() for name in ("evidence", "evidence_kind", "document")
            ]
            kind = best.get("stance") or best.get("kind")
            assert served_piece == [value or "" for value in (best.get("text"), kind, best.get("document"))]
        known = set(kbzoo.known_answers(example_run, **{**fact, slot: None})["id"])
        listed = set(texts(answer["known_ids"][row]))
        assert listed <= known and len(listed) == min(len(known), 10)


def test_scores_of_facts_are_those_of_score(served, example_run, facts):
    asked = pl.concat([facts, facts.with_columns(pl.col("object").reverse())])
    answer, expected = served("score", asked.to_dict(as_series=False)), kbzoo.score(example_run, asked)
    for name in ("score", "probability", "known"):
        assert answer[name] == pytest.approx(expected[name].to_list(), **CLOSE)


@pytest.mark.parametrize(
    ("signature", "slot"), [("predict_objects", "subject"), ("predict_subjects", "object")]
)
def test_a_path_is_a_relation_among_other_rows(served, example_run, signature, slot):
    answer = served(signature, {slot: ["France"] * 3, "relation": ["borders", PATH, "[XXX]:broken"]})
    expected = kbzoo.predict(example_run, relation=PATH, **{slot: "France"})
    assert answer["valid"].tolist() == [True, True, False]
    assert texts(answer["ids"][1]) == expected["id"].to_list()
    assert answer["scores"][1] == pytest.approx(expected["score"].to_list(), **CLOSE)
    assert (answer["probabilities"][1] == -1).all() and (answer["probabilities"][0] >= 0).all()


def test_a_fact_with_a_path_scores_as_it_ranks(served, example_run):
    best = kbzoo.predict(example_run, subject="Paris", relation=PATH).row(0, named=True)
    answer = served("score", {"subject": ["Paris"], "relation": [PATH], "object": [best["id"]]})
    assert answer["score"][0] == pytest.approx(best["score"], **CLOSE)


def test_embed_gives_the_entitys_row(served, example_run):
    row = example_run.entities["id"].index_of("Nigeria")
    vector = served("embed", {"entity": ["Nigeria"]})["vector"][0]
    assert vector.tolist() == example_run.model.entities.vectors.numpy()[row].tolist()


def test_resolve_lists_every_entity_with_the_label_or_alias(tiny):
    answer = tiny("resolve", {"name": ["Ann", "Boss", "é", "Nobody"]})
    assert [sorted(texts(row)) for row in answer["ids"]] == [["a"], ["a", "b"], ["é"], []]


def test_a_name_stands_for_its_id_unless_several_have_it(served, tiny):
    asked = {
        "subject": ["Marie_Curie", "  marie  CURIE", "Marie Curié"],
        "relation": ["born_in", "Was Born In", "born-in"],
    }
    answer = served("predict_objects", asked)
    assert answer["ids"][:, 0].tolist() == [b"Warsaw"] * 3 and answer["evidence_kind"][0, 0] == b"states"
    answer = tiny(
        "score", {"subject": ["Boss", "boss"], "relation": ["likes", "hates"], "object": ["C", "E"]}
    )
    assert answer["known"].tolist() == [True, False]
    assert answer["unknown"].tolist() == [b"", b"subject (ambiguous), relation"]


@hypothesis.settings(derandomize=True, deadline=None, max_examples=40)
@hypothesis.given(
    st.lists(st.text(st.characters(max_codepoint=0x24F) | st.sampled_from("’—ﬁΣς한\u2003\u0301😀")))
)
def test_the_export_folds_names_as_the_commands_do(folder, names):
    folded = folder.fold(tf.constant(names, tf.string)).numpy()
    assert [name.decode() for name in folded] == [fold(name) for name in names]


def test_given_and_rejected_facts_are_left_out_and_short_lists_are_padded(tiny):
    objects = tiny("predict_objects", {"subject": ["a"], "relation": ["likes"]})
    assert objects["ids"].shape == (1, 5)
    assert sorted(texts(objects["ids"][0, :3])) == ["a", "d", "é"]
    assert objects["ids"][0, 3:].tolist() == [b"", b""]
    assert objects["scores"][0, 3:].tolist() == [-1e9, -1e9]
    assert objects["probabilities"][0].tolist() == [-1, -1, -1, 0, 0]
    assert texts(objects["known_ids"][0]) == ["b"]
    subjects = tiny("predict_subjects", {"relation": ["likes"], "object": ["c"]})
    assert sorted(texts(subjects["ids"][0])) == ["c", "d", "é"]
    relations = tiny("predict_relations", {"subject": ["a", "a", "a"], "object": ["b", "c", "d"]})
    assert [sorted(texts(row)) for row in relations["ids"]] == [["knows"], ["knows"], ["knows", "likes"]]


def test_keep_known_brings_back_given_facts_but_not_rejected_ones(tiny_run, tmp_path):
    servable = Servable(kbzoo.export(tiny_run, to=tmp_path, keep_known=True, evidence=False))
    answer = servable("predict_objects", {"subject": ["a"], "relation": ["likes"]})
    assert not EVIDENCE & answer.keys()
    assert sorted(texts(answer["ids"][0])) == ["a", "b", "d", "é"]


def test_a_model_without_text_takes_no_path(tiny):
    assert not tiny("predict_objects", {"subject": ["a"], "relation": [PATH]})["valid"][0]


def test_mrr_from_the_answers_alone_is_that_of_evaluate(example_run, tmp_path):
    version = kbzoo.export(example_run, to=tmp_path, top=10**6, keep_known=True, evidence=False)
    mrr = served_mrr(Servable(version), held_out(version))
    assert mrr == pytest.approx(kbzoo.evaluate(example_run)["mrr"], abs=1e-6)
