from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

import kbzoo
from kbzoo.src.ingest.curation import merges
from kbzoo.src.ingest.decisions import DecisionLog, OnFact, OnPair, read_log
from kbzoo.src.ingest.vocabulary import with_ids

KB = "subject,relation,object\nOslo,in,Norway\nBergen,in,Sweden\nNYC,in,USA\nNew_York,on,Hudson\n"


def on(verdict, subject, relation="in", object="Norway", **details):
    return OnFact(verdict=verdict, subject=subject, relation=relation, object=object, **details)


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/kb.csv").write_text(KB)
    return tmp_path / "corpus"


@pytest.fixture
def log(corpus):
    return DecisionLog(corpus / "decisions.jsonl")


def ingested(corpus):
    return kbzoo.ingest(corpus, out=corpus.parent / "dataset", workers=1)


def facts(dataset, table="train"):
    return set(
        with_ids(
            dataset.table(table), dataset.column("entities", "id"), dataset.column("relations", "id")
        ).rows()
    )


def test_the_last_verdict_that_was_not_undone_counts_and_a_skip_replaces_none(corpus, log):
    log.append([on("reject", "Bergen", object="Sweden"), on("accept", "Bergen")])
    log.append([on("skip", "Bergen"), on("skip", "Alta"), on("accept", "Oslo"), on("accept", "Paris")])
    log.append([on("reject", "Paris")])
    log.append([on("reject", "Oslo")])
    log.append(undo=list(log.actions)[-1])
    dataset = ingested(corpus)
    assert {fact for fact in facts(dataset) if fact[1] == "in"} == {
        ("Oslo", "in", "Norway"), ("Bergen", "in", "Norway"), ("NYC", "in", "USA")
    }  # fmt: skip
    assert set(dataset.table("rejected_ids").rows()) == {
        ("Bergen", "in", "Sweden"),
        ("Paris", "in", "Norway"),
    }
    assert (corpus / "kb.csv").read_text() == KB


def test_a_line_that_a_kill_cut_short_costs_no_other_and_a_damaged_one_is_named(log, caplog):
    log.append([on("accept", "Alta")])
    whole = log.file.read_bytes()
    log.file.write_bytes(whole + whole[:30])
    assert len(read_log(log.file)) == 1 and "cut short" in caplog.text
    DecisionLog(log.file).append([on("accept", "Bodø")])
    assert [decision.subject for decision in read_log(log.file)] == ["Alta", "Bodø"]
    log.file.write_bytes(whole + b'{"id": "x", "text": "The court held"}\n' + whole)
    with pytest.raises(kbzoo.KbzooError, match=r"decisions.jsonl, line 2: .*time"):
        read_log(log.file)


def test_a_log_that_an_editor_saved_is_read_and_added_to(log):
    log.append([on("accept", "Alta")])
    log.file.write_bytes(b"\xef\xbb\xbf\r\n" + log.file.read_bytes().rstrip())
    log.append([on("accept", "Bodø")])
    assert [decision.subject for decision in read_log(log.file)] == ["Alta", "Bodø"]


def test_writers_at_the_same_time_lose_nothing(log):
    def write(name):
        own = DecisionLog(log.file)
        for number in range(20):
            own.append([on("accept", f"{name}{number}")])

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, "abc"))
    assert len(read_log(log.file)) == 60


def test_a_spreadsheets_verdicts_count_and_its_empty_ones_do_not(corpus):
    sheet = "verdict;subject;relation;object;reason\nAccept;Alta;in;Norway;\n;Paris;in;Norway;\nno;Bergen;in;Sweden;\n"
    (corpus / "decisions.csv").write_text(sheet)
    assert {fact[0] for fact in facts(ingested(corpus))} == {"Oslo", "Alta", "NYC", "New_York"}
    (corpus / "decisions.csv").write_text(sheet + "perhaps;Rome;in;Norway;\n")
    with pytest.raises(kbzoo.KbzooError, match="line 5"):
        ingested(corpus)
    (corpus / "decisions.csv").write_text(KB)
    with pytest.raises(kbzoo.KbzooError, match="no column called verdict"):
        ingested(corpus)


def test_merges_follow_chains_and_survive_cycles():
    assert merges([("a", "b"), ("b", "c"), ("c", "a"), ("d", "a")]) == dict.fromkeys("abc", "d")


@pytest.mark.parametrize("by_log", [False, True])
def test_a_merged_id_gives_its_facts_names_and_documents_to_the_other_until_undone(corpus, log, by_log):
    (corpus / "names.csv").write_text("id,name,type\nNYC,Big Apple,City\n")
    (corpus / "pages.jsonl").write_text('{"entity": "NYC", "text": "The Big Apple lies on the Hudson."}\n')
    if by_log:
        log.append([OnPair(verdict="same", first="New_York", second="NYC")])
    else:
        (corpus / "same.tsv").write_text("New_York\tNYC\n")
    dataset = ingested(corpus)
    assert {fact[2] for fact in facts(dataset) if fact[0] == "New_York"} == {"USA", "Hudson"}
    (kept,) = dataset.table("entities").filter(pl.col("id").is_in(["NYC", "New_York"])).to_dicts()
    assert (kept["name"], kept["aliases"], kept["types"]) == ("New_York", ["Big Apple", "NYC"], ["City"])
    assert kept["description"].startswith("The Big Apple") and len(dataset.table("text")) == 1
    log.append(undo=next(iter(log.actions))) if by_log else (corpus / "same.tsv").unlink()
    assert ("NYC", "in", "USA") in facts(ingested(corpus))


def test_a_wrong_link_is_dropped_in_its_document_only(corpus, log):
    for name in "ab":
        (corpus / f"{name}.txt").write_text("Bergen painted the Hudson.")
    log.append(
        [on("wrong link", "Bergen", "on", "Hudson", mention="Bergen", entity="Bergen", document="a.txt")]
    )
    dataset = ingested(corpus)
    assert dataset.column("mentions", "sentence").to_list() == [0, 1, 1]
    assert dataset.column("occurrences", "sentence").to_list() == [1]
    assert facts(dataset, "rejected") == {("Bergen", "on", "Hudson")}


@pytest.mark.parametrize(
    ("pair", "effect"),
    [("New_Yrok\tNYC", "NYC is renamed New_Yrok"), ("New_York\tNCY", "NCY is only an alias of New_York")],
)
def test_a_merge_with_one_unknown_id_is_announced(corpus, caplog, pair, effect):
    (corpus / "same.tsv").write_text(pair + "\n")
    ingested(corpus)
    assert f"check their spelling: {effect}" in caplog.text
