"""Text in pieces, for marking the mentions in it."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any


def pieces(text: str, spans: Iterable[tuple[int, int, str]]) -> list[tuple[str, str | None]]:
    """The runs of `text`, each with the label of the span that covers it, or None. A span from −1 covers nothing."""
    labels: list[str | None] = [None] * len(text)
    for start, end, label in spans:
        if start >= 0:
            labels[start:end] = [label] * len(labels[start:end])
    runs = itertools.groupby(zip(text, labels, strict=True), key=lambda pair: pair[1])
    return [("".join(character for character, _ in pairs), label) for label, pairs in runs]


def marked(sentence: Mapping[str, Any]) -> list[tuple[str, str | None]]:
    """The `pieces` of a sentence of evidence, with the labels "subject" and "object"."""
    return pieces(
        sentence["text"],
        ((sentence[f"{end}_start"], sentence[f"{end}_end"], end) for end in ("subject", "object")),
    )
