from dataclasses import replace

import numpy as np
import polars as pl

from kbzoo.src.zoo.reading import instances
from kbzoo.src.zoo.reading.classes import Vocabulary
from kbzoo.src.zoo.reading.instances import chunks
from kbzoo.src.zoo.reading.pooling import pool


def pairs(text, reach):
    ids = text.entity_ids
    return [
        (ids[subject], ids[object], chunk.first + sentence)
        for chunk in chunks(text, reach)
        for subject, object, sentence in chunk.instances.select("subject", "object", "sentence").rows()
    ]


def test_a_pair_has_an_instance_for_each_shared_sentence_or_else_one_across_sentences(make_text):
    text = make_text([["[A] met [B].", "[B] left [A] and [A] wept.", "[C] came."], ["[D] stayed."]])
    assert pairs(text, 8) == [("A", "B", 0), ("B", "A", 1), ("B", "C", 2), ("A", "C", 2)]


def test_only_the_first_entity_of_a_passage_reaches_further(make_text):
    found = {pair[:2] for pair in pairs(make_text([["[A].", "[B].", "[C].", "[D]."]]), 1)}
    assert found == {("A", "B"), ("A", "C"), ("A", "D"), ("B", "C"), ("C", "D")}


def test_a_long_list_gives_a_linear_number_of_instances(make_text):
    text = make_text([[f"[E{number}]." for number in range(1000)]])
    assert len(pairs(text, 8)) < 1000 * 8 + instances.TOPIC_REACH


def test_chunks_end_between_passages_and_lose_nothing(make_text, monkeypatch):
    text = make_text([[f"[A{n}] met [B{n}].", f"[C{n}] too."] for n in range(9)], about={3: "Own"})
    whole = pairs(text, 8)
    monkeypatch.setattr(instances, "CHUNK_CHARACTERS", 25)
    assert len(list(chunks(text, 8))) > 3
    assert pairs(text, 8) == whole


def test_vectors_pool_the_mentions_the_words_between_and_the_path(make_text, tiny_encoder):
    text = make_text([["[A] was born in [Oslo] ."]])
    (chunk,) = chunks(replace(text, paths=pl.Series(["[XXX]:<-nsubj>:born:<obl>:[YYY]"])), 8)
    pieces = tiny_encoder.word_pieces.split(chunk.sentences["text"])
    weights, (rows,) = pool(chunk, pieces, pl.Series(["[XXX]:<-nsubj>:born:<obl>:[YYY]"]))
    pooled = [np.flatnonzero(row).tolist() for row in weights.toarray()[rows]]
    assert pooled == [[0], [1, 2, 3], [4], [1, 2, 3, 5], [0, 4], [1, 2, 3], [1, 2, 3], [1, 2, 3], [2]]


def test_classes_do_not_tell_whether_the_kb_settled_a_shared_name(make_text):
    text = make_text([["[A] was born in [Oslo]."], ["[Other]"]])
    mentions = pl.concat([text.mentions, text.mentions[1].with_columns(entity=pl.lit(2, pl.Int32))])
    results = []
    for confidence in ([1, 1, 1, 0.25], [1, 0.25, 1, 0.25]):
        (chunk,) = chunks(
            replace(text, mentions=mentions.with_columns(confidence=pl.Series(confidence, strict=False))), 8
        )
        results.append(Vocabulary.of(text).classes(chunk))
    np.testing.assert_array_equal(*results)


def test_a_pairs_hash_depends_on_neither_order_nor_numbering(make_text):
    text, larger = make_text([["[B] [C]"]]), make_text([["[A] [B] [C]"]])
    expected = text.pair_hashes(np.array([0]), np.array([1]))[0]
    hashes = larger.pair_hashes(np.array([1, 2, 0]), np.array([2, 1, 1]))
    assert (hashes == expected).tolist() == [True, True, False]
