from pathlib import Path
from typing import Any

import click

from kbzoo.src.ingest.console import json_option, print_json
from kbzoo.src.zoo.commands.display import print_table, run_argument

_METRICS = ("mrr", "hits@1", "hits@3", "hits@10", "mean_rank", "queries")


def print_metrics(results: dict[str, Any], breakdowns: tuple[str, ...] = ()) -> None:
    groups = [("all", results)]
    if results["with_mentions"]["queries"]:
        groups += [(name.replace("_", " "), results[name]) for name in ("with_mentions", "without_mentions")]
    groups += [group for breakdown in breakdowns for group in results[breakdown].items()]
    print_table(("", *_METRICS), ([name, *(group[metric] for metric in _METRICS)] for name, group in groups))
    click.echo(f"Protocol: {results['protocol']}.")
    if unseen := results["unseen_entity_queries"]:
        click.echo(f"{unseen:,} of the queries have an entity that no training fact has; they are counted.")
    if (classified := results["classification"])["accuracy"] is not None:
        figures = "accuracy {accuracy:.3f}, F1 {f1:.3f}, AUC {auc:.3f}".format(**classified)
        click.echo(f"Classification: {figures} (false facts: {classified['negatives']}).")


@click.command("evaluate")
@run_argument
@click.option("--split", type=click.Choice(["valid", "test"]), default="test", show_default=True)
@click.option("--side", type=click.Choice(["both", "object", "subject"]), default="both", show_default=True)
@click.option("--by-relation", is_flag=True, help="Also list each relation.")
@json_option
def evaluate_command(run: Path | None, split: str, side: str, by_relation: bool, as_json: bool) -> None:
    """Measure a run on held-out facts. RUN defaults to the newest."""
    import kbzoo

    results = kbzoo.evaluate(run, split=split, side=side)
    if as_json:
        print_json(results)
    else:
        print_metrics(results, ("by_side", "by_category", *(["by_relation"] if by_relation else [])))
