from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from safetensors.numpy import load_file

from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.extraction import statements as statements_module
from kbzoo.src.zoo.reading import examples, fine_tuning, fit, plan
from kbzoo.src.zoo.reading.fit import fit_reader
from kbzoo.src.zoo.reading.plan import make_plan
from kbzoo.src.zoo.reading.reader import READINGS, Reader
from kbzoo.src.zoo.reading.training import TAIL, Targets, bag_loss

NAMES = [["born in"], ["died in"]]
BORN, DIED = 0, 1
WORDINGS = [
    ("[P{0}] was born in [T{1}].", BORN),
    ("[T{1}] is home to [P{0}].", BORN),
    ("[P{0}] died in [T{1}].", DIED),
    ("[P{0}] visited [T{1}].", None),
    ("A poet from [T{1}].", BORN),
]


def numbered(text, facts):
    ids = text.entity_ids.to_list()
    return np.array([(ids.index(s), r, ids.index(o)) for s, r, o in facts], int).reshape(-1, 3)


def confidences(text, statements):
    ids = text.entity_ids
    rows = statements.sort("confidence").select("subject", "relation", "object", "confidence").rows()
    return {(ids[s], r, ids[o]): confidence for s, r, o, confidence in rows}


def sure(text, statements):
    return {fact for fact, confidence in confidences(text, statements).items() if confidence > 0.5}


@pytest.fixture(scope="module")
def world(make_text):
    """A sentence about each of 150 people. The KB lacks every fourth fact."""
    passages, true = [], []
    for person in range(150):
        wording, relation = WORDINGS[person % 5]
        passages.append([wording.format(person, person % 7)])
        true += [] if relation is None else [(f"P{person}", relation, f"T{person % 7}")]
    text = make_text(passages, about={person: f"P{person}" for person in range(4, 150, 5)})
    return SimpleNamespace(text=text, true=true, known=[fact for n, fact in enumerate(true) if n % 9 > 1])


@pytest.fixture(scope="module")
def fitted(world, tiny_encoder):
    return fit_reader(world.text, numbered(world.text, world.known), NAMES, tiny_encoder)


def test_the_facts_that_the_kb_lacks_are_read_in_either_order_and_unnamed(world, fitted):
    _, statements = fitted
    found = sure(world.text, statements)
    missing = set(world.true) - set(world.known)
    assert len(found & missing) >= 0.9 * len(missing)
    assert len(found - set(world.true)) <= 2


def test_statements_point_at_their_mentions(world, fitted):
    _, statements = fitted
    assert dict(statements.schema) == READINGS
    for row in statements.iter_rows(named=True):
        for end in ("subject", "object"):
            entity, start = world.text.entity_ids[row[end]], row[f"{end}_start"]
            sentence = world.text.sentences["text"][row[f"{end}_sentence"]]
            assert sentence[start : row[f"{end}_end"]] == (entity if entity in sentence else "")


def test_a_pairs_own_labels_do_not_reach_its_confidence(world, fitted, tiny_encoder):
    pair = ("P5", "T5")
    assert (pair[0], BORN, pair[1]) in world.known
    facts = numbered(world.text, [fact for fact in world.known if fact[::2] != pair] + [("T5", DIED, "P5")])
    _, changed = fit_reader(
        world.text, facts, NAMES, tiny_encoder, false_facts=numbered(world.text, [("P5", BORN, "T5")])
    )
    before, after = confidences(world.text, fitted[1]), confidences(world.text, changed)
    assert after["P5", BORN, "T5"] == before["P5", BORN, "T5"]
    assert after != before


def test_a_saved_reader_reads_the_same(world, fitted, tmp_path):
    reader, statements = fitted
    reader.save(tmp_path)
    assert_frame_equal(Reader.load(tmp_path).read(world.text), statements)


def test_new_documents_are_read_with_their_own_numbering(fitted, make_text):
    text = make_text([["[P900] died in [T9]."], ["[P901] was never born in [T9]."], ["Nobody is named."]])
    statements = fitted[0].read(text).sort("confidence").group_by("passage").last().sort("passage")
    assert statements.select("subject", "relation", "object", "stance").rows() == [
        (0, DIED, 2, "states"),
        (1, BORN, 2, "denies"),
    ]


def test_a_changed_encoder_is_refused(world, fitted, write_checkpoint, tmp_path):
    settings = replace(fitted[0].settings, encoder=write_checkpoint(tmp_path, seed=1))
    with pytest.raises(KbzooError, match="has changed"):
        Reader(settings, {"head0": []}).read(world.text)


@pytest.mark.parametrize("passages", [[], [["Nobody."]], [["[Ada] is alone."]]])
def test_text_without_a_pair_makes_no_statements(make_text, tiny_encoder, passages):
    reader, statements = fit_reader(make_text(passages), np.zeros((0, 3), int), NAMES, tiny_encoder)
    assert statements.is_empty()
    assert reader.read(make_text([["[Ada] was born in [Oslo]."]])).is_empty()


@pytest.mark.slow
def test_six_facts_teach_a_wording_that_the_names_lack(world, tiny_encoder):
    facts = [fact for fact in world.true if int(fact[0][1:]) % 5 == 1]
    _, statements = fit_reader(world.text, numbered(world.text, facts[:6]), [["P19"]], tiny_encoder)
    best = list(confidences(world.text, statements))[-len(facts) :]
    assert len(set(best) & set(facts)) >= 0.5 * len(facts)  # Chance would give a fifth.


@pytest.mark.slow
def test_fine_tuning_gives_each_head_its_own_encoder(world, tiny_encoder, monkeypatch, tmp_path):
    monkeypatch.setattr(fine_tuning, "MIN_LABELLED", 1)
    monkeypatch.setattr(plan, "MAX_TUNING_EPOCHS", 1)
    before = tiny_encoder.bert.blocks[0].widen.kernel.numpy()
    reader, statements = fit_reader(
        world.text, numbered(world.text, world.known), NAMES, tiny_encoder, seconds=60
    )
    reader.save(tmp_path)
    stored = load_file(tmp_path / "reader.safetensors")
    assert len({stored[f"encoder{fold}/000"].tobytes() for fold in range(fit.FOLDS)}) == fit.FOLDS
    np.testing.assert_array_equal(tiny_encoder.bert.blocks[0].widen.kernel.numpy(), before)
    assert len(sure(world.text, statements) ^ set(world.true)) <= 0.2 * len(world.true)


def test_a_short_budget_cuts_the_work_and_only_a_given_one_fine_tunes_on_a_cpu(
    world, tiny_encoder, monkeypatch
):
    monkeypatch.setattr(plan.tf.config, "get_visible_devices", lambda kind: [])
    short, default, long = (make_plan(world.text, tiny_encoder, seconds) for seconds in (1e-4, None, 600))
    assert (short.depth, default.depth, long.depth) == (0, 2, 2)
    assert short.examples < default.examples < long.examples
    assert short.tuning_epochs == default.tuning_epochs == 0 < long.tuning_epochs


def test_a_text_too_long_to_encode_is_all_read_after_learning_from_a_part_and_fills_no_cache(
    world, tiny_encoder, monkeypatch, tmp_path
):
    monkeypatch.setenv("KBZOO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(plan, "MAX_ENCODING_SECONDS", 0)
    monkeypatch.setattr(examples, "MAX_CHARACTERS", 0.7 * world.text.sentences["text"].str.len_chars().sum())
    reader, statements = fit_reader(world.text, numbered(world.text, world.known), NAMES, tiny_encoder)
    assert len(sure(world.text, statements) ^ set(world.true)) <= 0.1 * len(world.true)
    reader.save(tmp_path)
    assert_frame_equal(Reader.load(tmp_path).read(world.text), statements)
    assert not (tmp_path / "cache" / "states.sqlite").exists()


def test_the_sample_of_a_long_text_keeps_the_few_passages_that_teach(world, monkeypatch):
    size = world.text.sentences["text"].str.len_chars().sum()
    monkeypatch.setattr(examples, "MAX_CHARACTERS", size / 3)
    sample = examples.sample_passages(world.text, numbered(world.text, world.true[:3]), 0)
    assert sample.sentences["passage"][:3].to_list() == [0, 1, 2]
    assert sample.sentences["text"].str.len_chars().sum() == pytest.approx(size / 3, rel=0.25)


@pytest.mark.parametrize(("most", "kept"), [(5, 5), (4, 4), (1, 3)])
def test_a_long_text_loses_its_faintest_statements_but_never_a_clear_one(most, kept, monkeypatch):
    monkeypatch.setattr(statements_module, "MAX_STATEMENTS", most)
    rows = pl.LazyFrame({"confidence": [0.1, 0.9, 0.05, 0.4, 0.6]}, {"confidence": pl.Float32})
    expected = rows.filter(pl.col("confidence").rank(descending=True) <= kept).collect()
    assert_frame_equal(statements_module.surest(rows), expected)


def test_the_loss_adds_a_pairs_odds_and_forgives_what_the_kb_may_lack():
    def loss(odds, labels, bags, is_swapped):
        logits = np.log(np.array(odds, np.float32))[:, :, None]
        return float(np.sum(bag_loss(logits, Targets(*map(np.array, (labels, bags, is_swapped)), 0.7))))

    tiny = 1e-12
    assert loss([[1, tiny], [tiny, 2]], [[1, 0], [0, 1]], [0, 0], [False, True]) == pytest.approx(
        -np.log(3 / 4)
    )
    assert loss([[1e6, tiny]], [[0, 0]], [0], [False]) == pytest.approx(
        TAIL * np.log(1e6) - np.log(0.3), rel=1e-4
    )
    assert loss([[1e6, tiny]], [[-1, 0]], [0], [False]) == pytest.approx(np.log(1e6), rel=1e-4)
