"""Everything that decides a fit. A run records the values it used."""

import dataclasses
import difflib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kbzoo.src.ingest.errors import KbzooError


@dataclass(frozen=True)
class Settings:
    model: str = "complex"
    preset: str = "tuned"
    text: str = "none"
    tau: float = 1.0
    evidence: bool = True
    text_evidence: bool = True
    graph_evidence: bool = True
    seed: int = 0
    epochs: int | None = None
    time: float | None = None
    patience: int = 4
    # The model
    dimension: int = 512
    reciprocal: bool = True
    scale: float = 1e-3
    word_dimension: int = 50
    filters: int = 0
    contexts: int | str = 32
    # The batches
    batch_size: int = 1024
    answers: int = 4
    negatives: int = 1024
    negative_power: float = 0.5
    self_negative: bool = False
    # The loss and its descent
    learning_rate: float = 0.3
    damping: float = 0.0
    n3: float = 0.0
    l2: float = 0.0
    relation_weight: float = 0.0
    kappa: float | None = None
    mixed_precision: bool = False


@dataclass(frozen=True)
class Sizes:
    """What the data, and not the user, decides about a model's shape."""

    entities: int
    relations: int
    words: int = 0  # rows of the path encoder's table
    pairs: int = 0
    contexts: int = 0


_CHOICES = {"preset": ("tuned", "paper"), "text": ("conv", "basic", "none")}
_POSITIVE = {"epochs", "time", "patience", "dimension", "scale", "word_dimension", "contexts"}
_POSITIVE |= {"batch_size", "answers", "negatives", "learning_rate"}


def checked(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The user's settings without those left unset, or an error that names the first bad one."""
    types: dict[str, Any] = {field.name: field.type for field in dataclasses.fields(Settings)}
    given = {name: value for name, value in overrides.items() if value is not None}
    for name, value in given.items():
        if name not in types:
            near = difflib.get_close_matches(name, types) or types
            raise KbzooError(f"unknown setting {name!r}: did you mean {' or '.join(near)}?")
        if problem := _problem(name, value, types[name]):
            raise KbzooError(f"{name} must be {problem}, not {value!r}")
    if "epochs" in given and "time" in given:
        raise KbzooError("give epochs or time, not both")
    if "model" in given:
        given["model"] = given["model"].lower().replace(" ", "")
    return given


def check_top(top: int) -> None:
    if top < 1:
        raise KbzooError(f"top must be at least 1, not {top}")


def _problem(name: str, value: Any, kind: Any) -> str | None:
    if name in _CHOICES:
        return None if value in _CHOICES[name] else "one of " + ", ".join(_CHOICES[name])
    if name == "contexts" and isinstance(value, str):
        return None if value in ("hdp", "uniform") else "a count, hdp or uniform"
    if kind in (bool, str):
        return None if isinstance(value, kind) else "true or false" if kind is bool else "text"
    whole = not isinstance(0.5, kind)
    if (
        isinstance(value, bool)
        or not isinstance(value, int if whole else int | float)
        or not math.isfinite(value)
    ):
        return "a whole number" if whole else "a number"
    if name in _POSITIVE and value <= 0:
        return "above 0"
    if name == "dimension" and value % 2:
        return "even"
    if name == "seed" and value >= 2**31:
        return "below 2147483648"
    return "0 or more" if value < 0 else None
