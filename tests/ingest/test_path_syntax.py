import re

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kbzoo.src.ingest import path_syntax
from kbzoo.src.ingest.path_syntax import PATH_PATTERN, TOKEN_PATTERN, tokenize

awkward = st.text(st.sampled_from(list(":<>-[]XY a\t\né")), max_size=6) | st.text(max_size=4)
arcs = st.builds(path_syntax.arc, awkward, up=st.booleans())
words = st.builds(path_syntax.word, awkward)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(arcs, st.lists(st.tuples(words, arcs), max_size=5))
def test_a_written_path_is_read_back_alike_by_python_and_polars(first, steps):
    tokens = [first, *(token for step in steps for token in step)]
    path = path_syntax.write(tokens)
    column = pl.Series([path])

    assert tokenize(path) == ["[XXX]", *tokens, "[YYY]"]
    assert column.str.replace_all(TOKEN_PATTERN, "\t${1}\t").str.split("\t")[0].to_list() == tokenize(path)
    assert re.fullmatch(PATH_PATTERN, path)
    assert column.str.contains(PATH_PATTERN)[0]


def test_words_and_arcs_may_hold_colons_and_words_angle_brackets():
    path = "[XXX]:<-nmod:poss>:10:30:<dep>:<b>:<dobj>:[YYY]"
    assert tokenize(path) == ["[XXX]", "<-nmod:poss>", "10:30", "<dep>", "<b>", "<dobj>", "[YYY]"]


@pytest.mark.parametrize("text", ["born in", "[XXX]:born:[YYY]", "[XXX]:<a>:[XXX]", "[XXX]:<a>:b:[YYY]"])
def test_malformed_paths_do_not_match(text):
    assert not re.fullmatch(PATH_PATTERN, text)
