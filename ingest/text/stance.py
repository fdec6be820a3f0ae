"""Whether a sentence states, hedges or denies a dependency path, by English cue words.

The cues hang off the path, so the path itself does not show them.
"""

import re

from kbzoo.src.ingest.path_syntax import tokenize
from kbzoo.src.ingest.text.english import is_english

STATES, HEDGES, DENIES = "states", "hedges", "denies"

_NEGATIVE = r"(?i:\b(?:not|never|cannot|no|neither|nor|fail(?:s|ed)? to)|n['’]t)\b"
_REFUTED = r"(?i:\b(?:no evidence|not true|untrue|false|myth) that)\b"
_UNSURE = r"\b(?:may|(?i:might|could be|perhaps|possibly|allegedly|reportedly|rumou?red|whether))\b"
_IDIOM = r" (?:only|just|merely|least|less|fewer|more|later|far|long|surprisingly|doubt)\b"
_WORD = r" +(?!(?:and|but|yet|that|which|who|whose|when|where|while|whether|because|although)\b)[\w'’-]+"
# Each matches the text that leads up to a word, within its clause.
_DENIAL = re.compile(rf"(?:{_NEGATIVE}(?!{_IDIOM})(?:{_WORD}){{0,3}}|{_REFUTED}(?:{_WORD})*) +$")
_HEDGE = re.compile(rf"{_UNSURE}(?:{_WORD})* +$")
_EXCEPTION = re.compile(r"\b(?:until|except|other than)\b")
_REACH = 120  # characters before a word in which its cue is looked for

# Few sentences match this, and those that do not state all their paths.
ANY_CUE = re.compile(rf"{_NEGATIVE}|{_REFUTED}|{_UNSURE}|\?\s*$")


def stance(text: str, path: str, *spans: int, context: str = "") -> str:
    """`STATES`, `HEDGES` or `DENIES`. A cue counts if it comes shortly before a mention or a word of the path.

    Args:
        text: The sentence.
        path: A path that was read in it.
        spans: The start and end of the subject, then of the object; -1 for one that is not named.
        context: The text around the sentence, which tells its language better than the sentence alone.
    """
    found = _by_cues(text, path, spans)
    return found if found == STATES or is_english(context or text) else STATES


def _by_cues(text: str, path: str, spans: tuple[int, ...]) -> str:
    words = tokenize(path)[2:-1:2]
    anchors = []
    for start, end in (spans[:2], spans[2:]):
        if start >= 0:
            text = text[:start] + "X" * (end - start) + text[end:]  # a name may hold a cue
            anchors.append(start)
    last = max(anchors, default=0)
    for word in words:
        places = [found.start() for found in re.finditer(rf"(?i)(?<!\w){re.escape(word)}(?!\w)", text)]
        anchors += [place for place in places if place < last][-1:] or places[:1]

    def precedes(cue: re.Pattern[str]) -> bool:
        return any(cue.search(text, max(anchor - _REACH, 0), anchor) for anchor in anchors)

    # "Unlike X, Z does not cause Y" and "X did not join Y until 1995" deny nothing of X and Y.
    if precedes(_DENIAL) and "unlike" not in words and not _EXCEPTION.search(text):
        return DENIES
    return HEDGES if precedes(_HEDGE) or text.rstrip().endswith("?") else STATES
