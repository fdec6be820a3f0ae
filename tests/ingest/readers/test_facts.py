import bz2
import csv
import gzip
import io
import json
import lzma
import re
import sys
import unicodedata
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.readers import delimited, files
from kbzoo.src.ingest.readers.facts import read_facts, read_statements
from kbzoo.src.ingest.readers.settings import parse_columns

FACTS = [("Zoë", "born in", "São Paulo"), ("007", "knows", "7"), ("NA", "knows", "nan")]
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
SLOTS = ["subject", "relation", "object"]


def table(separator="\t", row="{0}|{1}|{2}", end="\n"):
    return "".join(row.replace("|", separator).format(*fact, i=i) + end for i, fact in enumerate(FACTS))


def facts_of(source, queries=False, **options):
    rows = read_facts(source, queries=True) if queries else read_statements(source, **options)[0]
    return rows.select(SLOTS).rows()


@pytest.fixture
def read(tmp_path):
    def read(content, name="kb.tsv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return facts_of(tmp_path / name, **options)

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
    "title alone.tsv": "My facts\n\n" + table(),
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
    assert read('"a\tsaid\t"b, c"\nd"\tr\t"e"\n') == [('"a', "said", "b, c"), ('d"', "r", '"e"')]
    assert read('"a ""x""",r,"b, c"\n5" nail,r,"d\ne"\n', "kb.csv") == [
        ('a "x"', "r", "b, c"),
        ('5" nail', "r", "d\ne"),
    ]


def test_odd_ids_and_line_numbers_hold_far_down_a_file(read, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH", 1000)
    monkeypatch.setattr(files, "_BLOCK", 1000)
    numbers = "".join(f"{i}\t1\t{i + 1}\n" for i in range(5, 3005))
    assert read((numbers + table()).encode("cp1252"))[3000:] == FACTS
    with pytest.raises(KbzooError, match="line 3004: not utf-8"):
        read(("5\t1\té\n" * 3 + numbers).encode() + table().encode("cp1252"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-32"])
def test_another_encoding_is_detected(read, encoding):
    assert read(table(end="\r\n").encode(encoding)) == FACTS


@pytest.mark.parametrize(
    ("fact", "encoding"), [("Москва,столица,Россия", "cp1251"), ("東京,首都,日本", "cp932")]
)
def test_another_script_is_detected_among_plain_rows(read, fact, encoding):
    assert read(("Oslo,in,Norway\n" * 300 + fact).encode(encoding), "kb.csv")[-1] == tuple(fact.split(","))


@pytest.mark.parametrize("actual", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_encoding_meant_for_another_file_leaves_unicode_alone(read, actual):
    assert read(table().encode(actual), encoding="cp1251") == FACTS


@pytest.mark.parametrize(
    ("fact", "encoding"),
    [("Wrocław,in,Polska", "cp1250"), ("Genève,in,Suisse", "cp1252"), ("北京,首都,中国", "gbk")],
)
def test_a_file_that_is_not_unicode_is_announced_with_a_sample(read, caplog, fact, encoding):
    assert read(fact.encode(), "kb.csv") and not caplog.text
    assert read(fact.encode(encoding), "kb.csv") == [tuple(fact.split(","))]
    assert f"as in '{fact}'" in caplog.text


@pytest.mark.parametrize("start", ["GIF89a", '<meta charset="cp1251">', "\x01\x02", "x" * 300_000], ids=len)
def test_utf_8_is_never_taken_for_anything_else(read, start):
    assert read(f"{start}\tr\té") == [(start, "r", "é")]


def test_the_option_settles_a_code_page_and_the_settings_overrule_everything(read, tmp_path):
    assert read(b"a,r,caf\xe9", "kb.csv", encoding="cp1251") == [("a", "r", "cafй")]
    (tmp_path / "kbzoo.toml").write_text('["*.csv"]\nencoding = "cp1252"')
    assert read("a,r,é", "kb.csv", encoding="cp1251") == [("a", "r", "Ã©")]


FAULTS = [
    ("kb.tsv", table() + "\na\tr\n", "kb.tsv, line 5: a value is missing"),
    ("kb.csv", table(",") + "a,r,Paris, Texas\n", "line 4: more than the 3 values"),
    ("kb.csv", table(",") + 'a,r,"b\nc,r,d\n', "line 4: a quote is not closed"),
    ("kb.csv", "subject,object,a,b\na,b\n", "expected the columns subject, relation, object"),
    ("kb.tsv", "a\tr\tb\t1\na\tr\tc\t0\n", "whether a row is true"),
    ("kb.tsv", table() + "x" * 1_000_001, "line 4: longer than the limit"),
    ("kb.txt", "This is prose and holds no facts.\n", "line 1: a value is missing"),
    ("kb.jsonl", '["a", "r", "b"]\n{"subject"\n', "line 2: not one JSON value"),
    ("kb.jsonl", '{"text": "Prose."}', "found text"),
    ("kb.jsonl", '{"s": "a", "p": "r", "o": ["b"]}', "line 1: a value is a JSON list"),
    ("kb.tsv.gz", gzip.compress(table().encode())[:-12], "damaged or cut short"),
    ("kb.tsv.gz", table(), "damaged or cut short"),
    ("kb.tsv.zst", table(), "damaged or cut short"),
    ("kb.parquet", table(), "not a readable Parquet file"),
    ("kb.xlsx", table(), "not a readable spreadsheet"),
    ("kb.nt", "<http://e/a> <http://e/r> <http://e/b> .\nnonsense\n", "line 2: not valid N-Triples"),
    ("kb.ttl.gz", gzip.compress(b"<a> <r> <b> .")[:-12], "damaged or cut short"),
    ("kb.csv", 's,p,o\na,size,"12\nb,in,c\nd,size,14"\n', "line 2: .*swallow the rows down to line 4"),
    ("kb.csv", "s,p,o,note\na,r,b,\nParis, Texas,in,America\n", "line 3: a comma splits a value"),
    ("kb.csv", "s,p,o,note\na,r,b,\nUS,has,Paris, Texas\n", "line 3: a comma splits a value"),
    ("kb.csv", "s,p,o,note\na,in,b,\nParis,Texas,in,America\n", "line 3: a comma splits a value"),
    ("kb.csv", "Source,type,Target\nAldi,type,Shop\n", "the header is like the rows below it"),
    ("kb.tsv", "Bo knows Al\n" + table(), "line 1: a value is missing"),
    ("kb.txt", "It rains, it pours, and it ends.\nWe sing, dance, and sleep.\n", "line 1: a value is miss"),
    ("kb.txt", '{"h": {"id": "a"}, "t": {"id": "b"}, "relation": "r"}', "seems to be JSON Lines"),
    ("kb.json", '[{"who": "a", "whom": "b", "what": "r"}]', "found who, whom, what"),
    ("kb.tsv", 100 * table().encode() + table().encode("cp1252"), "line 301: not utf-8"),
    ("kb.tsv.gz", gzip.compress(b"\r\n" * 9_000_000, 1), "limit of 2,000,000 empty lines"),
    ("kb.csv", "source,target,weight\na,b,0.5\n", "which column holds the relation"),
    ("kb.csv", "source,target,type\na,b,Directed\n", "not clear which column"),
    ("kb.csv", "head_type,head,relation,tail_type,tail\ndrug,0,r,gene,0\n", "may share a number"),
    ("kb.csv", "主語,述語,目的語\n東京,首都,日本\n巴里,首都,仏国\n京都,位置,日本\n", "unlike the others"),
    ("kb.txt", "".join(f"{i} {i + 1} {i % 3}\n" for i in range(5, 50)) + "1 2 0", "only 3 objects"),
    ("kb.csv", "Person,verb,Thing\n" + 4 * "Rome,in,Italy\n", "first row is unlike"),
    ("kb.owl", "<?xml version='1.0'?><a", "not valid RDF/XML"),
    ("train2id.txt", "1\n0 1 0\n", "needs entity2id.txt"),
]


@pytest.mark.parametrize(("name", "content", "message"), FAULTS, ids=[fault[2] for fault in FAULTS])
def test_a_fault_is_named_with_its_place(read, name, content, message):
    with pytest.raises(KbzooError, match=message):
        read(content, name)


CITIES = [("Oslo", "in", "Norway"), ("Lima", "in", "Peru"), ("Bern", "in", "Switzerland")]


def cities(header, row="{0},{1},{2}"):
    return "".join(f"{line}\n" for line in [header, *(row.format(*f, i=i) for i, f in enumerate(CITIES))])


EXPORTS = {
    "source is a reference": cities("subject_id,predicate,object_id,source", "{0},{1},{2},atlas"),
    "source beside a pair": cities("source,source_name,relation,target_name", "atlas,{0},{1},{2}"),
    "KGX": cities("id,subject,predicate,object,relation", "e{i},{0},{1},{2},"),
    "Neo4j import": cities(":START_ID(City),:END_ID,:TYPE", "{0},{2},{1}"),
    "Neo4j browser": cities("a.name,type(r),b.name", '"""{0}""","""{1}""","""{2}"""'),
    "pandas": cities("0,1,2"),
    "pandas index": cities(",0,1,2", "{i},{0},{1},{2}"),
    "only the relation is known": cities("city,relation,country"),
    "commented out": cities("# Rio,in,Peru") + "# seen by Al, Bo, and Cy\n",
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_reads_without_an_option(read, name):
    assert read(EXPORTS[name], "kb.csv") == CITIES


def test_a_name_that_ends_in_a_capital_letter_is_no_heading(read):
    facts = [("mint", "lacks", "vitamin D"), ("Ada", "eats", "Brie")]
    assert read("".join(",".join(fact) + "\n" for fact in facts), "kb.csv") == facts


AMBIGUOUS = [
    (cities("place,lies,land"), "unlike the others", "header=yes"),
    (cities("City,Lies,Target"), "unlike the others", "header=yes"),
    (cities("地点,关系,国家"), "unlike the others", "header=yes"),
    (cities("", "{0},{2},{1}"), "3 relations and only 1 objects", "subject=1,object=2,relation=3"),
    (cities("", "{1},{0},{2}"), "3 relations and only 1 subjects", "subject=2,relation=1,object=3"),
    (cities("", "edge{i},{1},{0},{2}"), "4 columns and no header", "subject=3,relation=2,object=4"),
    (cities("relation,x,y,z", "{1},{0},{2},a"), "found relation, x, y, z", "subject=x,object=Y"),
    (cities("source,target,type,label", "{0},{2},Directed,{1}"), "which column", "relation=label"),
    (cities("s,p,o,checked", "{0},{1},{2},no"), "column checked may say", "true=none"),
    (cities("s,p,o,верно", "{0},{1},{2},да").replace("да", "нет", 1), "column верно may say", "true=none"),
    (cities("s,p,o,drop", "{0},{1},{2},x").replace(",x", ",", 1), "column drop may say", "true=none"),
    (cities("s,p,o,correct", "{0},{1},{2},maybe"), "line 2, the column correct says neither", "true=none"),
]


@pytest.mark.parametrize(("content", "cause", "columns"), AMBIGUOUS, ids=[case[1] for case in AMBIGUOUS])
def test_an_ambiguous_table_stops_until_its_columns_are_named(read, content, cause, columns):
    with pytest.raises(KbzooError, match=f"(?s){cause}.*would be read as\n  \\d: subject .*--columns"):
        read(content, "kb.csv", option={})
    assert read(content, "kb.csv", option=parse_columns(columns)) == CITIES


def test_a_command_without_the_option_names_another_remedy(tmp_path):
    (tmp_path / "q.csv").write_text(cities("relation,x,y,z", "{1},{0},{2},a"))
    with pytest.raises(KbzooError, match=r"kbzoo\.toml") as stop:
        read_facts(tmp_path / "q.csv")
    assert "--columns" not in str(stop.value)
    (tmp_path / "kbzoo.toml").write_text('["q.csv"]\ncolumns = "subject=x,object=y"')
    assert read_facts(tmp_path / "q.csv").rows() == CITIES


def test_a_fact_that_looks_like_a_header_is_a_fact(read):
    assert read("Target\ttype\tShop\nAldi\ttype\tShop\n") == [
        ("Target", "type", "Shop"),
        ("Aldi", "type", "Shop"),
    ]


def test_unused_columns_and_ids_like_comments_are_named(read, caplog):
    assert read("s\tp\to\tyear\n#1\tr\tb\t1999\n") == [("#1", "r", "b")]
    assert "did not use the columns year" in caplog.text and "line 2 is data" in caplog.text


@pytest.mark.parametrize(
    ("header", "true", "false"),
    [
        ("label", 1, 0),
        ("Is correct?", "yes", "No"),
        ("negated", "", True),
        ("qualifier", "", "NOT"),
        ("", 1, -1),
    ],
)
def test_a_row_marked_false_is_false(tmp_path, header, true, false):
    file = tmp_path / "kb.csv"
    file.write_text(f"s,p,o,{header}\n" * bool(header) + f"a,r,b,{true}\na,r,c,{false}\n")
    assert read_statements(file)[0].rows() == [("a", "r", "b", False), ("a", "r", "c", True)]
    assert read_facts(file).height == 2  # `score` answers every row


def test_a_verdict_far_down_a_file_is_not_missed(read, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH", 10)
    rows = 20 * "a,r,b,\n" + "a,r,c,true\n"
    (tmp_path / "kb.csv").write_text("s,p,o,negated\n" + rows)
    assert read_statements(tmp_path / "kb.csv")[0]["false"].to_list() == 20 * [False] + [True]
    with pytest.raises(KbzooError, match="column status may say"):
        read("s,p,o,status\n" + rows.replace("true", "retracted"), "kb.csv")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("kb.nq", f'<e:a> <e:r> <e:b> <e:g> .\n<e:a> <{RDFS}label> "A\\"da"@en <e:g> .'),
        ("kb.owl", f'<e:a> <e:r> <e:b> ; <{RDFS}label> "A\\"da" .'),
        ("kb.tsv", f'?s\t?p\t?o\n<e:a>\t<e:r>\t<e:b>\n<e:a>\t<{RDFS}label>\t"A\\"da"@en\n'),
        ("kb.tsv", "node1\tlabel\tnode2\ne:a\te:r\te:b\ne:a\tlabel\t'A\\\"da'@en\n"),
        (
            "kb.json",
            '{"results": {"bindings": [{"s": {"type": "uri", "value": "e:a"}, "p": {"type": "uri", "value": "e:r"},'
            '"o": {"type": "uri", "value": "e:b"}}, {"s": {"type": "uri", "value": "e:a"}, "p": {"type": "uri",'
            '"value": "' + RDFS + 'label"}, "o": {"type": "literal", "value": "A\\"da"}}]}}',
        ),
        (
            "kb.owl",
            f'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="e:" xmlns:s="{RDFS}">'
            '<rdf:Description rdf:about="e:a" s:label="A&quot;da"><e:r rdf:resource="e:b"/></rdf:Description>'
            "</rdf:RDF>",
        ),
    ],
    ids=["N-Quads", "OWL in Turtle", "SPARQL", "KGTK", "SPARQL in JSON", "RDF/XML"],
)
def test_every_spelling_of_rdf_gives_the_same_facts_and_names(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    facts, names = read_statements(tmp_path / name)
    assert (facts.rows(), names.rows()) == ([("e:a", "e:r", "e:b", False)], [("e:a", "name", 'A"da')])


def test_a_number_reads_as_the_spreadsheet_shows_it_despite_a_far_cell(tmp_path):
    shown = {
        "02134": (2134, "00000"),
        "1E-12": (1e-12, "General"),
        "1234567890123": (1234567890123, "General"),
        "12.5%": (0.125, "0.0%"),
        "$1,234.50": (1234.5, '"$"#,##0.00'),
        "012-34-5678": (12345678, r"000\-00\-0000"),
        "-3": (-2.5, "0"),
        "2020-01-01": (43831, "d mmm yy"),
    }
    with xlsxwriter.Workbook(tmp_path / "kb.xlsx") as book:
        sheet = book.add_worksheet()
        for row, (value, pattern) in enumerate(shown.values()):
            sheet.write_row(row, 0, ["a", "is", value], book.add_format({"num_format": pattern}))
        sheet.write(100_000, 16_383, " ")
    assert read_facts(tmp_path / "kb.xlsx")["object"].to_list() == list(shown)


@pytest.mark.parametrize("make", [list, iter, np.array, lambda rows: [SLOTS, *rows]])
def test_facts_may_be_tuples_or_an_array(make):
    assert facts_of(make(FACTS)) == read_facts(make(FACTS)).rows() == FACTS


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
    with pytest.raises(KbzooError, match="line 1: a value is missing"):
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


def test_an_open_document_sheet_keeps_small_and_whole_numbers(tmp_path):
    cells = "".join(
        f'<table:table-cell office:value-type="float" office:value="{n}"/>' for n in (7, 1.5, 1e-12)
    )
    with zipfile.ZipFile(tmp_path / "kb.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f'<table:table table:name="A"><table:table-row>{cells}</table:table-row></table:table>',
        )
    assert read_facts(tmp_path / "kb.ods").rows() == [("7", "1.5", "1E-12")]


def test_two_sheets_of_facts_are_refused_rather_than_one_lost(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "kb.xlsx") as book:
        for name in ("May", "June"):
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, SLOTS)
            sheet.write_row(1, 0, FACTS[0])
    with pytest.raises(KbzooError, match=r"sheets .'May', 'June'. each have"):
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


def test_rdf_in_utf_8_is_read_whatever_the_other_files_are(read):
    assert read("\ufeff<Zoë> <r> <b> .", "kb.ttl", encoding="cp1252") == [("Zoë", "r", "b")]


@pytest.mark.parametrize("name", ["kb.tsv", "kb.csv", "kb.jsonl", "kb.json", "kb.nt"])
def test_an_empty_file_has_no_facts(read, name):
    assert read("", name) == []


def test_openke_numbers_become_ids_with_the_relation_last(read, tmp_path):
    (tmp_path / "entity2id.txt").write_text("2\nNew York\t1\n007\t0\n")
    (tmp_path / "relation2id.txt").write_text("1\nvisits\t0\n")
    assert read("1\n0 1 0\n", "train2id.txt") == [("007", "visits", "New York")]
    with pytest.raises(KbzooError, match=r"line 2: a number is not in entity2id.*5"):
        read("1\n0 5 0\n", "train2id.txt")


def test_frames_are_checked_like_files():
    assert read_facts(pd.DataFrame([(" a ", "r", 7), ("007", "r", "nan")])).rows() == [
        ("a", "r", "7"),
        ("007", "r", "nan"),
    ]
    assert read_facts(pl.DataFrame({"o": ["b"], "s": ["a"], "p": ["r"]})).rows() == [("a", "r", "b")]
    with pytest.raises(KbzooError, match="row 2: a value is missing"):
        read_facts(pd.DataFrame({"head": ["a", "b"], "relation": "r", "tail": [1, float("nan")]}))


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
        assume(not any(re.match(delimited.ESCAPED, value) for row in rows for value in row))
        text.writelines("\t".join(row) + end for row in rows)
    else:
        csv.writer(text, delimiter=separator, lineterminator=end).writerows(rows)
    # A file that another separator also splits in three, on every line, is ambiguous.
    for other in {";", ",", "|"} - {separator}:
        assume(any(line.count(other) < 2 for line in text.getvalue().splitlines()))
    name = "kb.tsv" if separator == "\t" else "kb.csv"
    # Random facts may fail the checks against the data, which naming the columns turns off.
    option = {} if header else {"subject": "1", "header": "no"}
    assert read(text.getvalue(), name, option=option) == facts
