"""Gathers what the report shows, and fills its template."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from scipy.special import expit

from kbzoo.src.ingest import storage
from kbzoo.src.ingest.console import printable
from kbzoo.src.zoo.evaluation.evaluate import evaluate, labelled_facts
from kbzoo.src.zoo.inspection.contexts import cake_of, contexts
from kbzoo.src.zoo.inspection.paths import paths
from kbzoo.src.zoo.report import plots
from kbzoo.src.zoo.report.layout import lay_out
from kbzoo.src.zoo.review.discover import discover
from kbzoo.src.zoo.run import Run, RunLike, open_run

MARK = b'<meta name="generator" content="kbzoo report">'


def report(*runs: RunLike, out: str | Path = "report.html", top: int = 25) -> Path:
    """Write the page, replacing only an earlier report. New facts, paths and the map are the first run's."""
    out = Path(out)
    storage.check_replaceable(out, "report", _is_report)
    opened = {printable(str(run.folder)): run for run in map(open_run, runs or (None,))}
    html = _environment().get_template("report.html").render(_content(opened, top))
    with storage.staged_file(out, "report", _is_report) as file:
        file.write_text(html, encoding="utf-8")
    return out


def _is_report(file: Path) -> bool:
    with file.open("rb") as page:
        return MARK in page.read(256)


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kbzoo.src.zoo.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = lambda value, digits=3: "–" if value is None else f"{value:,.{digits}f}"
    environment.filters["marked"] = marked
    return environment


def marked(sentence: Mapping[str, Any]) -> list[tuple[str, str | None]]:
    """A sentence's text in pieces, each with "subject" or "object" if it mentions that, and else None."""
    text, roles = sentence["text"], np.full(len(sentence["text"]), None)
    for slot in ("subject", "object"):
        if (start := sentence[f"{slot}_start"]) >= 0:
            roles[start : sentence[f"{slot}_end"]] = slot
    runs = itertools.groupby(zip(text, roles, strict=True), key=lambda pair: pair[1])
    return [("".join(character for character, _ in pairs), role) for role, pairs in runs]


def _held_out(run: Run) -> str | None:
    return next((split for split in ("test", "valid") if run.dataset.summary["triples"][split]), None)


def _content(runs: Mapping[str, Run], top: int) -> dict[str, Any]:
    first = next(iter(runs.values()))
    splits = {label: split for label, run in runs.items() if (split := _held_out(run))}
    metrics = {label: evaluate(runs[label], split=split) for label, split in splits.items()}
    labelled = {}
    for label, split in splits.items():
        if runs[label].pipeline.calibrator:
            facts = labelled_facts(runs[label], split)
            labelled[label] = expit(facts.score), facts.true
    layout = lay_out(first)
    return {
        "runs": runs,
        "first": first,
        "metrics": metrics,
        "relations": _relations(runs, metrics),
        "facts": discover(first, top=top).to_dicts(),
        "curves": plots.learning_curves({label: run.record["history"] for label, run in runs.items()}),
        "calibration": plots.calibration_plot(labelled) if labelled else None,
        "map": plots.entity_map(*layout) if layout else None,
        "mapped": len(layout.names) if layout else 0,
        "paths": paths(first, top=3).to_dicts() if first.dataset.summary["text_triples"] else [],
        "contexts": {label: contexts(run).to_dicts() for label, run in runs.items() if cake_of(run)},
    }


def _relations(runs: Mapping[str, Run], metrics: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The id and name of each relation that some run was measured on, the most asked first."""
    names: dict[str, str] = {}
    queries: dict[str, int] = {}
    for label, results in metrics.items():
        names |= dict(runs[label].relations.select("id", "name").rows())
        queries |= {id: group["queries"] for id, group in results["by_relation"].items()}
    return [(id, names[id]) for id in sorted(queries, key=lambda id: (-queries[id], id))]
