import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kbzoo.src.ingest.names import fold


@pytest.mark.parametrize(
    ("name", "folded"),
    [
        ("Siniša_Mihajlović", "sinisa mihajlovic"),
        (" Łódź–Straße ", "lodz strasse"),
        ("High\ufb01eld O’Neill", "highfield oneill"),
        ("C++", "c++"),
    ],
)
def test_a_name_folds_to_plain_letters_and_single_spaces(name, folded):
    assert fold(name) == folded


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.text(st.characters(max_codepoint=0x52F) | st.sampled_from("‐–’ﬁ東한\u200b")), min_size=1))
def test_a_column_folds_as_its_strings_do(names):
    assert fold(pl.Series(names)).to_list() == [fold(name) for name in names]
