"""What the given facts alone say about gaps, synonyms and literals."""

import numpy as np
import polars as pl
import pytest

from kbzoo.src.zoo.curation.gaps import Gaps
from kbzoo.src.zoo.curation.literals import literals
from kbzoo.src.zoo.curation.restatements import implications


def chance(gaps, entity, relation):
    return gaps.chance(np.array([entity]), np.array([relation]))[0]


def test_the_chance_of_another_answer_is_the_share_that_have_more():
    # Four subjects have 1, 2, 2 and 3 answers. Overall 1 − 5/10; of the three with two or more, one has more.
    facts = [(s, 0, 4 + o) for s, count in enumerate((1, 2, 2, 3)) for o in range(count)]
    assert chance(Gaps(np.array(facts, np.int32), 7, 1), 1, 0) == pytest.approx((1 + 2 * 0.5) / (3 + 2))


def test_the_chance_of_a_first_answer_is_the_share_of_the_sort_that_have_one():
    # Ten subjects have relation 0, and nine of them relation 1.
    facts = [(s, 0, 10) for s in range(10)] + [(s, 1, 11) for s in range(1, 10)]
    gaps = Gaps(np.array(facts, np.int32), 12, 2)
    assert chance(gaps, 0, 1) == pytest.approx(9 / (10 + 1))
    assert chance(gaps, 1, 1) == 0
    assert gaps.open_questions(np.arange(10), np.array([0, 1]), 5).tolist() == [[0, 1]]


def test_three_facts_do_not_show_that_a_relation_has_one_answer():
    assert not Gaps(np.array([(s, 0, s + 3) for s in range(3)], np.int32), 6, 1).single.any()


def test_relations_named_alike_are_synonyms_without_a_shared_pair():
    facts = np.array([(0, 0, 1), (2, 1, 3), (4, 2, 5)], np.int32)
    implied = set(implications(facts, pl.Series(["locatedIn", "is located in", "lives in"])).rows())
    assert {(0, 1), (1, 0)} <= implied and all(relation != 2 for _, relation in implied)


def test_numbers_and_dates_are_literals_and_names_with_digits_are_not():
    numbers = ["1867", "-3.5", '"1867-11-07"', "7 November 1867", "$1,200", "12 km", '"5"^^xsd:int']
    others = ["Ada", "May", "Apollo 11", "U2", "Q42", "e12", "t1", "m7", "3M"]
    found = literals(pl.Series(others + numbers), np.array([[0, 0, 1]]))
    assert found.tolist() == [False] * len(others) + [True] * len(numbers)


def test_numbered_entities_are_not_literals():
    assert not literals(pl.Series(["0", "1", "2"]), np.array([[0, 0, 2], [1, 0, 2]])).any()
