import csv
import io
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from kbzoo.src.ingest.readers.facts import SLOTS, read_facts
from kbzoo.src.zoo.review.output import formatted, write_facts

PLAIN = [
    "=1+1",
    "-ism",
    "@home",
    "-5",
    "007",
    "#1",
    "'s-Hertogenbosch",
    'Jim "Big" Lee',
    "a, b",
    "Zoë 東京",
    "50%25",
]
PLAIN += ["http://example.org/a#b", "wd:Q1", "urn:kbzoo:x%20y", "note: <b>", "_:kb1"]
AWKWARD = [*PLAIN, '"quoted"', '"=2+2"', "tab\there", "two\nlines"]


def proposals(ids):
    evidence = [[{"text": "=SUM(A1)\tand\nmore", "document": "+notes", "page": 3}]] * len(ids)
    slots = dict(zip(SLOTS, (ids, ids[1:] + ids[:1], ids[::-1]), strict=True))
    return pl.DataFrame({**slots, "probability": [0.5, None] * (len(ids) // 2), "evidence": evidence})


@pytest.mark.parametrize("ids", [PLAIN, AWKWARD], ids=["plain", "awkward"])
@pytest.mark.parametrize("format", ["tsv", "csv", "json", "nt"])
def test_ingest_reads_back_the_same_ids(ids, format, tmp_path):
    write_facts(proposals(ids), tmp_path / f"new.{format}")
    assert read_facts(tmp_path / f"new.{format}").rows() == proposals(ids).select(SLOTS).rows()


@pytest.mark.parametrize("ids", [PLAIN, AWKWARD], ids=["plain", "awkward"])
@pytest.mark.parametrize(("format", "separator"), [("tsv", "\t"), ("csv", ",")])
def test_no_cell_is_a_formula(ids, format, separator):
    rows = list(csv.reader(io.StringIO(formatted(proposals(ids), format)), delimiter=separator))
    assert len(rows) == len(ids) + 1
    assert {cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))} == {"-5"}


def test_checking_the_output_options_does_not_start_tensorflow_and_its_log():
    check = "import sys, kbzoo.src.zoo.review.output; assert 'tensorflow' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", check], cwd=Path(__file__).parents[3]).returncode == 0


def test_an_iri_stays_itself_in_n_triples():
    fact = pl.DataFrame([("http://example.org/a", "born in", "Zoë")], SLOTS, orient="row")
    assert formatted(fact, "nt") == "<http://example.org/a> <urn:kbzoo:born%20in> <urn:kbzoo:Zo%C3%AB> .\n"
