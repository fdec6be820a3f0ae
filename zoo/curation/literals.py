"""Numbers and dates among the entities. Embeddings cannot guess them, so only a sentence may propose one."""

import numpy as np
import polars as pl

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_UNIT = r"st|nd|rd|th|s|t|z|e| ?([kcm]m²?|kg)| (bce?|ad|ce|m|ft|mi|million|billion)"
_PART = rf"\d+({_UNIT})?|{_MONTH}|[\s.,:/%+\-−–$€£¥°]"
_LITERAL = rf"""(?i)^["']?({_PART})+["']?(\^\^\S+)?$"""


def literals(names: pl.Series, facts: np.ndarray) -> np.ndarray:
    """Which entities are named like a number or a date, and are the subject of no fact."""
    numeric = (names.str.contains(_LITERAL) & names.str.contains(r"\d")).to_numpy()
    is_subject = np.bincount(facts[:, 0], minlength=len(names)) > 0
    if numeric[is_subject].mean() > 0.5:  # the KB numbers its entities
        return np.zeros(len(names), bool)
    return numeric & ~is_subject
