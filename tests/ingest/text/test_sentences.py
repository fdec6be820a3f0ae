from collections import Counter

import pytest

from kbzoo.src.ingest.text.records import Document, Mention, Parse, Sentence
from kbzoo.src.ingest.text.sentences import MAX_SENTENCE_CHARACTERS, passages, split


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
        ["a small boat; ", '"row the skiff"'],
    ],
)
def test_text_splits_at_sentence_ends_only(sentences):
    found = [sentence.text for sentence in split(Document("d", "".join(sentences)), Counter())]
    assert found == [" ".join(sentence.split()) for sentence in sentences]


@pytest.mark.parametrize("unit", ["word ", "x", "Ada Roe, ", ". ", " ", "\n", "A."])
def test_text_without_sentence_ends_is_cut_and_loses_nothing(unit):
    text = unit * 20_000
    found = [s.text for passage in passages(Document("d", text), Counter()) for s in passage.sentences]
    assert all(len(sentence) <= MAX_SENTENCE_CHARACTERS for sentence in found)
    assert "".join("".join(found).split()) == "".join(text.split())


def test_the_users_mentions_survive_tidying_and_are_never_split():
    text = "  Cafe\u0301   first.  Then   Wow! Records  and Jose\u0301."
    names = ["Cafe\u0301", "Wow! Records", "Jose\u0301"]
    mentions = [Mention(text.index(name), text.index(name) + len(name), "e") for name in names]
    sentences = split(Document("d", text, mentions=mentions), Counter())
    found = [[s.text[m.start : m.end] for m in s.mentions] for s in sentences]
    assert found == [["Café"], ["Wow! Records", "José"]]


def test_a_long_parsed_sentence_is_cut_into_trees():
    chain = Parse(range(0, 3000, 10), range(9, 3000, 10), [0, *range(299)], ["conj"] * 300)
    cuts = Counter()
    (passage,) = passages(Document("d", sentences=[Sentence("Marrakesh " * 300, chain)]), cuts)
    assert [sentence.parse.heads for sentence in passage.sentences] == [[0, *range(99)]] * 3
    assert cuts == {"long_sentences": 1}
