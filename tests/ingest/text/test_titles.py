import pytest

from kbzoo.src.ingest.text.titles import Titles

NAMES = {
    "zoe": ["Zoë Quill", "zoë quill", "The Bard"],
    "planet": ["Mercury"],
    "metal": ["quicksilver", "mercury"],
    "12": ["12"],
    "b": ["b"],
}


@pytest.mark.parametrize(
    ("title", "entity"),
    [
        ("Zoë Quill", "zoe"),
        ("zoe\u0308-quill", "zoe"),
        ("the_bard", "zoe"),
        ("Zoë Quill in Oslo", None),
        ("Mercury", None),
        ("12", None),
        ("b", None),
    ],
)
def test_a_title_gives_the_only_entity_with_that_whole_name(title, entity):
    assert Titles(list(NAMES), list(NAMES.values())).entity(title) == entity
