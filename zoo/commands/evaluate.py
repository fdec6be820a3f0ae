from pathlib import Path
from typing import Any

import click

from kbzoo.src.ingest.console import json_option, print_json
from kbzoo.src.zoo.commands.display import PATH, encoding_option, print_table, run_argument

_METRICS = ("mrr", "hits@1", "hits@3", "hits@10", "mean_rank", "queries")


def _span(bounds: list[float] | None) -> str | None:
    return "{:.3f} to {:.3f}".format(*bounds) if bounds else None


def print_metrics(results: dict[str, Any], breakdowns: tuple[str, ...] = ()) -> None:
    groups = [("all", results)]
    if results["with_mentions"]["queries"]:
        groups += [(name.replace("_", " "), results[name]) for name in ("with_mentions", "without_mentions")]
    groups += [group for breakdown in breakdowns for group in results[breakdown].items()]
    rows = (
        [name, *(group[metric] for metric in _METRICS), _span(group["mrr_interval"])]
        for name, group in groups
    )
    print_table(("", *_METRICS, "mrr, 95%"), rows)
    click.echo(f"Protocol: {results['protocol']}.")
    if (searched := results["searched_mrr"]) is not None:
        click.echo(f"With the search that `predict` and the export use, MRR is {searched:.3f}.")
    if unseen := results["unseen_entity_queries"]:
        click.echo(f"{unseen:,} of the queries have an entity that no training fact has; they are counted.")
    if (classified := results["classification"])["accuracy"] is not None:
        figures = "accuracy {accuracy:.3f}, F1 {f1:.3f}, AUC {auc:.3f}".format(**classified)
        click.echo(f"Classification: {figures} (false facts: {classified['negatives']}).")


@click.command("evaluate")
@run_argument
@click.option("--split", type=click.Choice(["valid", "test"]), default="test", show_default=True)
@click.option("--side", type=click.Choice(["both", "object", "subject", "relation"]), help="[default: both]")
@click.option(
    "--protocol",
    type=click.Choice(["filtered", "2015"]),
    default="filtered",
    help="2015 ranks only objects, among the entities of the right type.",
)
@click.option("--facts", type=PATH, metavar="FILE", help="Your own true facts, in place of a split.")
@click.option("--all-relations", is_flag=True, help="Not only those that the fit had as its --target.")
@click.option(
    "--sample", type=int, metavar="N", help="At most this many facts. [default: all, unless very slow]"
)
@click.option("--time", type=float, metavar="SECONDS", help="As many facts as this allows.")
@click.option("--ranks", type=PATH, metavar="FILE", help="Write each query's rank to a new TSV file.")
@encoding_option
@click.option("--by-relation", is_flag=True, help="Also list each relation.")
@json_option
def evaluate_command(run: Path | None, by_relation: bool, as_json: bool, **options: Any) -> None:
    """Measure a run on held-out facts. RUN defaults to the newest."""
    import kbzoo

    results = kbzoo.evaluate(run, **options)
    if as_json:
        print_json(results)
    else:
        print_metrics(results, ("by_side", "by_category", *(["by_relation"] if by_relation else [])))
