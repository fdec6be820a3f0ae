"""A phrase such as "X was born in Y" as a textual relation."""

import re

from kbzoo.src.ingest import path_syntax
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.ingest.text.parser import parse
from kbzoo.src.ingest.text.paths import Tree, shortened
from kbzoo.src.ingest.text.pipeline import find_pipeline
from kbzoo.src.ingest.text.records import Mention
from kbzoo.src.ingest.text.sentences import MAX_SENTENCE_CHARACTERS, tidy

_SLOT = re.compile(r"(?<![A-Za-z0-9])([XY])(?![A-Za-z0-9])")
# The parser knows what to do with names, and not with lone letters.
_STAND_INS = {"X": "Smith", "Y": "London"}


def phrase_to_path(phrase: str, pipeline: str | None = None) -> str:
    """The path from X, as [XXX], to Y, as [YYY], that ingestion finds in a sentence like `phrase`.

    The path starts at X even when Y comes first, as it does in a document about X. Between two other
    entities ingestion starts at the earlier mention: to get that path, let X come first.
    """
    parts = _SLOT.split(tidy(phrase))
    if sorted(parts[1::2]) != ["X", "Y"] or len(phrase) > MAX_SENTENCE_CHARACTERS:
        raise KbzooError(
            f'A phrase is one sentence with one X and one Y, such as "X was born in Y": {phrase!r}'
        )
    text, mentions = parts[0], {}
    for slot, following in zip(parts[1::2], parts[2::2], strict=True):
        mentions[slot] = Mention(len(text), len(text) + len(_STAND_INS[slot]), slot)
        text += _STAND_INS[slot] + following
    text += "." * text[-1].isalnum()
    tree = Tree(text, parse([text], find_pipeline(pipeline))[0])
    tokens = tree.between(tree.chain(mentions["X"]), tree.chain(mentions["Y"]))
    if not tokens:
        raise KbzooError(f"No dependency path joins X and Y in {phrase!r}")
    return path_syntax.write(shortened(tokens))
