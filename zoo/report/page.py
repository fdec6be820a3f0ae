"""Gathers what the report shows, and fills its template."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2

from kbzoo.src.ingest import storage
from kbzoo.src.ingest.console import printable
from kbzoo.src.ingest.own_files import is_report
from kbzoo.src.zoo.evaluation.evaluate import held_out, metrics_of, ranked
from kbzoo.src.zoo.inspection.contexts import cake_of, contexts
from kbzoo.src.zoo.inspection.paths import paths
from kbzoo.src.zoo.queries.marking import marked
from kbzoo.src.zoo.report import plots
from kbzoo.src.zoo.report.calibration import calibration
from kbzoo.src.zoo.report.comparison import compared, worst_errors
from kbzoo.src.zoo.report.layout import lay_out
from kbzoo.src.zoo.review.discover import discover
from kbzoo.src.zoo.run import Run, RunLike, open_run


def report(*runs: RunLike, out: str | Path = "report.html", top: int = 25) -> Path:
    """Write the page, replacing only an earlier report. New facts, paths and the map are the first run's."""
    out = Path(out)
    storage.check_replaceable(out, "report", is_report)
    opened = {printable(str(run.folder)): run for run in map(open_run, runs or (None,))}
    html = _environment().get_template("report.html").render(_content(opened, top))
    with storage.staged_file(out, "report", is_report) as file:
        file.write_text(html, encoding="utf-8")
    return out


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kbzoo.src.zoo.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = lambda value, digits=3: "–" if value is None else f"{value:,.{digits}f}"
    environment.filters["span"] = lambda ends, sign="": (
        f"{ends[0]:{sign}.3f} to {ends[1]:{sign}.3f}" if ends else "–"
    )
    environment.filters["marked"] = marked
    return environment


def _content(runs: Mapping[str, Run], top: int) -> dict[str, Any]:
    first = next(iter(runs.values()))
    queries, metrics, calibrations = {}, {}, {}
    for label, run in runs.items():
        target = run.settings.target
        split = "test" if len(held_out(run, "test", target)) else "valid"
        if not len(facts := held_out(run, split, target)):
            continue
        queries[label] = ranked(run, facts)
        metrics[label] = metrics_of(run, queries[label], split, "both", target)
        if (found := calibration(run, split, facts, target)) and len(found.points):
            calibrations[label] = found
    points = {label: found.points for label, found in calibrations.items()}
    layout = lay_out(first)
    return {
        "runs": runs,
        "first": first,
        "metrics": metrics,
        "relations": _relations(runs, metrics),
        "facts": discover(first, top=top, relation=first.settings.target).to_dicts(),
        "curves": plots.learning_curves({label: run.record["history"] for label, run in runs.items()}),
        "comparison": compared(runs, queries) if queries else [],
        "errors": worst_errors(first, queries[next(iter(runs))]) if next(iter(runs)) in queries else [],
        "calibration": plots.calibration_plot(points) if points else None,
        "completeness": [found.completeness for found in calibrations.values()],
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
