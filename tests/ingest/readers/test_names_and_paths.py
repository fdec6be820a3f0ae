import pandas as pd
import polars as pl
import pytest

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers.names import TYPES, read_names
from kbzoo.src.ingest.readers.paths import read_paths

NAMES = [("007", 'Jim "Big" Thorpe'), ("7", "Paris, Texas"), ("007", "NA")]
PATH = "[XXX]:<-nsubj>:founded:<dobj>:[YYY]"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("names.tsv", '007\tJim "Big" Thorpe\n7\tParis, Texas\n007\tNA\n'),
        ("names.tsv", '007\t"Jim ""Big"" Thorpe"\n7\tParis, Texas\n8\t\n007\tNA\n'),
        ("names.csv", 'Label,ID\n"Jim ""Big"" Thorpe",007\n"Paris, Texas",7\nNA,007\n'),
        ("names.csv", '007;Jim "Big" Thorpe\n7;Paris, Texas\n007;NA\n'),
        ("names.csv", 'id;name;aliases\n007;Jim "Big" Thorpe;NA\n7;Paris, Texas;\n'),
        ("names.txt", '007\tJim "Big" Thorpe\tNA\n7\t"Paris, Texas"\n'),
        (
            "names.tsv",
            '?item\t?itemLabel\n<007>\t"NA"@de\n<007>\t"Jim \\"Big\\" Thorpe"@en\n<7>\t"Paris, Texas"',
        ),
        ("names.jsonl", '{"id":"007","name":"Jim \\"Big\\" Thorpe","aliases":["NA"]}\n[7,"Paris, Texas"]'),
    ],
)
def test_names_keep_their_order_and_punctuation(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert read_names(tmp_path / name).drop("field").rows() == NAMES


def test_a_frame_may_list_aliases():
    frame = pd.DataFrame({"id": [1, 2], "label": ["one", "two"], "aliases": [["uno", "eins"], []]})
    assert read_names(frame).drop("field").rows() == [("1", "one"), ("2", "two"), ("1", "uno"), ("1", "eins")]


def test_an_english_rdf_label_comes_before_others_and_aliases(tmp_path):
    (tmp_path / "names.ttl").write_text(
        '<http://e/a> <http://www.w3.org/2004/02/skos/core#altLabel> "Minga" ;'
        '<http://www.w3.org/2000/01/rdf-schema#label> "Monaco"@it, "Munich"@en-GB .'
    )
    assert read_names(tmp_path / "names.ttl")["value"].to_list() == ["Munich", "Monaco", "Minga"]


def test_nodes_give_aliases_types_and_descriptions():
    rows = [("id", "category", "name", "description", "synonym"), ("a", "Drug|Salt", "x", "A | B.", "y|z")]
    assert read_names(rows).drop("id").rows() == [
        *[("name", name) for name in "xyz"],
        ("type", "Drug"),
        ("type", "Salt"),
        ("description", "A | B."),
    ]
    assert read_names([("a", "Drug")], columns=TYPES).rows() == [("a", "type", "Drug")]


@pytest.mark.parametrize(
    "content", ["a\tAda\ten\nb\tBo\ten\nc\tCy\n", "a,Ada\nb,Paris, Texas\n", "Nr\tWort\n1\tAda\n2\tBo\n"]
)
def test_what_may_not_be_a_name_stops_the_reading(tmp_path, content):
    (tmp_path / "names.txt").write_text(content)
    with pytest.raises(KbzooError, match="would be read as"):
        read_names(tmp_path / "names.txt")


def test_a_file_with_no_names_is_refused(tmp_path):
    (tmp_path / "names.tsv").write_text("a\nb\n")
    with pytest.raises(KbzooError, match="no row has a name"):
        read_names(tmp_path / "names.tsv")


@pytest.fixture
def paths(tmp_path):
    def paths(content):
        (tmp_path / "text_emnlp.txt").write_bytes(content.encode())
        return pl.concat(read_paths(tmp_path / "text_emnlp.txt")).rows()

    return paths


def test_release_paths_are_read_with_or_without_counts(paths):
    quoted = '[XXX]:<punct>:":<dep>:[YYY]'
    assert paths(f"a\t{PATH}\tb\t3\r\nb\t{quoted}\ta\t1\r\n") == [("a", PATH, "b", 3), ("b", quoted, "a", 1)]
    assert paths(f"a\t{PATH}\tb\n") == [("a", PATH, "b", 1)]


def test_malformed_paths_and_counts_are_named(paths, caplog):
    assert paths(f"a\t{PATH}\tb\t1\na\tfounded\tb\t1\n") == [("a", PATH, "b", 1)]
    assert "line 2: 'founded' is not a dependency path" in caplog.text
    with pytest.raises(KbzooError, match="line 1: 'founded' is not a dependency path"):
        paths("a\tfounded\tb\t1\n")
    with pytest.raises(KbzooError, match=r"line 1: the count .*'many'"):
        paths(f"a\t{PATH}\tb\tmany\n")
