"""The headings that a column goes by, and the one way that values are tidied."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

# Unicode's spaces, and the invisible marks that come along with pasted text and joined files.
SPACES = " \t\n\r\v\f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff\u2060\u200e\u200f"
SPACES += "".join(map(chr, range(0x2000, 0x200C)))
_ENDINGS = ("", "id", "entity", "node", "uri", "iri", "name", "label")
# The subject's and the object's headings count as a pair, since a lone `source` is usually a reference.
_PAIRS = "subject:object head:tail subj:obj sub:obj entity1:entity2 node1:node2 e1:e2 s:o h:t subject:tail"
_PAIRS += " head:object source:target src:dst source:destination from:to start:end subject:target head:target"
_PAIRS += " subject:value entity:value item:value"
_ENDS = [(s + end, o + end) for s, o in re.findall(r"(\w+):(\w+)", _PAIRS) for end in _ENDINGS]
ENDS = {"subject": " ".join(s for s, _ in _ENDS), "object": " ".join(o for _, o in _ENDS)}
_RELATIONS = ("predicate", "relation", "relationship", "rel", "pred", "edge")
RELATION = " ".join(word + end for end in ("", "id", "type", "name", "label") for word in _RELATIONS)
VAGUE_RELATION = "property propertyid propertylabel prop attribute p r type label"  # also common as ids


@dataclass(frozen=True)
class Columns:
    """The columns of one kind of table."""

    headings: Mapping[str, str]  # the headings of each column, best first, joined by spaces
    required: Sequence[str]  # in their order in a file without a header
    omissible: Sequence[str] = ()  # of which a header or a row may leave out one
    optional: Sequence[str] = ()  # which may follow the required ones in a file without a header
    is_prose: bool = False  # whether a value may hold any text, such as line breaks or a leading #

    @property
    def fewest(self) -> int:
        """How many values a row needs. One value alone is more likely a title."""
        return max(len(self.required) - bool(self.omissible), 2)

    def find(self, cells: Sequence[str]) -> dict[str, int]:
        """The position of each column whose heading is among `cells`."""
        keys = [heading_key(cell) for cell in cells]
        pair = next((pair for pair in _ENDS if set(pair) <= set(keys)), None)
        found: dict[str, int] = {}
        for column, headings in self.headings.items():
            if column in ENDS and (pair or sum(map(bool, keys)) > 3):
                headings = pair[column == "object"] if pair else column
            positions = [keys.index(heading) for heading in headings.split() if heading in keys]
            if free := [position for position in positions if position not in found.values()]:
                found[column] = free[0]
        return found

    def complete(self, found: Mapping[str, int]) -> bool:
        missing = set(self.required) - set(found)
        return not missing or (len(missing) == 1 < len(found) and missing <= set(self.omissible))


def heading_key(heading: str) -> str:
    """`Subject (required)*` is `subject`. Neo4j's `type(r)` is `relation`, and its `personId:ID` is `id`."""
    heading = re.sub(r"^type\(\w+\)$", "relation", heading[:100], flags=re.I).replace(":LABEL", "type")
    return re.sub(r"\(.*\)|^\w+(?=:ID)|:string.*|[\W_]", "", heading).casefold()


def tidy(rows: pl.DataFrame) -> pl.DataFrame:
    """Strip the text columns, compose accents, make no-break spaces plain and empty values null."""
    for column in rows.select(pl.col(pl.String)):
        values = column.str.strip_chars(SPACES)
        if (values.str.len_bytes() != values.str.len_chars()).any():
            values = values.str.normalize("NFC").str.replace_all("[\xa0\u202f]", " ")
        rows = rows.with_columns(pl.when(values != "").then(values).alias(column.name))
    return rows
