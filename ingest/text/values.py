"""Dates, numbers and quantities: found in text, and matched to the KB's values however either spells them."""

import datetime
import re
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from babel import Locale, UnknownLocaleError, dates, numbers

from kbzoo.src.ingest.text import english
from kbzoo.src.ingest.text.tokens import QUALIFIER, unquoted

if TYPE_CHECKING:
    import pint

DAY, MONTH, YEAR, DAY_OF_YEAR, NUMBER = "day", "month", "year", "day of year", "number"
DATES = (DAY, MONTH, YEAR, DAY_OF_YEAR)
_ISO = {DAY: "yyyy-MM-dd", MONTH: "yyyy-MM", YEAR: "y"}
_YEARS = range(1000, 2200)  # a bare number in this range is taken for a year
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_UNIT = re.compile(r"[ _-]?\(?(°?[^\W\d_]{1,20}(?:/[^\W\d_]{1,9})?)\)?(?!\w)")
_MIN_SHARE = 0.002  # of the KB's objects that are values of a kind, for more of that kind to be sought
_MAX_LENGTH = 40  # of the name of a value
_MIDNIGHT = re.compile(r"^\+|[T ]00:00:00Z?$")
_UNKNOWN_PARTS = re.compile(r"(?<=\d{4})(-00)+$|(?<=\d{4}-\d\d)-00$|^(00 )+")


class Value(NamedTuple):
    """`kind` is one of `DATES`, `NUMBER`, or the base unit of a quantity.

    `amount` is a number, or a year, month and day with 0 for those that are not given.
    """

    kind: str
    amount: Any


class Found(NamedTuple):
    """The characters from `start` to `end` spell a value. `readings` lists it, then its less exact forms."""

    start: int
    end: int
    readings: list[Value]


class Spelling(NamedTuple):
    """How the KB writes one kind of value: a CLDR `pattern` in `unit`, with text around it in the id."""

    before: str
    pattern: str
    unit: str
    after: str


class Values:
    """The values among the entities `ids`, and the spelling that a new value of each kind should get.

    Args:
        ids: The entities.
        names: The names of each, label first.
        subjects: The positions of those that are the subject of a fact.
        objects: How many are the object of one. With none, dates are found, and spelt as in ISO 8601.
        language: The code of the text's language.
    """

    def __init__(
        self,
        ids: Sequence[str],
        names: Sequence[Sequence[str]],
        subjects: Set[int],
        objects: int,
        language: str,
    ) -> None:
        try:
            self._locale = Locale.parse(language)
        except UnknownLocaleError, ValueError:
            self._locale = Locale("en")
        self._months = _month_names("en") | _month_names(str(self._locale))
        self._pattern = _pattern(self._months, self._locale)
        self.entities: dict[Value, list[int]] = {}
        self.spellings = {} if objects else {kind: Spelling("", iso, "", "") for kind, iso in _ISO.items()}
        examples: dict[str, list[tuple[Value, str, str]]] = {}
        votes: Counter[str] = Counter()
        for entity, (label, *_) in enumerate(names):
            # A subject named "50 Cent" is no quantity, and asking would load the units for nothing.
            values = self._parse(label, with_unit=entity not in subjects)
            for value in values:
                self.entities.setdefault(value, []).append(entity)
            if values:
                examples.setdefault(values[0].kind, []).append((values[0], ids[entity], label))
                votes[values[0].kind] += -1 if entity in subjects else 1
        # Numbers that are mostly subjects are ids or titles, and give no reason to look for more.
        self.spellings |= {
            kind: self._spelling(rows)
            for kind, rows in examples.items()
            if votes[kind] > objects * _MIN_SHARE
        }
        self._has_units = not {*DATES, NUMBER}.issuperset(examples)
        # Some KBs write a year as its 1 January, which then is far commoner than any other day.
        days = [value for value, _, _ in examples.get(DAY, ())]
        firsts = [value for value in days if value.amount[1:] == (1, 1)]
        if DAY in self.spellings and len(firsts) > 2 + len(days) / 10:
            if len(firsts) > len(examples.get(YEAR, ())):
                self.spellings[YEAR] = self.spellings[DAY]
            for first in firsts:
                self.entities.setdefault(Value(YEAR, (first.amount[0], 0, 0)), []).extend(
                    self.entities[first]
                )

    def find(self, text: str) -> Iterator[Found]:
        """The values in `text`, in order. There are none if the KB has no use for them."""
        if (self.entities or self.spellings) and re.search(r"\d", text):
            yield from self._find(text, self._locale, with_unit=self._has_units)

    def new_id(self, value: Value) -> str:
        """The id for a value that the KB lacks, whose kind is in `spellings`."""
        spelling = self.spellings[value.kind]
        return spelling.before + self._write(value, spelling.pattern, spelling.unit) + spelling.after

    def _find(self, text: str, locale: Locale | str, *, with_unit: bool) -> Iterator[Found]:
        for match in (self._pattern if locale == self._locale else _ENGLISH).finditer(text):
            parts = {name[:-1]: part for name, part in match.groupdict().items() if part}
            with suppress(ValueError):  # 31 June, or 1,23
                if "number" not in parts:
                    yield Found(*match.span(), self._dates(parts))
                    continue
                amount = numbers.parse_decimal(parts["number"].replace("−", "-"), locale, strict=False)
                amount *= _SCALES.get(parts.get("scale", ""), 1)
                readings = [Value(NUMBER, amount)]
                if match[0].isdecimal() and int(amount) in _YEARS:
                    readings.insert(0, Value(YEAR, (int(amount), 0, 0)))
                unit = _UNIT.match(text, match.end()) if with_unit else None
                if unit and (quantity := _quantity(amount, unit[1])):
                    yield Found(match.start(), unit.end(), [quantity, *readings])
                elif not text[match.end() : match.end() + 1].isalnum():
                    yield Found(*match.span(), readings)

    def _dates(self, parts: dict[str, str]) -> list[Value]:
        """A date, and the less exact dates that it implies."""
        year, day = int(parts.get("year", 0)), int(parts.get("day", 0))
        month = self._months.get(parts["month"].lower().rstrip(".")) or int(parts["month"])
        if "either" in parts:
            # 3/4/1990 is read in the order that is possible, and only as its year if both are.
            either = int(parts["either"])
            if month != either and max(month, either) <= 12:
                return [Value(YEAR, (year, 0, 0))]
            month, day = sorted((month, either))
        datetime.date(year or 2000, month, day or 1)
        amounts = {
            DAY: (year, month, day),
            MONTH: (year, month, 0),
            YEAR: (year, 0, 0),
            DAY_OF_YEAR: (0, month, day),
        }
        is_given = {DAY: year and day, MONTH: year, YEAR: year, DAY_OF_YEAR: day}
        return [Value(kind, amounts[kind]) for kind in DATES if is_given[kind]]

    def _parse(self, label: str, *, with_unit: bool) -> list[Value]:
        """The value that the whole of `label` spells, then any other that it equals."""
        if len(label) > _MAX_LENGTH or not re.search(r"\d", label):
            return []
        text = _UNKNOWN_PARTS.sub("", _MIDNIGHT.sub("", unquoted(label))).replace("_", " ")
        with_unit = with_unit and bool(re.fullmatch(rf"[-\d., ]+{_UNIT.pattern}", text))
        # A KB's numbers are more often written for machines than in the language of the text.
        for locale in ("en", self._locale):
            for start, end, readings in self._find(text, locale, with_unit=with_unit):
                if start == 0 and end in (len(text), len(QUALIFIER.sub("", text))):
                    is_bare = text.isdecimal() or text.endswith(")")
                    return readings if is_bare else readings[:1]
        return []

    def _spelling(self, examples: Sequence[tuple[Value, str, str]]) -> Spelling:
        """The spelling that gives the most of the `examples` their id, or their label where the id is a code."""
        votes: Counter[Spelling] = Counter()
        kind = examples[0][0].kind
        for value, id_, label in examples[:: len(examples) // 50 + 1]:
            unit = "" if kind in (*DATES, NUMBER) else _UNIT.findall(label)[-1]
            for pattern in _PATTERNS.get(kind, _PATTERNS[NUMBER]):
                written = re.escape(self._write(value, pattern, unit))
                whole = rf"(\D*?(?:00 )*){written}((?:-00)*(?:\D[\d:Z]*|[^\d.,]\D*)?)"
                if found := re.fullmatch(whole, id_) or re.fullmatch(whole, label):
                    votes[Spelling(found[1], pattern, unit, found[2])] += 1
        return max(
            votes,
            key=votes.__getitem__,
            default=Spelling("", _ISO.get(kind, "0.###"), unit, f" {unit}".rstrip()),
        )

    def _write(self, value: Value, pattern: str, unit: str) -> str:
        if value.kind in DATES:
            year, month, day = value.amount
            return dates.format_date(datetime.date(year or 2000, month or 1, day or 1), pattern, self._locale)
        amount = (
            _rounded(_units().Quantity(float(value.amount), value.kind).m_as(unit)) if unit else value.amount
        )
        return numbers.format_decimal(amount, pattern, "en", decimal_quantization=False)


_PATTERNS = {
    DAY: (
        *(
            "yyyy-MM-dd",
            "d MMMM y",
            "dd MMMM y",
            "MMMM d, y",
            "MMMM dd, y",
            "d MMM y",
            "MMM d, y",
            "d. MMMM y",
        ),
        *("dd/MM/y", "MM/dd/y", "d/M/y", "M/d/y", "dd.MM.y", "y/MM/dd", "d_MMMM_y", "MMMM_d,_y"),
    ),
    MONTH: ("yyyy-MM", "MMMM y", "MMM y", "MMMM_y"),
    DAY_OF_YEAR: ("d MMMM", "MMMM d", "d. MMMM", "MMMM_d"),
    YEAR: ("y",),
    NUMBER: ("0.###", "0.0##", "#,##0.###"),
}


def _month_names(locale: str) -> dict[str, int]:
    forms = (dates.get_month_names(width, "format", locale) for width in ("wide", "abbreviated"))
    return {"sept": 9} | {name.lower().rstrip("."): month for form in forms for month, name in form.items()}


def _pattern(months: dict[str, int], locale: Locale) -> re.Pattern[str]:
    """Matches a date or a number. The last character of a group's name only keeps it apart from its like."""
    # English writes months with a capital, which tells "May 5" from "may 5".
    names = [
        form
        for name in months
        for form in (name.title(), name.upper(), name)[: 2 + (locale.language != "en")]
    ]
    month = "(?:" + "|".join(map(re.escape, sorted(names, key=len, reverse=True))) + r")(?:\.(?= \d))?"
    day, year, of = r"\d\d?", r"\d{3,4}", "(?: of| de)?"
    ordinal = r"(?:st|nd|rd|th|er|\.)?"
    group = re.escape(numbers.get_group_symbol(locale)).replace("\u202f", " ").replace("\xa0", " ")
    point = re.escape(numbers.get_decimal_symbol(locale))
    return re.compile(
        rf"(?<![\w.,/])(?<![^\W\d]-)(?:(?:(?P<year1>\d{{4}})[-/](?P<month1>\d\d?)[-/](?P<day1>{day})"
        rf"|(?P<year2>\d{{4}})-(?P<month2>0\d|1[0-2])$"
        rf"|(?P<either3>{day})[./-](?P<month3>{day})[./-](?P<year3>\d{{4}})"
        rf"|(?P<day4>{day}){ordinal}{of} (?P<month4>{month})(?:,?{of} (?P<year4>{year}))?"
        rf"|(?P<month5>{month}) (?P<day5>{day})(?:st|nd|rd|th)?(?: ?,? (?P<year5>{year}))?"
        rf"|(?P<month6>{month}),?{of} (?P<year6>\d{{4}}))(?!\w)"
        rf"|(?P<number7>(?:(?<![^\s(])[-−])?(?:\d{{1,3}}(?:{group}\d{{3}}){{1,5}}|\d{{1,18}})(?:{point}\d{{1,18}})?)"
        rf"(?![.,]?\d)(?: (?P<scale7>{'|'.join(_SCALES)}))?)"
    )


_ENGLISH = _pattern(_month_names("en"), Locale("en"))


@cache
def _units() -> pint.UnitRegistry[Any]:
    import pint

    return pint.UnitRegistry()


def _quantity(amount: Decimal, unit: str) -> Value | None:
    """`amount` of `unit` in base units, if that is a unit of measurement."""
    if not _is_unit(unit):
        return None
    base = _units().Quantity(float(amount), unit).to_base_units()
    return Value(str(base.units), _rounded(base.magnitude))


@cache
def _is_unit(word: str) -> bool:
    try:
        return word not in english.FUNCTION_WORDS and not _units().Quantity(1.0, word).dimensionless
    except Exception:  # pint raises errors of many unrelated classes for a word that is no unit
        return False


def _rounded(number: float) -> Decimal:
    """`number` without the error of a conversion between units."""
    return Decimal(f"{number:.12g}")
