from collections import Counter

import numpy as np
import pytest

from kbzoo.src.ingest.text.linking import Linker
from kbzoo.src.ingest.text.records import Document
from kbzoo.src.ingest.text.sentences import Splitter, passages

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


def mentions(text, own=None, unsettled=None, linker=LINKER):
    (passage,) = passages(Document("d", text, own), Splitter(), Counter())
    rows = linker.link(passage, Counter() if unsettled is None else unsettled, Counter())
    return [
        (s.text[m.start : m.end], m.entity, m.confidence)
        for s, row in zip(passage.sentences, rows, strict=True)
        for m in row
    ]


def link(text, **options):
    return [(words, entity) for words, entity, confidence in mentions(text, **options) if confidence == 1]


def linker_of(*labels):
    return Linker(labels, [[label] for label in labels], np.empty((0, 2)))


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


def test_an_ambiguous_name_is_settled_by_the_graph_or_left_open():
    unsettled = Counter()
    assert link("We saw Atlanta. We liked Georgia.")[1] == ("Georgia", "georgia-state")
    assert link("We liked Georgia.", own="georgia-country") == [("Georgia", "georgia-country")]
    assert link("We liked Georgia.", unsettled=unsettled) == []
    assert unsettled == {"Georgia": 1}
    assert mentions("We liked Georgia.") == [
        ("Georgia", "georgia-country", 0.25),
        ("Georgia", "georgia-state", 0.25),
    ]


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
    assert link("We met Ada Quill.", linker=linker_of("ada_quill")) == [("Ada Quill", "ada_quill")]


@pytest.mark.parametrize(
    ("label", "written"),
    [
        ("Siniša_Mihajlović", "Sinisa Mihajlovic"),
        ("zetaferon gamma", "zetaferon-γ"),
        ("VLF-α", "VLFalpha"),
        ("TMX-beta", "TMXβ"),
        ("\u00b5-velorin", "\u03bc-velorin"),
        ("IL-6", "IL6"),
        ("CD40", "CD-40"),
        ('"Nine Elms"', "Nine Elms"),
    ],
)
def test_another_spelling_of_a_name_is_linked(label, written):
    assert link(f"We studied {written} today.", linker=linker_of(label, "Oslo")) == [(written, label)]


@pytest.mark.parametrize(
    ("label", "text"),
    [
        ("York", "We met Mia York."),
        ("Viola", "She plays the viola."),
        ("AKT", "It binds Akt."),
        ("R", "It is written in R and Go."),
        ("Her", "We watched Her twice."),
        ("Acme Ltd", "She joined Acme."),
        ("Abilene, Texas", "It serves Abilene."),
    ],
)
def test_a_doubtful_name_is_a_possible_mention(label, text):
    assert [row[1:] for row in mentions(text, linker=linker_of(label, "Oslo"))] == [(label, 0.5)]


def test_a_common_word_is_no_acronym_and_no_title():
    assert mentions("Her cat needs rest.", linker=linker_of("CAT", "REST", "Her", "marsh fever")) == []
    assert mentions("A cat needs rest.", linker=linker_of("CAT", "REST", "marsh fever")) == []


def test_a_qualifier_in_the_text_picks_the_entity():
    linker = linker_of("ferrane (III)", "Arvale (river)", "Arvale (town)")
    assert link("We sold ferrane (II) in Arvale (town).", linker=linker) == [
        ("Arvale (town)", "Arvale (town)")
    ]


def test_an_abbreviation_means_the_name_that_defines_it():
    linker = linker_of("marsh lung fever", "MLF")
    assert (
        link("We saw marsh lung fever (MLF). MLF spreads.", linker=linker)[1:]
        == [("MLF", "marsh lung fever")] * 2
    )
    assert link("We saw marsh lung fever (UK). The UK is wet.", linker=linker)[1:] == []


def test_a_given_name_means_its_only_bearer():
    assert link("We met Cy Marsh. Cy left.")[1:] == [("Cy", "cy")]
    assert mentions("We met Cy Marsh. We saw Cy.")[1:] == [("Cy", "cy", 0.5)]
