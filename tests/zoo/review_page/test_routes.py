import io
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import kbzoo
from kbzoo.src.ingest.decisions import DecisionLog, OnFact, read_log
from kbzoo.src.zoo.review_page.learner import Learner
from kbzoo.src.zoo.review_page.session import Session

ROOT = Path(__file__).parents[3]
CURIE = ["Marie_Curie", "born_in", "Warsaw"]


def post(client, path, **body):
    return client.post(path, json=body).raise_for_status().json()


def chances(client, **filter):
    facts = client.get("list", params=filter).json()["facts"]
    return {(fact["subject"], fact["relation"], fact["object"]): fact["probability"] for fact in facts}


def test_the_first_card_is_the_first_row_of_discover_with_its_mentions_marked(client, example_run):
    view = client.get("card").json()
    best = kbzoo.discover(example_run, top=2000).filter(pl.col("new").is_null()).row(0, named=True)
    card = view["card"]
    assert card["key"] == [best["subject"], best["relation"], best["object"]]
    assert card["probability"] == pytest.approx(best["probability"], abs=1e-4)
    assert [card["subject_name"], "subject"] in card["evidence"][0]["pieces"] and card["known"]
    assert 0 < view["estimate"]["share"] < 1 and view["progress"]["yes"] == 0


def test_a_decision_is_on_disk_with_its_answer_and_another_process_or_a_restart_has_it(page, client):
    first = client.get("card").json()["card"]["key"]
    second = post(client, "decide", key=first, verdict="accept")["card"]["key"]
    assert [(list(d.key), d.verdict) for d in read_log(page.session.log.file)] == [(first, "accept")]
    slots = dict(zip(("subject", "relation", "object"), second, strict=True))
    DecisionLog(page.session.log.file).append([OnFact(verdict="reject", **slots)])
    view = client.get("card").json()
    assert view["card"]["key"] not in (first, second) and (
        view["progress"]["yes"],
        view["progress"]["no"],
    ) == (1, 1)
    restarted = Session(page.session.run, page.session.log.file.parent, 50)
    assert restarted.decisions.keys() == {tuple(first), tuple(second)}


def test_a_decision_that_cannot_be_saved_does_not_move_the_page(client, monkeypatch):
    key = client.get("card").json()["card"]["key"]

    def fill_the_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(DecisionLog, "append", fill_the_disk)
    assert "not saved" in client.post("decide", json={"key": key, "verdict": "accept"}).json()["error"]
    assert client.get("card").json()["card"]["key"] == key


def test_a_skipped_card_comes_last_and_an_undone_one_comes_back(client):
    first = client.get("card", params={"entity": "marie curie"}).json()["card"]["key"]
    view = post(client, "decide", key=first, verdict="skip", entity="Marie_Curie")
    assert list(chances(client, entity="Marie_Curie"))[-1] == tuple(first) != tuple(view["card"]["key"])
    assert post(client, "undo", id=view["last"]["id"])["card"]["key"] == first
    assert "already been undone" in client.post("undo", json={"id": view["last"]["id"]}).json()["error"]


def test_accepting_one_birthplace_lowers_the_others(page, client):
    def rivals():
        return {k: p for k, p in chances(client, relation="born_in").items() if k[0] == subject and k != best}

    keys = pl.DataFrame(list(chances(client, relation="born_in")), ["s", "r", "o"], orient="row")
    best = keys.filter(pl.len().over("s") > 1).row(0)
    subject = best[0]
    before = rivals()
    post(client, "decide", key=best, verdict="accept")
    assert all(probability < before[key] / 3 for key, probability in rivals().items())


def test_verdicts_teach_the_queue_which_documents_to_trust():
    documents = ["good", "bad"] * 30
    evidence = [[{"document": name, "text": str(n), "path": None}] for n, name in enumerate(documents)]
    proposals = pl.DataFrame({"subject": range(60), "object": range(60, 120), "evidence": evidence})
    learner = Learner(proposals.with_columns(relation=0, kind=pl.lit("stated"), new=None, score=1.0))
    assert (learner.learned(np.arange(0), np.zeros(0, bool)) == 1).all()
    odds = learner.learned(np.arange(12), np.arange(12) % 2 == 0)
    assert odds[12::2].min() > odds[13::2].max() + 0.5


def test_a_correction_rejects_one_fact_and_accepts_another_in_one_action(page, client):
    refused = client.post("correct", json={"key": CURIE, "fact": ["Marie_Curie", "born_in", "Warsw"]})
    assert "Did you mean Warsaw" in refused.json()["error"] and not page.session.log.file.exists()
    view = post(client, "correct", key=CURIE, fact=["Marie_Curie", "died in", "Passy"], allow_new=True)
    assert [(d.verdict, *d.key[1:]) for d in read_log(page.session.log.file)] == [
        ("reject", "born_in", "Warsaw"),
        ("accept", "died_in", "Passy"),
    ]
    post(client, "undo", id=view["last"]["id"])
    assert read_log(page.session.log.file) == []


def test_a_wrong_link_names_the_words_and_the_document(page, client):
    post(client, "unlink", key=CURIE, sentence=0, end="object")
    (report,) = read_log(page.session.log.file)
    assert (report.mention, report.entity, report.document) == ("Warsaw", "Warsaw", "marie-curie")


def test_a_filtered_list_is_accepted_exported_ingested_and_undone_as_a_whole(page, client, tmp_path):
    filter = {"relation": "capital_of", "least": 0.9}
    keys = list(chances(client, **filter))
    view = post(client, "accept-all", keys=keys, **filter)
    assert view["progress"]["yes"] == len(keys) > 3 and {key[1] for key in keys} == {"capital_of"}
    accepted = pl.read_csv(io.BytesIO(client.get("accepted.csv").content))
    assert accepted.select("subject", "relation", "object").rows() == keys
    assert accepted["document"].is_not_null().any() and set(accepted["how"]) == {"in bulk"}

    dataset = kbzoo.ingest(f"{ROOT}/corpus/kb.tsv", page.session.log.file.parent, out=tmp_path / "dataset")
    assert sum(dataset.summary["triples"].values()) == len(page.session.run.given) + len(keys)
    assert post(client, "undo", id=view["last"]["id"])["progress"]["yes"] == 0


def test_the_spreadsheet_comes_back_through_ingest(client, tmp_path):
    sheet = client.get("sheet.csv", params={"relation": "capital_of"}).content.split(b"\n")
    sheet[1], sheet[2] = b"accept" + sheet[1], b"reject" + sheet[2]
    (tmp_path / "decisions.csv").write_bytes(b"\n".join(sheet))
    dataset = kbzoo.ingest(tmp_path / "decisions.csv", kb=[("a", "b", "c")], out=tmp_path / "dataset")
    assert (dataset.summary["triples"]["train"], len(dataset.table("rejected_ids"))) == (2, 1)


def test_search_leads_to_an_entity_and_on_to_what_its_document_states(client):
    found = client.get("search", params={"text": "CURIE"}).json()
    assert {"id": "Marie_Curie", "name": "Marie Curie"} in found["entities"] and "marie-curie" in found[
        "documents"
    ]
    entity = client.get("entity", params={"text": "Marie_Curie"}).json()
    assert entity["facts"] and entity["proposals"][0]["object"] == "Warsaw"
    assert "marie-curie" in [row["document"] for row in entity["documents"]]
    sentences = client.get("document", params={"text": "marie-curie"}).json()["sentences"]
    (born,) = (
        sentence for sentence in sentences if ["Warsaw", "Warsaw"] in sentence["pieces"] and sentence["read"]
    )
    assert (born["read"][0]["relation"], born["read"][0]["is_known"]) == ("born_in", False)


def test_duplicates_are_found_when_first_asked_for_and_merged_either_way(page, client, monkeypatch):
    pair = {"first": "Oslo", "second": "Bergen", "probability": 0.9, "reason": "A test."}
    monkeypatch.setattr("kbzoo.src.zoo.review_page.session.duplicates", lambda *_, **__: pl.DataFrame([pair]))
    while not (view := client.get("card", params={"queue": "duplicates"}).json())["is_ready"]:
        time.sleep(0.05)
    assert [side["id"] for side in view["card"]["sides"]] == ["Oslo", "Bergen"]
    view = post(client, "decide", queue="duplicates", key=view["card"]["key"], verdict="accept", swap=True)
    (merge,) = read_log(page.session.log.file)
    assert (merge.verdict, merge.first, merge.second, view["card"]) == ("same", "Bergen", "Oslo", None)


@pytest.mark.parametrize(
    ("header", "status"),
    [
        ({"Origin": "http://example.org"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "example.org"}, 400),
    ],
)
def test_other_origins_and_hosts_are_refused(page, client, header, status):
    assert (
        client.post("decide", json={"key": CURIE, "verdict": "accept"}, headers=header).status_code == status
    )
    assert client.get("accepted.csv", headers=header).status_code == status
    assert not page.session.log.file.exists() and page.url.startswith("http://127.0.0.1:")


def test_a_folder_that_is_no_corpus_is_refused(example_run, tmp_path):
    for folder in (tmp_path / "missing", example_run.folder):
        with pytest.raises(kbzoo.KbzooError, match="not a corpus folder"):
            kbzoo.ReviewPage(example_run, corpus=folder, port=0)
