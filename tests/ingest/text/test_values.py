import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kbzoo.src.ingest.text.values import Values


def values_of(*ids, language="en", subjects=()):
    names = [[id_.removeprefix("date:")] for id_ in ids]
    return Values(ids, names, set(subjects), len(ids), language)


def known(values, text):
    return [
        entity
        for found in values.find(text)
        for value in found.readings
        for entity in values.entities.get(value, ())
    ]


@pytest.mark.parametrize(
    ("label", "text"),
    [
        ("1941-07-12", "born on July 12, 1941."),
        ("1941-07-12", "born on the 12th of July 1941"),
        ('"1941-07-22"', "born 22/07/1941"),
        ("+1941-07-12T00:00:00Z", "born Jul. 12, 1941"),
        ("1941-07", "in July 1941"),
        ("1941-00-00", "(1941–2003)"),
        ("2003", "(1941-2003)"),
        ("1941", "on 12 July 1941"),
        ("2 June", "on June 2, 1938"),
        ("3800.0", "is 3,800 metres long"),
        ("2500000", "has 2.5 million people"),
        ("-4.5", "fell to −4.50"),
        ("3.8 km", "is 3,800 metres long"),
        ("3800.0 (metres)", "is 3800m long"),
    ],
)
def test_a_value_is_matched_however_it_is_spelt(label, text):
    assert set(known(values_of(label), text)) == {0}


@pytest.mark.parametrize(
    ("label", "text"),
    [
        ("6", "IL-6 and B6 rose 6.5 times"),
        ("1941-03-04", "on 03/04/1941"),
        ("5 May", "it may 5 times"),
        ("3 km", "3 kg"),
    ],
)
def test_a_piece_or_a_guess_is_no_value(label, text):
    assert known(values_of(label), text) == []


def test_dates_and_numbers_are_read_in_the_texts_language():
    assert known(values_of("2031-06-03", "3800.5", language="de"), "am 3. Juni 2031 um 3.800,5 Meter") == [
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("ids", "text", "new"),
    [
        (["1941-07-12"], "3 May 1950", "1950-05-03"),
        (["date:July 12, 1941"], "3 May 1950", "date:May 3, 1950"),
        (["12 July 1941", "02 June 1938"], "May 3, 1950", "03 May 1950"),
        (['"1941-07-12"'], "3 May 1950", '"1950-05-03"'),
        ([f"{year}-01-01" for year in range(1990, 1995)], "in 1950", "1950-01-01"),
        (["3800.0"], "12,500", "12500.0"),
        (["3.8 km"], "1,200 metres", "1.2 km"),
    ],
)
def test_a_new_value_is_spelt_as_the_kb_spells_its_kind(ids, text, new):
    values = values_of(*ids)
    (found,) = values.find(text)
    assert values.new_id(found.readings[0]) == new


def test_no_new_values_are_sought_without_values_or_where_numbers_are_ids():
    assert list(values_of("Oslo").find("in 1950")) == []
    assert values_of("1", "2", "3", subjects=[0, 1]).spellings == {}


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.dates(datetime.date(1000, 1, 1)), st.sampled_from(["%d %B %Y", "%B %d, %Y", "%b %d %Y"]))
def test_any_date_in_words_gets_its_iso_id(date, layout):
    values = values_of("1941-07-12")
    (found,) = values.find(f"It opened on {date:{layout}}.")
    assert values.new_id(found.readings[0]) == date.isoformat()
