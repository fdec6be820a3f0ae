from hashlib import blake2b

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kbzoo.src.ingest import parts, split
from kbzoo.src.ingest.dump import dump

BOTH = ("valid", "test")


def random_facts(seed, count, entities, relations=4):
    rows = np.random.default_rng(seed).integers(0, [entities, relations, entities], (count, 3))
    return list(dict.fromkeys((f"e{s}", f"r{r}", f"e{o}") for s, r, o in rows))


def sides_of(facts, seed=0, in_text=False):
    frame = pl.DataFrame(facts, ["subject", "relation", "object"], orient="row")
    arranged = parts.arrange({"kb": frame}, seed)
    entities, relations = arranged.entities.to_list(), arranged.relations.to_list()
    tables, reason = parts.finish_split(arranged, arranged.entities, np.full(len(entities), in_text))
    sides = {(entities[s], relations[r], entities[o]): p for p in tables for s, r, o in tables[p].rows()}
    assert sum(table.height for table in tables.values()) == len(sides)
    return sides, reason


def test_a_draw_is_blake2b_of_each_id_mixed_by_splitmix64():
    state = 0
    for id_ in ("Zoë", "knows", "007"):
        state += int.from_bytes(blake2b(f"3:{id_}".encode(), digest_size=8).digest(), "little")
        state %= 2**64
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
        state ^= state >> 31
    hashes = split.id_hashes(pl.Series(["Zoë", "knows", "007"]), 3)
    assert split.draws(hashes[:1], hashes[1:2], hashes[2:]).tolist() == [(state >> 11) / 2**53]


def test_each_held_out_part_gets_a_twentieth_up_to_ten_thousand():
    for count, expected in ((40_000, 2_000), (1_000_000, 10_000)):
        column = np.arange(count, dtype=np.uint64)
        sizes = np.bincount(split.drawn_sides(split.draws(column, column % 7, column // 3), BOTH))
        assert np.abs(sizes[1:] - expected).max() < 4 * expected**0.5


def test_the_seed_changes_the_split_and_the_order_of_rows_does_not():
    facts = random_facts(0, 500, 150)
    assert sides_of(facts) == sides_of(facts[::-1]) != sides_of(facts, seed=1)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 99), st.integers(1, 600), st.integers(2, 500), st.integers(1, 200))
def test_every_fact_has_one_side_and_every_id_is_trained(seed, count, entities, relations):
    facts = random_facts(seed, count, entities, relations)
    sides, reason = sides_of(facts, seed)
    assert set(sides) == set(facts)
    assert {id_ for fact in facts for id_ in fact} == {i for f in facts if sides[f] == "train" for i in f}
    assert set(sides.values()) == ({"train"} if reason else {"train", *BOTH})


@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.integers(0, 99))
def test_a_fact_keeps_its_side_as_the_kb_grows(seed):
    facts = random_facts(seed, 1500, 60)
    small, middling, large = (sides_of(facts[:count], seed)[0] for count in (500, 900, 1500))
    assert middling.items() <= large.items()
    assert {(side, large[fact]) for fact, side in small.items() if side != large[fact]} == {
        ("valid", "train")
    }


@pytest.mark.parametrize(
    ("count", "valid", "test"), [(100, 15, 5), (300, 45, 15), (600, 45, 30), (900, 45, 45), (2000, 100, 100)]
)
def test_a_small_kb_validates_on_45_facts_or_at_most_15_percent(count, valid, test):
    evenly = (np.arange(count) + 0.5) / count
    assert np.bincount(split.drawn_sides(evenly, BOTH)).tolist() == [count - valid - test, valid, test]


def test_a_tiny_or_sparse_graph_stays_in_train_and_says_why():
    assert "too few" in sides_of([("a", "r", "b"), ("c", "r", "d"), ("e", "r", "f")])[1]
    sides, reason = sides_of([(f"a{i}", "r", f"b{i}") for i in range(400)])
    assert "too sparse" in reason
    assert set(sides.values()) == {"train"}


def test_entities_that_remain_in_the_text_can_be_held_out():
    sides, reason = sides_of([(f"a{i}", "r", f"b{i}") for i in range(400)], in_text=True)
    assert (set(sides.values()), reason) == ({"train", *BOTH}, None)


def frame(facts):
    return pl.DataFrame(facts, ["subject", "relation", "object"], orient="row")


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 99), st.integers(60, 400), st.integers(1, 20))
def test_a_fact_and_its_mirror_share_a_side_however_few_facts_have_one(seed, count, every):
    facts = random_facts(seed, count, count // 3, relations=2)
    mirror = {(s, r, o): (o, {"r0": "r0", "r1": "inverse of r1"}[r], s) for s, r, o in facts[::every]}
    before, after = (sides_of(list(dict.fromkeys(kb)), seed)[0] for kb in (facts, [*facts, *mirror.values()]))
    assert all(after[fact] == after[other] for fact, other in mirror.items())
    assert not any({before[fact], after[fact]} == set(BOTH) for fact in facts)


def test_mirrors_in_a_users_own_split_are_counted(make_dataset, caplog):
    train = [("a", "borders", "b"), ("b", "parent_of", "c"), ("c", "child_of", "d"), ("a", "borders", "d")]
    test = [("b", "borders", "a"), ("c", "child_of", "b"), ("a", "borders", "c")]
    dataset = make_dataset(train=train, valid=[("b", "borders", "d")], test=test)
    assert dataset.summary["mirrored"] == {"valid": 0, "test": 2}
    assert "2 of 3 test facts have a mirror in train" in caplog.text


@pytest.mark.parametrize("roles", [["kb"], ["train", "valid"]])
def test_the_fold_is_a_random_fifth_of_train_that_the_linker_never_sees(roles, make_dataset):
    facts = list({frozenset(fact[::2]): fact for fact in sorted(random_facts(0, 1000, 100))}.values())
    files = dict(zip(roles, [facts[9:], facts[:9]], strict=False))
    dataset = make_dataset(**files)
    train = dump(dataset).select("subject", "object")
    fold = train[split.fold_order(dataset)[: split.fold_size(train.height)]]
    linked_by = parts.arrange({role: frame(rows[::-1]) for role, rows in files.items()}, 0).certain_pairs()
    assert fold.height == train.height // 5
    assert fold["subject"].n_unique() > 60
    assert set(train.rows()) - set(linked_by.rows()) == set(fold.rows())
