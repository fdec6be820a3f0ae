import bz2
import csv
import gzip
import io
import json
import lzma
import re
import sys
import unicodedata

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers import delimited
from kbzoo.src.ingest.readers.facts import facts_from_frame, read_facts

FACTS = [("Zoë", "born in", "São Paulo"), ("007", "knows", "7"), ("NA", "knows", "nan")]
SLOTS = ["subject", "relation", "object"]


def table(separator="\t", row="{0}|{1}|{2}", end="\n"):
    return "".join(row.replace("|", separator).format(*fact, i=i) + end for i, fact in enumerate(FACTS))


@pytest.fixture
def read(tmp_path):
    def read(content, name="kb.tsv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_facts(tmp_path / name, **options).rows()

    return read


UNTIDY = {
    "plain.tsv": table(),
    "header.tsv": "subject\trelation\tobject\n" + table(),
    "commented header.tsv": "# head\trelation\ttail\n" + table(),
    "reordered.csv": "Target,SOURCE,Predicate\n" + table(",", "{2}|{0}|{1}"),
    "one odd heading.csv": "head,link,tail\n" + table(","),
    "extra columns.csv": "n,source,head,relation,tail\n" + table(",", "{i}|web|{0}|{1}|{2}"),
    "extra without header.tsv": table(row="{0}|{1}|{2}|0.5"),
    "row numbers.tsv": table(row="{i}|{0}|{1}|{2}"),
    "from R.tsv": '"s"\t"p"\t"o"\n' + table(row='"{i}"|"{0}"|"{1}"|"{2}"'),
    "semicolons.csv": table(";"),
    "pipes.txt": table("|"),
    "title.csv": "My facts, 2nd export\n\nsubject;relation;object\n" + table(";"),
    "title alone.tsv": "My facts\n" + table(),
    "empty rows.csv": "\n,,\n" + table(",", end="\n \n,,\n"),
    "comments.tsv": table(end="\n# a note\n"),
    "fenced.tsv": "```\n" + table() + "```\n",
    "crlf.tsv": table(end="\r\n"),
    "cr.tsv": table(end="\r"),
    "bom.tsv": "\ufeff" + table(),
    "spaces.csv": table(",", ' "{0}" | {1} |\xa0{2} '),
    "no-break.tsv": table().replace(" ", "\xa0"),
    "trailing.csv": table(",", end=",\n"),
    "decomposed.tsv": unicodedata.normalize("NFD", table()),
    "a [b] *.TSV": table(),
    "objects.jsonl": "\n".join(
        json.dumps({"tail": o, "Head": s, "relation": r, "n": []}) for s, r, o in FACTS
    ),
    "lists.jsonl": "\n".join(map(json.dumps, [SLOTS, *FACTS])),
    "list.json": json.dumps([dict(zip(SLOTS, fact, strict=True)) for fact in FACTS], indent=1),
    "kb.tsv.gz": gzip.compress(table().encode()),
    "KB.TSV.GZ": gzip.compress(table().encode()),
    "bom.csv": "\ufeff" + table(",", '"{0}"|{1}|{2}'),
    "kb.csv.bz2": bz2.compress(table(",").encode()),
    "kb.tsv.xz": lzma.compress(table().encode()),
}


@pytest.mark.parametrize("name", UNTIDY)
def test_an_untidy_file_reads_as_the_clean_one(read, name):
    assert read(UNTIDY[name], name) == FACTS


def test_a_header_repeated_by_joining_files_is_not_a_fact(read):
    assert read(2 * ("\ufeffhead\trelation\ttail\n" + table())) == 2 * FACTS


def test_facts_above_a_header_are_kept_and_a_wide_title_is_not(read):
    headed = "head\trelation\ttail\n" + table()
    assert read(table() + headed) == 2 * FACTS
    assert read("Exported\tby Ada\tin May\n" + headed) == FACTS


def test_tsv_from_pandas_loses_its_escaping_once(read):
    facts = [('Jim "Big" Thorpe', "said", '"a""b"'), *FACTS]
    assert read(pd.DataFrame(facts, columns=SLOTS).to_csv(sep="\t", index=False)) == facts


def test_spaces_separate_where_nothing_else_does(read):
    assert read("a  r b\nc r d\n", "train.txt") == [("a", "r", "b"), ("c", "r", "d")]


def test_quotes_are_part_of_a_tsv_id_and_quoting_in_csv(read):
    assert read('"a\tsaid\t"b, c"\nd"\tr\te\n') == [('"a', "said", '"b, c"'), ('d"', "r", "e")]
    assert read('"a ""x""",r,"b, c"\n5" nail,r,"d\ne"\n', "kb.csv") == [
        ('a "x"', "r", "b, c"),
        ('5" nail', "r", "d\ne"),
    ]


def test_odd_ids_and_line_numbers_hold_far_down_a_file(read, monkeypatch):
    monkeypatch.setattr(delimited, "_BATCH", 1000)
    numbers = "".join(f"{i}\t1\t{i + 1}\n" for i in range(5, 3005))
    assert read(numbers + table())[3000:] == FACTS
    with pytest.raises(KbzooError, match="line 3001: not utf-8"):
        read((numbers + table()).encode("cp1252"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_named(read, encoding):
    with pytest.raises(KbzooError, match=r"line 1: .* --encoding"):
        read(table().encode(encoding))
    assert read(table().encode(encoding), encoding=encoding) == FACTS


FAULTS = [
    ("kb.tsv", table() + "\na\tr\n", "kb.tsv, line 5: no object"),
    ("kb.csv", table(",") + "a,r,Paris, Texas\n", "line 4: 4 values where other rows have 3"),
    ("kb.csv", table(",") + 'a,r,"b\nc,r,d\n', "line 4: a quote is not closed"),
    ("kb.csv", "subject,object\na,b\n", "expected the columns subject, relation, object"),
    ("kb.tsv", "a\tr\tb\t1\na\tr\tc\t-1\n", "true or false"),
    ("kb.tsv", table() + "x" * 1_000_001, "line 4: longer than the limit"),
    ("kb.txt", "This is prose and holds no facts.\n", "line 1: no relation and no object"),
    ("kb.jsonl", '["a", "r", "b"]\n{"subject"\n', "line 2: not one JSON value"),
    ("kb.jsonl", '{"text": "Prose."}', "line 1: expected the keys"),
    ("kb.jsonl", '{"s": "a", "p": "r", "o": ["b"]}', "line 1: the object is a list"),
    ("kb.tsv.gz", gzip.compress(table().encode())[:-12], "damaged or cut short"),
    ("kb.tsv.gz", table(), "damaged or cut short"),
    ("kb.tsv.zst", table(), "damaged or cut short"),
    ("kb.parquet", table(), "not a readable Parquet file"),
    ("kb.xlsx", table(), "not a readable spreadsheet"),
    ("kb.nt", "<http://e/a> <http://e/r> <http://e/b> .\nnonsense\n", "line 2: not valid N-Triples"),
    ("kb.ttl", "<a> <r> <é> .".encode("cp1252"), "line 1: not valid Turtle .Invalid UTF-8"),
    ("kb.ttl.gz", gzip.compress(b"<a> <r> <b> .")[:-12], "damaged or cut short"),
    ("train2id.txt", "1\n0 1 0\n", "needs entity2id.txt"),
]


@pytest.mark.parametrize(("name", "content", "message"), FAULTS, ids=[fault[2] for fault in FAULTS])
def test_a_fault_is_named_with_its_place(read, name, content, message):
    with pytest.raises(KbzooError, match=message):
        read(content, name)


def test_a_first_row_unlike_the_rest_is_pointed_out(read, caplog):
    read("who\twhat\twhom\n" + 4 * table())
    assert "If it is a header" in caplog.text


def test_a_query_leaves_one_slot_open(read):
    assert read("a\tr\t?\n\tr\tb\na\t\tb\na\tr\na\tr\tb\n", queries=True) == [
        ("a", "r", None),
        (None, "r", "b"),
        ("a", None, "b"),
        ("a", "r", None),
        ("a", "r", "b"),
    ]
    assert read("\tr\tb\n", queries=True) == [(None, "r", "b")]
    assert read("relation,object\nr,b\n", "q.csv", queries=True) == [(None, "r", "b")]
    with pytest.raises(KbzooError, match="line 1: no relation and no object"):
        read("a\t?\t?\n", queries=True)


def test_a_dash_is_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(table(",").encode())))
    assert read_facts("-").rows() == FACTS


def test_a_workbook_gives_the_sheet_with_the_header(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "kb.xlsx") as book:
        book.add_worksheet("Notes").write_column(0, 0, ["about"] * 9)
        sheet = book.add_worksheet("Facts")
        sheet.write(1, 1, "A title")
        for row, cells in enumerate([SLOTS, FACTS[0], ("007", "knows", 7), FACTS[2]], 3):
            sheet.write_row(row, 1, cells)
    assert read_facts(tmp_path / "kb.xlsx").rows() == FACTS


def test_two_sheets_of_facts_are_refused_rather_than_one_lost(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "kb.xlsx") as book:
        for name in ("May", "June"):
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, SLOTS)
            sheet.write_row(1, 0, FACTS[0])
    with pytest.raises(KbzooError, match="sheets 'May', 'June' each have"):
        read_facts(tmp_path / "kb.xlsx")


def test_numbers_in_typed_formats_are_ids_as_written(read, tmp_path):
    pl.DataFrame({"tail": [2.0], "head": [1], "relation": ["r"]}).write_parquet(tmp_path / "kb.parquet")
    assert read_facts(tmp_path / "kb.parquet").rows() == [("1", "r", "2")]
    assert read('[7, "r", 1.10]', "kb.jsonl") == [("7", "r", "1.10")]


def test_rdf_gives_resources_and_reports_literals(read, caplog):
    turtle = "@prefix e: <http://e.org/> . e:St.Louis e:in [ e:in <urn:kbzoo:New%20York> ] ; e:founded 1764 ."
    assert sorted(read(turtle, "kb.ttl")) == [
        ("_:kb1", "http://e.org/in", "New York"),
        ("http://e.org/St.Louis", "http://e.org/in", "_:kb1"),
    ]
    assert "http://e.org/founded (1)" in caplog.text


def test_a_relative_iri_is_an_id_as_written(read):
    assert read("<New%20York> <#in> </m/09c7w0> .", "kb.ttl") == [("New York", "#in", "/m/09c7w0")]


def test_rdf_is_utf_8_whatever_the_other_files_are(read):
    assert read("\ufeff<Zoë> <r> <b> .", "kb.ttl", encoding="cp1252") == [("Zoë", "r", "b")]


@pytest.mark.parametrize("name", ["kb.tsv", "kb.csv", "kb.jsonl", "kb.json", "kb.nt"])
def test_an_empty_file_has_no_facts(read, name):
    assert read("", name) == []


def test_openke_numbers_become_ids_with_the_relation_last(read, tmp_path):
    (tmp_path / "entity2id.txt").write_text("2\nNew York\t1\n007\t0\n")
    (tmp_path / "relation2id.txt").write_text("1\nvisits\t0\n")
    assert read("1\n0 1 0\n", "train2id.txt") == [("007", "visits", "New York")]
    with pytest.raises(KbzooError, match="line 2: 5 is not in entity2id"):
        read("1\n0 5 0\n", "train2id.txt")


def test_frames_are_checked_like_files():
    assert facts_from_frame(pd.DataFrame([(" a ", "r", 7), ("007", "r", "nan")])).rows() == [
        ("a", "r", "7"),
        ("007", "r", "nan"),
    ]
    assert facts_from_frame(pl.DataFrame({"o": ["b"], "s": ["a"], "p": ["r"]})).rows() == [("a", "r", "b")]
    with pytest.raises(KbzooError, match="row 2: no object"):
        facts_from_frame(pd.DataFrame({"head": ["a", "b"], "relation": "r", "tail": [1, float("nan")]}))


IDS = st.one_of(
    st.sampled_from(["nan", "NA", "null", "007", "7", "1e3", "#1", "?"]),
    st.text("xyé中 ,;|\"'\\", min_size=1, max_size=6).map(str.strip).filter(bool),
)


@settings(max_examples=120, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    facts=st.lists(st.tuples(IDS, st.sampled_from(["in", "is a", "a, b"]), IDS), min_size=1, max_size=6),
    separator=st.sampled_from("\t,;"),
    header=st.booleans(),
    end=st.sampled_from(["\n", "\r\n"]),
)
def test_what_is_written_is_read_back(read, facts, separator, header, end):
    rows, text = [SLOTS] * header + facts, io.StringIO()
    if separator == "\t":
        assume(not any(re.match(delimited.CSV_ESCAPED, value) for row in rows for value in row))
        text.writelines("\t".join(row) + end for row in rows)
    else:
        csv.writer(text, delimiter=separator, lineterminator=end).writerows(rows)
    # A file that another separator also splits in three, on every line, is ambiguous.
    for other in {";", ",", "|"} - {separator}:
        assume(any(line.count(other) < 2 for line in text.getvalue().splitlines()))
    assert read(text.getvalue(), "kb.tsv" if separator == "\t" else "kb.csv") == facts
