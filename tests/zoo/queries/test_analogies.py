import numpy as np
import pytest

from kbzoo.src.zoo.graph import Graph
from kbzoo.src.zoo.queries.analogies import analogies


def test_the_peer_is_the_holder_that_shares_most_of_the_subjects_other_facts():
    # 1 and 2 both have (1, 9). Besides that, 0 has 5 and 6; 1 has 5; 2 has 5, 6 and 7; 3 has only 8.
    others = [(0, 5), (0, 6), (1, 5), (2, 5), (2, 6), (2, 7), (3, 8)]
    given = np.array([(1, 1, 9), (2, 1, 9), *((s, 0, o) for s, o in others)], np.int32)
    asked = np.array([(3, 1, 9), (0, 1, 9), (0, 1, 4)], np.int32)
    assert analogies(asked, Graph(given, 10, 2)).rows() == [(1, 2, pytest.approx(2 / 3))]
