"""The one way to compare names that are spelt differently."""

import re
import unicodedata

import polars as pl

# Applied in order, after decomposition and lower-casing. Each pattern means the same in `re` and in polars.
_REWRITES = (
    ("[\u0300-\u036f\u00ad\u200b\ufeff\"'’‘“”]", ""),
    (r"[\s\x1c-\x1f_‐‑–—-]+", " "),
    ("^ | $", ""),
)
_COMPILED = [(re.compile(pattern), replacement) for pattern, replacement in _REWRITES]
# Letters that Unicode does not decompose.
_LETTERS = {"ß": "ss", "ς": "σ", "ı": "i", "ł": "l", "ø": "o", "đ": "d", "æ": "ae", "œ": "oe"}
_TABLE = str.maketrans(_LETTERS)


def fold[Text: (str, pl.Expr, pl.Series)](name: Text) -> Text:
    """`name` without case, accents, ligatures and quotes, and with one space for any hyphens and underscores.

    Args:
        name: A string, or a polars expression or series of strings. The result is of the same kind.

    >>> fold("Siniša_Mihajlović")
    'sinisa mihajlovic'
    """
    if isinstance(name, str):
        text = unicodedata.normalize("NFKD", name).lower().translate(_TABLE)
        for compiled, replacement in _COMPILED:
            text = compiled.sub(replacement, text)
        return text
    column = name.str.normalize("NFKD").str.to_lowercase().str.replace_many(_LETTERS)
    for pattern, replacement in _REWRITES:
        column = column.str.replace_all(pattern, replacement)
    return column
