"""Generated sentences that state, hedge or deny a relation between two names.

In a template, `{S}` and `{O}` are the pair and `{other}` is a third name. `{is}` is the predicate, `{not}`
its negation and `{be}` its infinitive. A frame goes around a whole `{clause}`, which may be a sentence of the corpus.
The templates that state hold the same cue words as the others, about something else.
"""

import random
import re
from collections.abc import Sequence
from typing import NamedTuple

from kbzoo.src.ingest.text.stance import DENIES, HEDGES, STATES

_VERBS = ("own", "join", "found", "visit", "direct", "inhibit", "border", "treat", "work for", "belong to")
_COMPLEMENTS = (
    "a member of",
    "based in",
    "married to",
    "part of",
    "written by",
    "linked to",
    "from",
    "raised in",
)
_WORDS = {
    "people": "Scholars|Critics|Officials|The authors|Later biographers|We|Most experts|Her family|Two studies",
    "rejected": "denied|disputed|rejected the idea|refuted the report|disproved the theory|ruled out|found no sign"
    "|dismissed the suggestion|never showed|could not confirm|do not accept|contest|debunked the story",
    "guessed": "suspect|speculate|allege|conjecture|suppose|guess|wonder|are unsure|have claimed|hope|assume",
    "knew": "confirmed|showed|found|note|report|agree|established|recall|know|announced|do not doubt|proved",
    "story": "story|belief|report|idea|notion|statement|assertion|legend",
    "wrong": "untrue|a mistake|baseless|a fabrication|incorrect|a hoax|unfounded|nonsense|false|a lie|fiction|an error",
    "open": "unproven|doubtful|uncertain|unclear|possible|plausible|conceivable|unconfirmed|debatable",
    "right": "true|well known|certain|correct|documented|clear|no secret|a fact|no surprise",
    "maybe": "perhaps|possibly|presumably|allegedly|supposedly|apparently|most likely|reputedly",
    "might": "might|could|may|would|is rumoured to|is expected to|is thought to|seems to|plans to|hopes to",
    "wrongly": "falsely|mistakenly|erroneously|incorrectly",
    "said": "reported|believed|assumed|claimed|thought",
    "aside": "did not finish school|never married|has no website|was not well known|denied the charges"
    "|may retire soon|failed to win a prize|could not attend|is perhaps the oldest|rejected an offer"
    "|made a false start|won an award|grew quickly|is no longer active|might close",
    "when": "|||| in 1987| for six years| at the time| last spring",
}
_FRAMES = {
    STATES: (
        "{clause}.",
        "{people} {knew} that {clause}.",
        "It is {right} that {clause}.",
        "The {story} that {clause} is {right}.",
        "Although {other} {aside}, {clause}.",
        "{other} {aside}, but {clause}.",
        "{clause}, while {other} {aside}.",
        "{clause}; the rest of the {story} is {wrong}.",
    ),
    HEDGES: (
        "{people} {guessed} that {clause}.",
        "It is {open} that {clause}.",
        "Whether {clause} remains {open}.",
        "Suppose that {clause}.",
        "{maybe}, {clause}.",
        "According to an {open} {story}, {clause}.",
    ),
    DENIES: (
        "{people} {rejected} that {clause}.",
        "It would be {wrong} to say that {clause}.",
        "The {story} that {clause} turned out to be {wrong}.",
        "{other} {wrongly} {said} that {clause}.",
        "There is no truth in the {story} that {clause}.",
        "No one has ever {said} that {clause}.",
        "{clause}: this {story} is {wrong}.",
    ),
}
_CLAUSES = {
    STATES: (
        "{S} {is} {O}{when}.",
        "{S} {is} {O} and {aside}.",
        "{S} {aside} but {is} {O}.",
        "{S}, who {aside}, {is} {O}{when}.",
        "{S} {is} {O}, which {aside}.",
        "{S} {is} {O}, not {other}.",
        "{S} {is} {O} as opposed to {other}.",
        "{S} {is} not only {O} but also {other}.",
        "{S} {not} {other} but {O}.",
        "{S} {not} {O} until 2004.",
        "Unlike {other}, {S} {is} {O}.",
        "{S} {is} {other} as well as {O}.",
    ),
    HEDGES: (
        "{S} {might} {be} {O}{when}.",
        "{S} {maybe} {is} {O}{when}.",
        "{S} {is} {other}, or {maybe} {O}.",
        "Could {S} {be} {O}?",
        "Should {S} {be} {O}, much would change.",
    ),
    DENIES: (
        "{S} {not} {O}{when}.",
        "{S}, who {aside}, {not} {O}.",
        "{S} {not} {O} but {other}.",
        "{S} {is} {other}, not {O}.",
        "{S} {is} {other} as opposed to {O}.",
        "{S} {is} neither {other} nor {O}.",
        "{S} is often {wrongly} {said} to {be} {O}.",
        "{S} refused to {be} {O}.",
        "At no time did {S} {be} {O}.",
    ),
}
_MARKED = re.compile("\1(.*?)\2")


class Generated(NamedTuple):
    text: str
    first: tuple[int, int]  # the characters of the earlier name
    second: tuple[int, int]
    stance: str


def mark(text: str, first: tuple[int, int], second: tuple[int, int]) -> str:
    """A sentence of the corpus as a clause for `generate`, given the spans of its two names."""
    for start, end in (second, first):
        text = f"{text[:start]}\1{text[start:end]}\2{text[end:]}"
    return text.removesuffix(".")


def generate(
    names: Sequence[str], relations: Sequence[str], clauses: Sequence[str], count: int
) -> list[Generated]:
    """`count` sentences, the same for the same arguments.

    Args:
        names: of entities, as the corpus writes them.
        relations: the relations' names, which join some common predicates.
        clauses: sentences of the corpus that state something, from `mark`.
        count: how many to make. Half of them state.
    """
    rng = random.Random(0)
    result = []
    for number in range(count):
        stance = (STATES, DENIES, STATES, HEDGES, STATES, DENIES)[number % 6]
        words = {key: rng.choice(choices.split("|")) for key, choices in _WORDS.items()}
        words |= _predicate(relations, rng)
        words |= {
            "S": f"\1{rng.choice(names)}\2",
            "O": f"\1{rng.choice(names)}\2",
            "other": rng.choice(names),
        }
        is_real = clauses and rng.random() < 0.3
        words["clause"] = rng.choice(clauses) if is_real else "{S} {is} {O}{when}".format_map(words)
        marked = rng.choice(rng.choice((_FRAMES, _CLAUSES))[stance]).format_map(words)
        if len(found := list(_MARKED.finditer(marked))) == 2:
            first, second = ((m.start() - 2 * i, m.end() - 2 * i - 2) for i, m in enumerate(found))
            result.append(Generated(_MARKED.sub(r"\1", marked), first, second, stance))
    return result


def _predicate(relations: Sequence[str], rng: random.Random) -> dict[str, str]:
    negation = rng.choice((" not", " not", "n't", " never"))
    if rng.random() < 0.4:
        base = rng.choice(_VERBS)
        ending, auxiliary = rng.choice((("s", "does"), ("ed", "did")))
        finite = re.sub(r"^\w+", rf"\g<0>{ending}", base)
        denial = f"never {finite}" if negation == " never" else f"{auxiliary}{negation} {base}"
        return {"is": finite, "not": denial, "be": base}
    rest = rng.choice(_COMPLEMENTS)
    if relations and rng.random() < 0.5:
        name = rng.choice(relations)
        is_phrase = re.search(r"^(is|was) | (of|in|by|to|at|on|for)$", name)
        rest = re.sub(r"^(is|was) ", "", name) if is_phrase else f"the {name} of"
    copula = rng.choice(("is", "was"))
    return {"is": f"{copula} {rest}", "not": f"{copula}{negation} {rest}", "be": f"be {rest}"}
