import numpy as np
import polars as pl
import pytest

from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.ranking.features.floors import passage_floors
from kbzoo.src.zoo.reading.coverage import is_misread, with_coverage


def passages(size, uncovered):
    """200 passages of `size` rows. The KB has 60% of the rows, but none of the first `uncovered` passages."""
    passage = np.repeat(np.arange(200), size)
    known = (np.random.default_rng(0).random(len(passage)) < 0.6) & (passage >= uncovered)
    return pl.DataFrame({"passage": passage, "known": known}).with_columns(is_alone=True, kind=0)


@pytest.mark.parametrize("uncovered", [20, 160])
def test_uncovered_passages_are_found_and_leave_the_rate_alone(uncovered):
    rows = with_coverage(passages(20, uncovered), ["kind"])
    assert ((rows["uncovered"] > 0.5) == (rows["passage"] < uncovered)).all()
    assert rows["rate"][0] == pytest.approx(0.6, abs=0.03)


@pytest.mark.parametrize("size", [1, 2, 20])
def test_facts_that_are_missing_at_random_leave_every_passage_covered(size):
    assert with_coverage(passages(size, 0), ["kind"])["uncovered"].max() < 0.3


def test_a_statement_of_an_uncovered_or_new_passage_gets_the_rate_of_the_covered_ones():
    rows = passages(20, 50).with_columns(
        passage=pl.when(pl.col("passage") > 0).then("passage"),
        subject=pl.int_range(pl.len(), dtype=pl.Int32),
        relation=pl.lit(0, pl.Int32),
        object=pl.lit(0, pl.Int32),
        by_reader=True,
        stance=pl.lit("states"),
        confidence=0.9,
        link=1.0,
    )
    graph = Graph(rows.filter("known").select("subject", "relation", "object").to_numpy(), len(rows), 1)
    floors = passage_floors(rows, rows, graph)
    assert floors[:1000] == pytest.approx(0.6, abs=0.03)
    assert floors[1000:].max() < 0.05


def test_a_long_passage_that_was_read_badly_is_not_taken_for_an_uncovered_one():
    place = pl.int_range(pl.len())
    long = pl.DataFrame({"passage": [200] * 1000}).with_columns(known=place % 10 == 0, is_alone=True, kind=0)
    rows = with_coverage(pl.concat([passages(20, 50), long]), ["kind"])
    misread = is_misread(rows)
    assert rows["uncovered"][-1] > 0.9 and misread[-1] > 0.9 and misread[:1000].max() < 0.02
