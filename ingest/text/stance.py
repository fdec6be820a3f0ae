"""Whether a sentence states, hedges or denies a dependency path, by English cue words.

The cues hang off the path, so the path itself does not show them. Those in the path's own clause are found by
their place, which survives a faulty parse. Those in a clause around it, as in "That X is a myth", are found
through the tree.
"""

import re
from collections.abc import Iterable

from kbzoo.src.ingest.path_syntax import tokenize
from kbzoo.src.ingest.text.english import is_english

STATES, HEDGES, DENIES = "states", "hedges", "denies"

_NEGATIVE = (
    r"(?i:\b(?:not|never|cannot|no|none|nobody|neither|nor|fail(?:s|ed)? to|rather than|instead of"
    r"|wrongly|falsely|mistakenly|erroneously|incorrectly)|n['’]t)\b"
)
_FALSE = (
    r"(?i:\b(?:untrue|false|wrong|incorrect|myth|hoax|misconception|den(?:y|ie[sd])|(?:refut|disprov)\w+)\b)"
)
_TRUE = r"(?i:\b(?:true|case|evidence|proof|sign|think|thought|f[io]u?nd|mean|(?:believe|show|prove|suggest)\w*)\b)"
_ALLEGED = r"(?i:\b(?:claim|allege|rumou?r|speculate|suspect|hypothesi[sz]e|doubt)(?:s|d|ed)?\b)"
_UNSURE = (
    r"\b(?:may|(?i:might|could be|perhaps|possibly|probably|(?:un)?likely|allegedly|reportedly|supposedly"
    r"|rumou?red|whether|if|unless))\b"
)
_IDIOM = r" (?:only|just|merely|least|less|fewer|more|later|far|long|surprisingly|doubt)\b"
_WORD = r" +(?!(?:and|but|yet|that|which|who|whose|when|where|while|whether|because|although)\b)[\w'’-]+"
# Each matches the text that leads up to a word, within its clause.
_REFUTED = r"(?i:\b(?:no evidence|not true|untrue|false|myth) that)\b"
_DENIAL = re.compile(rf"(?:{_NEGATIVE}(?!{_IDIOM})(?:{_WORD}){{0,3}}|{_REFUTED}(?:{_WORD})*) +$")
_HEDGE = re.compile(rf"(?<![Ee]ven ){_UNSURE}(?:{_WORD})* +$")
_EXCEPTION = re.compile(rf"[\w'’-]*(?:{_WORD})*? +(?:until|except|other than)\b")
_REACH = 120  # characters before a word in which its cue is looked for

# Few sentences match this, and those that do not state all their paths.
ANY_CUE = re.compile(rf"{_NEGATIVE}|{_FALSE}|{_ALLEGED}|{_UNSURE}|\?\s*$")


def stance(text: str, path: str, *spans: int, frames: Iterable[str] = (), context: str = "") -> str:
    """`STATES`, `HEDGES` or `DENIES`.

    Args:
        text: The sentence.
        path: A path that was read in it.
        spans: The start and end of the subject, then of the object; -1 for one that is not named.
        frames: The words of each clause that reports the path's clause, such as "we do not think".
        context: The text around the sentence, which tells its language better than the sentence alone.
    """
    found = {_by_cues(text, path, spans), *map(_by_frame, frames)}
    if found == {STATES} or not is_english(context or text):
        return STATES
    return DENIES if DENIES in found else HEDGES


def _by_frame(frame: str) -> str:
    is_negated = re.search(rf"{_NEGATIVE}(?!{_IDIOM})", frame)
    if re.search(_FALSE, frame):
        return STATES if is_negated else DENIES
    if is_negated and re.search(_TRUE, frame):
        return DENIES
    return HEDGES if re.search(_ALLEGED, frame) and not re.search(_NEGATIVE, frame) else STATES


def _by_cues(text: str, path: str, spans: tuple[int, ...]) -> str:
    """A cue counts if it comes shortly before a mention or a word of the path."""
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
    is_excepted = text.startswith(("Until ", "Not until ")) or any(_EXCEPTION.match(text, a) for a in anchors)
    if precedes(_DENIAL) and "unlike" not in words and not is_excepted:
        return DENIES
    return HEDGES if precedes(_HEDGE) or text.rstrip().endswith("?") else STATES
