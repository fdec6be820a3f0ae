"""The report's figures, each as an SVG image in a `data:` URL."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kbzoo.src.ingest.console import printable

LABELS = 70  # the most names on the map
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # the browser draws the text, and has fonts for every script
    "svg.hashsalt": "kbzoo",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


def _label(text: str, width: int = 40) -> str:
    text = printable(" ".join(text.split())).replace("\ufffe", "").replace("\uffff", "")  # not allowed in XML
    return text if len(text) <= width else "…" + text[1 - width :]


def _image(figure: Figure) -> str:
    svg = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _legend(axes: Axes, handles: Sequence[Any], labels: Sequence[str], **options: Any) -> None:
    axes.legend(handles, [_label(label) for label in labels], **options)


@matplotlib.rc_context(_STYLE)
def learning_curves(histories: Mapping[str, Sequence[Mapping[str, Any]]]) -> str:
    titles = {"loss": "training loss", "valid_mrr": "validation MRR of the embeddings"}
    marks = [mark for history in histories.values() for mark in history]
    shown = [key for key in titles if key == "loss" or any(mark[key] is not None for mark in marks)]
    figure = Figure(figsize=(3.3 * len(shown), 2.9))
    for axes, key in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        for history in histories.values():
            points = np.array([(mark["seconds"], mark[key]) for mark in history], float).reshape(-1, 2)
            axes.plot(*points.T, marker=".")
        axes.set(xlabel="seconds", ylabel=titles[key])
    if len(histories) > 1:
        _legend(figure.axes[0], figure.axes[0].lines, list(histories))
    return _image(figure)


@matplotlib.rc_context(_STYLE)
def calibration_plot(points: Mapping[str, np.ndarray]) -> str:
    """Each run has rows of a probability, the share that is true, and the two ends of its interval."""
    figure = Figure(figsize=(3.3, 2.9))
    axes = figure.subplots()
    for said, found, low, high in (rows.T for rows in points.values()):
        (line,) = axes.plot(said, found, linewidth=1, marker="o", markersize=4)
        axes.vlines(said, low, high, color=line.get_color(), linewidth=1, alpha=0.5)
    if len(points) > 1:
        _legend(axes, list(axes.lines), list(points))
    axes.plot([0, 1], [0, 1], color="0.6", linestyle=":")
    axes.set(xlabel="probability given", ylabel="share that is true")
    return _image(figure)


@matplotlib.rc_context(_STYLE)
def entity_map(points: np.ndarray, names: Sequence[str], types: Sequence[str]) -> str:
    """Earlier entities are named first, where there is room."""
    figure = Figure(figsize=(10, 5.2))
    axes, type_of = figure.subplots(), np.array(types)
    labels, counts = np.unique(type_of, return_counts=True)
    commonest = labels[np.argsort(-counts, kind="stable")[:10]].tolist()
    (x, y), rest = points.T, ~np.isin(type_of, commonest)
    axes.scatter(x[rest], y[rest], s=12, color="0.85")
    groups = [
        axes.scatter(x[type_of == kind], y[type_of == kind], s=14, alpha=0.65, linewidths=0)
        for kind in commonest
    ]
    places = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    named: list[int] = []
    for row, place in enumerate(places):
        if len(named) < LABELS and (np.abs(places[named] - place) > (0.16, 0.04)).any(axis=1).all():
            named.append(row)
            offset: dict[str, Any] = {"xytext": (0, 3), "textcoords": "offset points"}
            axes.annotate(_label(names[row], 24), tuple(points[row]), ha="center", fontsize=7.5, **offset)
    _legend(axes, groups, commonest, loc="center left", bbox_to_anchor=(1.02, 0.5), markerscale=2)
    axes.set_axis_off()
    return _image(figure)
