import polars as pl
import pytest

from kbzoo.src.ingest import path_syntax
from kbzoo.src.zoo.doubt import SPANS, doubts


def doubt(text, words, subject="Aspa", object="gout"):
    tokens = [token for word in words.split() for token in ("<dep>", word)]
    spans = [
        place for name in (subject, object) for place in (text.index(name), text.index(name) + len(name))
    ]
    row = (text, path_syntax.write([*tokens, "<dep>"]), *spans)
    return doubts(pl.DataFrame([row], ["text", "path", *SPANS], orient="row")).item()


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
        ("Aspa treats gout but not pain.", "treats", None),
        ("Aspa, which is not cheap, treats gout.", "treats", None),
        ("Aspa does not sedate and treats gout.", "treats", None),
        ("Aspa not only treats gout.", "treats", None),
        ("It is no secret that Aspa treats gout.", "treats", None),
        ("In May Aspa was approved for gout.", "approved for", None),
        ("Aspa was not approved for gout until 1990.", "approved for", None),
        ("Unlike Aspa, rest does not cause gout.", "unlike cause", None),
    ],
)
def test_a_cue_counts_only_where_it_governs_the_path(text, words, expected):
    assert doubt(text, words) == expected


def test_a_cue_inside_a_name_is_no_cue():
    assert doubt("Never Again stars Jo.", "stars", "Never Again", "Jo") is None
