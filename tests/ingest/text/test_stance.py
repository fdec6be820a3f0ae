import pytest

import kbzoo
from kbzoo.src.ingest import path_syntax
from kbzoo.src.ingest.text.stance import stance


def stance_of(text, words, subject="Aspa", object="gout"):
    tokens = [token for word in words.split() for token in ("<dep>", word)]
    spans = [
        place for name in (subject, object) for place in (text.index(name), text.index(name) + len(name))
    ]
    return stance(text, path_syntax.write([*tokens, "<dep>"]), *spans)


@pytest.mark.parametrize(
    ("text", "words", "expected"),
    [
        ("Aspa does not cause gout.", "cause", "denies"),
        ("Aspa doesn’t usually cause rash, fever or gout.", "cause", "denies"),
        ("Aspa is never prescribed for gout.", "prescribed for", "denies"),
        ("Aspa treats pain but not gout.", "treats", "denies"),
        ("Neither Aspa nor rest cures gout.", "cures", "denies"),
        ("There is no evidence that Aspa cures gout.", "cures", "denies"),
        ("Aspa might be a treatment for gout.", "be treatment for", "hedges"),
        ("It is not known whether Aspa causes gout.", "causes", "hedges"),
        ("Does Aspa cause gout?", "cause", "hedges"),
        ("Aspa was wrongly said to cure gout.", "said cure", "denies"),
        ("Aspa treats pain rather than gout.", "treats", "denies"),
        ("Aspa did not cure gout, and was sold until 1990.", "cure", "denies"),
        ("If Aspa cures gout, it will sell.", "cures", "hedges"),
        ("Aspa treats gout but not pain.", "treats", "states"),
        ("Aspa, which is not cheap, treats gout.", "treats", "states"),
        ("Aspa does not sedate and treats gout.", "treats", "states"),
        ("Aspa not only treats gout.", "treats", "states"),
        ("It is no secret that Aspa treats gout.", "treats", "states"),
        ("In May Aspa was approved for gout.", "approved for", "states"),
        ("Aspa was not approved for gout until 1990.", "approved for", "states"),
        ("Unlike Aspa, rest does not cause gout.", "unlike cause", "states"),
    ],
)
def test_a_cue_counts_only_where_it_governs_the_path(text, words, expected):
    assert stance_of(text, words) == expected


def test_a_cue_inside_a_name_is_no_cue():
    assert stance_of("Never Again stars Jo.", "stars", "Never Again", "Jo") == "states"


def test_a_clause_takes_the_stance_of_the_clause_that_reports_it(tmp_path):
    expected = {
        "Historians deny that John Hayes was born in Oslo.": "denies",
        "Nobody believes that John Hayes was born in Oslo.": "denies",
        "We do not think that John Hayes was born in Oslo.": "denies",
        "That John Hayes was born in Oslo is a myth.": "denies",
        "The claim that John Hayes was born in Oslo is false.": "denies",
        "Some claim that John Hayes was born in Oslo.": "hedges",
        "Nobody denies that John Hayes was born in Oslo.": "states",
        "He did not know that John Hayes was born in Oslo.": "states",
        "John Hayes was born in Oslo; the other story is false.": "states",
    }
    dataset = kbzoo.ingest(
        kb=[("John Hayes", "born in", "Oslo")], documents=list(expected), out=tmp_path / "dataset"
    )
    assert dict(zip(expected, dataset.column("occurrences", "stance"), strict=True)) == expected


PARSED = """\
1	Ana	_	_	_	_	2	nsubj	_	_
2	nasceu	_	_	_	_	0	root	_	_
3-4	no	_	_	_	_	_	_	_	_
3	em	_	_	_	_	5	case	_	_
4	o	_	_	_	_	5	det	_	_
5	Brasil	_	_	_	_	2	obl	_	_
"""


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.txt", "Ana nasceu no Brasil.", "states"),
        ("a.conllu", PARSED, "states"),
        ("a.txt", "Ana visited no city in Brasil.", "denies"),
    ],
)
def test_only_english_text_is_denied_by_english_cues(tmp_path, name, text, expected):
    (tmp_path / name).write_text(text)
    (tmp_path / "kb.tsv").write_text("Ana\tlikes\tBrasil\n")
    assert kbzoo.ingest(tmp_path, out=tmp_path / "dataset").column("occurrences", "stance").item() == expected
