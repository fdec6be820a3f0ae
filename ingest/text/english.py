"""The English words that linking relies on, and whether a text is English."""

from functools import lru_cache


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


FUNCTION_WORDS = _words("""
    a an the this that these those some any all both each every either neither no not other another such
    i me my we us our you your he him his she her hers it its they them their who whom whose which what
    one there here and or but nor so yet if because although though while when where whereas since unless
    as than of in on at by for from to with without within into onto over under about above below after
    before during between among through throughout against across along around behind beyond despite near
    off out up down upon until via is am are was were be been being has have had having do does did can
    could may might must shall should will would also then thus however often usually especially very more
    most many much only just now later today like s
""")
_ONLY_ENGLISH = FUNCTION_WORDS - _words("a an as do no i me he has her so am also was will for or s via")
# Capitalised words that stand before a name without being part of it.
TITLES = _words("""
    mr mrs ms miss dr prof professor sir dame lord lady president vice prime minister chancellor senator
    governor general captain admiral king queen emperor empress prince princess pope baron count reverend
""")
# Words that show a name not to be a person's, so that its last word is no surname.
IMPERSONAL = _words("""
    the of and new united north south east west northern southern eastern western central great saint st san
    los las city state states republic kingdom empire union island islands river sea ocean lake mount county
    university college school institute academy society association party church company corporation group
    records music pictures studios award awards prize war league club team national international royal
    bank council organization organisation museum street park house hall africa america american asia europe
""")
# Words after which "of" or "for" goes on with the name.
INSTITUTIONS = _words(
    "university college school institute academy society association centre center bank museum"
)
PRONOUNS = {
    **dict.fromkeys(("he", "him", "his"), "he"),
    **dict.fromkeys(("she", "her"), "she"),
    **dict.fromkeys(("it", "its"), "it"),
    **dict.fromkeys(("they", "their"), "they"),
}
CALENDAR = _words("""
    January February March April May June July August September October November December
    Monday Tuesday Wednesday Thursday Friday Saturday Sunday
""")
# Words that end a company's name, and that the text often leaves out.
LEGAL_FORMS = _words(
    "inc incorporated ltd limited llc llp plc corp corporation co company gmbh ag sa nv ab pvt"
)
CONTINENTS = _words("africa asia europe")
COMPASS = ("north", "south", "east", "west", "central")
PARTICLES = _words("van von der den de del della di da du la le bin ibn al el y zu af")
# After one of these, "French" is the language and not the country.
LANGUAGE_CUES = _words("""
    language languages speaking speaker speakers pronunciation word words name term translation translations
    dialect dialects spelling grammar version alphabet
""")
_IRREGULAR = {"child": "children", "person": "people", "foot": "feet", "tooth": "teeth", "mouse": "mice"}


@lru_cache(maxsize=1)
def is_english(text: str) -> bool:
    """Whether `text` is English. The classifier takes most of a second to load, so plain cases skip it."""
    words = text.split()
    if "never" in words or 4 * sum(word in _ONLY_ENGLISH for word in words) >= len(words):
        return True
    import py3langid

    return bool(py3langid.classify(text)[0] == "en")


def plurals(noun: str) -> list[str]:
    """The forms that the plural of a lower-case `noun` may take."""
    if noun.endswith(("s", "x", "z", "ch", "sh")):
        return [noun + "es"]
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return [noun[:-1] + "ies"]
    endings = {"man": "men", "fe": "ves", "f": "ves", "o": "oes", **_IRREGULAR}
    return [noun + "s", *(noun.removesuffix(old) + new for old, new in endings.items() if noun.endswith(old))]
