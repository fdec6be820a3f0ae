from collections import Counter

import numpy as np
import pytest

from kbzoo.src.ingest.text.linking import Linker
from kbzoo.src.ingest.text.records import Document
from kbzoo.src.ingest.text.sentences import passages

KB = {
    "usa": ["United States", "US", "us"],
    "york": ["York"],
    "nyc": ["New York"],
    "france": ["France"],
    "french": ["French"],
    "ada": ["Ada Quill"],
    "bo": ["Bo Quill"],
    "cy": ["Cy Marsh"],
    "georgia-country": ["Georgia (country)"],
    "georgia-state": ["Georgia"],
    "atlanta": ["Atlanta"],
    "tokyo": ["東京"],
    "Writer": ["Writer", "writer"],
    "country": ["country music", "country"],
    **{name: [name] for name in ("singer", "songwriter", "singer-songwriter", "film director", "symphony")},
}
IDS = list(KB)
LINKER = Linker(IDS, list(KB.values()), np.array([[IDS.index("atlanta"), IDS.index("georgia-state")]]))


def link(text, own=None, unsettled=None):
    (passage,) = passages(Document("d", text, own), Counter())
    rows = LINKER.link(passage, Counter() if unsettled is None else unsettled)
    return [
        (s.text[m.start : m.end], m.entity)
        for s, row in zip(passage.sentences, rows, strict=True)
        for m in row
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("They left New York for York.", [("New York", "nyc"), ("York", "york")]),
        ("Tell us about the US and the U.S. coast.", [("US", "usa"), ("U.S", "usa")]),
        ("We saw France’s coast.", [("France", "france")]),
        ("Two writers heard symphonies.", [("writers", "Writer"), ("symphonies", "symphony")]),
        ("We met Mia York and York Lind and a Singer.", []),
        ("We met a French poet.", [("French", "france")]),
        ("We wrote in French.", [("French", "french")]),
        ("We know a film and stage director.", [("film", "film director")]),
        ("We know a country singer.", [("country", "country"), ("singer", "singer")]),
        ("We toured a small country in May, and its country roads.", []),
        ("私は東京に住む", [("東京", "tokyo")]),
    ],
)
def test_names_link_by_longest_match_case_and_form(text, expected):
    assert link(text) == expected


def test_a_compound_also_mentions_its_parts():
    assert {entity for _, entity in link("a singer-songwriter")} == {
        "singer",
        "songwriter",
        "singer-songwriter",
    }


def test_an_ambiguous_name_is_settled_by_the_graph_or_left_unlinked():
    unsettled = Counter()
    assert link("We saw Atlanta. We liked Georgia.")[1] == ("Georgia", "georgia-state")
    assert link("We liked Georgia.", own="georgia-country") == [("Georgia", "georgia-country")]
    assert link("We liked Georgia.", unsettled=unsettled) == []
    assert unsettled == {"Georgia": 1}


def test_the_full_name_surname_and_pronouns_mean_the_documents_entity():
    found = link("Ada May Quill is tall. Quill met Zed Quill. She thanked him.", own="ada")
    assert found == [("Ada May Quill", "ada"), ("Quill", "ada"), ("She", "ada")]


def test_a_surname_means_its_only_bearer():
    assert link("We met Cy Marsh. Then Marsh left.")[1:] == [("Marsh", "cy")]
    assert link("We met Ada Quill and Bo Quill. Then Quill left.")[2:] == []


def test_a_pronoun_means_the_entity_that_opened_the_last_sentence():
    assert link("Cy Marsh saw York. He left.")[2:] == [("He", "cy")]
    assert link("Cy Marsh left. It rained.")[1:] == []
    assert link("Cy Marsh left. Zed came. He sang.")[1:] == []


def test_a_kb_in_one_case_matches_any_case():
    linker = Linker(["ada_quill"], [["ada_quill"]], np.empty((0, 2)))
    (passage,) = passages(Document("d", "We met Ada Quill."), Counter())
    assert linker.link(passage, Counter()) == [[(7, 16, "ada_quill")]]
