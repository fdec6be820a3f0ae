import json
import logging
from collections import Counter

import pandas as pd
import polars as pl
import pytest

from kbzoo.src.ingest.build import ingest
from kbzoo.src.ingest.dump import dump_text
from kbzoo.src.ingest.errors import KbzooError

GRID = [(f"e{i}", f"r{(i + j) % 3}", f"e{j}") for i in range(20) for j in range(20) if i != j]
FOUNDED, LEFT = "[XXX]:<-nsubj>:founded:<dobj>:[YYY]", "[XXX]:<-nsubj>:left:<dobj>:[YYY]"


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def corpus(tmp_path):
    def corpus(files, folder="corpus"):
        for name, rows in files.items():
            file = tmp_path / folder / name
            file.parent.mkdir(parents=True, exist_ok=True)
            text = rows if isinstance(rows, str) else "".join("\t".join(map(str, r)) + "\n" for r in rows)
            file.write_text(text, encoding="utf-8")
        return folder

    return corpus


def part(name):
    return [tuple(row.values()) for row in json.loads("".join(dump_text("dataset", name, as_json=True)))]


def conllu(*sentences):
    """Parsed sentences of the form subject, verb, object."""
    arcs = [("PROPN", 2, "nsubj"), ("VERB", 0, "root"), ("PROPN", 2, "obj")]
    return "".join(
        "".join(
            f"{i}\t{word}\t{word}\t{tag}\t_\t_\t{head}\t{arc}\t_\t_\n"
            for i, (word, (tag, head, arc)) in enumerate(zip(sentence.split(), arcs, strict=True), 1)
        )
        + "\n"
        for sentence in sentences
    )


def test_files_take_their_role_from_their_stem(corpus, caplog):
    caplog.set_level(logging.INFO, "kbzoo")
    files = {
        "Train.TXT": [("b", "r", "a"), ("007", "r", "7")],
        "dev.csv": "a,r,b\n",
        "test.tsv": [("nan", "q", "a")],
        "names.tsv": [("a", "Ada"), ("z", "Zed"), ("a", "Countess"), ("a", "Ada")],
        "relation_names.tsv": [("r", "reads")],
        "test_negatives.tsv": [("a", "r", "7"), ("a", "r", "stranger"), ("b", "r", "a")],
        "README.md": "Prose.",
        "other.tsv": [("x", "r", "y")],
        "old/kb.tsv": [("x", "r", "y")],
        ".hidden/notes.txt": "Prose.",
    }
    ingest(corpus(files), out="corpus/dataset")
    dataset = ingest("corpus")
    assert dataset.table("entities").drop("types").rows() == [
        ("007", "007", [], ""),
        ("7", "7", [], ""),
        ("a", "Ada", ["Countess"], ""),
        ("b", "b", [], ""),
        ("nan", "nan", [], ""),
        ("z", "Zed", [], ""),
    ]
    assert dataset.table("relations").rows() == [("q", "q", []), ("r", "reads", [])]
    assert [part(name) for name in ("train", "valid", "test")] == [
        [("b", "r", "a"), ("007", "r", "7")],
        [("a", "r", "b")],
        [("nan", "q", "a")],
    ]
    assert dataset.triples("test_negatives").tolist() == [[2, 1, 1]]
    assert (dataset.summary["documents"], dataset.summary["unseen"]) == (0, {"valid": 0, "test": 1})
    passed_over = {row["file"] for row in dataset.summary["passed_over"]}
    assert passed_over == {"corpus/README.md", "corpus/other.tsv", "corpus/old/kb.tsv", "corpus/dataset"}
    assert "Read corpus/dev.csv as validation facts" in caplog.text


def test_corpora_add_up_and_an_option_replaces_a_role(corpus):
    first = corpus({"kb.tsv": [("a", "r", "b")], "names.tsv": [("a", "Old")]}, "one")
    corpus({"more.tsv": [("b", "r", "c")]}, "two")
    dataset = ingest(first, first, "two/more.tsv", names=pl.DataFrame({"id": ["a"], "name": ["New"]}))
    assert part("train") == [("a", "r", "b"), ("b", "r", "c")]
    assert dataset.table("entities")["name"].to_list() == ["New", "b", "c"]


def test_no_fact_is_repeated_within_or_across_parts(corpus):
    files = {"train.tsv": GRID[:3] + GRID[:1], "valid.tsv": GRID[2:5], "test.tsv": GRID[:1] + 2 * GRID[4:6]}
    summary = ingest(corpus(files)).summary
    assert (part("train"), part("valid"), part("test")) == (GRID[:3], GRID[3:4], GRID[4:6])
    assert summary["duplicates"] == {"train": 1, "test": 2}
    assert summary["overlaps"] == {"train_and_valid": 1, "train_and_test": 1, "test_and_valid": 1}


def test_a_kb_gives_up_the_test_facts():
    ingest(kb=pd.DataFrame(GRID), test=pd.DataFrame(GRID[:10]))
    assert part("test") == GRID[:10]
    assert sorted(part("train") + part("valid")) == sorted(GRID[10:])


def test_validation_is_carved_from_train_whatever_the_test_holds(corpus):
    built = []
    for test in (GRID[:5], GRID[5:10]):
        dataset = ingest(corpus({"train.tsv": GRID[10:], "test.tsv": test}))
        built.append([dataset.table(name).rows() for name in ("entities", "train", "valid")])
    assert built[0] == built[1]
    assert 25 < len(part("valid")) < 65
    assert sorted(part("train") + part("valid")) == sorted(GRID[10:])


def test_rdf_labels_name_entities_and_an_iri_falls_back_on_its_last_part(corpus):
    turtle = '<http://e/a> <http://e/o#born_in> <http://e/S%C3%A3o_Paulo> ; <http://schema.org/name> "Ada" .'
    dataset = ingest(corpus({"kb.ttl": turtle}))
    assert dataset.table("entities")["name"].to_list() == ["São Paulo", "Ada"]
    assert dataset.table("relations")["name"].to_list() == ["born in"]


def test_duplicates_are_pointed_out_and_kept_apart(corpus):
    facts = [("New York", "Born_in", "new_york"), ("Zoë", "born in", "Zoe"), ("5", "is", "-5")]
    facts += [(twin, "is", other) for twin in ("Q1", "Q2") for other in "xyz"] + [("Q3", "is", "5")]
    summary = ingest(corpus({"kb.tsv": facts, "names.tsv": [(f"Q{i}", "Ada") for i in (1, 2, 3)]})).summary
    assert summary["entities"] == 12
    assert summary["twins"] == {
        "entities": [["New York", "new_york"], ["Q1", "Q2"], ["Zoe", "Zoë"]],
        "relations": [["Born_in", "born in"]],
    }


def test_paths_from_documents_and_files_are_counted_together(corpus):
    facts = [("a", "r", "b"), ("b", "r", "c")]
    files = {"kb.tsv": facts, "names.tsv": [("a", "Ada"), ("b", "Acme")]}
    ingest(corpus({**files, "docs/x.conllu": conllu("Ada founded Acme", "Ada founded Acme")}), workers=1)
    read = next(path for subject, path, _, _ in part("paths") if subject == "a")
    dataset = ingest(corpus({"paths.tsv": [("a", read, "b", 3), ("a", LEFT, "stranger", 1)]}), workers=1)
    assert [row for row in part("paths") if row[0] == "a"] == [("a", read, "b", 5)]
    assert dataset.table("occurrences").filter(subject=0)["sentence"].to_list() == [0, 1]
    assert (dataset.summary["entities"], dataset.summary["train_facts_with_path"]) == (3, 1)


def test_new_entities_take_their_sorted_place(corpus):
    dataset = ingest(
        corpus({"kb.tsv": [("b", "r", "d")], "paths.tsv": [("a", LEFT, "c", 2)]}), new_entities=True
    )
    assert dataset.triples("train").tolist() == [[1, 0, 3]]
    assert part("paths") == [("a", LEFT, "c", 2)]


def test_text_that_links_nothing_gives_the_likely_cause(corpus):
    dataset = ingest(corpus({"kb.tsv": [("Q1", "r", "Q2")], "x.conllu": conllu("Ada left Acme")}), workers=1)
    assert "most entities have no name" in dataset.summary["unlinked_reason"]


def test_without_facts_recurring_paths_are_split_by_pair(corpus):
    rows = [(s, FOUNDED if s < o else LEFT, o, 1) for s, _, o in GRID]
    rows += [(s, f"[XXX]:<dep>:{s}{o}:<dep>:[YYY]", o, 1) for s, _, o in GRID]
    dataset = ingest(corpus({"paths.tsv": rows}))
    assert dataset.summary["facts_from_text"]
    assert dataset.table("relations")["id"].to_list() == [FOUNDED, LEFT]
    pairs = {name: {frozenset(row[::2]) for row in part(name)} for name in ("train", "valid", "test")}
    assert all(pairs.values())
    assert set(Counter(pair for side in pairs.values() for pair in side).values()) == {1}
    assert sorted(part("paths")) == sorted(row for row in rows if frozenset(row[::2]) in pairs["train"])
    assert dataset.table("paths").height == 2 + 2 * len(pairs["train"])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"facts.tsv": GRID}, "found no facts and no documents"),
        ({"kb.tsv": "subject\trelation\tobject\n"}, "found no facts"),
        ({"test.tsv": GRID}, "only held-out facts"),
        ({"kb.tsv": [("a", "r")]}, "line 1: a value is missing"),
    ],
)
def test_a_failed_ingest_leaves_the_earlier_dataset(corpus, files, message, tmp_path):
    ingest(kb=pd.DataFrame(GRID[:1]))
    with pytest.raises(KbzooError, match=message):
        ingest(corpus(files))
    assert part("train") == GRID[:1]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["corpus", "dataset"]


def test_tables_of_two_builds_are_never_mixed():
    first = ingest(kb=pd.DataFrame(GRID[:1]))
    ingest(kb=pd.DataFrame(GRID[1:3]))
    with pytest.raises(KbzooError, match="rebuilt while in use"):
        first.table("train")


@pytest.mark.parametrize("odd", ['"a", b', "a\tb", "a\nb", '"a""b"', '"a, b"', "# a"])
def test_a_dump_is_read_back(corpus, odd):
    facts = [(odd, "r", "007"), ("NA", "r", "é")]
    ingest(kb=pd.DataFrame(facts))
    ingest(corpus({"kb.tsv": "".join(dump_text("dataset", "train"))}))
    assert part("train") == facts


def test_a_dump_that_would_be_ambiguous_has_a_header(corpus):
    facts = [("who", "is", "that"), *GRID[:1], ("e1", "r1", "e0")]
    ingest(kb=facts)
    ingest(corpus({"kb.tsv": "".join(dump_text("dataset", "train"))}))
    assert part("train") == facts


def test_rows_marked_false_become_the_false_facts_of_their_part(corpus):
    files = {
        "train.tsv": [("a", "r", "b", 1), ("b", "r", "c", 1), ("a", "r", "c", -1)],
        "valid.tsv": [("c", "r", "a", 1), ("c", "r", "b", -1), ("b", "r", "a", -1)],
    }
    summary = ingest(corpus(files)).summary
    assert (part("train"), part("valid")) == ([("a", "r", "b"), ("b", "r", "c")], [("c", "r", "a")])
    assert summary["false_facts"] == {"rejected": 1, "valid_negatives": 2}


def test_types_and_descriptions_come_from_tables_and_rdf(corpus):
    files = {
        "kb.ttl": '<a> a <Drug> ; <http://www.w3.org/2000/01/rdf-schema#comment> "A pill." .',
        "x_edges.tsv": [("subject", "predicate", "object"), ("a", "treats", "b")],
        "x_nodes.tsv": [("id", "category", "name", "description"), ("b", "Illness", "flu", "A fever.")],
        "types.tsv": [("a", "Salt"), ("a", "Drug")],
    }
    entities = ingest(corpus(files)).table("entities").select("id", "description", "types")
    assert entities.rows() == [
        ("Drug", "", []),
        ("a", "A pill.", ["Salt", "Drug"]),
        ("b", "A fever.", ["Illness"]),
    ]


@pytest.mark.parametrize(("fact", "names"), [((0, 0, 1), ["Ada", "Bo"]), (("Ada", "r", "Bo"), ["Ada", "Bo"])])
def test_a_numbering_names_the_entities_only_if_the_facts_use_it(corpus, fact, names):
    dataset = ingest(
        corpus({"train.txt": [fact], "entity2id.txt": [("Ada", 0), ("Bo", 1)], "stat.txt": "2 1"})
    )
    assert (dataset.table("entities")["name"].to_list(), dataset.summary["documents"]) == (names, 0)


def test_columns_are_named_by_an_option_or_in_the_folder(corpus):
    ingest(
        kb=[("a", "b", "r")], names=[("Ada", "a")], columns={"object": 2, "relation": 3, "id": 2, "name": 1}
    )
    assert part("train") == [("a", "r", "b")]
    settings = '["graph.csv"]\nrole = "kb"\ncolumns = "subject=y,relation=how,object=x"'
    ingest(corpus({"graph.csv": "x,how,y,z\na,r,b,c\n", "kbzoo.toml": settings}))
    assert part("train") == [("b", "r", "a")]
    with pytest.raises(KbzooError, match=r"there is no file 'grph\.csv'"):
        ingest(corpus({"kbzoo.toml": settings.replace("graph", "grph")}))


def test_documents_may_be_rows_of_a_table_or_texts_in_memory(corpus):
    folder = corpus({"kb.tsv": [("Ada", "r", "Acme")], "docs/news.csv": "id,Text\nn1,Ada left.\n"})
    frame = pd.DataFrame({"title": ["Ada"], "text": ["She founded Acme."]})
    dataset = ingest(folder, documents=frame, workers=1)
    assert dataset.table("sentences").select("document", "text").rows() == [
        ("n1", "Ada left."),
        ("documents:1", "She founded Acme."),
    ]
    assert dataset.summary["titled_documents"] == 1
    assert ingest(kb=[("Ada", "r", "Acme")], documents="Ada founded Acme.", workers=1).summary["text_triples"]
    with pytest.raises(KbzooError, match="Files go first"):
        ingest(documents=["corpus/kb.tsv"])


def test_names_whose_columns_are_swapped_are_refused():
    with pytest.raises(KbzooError, match="--columns id=2,name=1"):
        ingest(kb=[("a", "r", "b")], names=[("Ada", "a")])
