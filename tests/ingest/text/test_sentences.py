from collections import Counter

import pytest

from kbzoo.src.ingest.text.records import Document, Mention, Parse, Sentence
from kbzoo.src.ingest.text.sentences import MAX_SENTENCE_CHARACTERS, Splitter, passages, split


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Roe met J. R. Lind in St. Louis. ", "He left."],
        ["It closed in 1901.", "Nobody came."],
        ["She moved to the U.S. ", "She stayed."],
        ["See example.com or ASP.NET for 3.5 tons."],
        ["Ada Roe\n", "Bo Lind\n", "Cy Marsh"],
        ["This line is long enough to be wrapped before the name\nAda Roe."],
        ["A title\n\n", "Its text\nwraps."],
        ["Nortex is in Arvale.[1] ", "Velvia is in Farrow.[2][3]"],
        ["It came in 2013.", "Monica was a friend of C.\xa0S. Lewis."],
        ["Jeopardy! is a show."],
        ["a small boat; ", '"row the skiff"'],
    ],
)
def test_text_splits_at_sentence_ends_only(sentences):
    found = [sentence.text for sentence in split(Document("d", "".join(sentences)), Splitter(), Counter())]
    assert found == [" ".join(sentence.split()) for sentence in sentences]


@pytest.mark.parametrize("unit", ["word ", "x", "Ada Roe, ", ". ", " ", "\n", "A."])
def test_text_without_sentence_ends_is_cut_and_loses_nothing(unit):
    text = unit * 20_000
    found = [
        s.text for passage in passages(Document("d", text), Splitter(), Counter()) for s in passage.sentences
    ]
    assert all(len(sentence) <= MAX_SENTENCE_CHARACTERS for sentence in found)
    assert "".join("".join(found).split()) == "".join(text.split())


def test_the_users_mentions_survive_tidying_and_are_never_split():
    text = "  Cafe\u0301   first.  Then   Wow! Records  and Jose\u0301."
    names = ["Cafe\u0301", "Wow! Records", "Jose\u0301"]
    mentions = [Mention(text.index(name), text.index(name) + len(name), "e") for name in names]
    sentences = split(Document("d", text, mentions=mentions), Splitter(), Counter())
    found = [[s.text[m.start : m.end] for m in s.mentions] for s in sentences]
    assert found == [["Café"], ["Wow! Records", "José"]]


def test_a_long_parsed_sentence_is_cut_into_trees():
    chain = Parse(range(0, 3000, 10), range(9, 3000, 10), [0, *range(299)], ["conj"] * 300)
    cuts = Counter()
    (passage,) = passages(Document("d", sentences=[Sentence("Marrakesh " * 300, chain)]), Splitter(), cuts)
    assert [sentence.parse.heads for sentence in passage.sentences] == [[0, *range(99)]] * 3
    assert cuts == {"long_sentences": 1}


def texts(text, splitter):
    return [sentence.text for sentence in split(Document("d", text), splitter, Counter())]


def test_the_language_and_the_kbs_names_decide_doubtful_ends():
    german = ["Nortex zahlt am 3. Juni 5 Mio. Euro.", "Der 1. FC Istrel spielt."]
    assert texts(" ".join(german), Splitter("de", ["1. FC Istrel"])) == german
    english = ["It inhibits kinase A.", "Tamsol, says chemist A. Roe, does not."]
    assert texts(" ".join(english), Splitter("en", ["kinase A"])) == english


def test_broken_words_and_ligatures_are_mended():
    assert texts("From Bren-\nmoor to Cald\xadwick and High\ufb01eld", Splitter()) == [
        "From Brenmoor to Caldwick and Highfield"
    ]


def test_stray_quotes_and_brackets_do_not_join_the_sentences_between_them():
    quoted = [
        'A 12" disc (sold well.',
        *["Ada left Oslo."] * 400,
        '"Go!" she said.',
        'He said "Stay.',
        'It rains."',
        "Bo) left.",
    ]
    assert texts(" ".join(quoted), Splitter()) == quoted
