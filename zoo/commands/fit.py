import json
import logging
import time
import tomllib
from pathlib import Path
from typing import Any

import click

from kbzoo.src.ingest.console import json_option, print_json, printable
from kbzoo.src.ingest.errors import KbzooError
from kbzoo.src.zoo.commands.display import PATH, target_option
from kbzoo.src.zoo.commands.evaluate import print_metrics
from kbzoo.src.zoo.settings import checked


def parse_value(text: str) -> Any:
    try:
        return json.loads(text.lower())
    except ValueError:
        return text


def assigned(assignments: tuple[str, ...]) -> dict[str, Any]:
    """The settings that `--set NAME=VALUE` options give."""
    pairs = (assignment.partition("=") for assignment in assignments)
    return {name.strip().replace("-", "_"): parse_value(value) for name, _, value in pairs}


def _configured(file: Path | None) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig")) if file else {}
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise KbzooError(f"{file}: {error}") from error


@click.command("fit")
@click.argument("dataset", type=PATH, default="dataset")
@click.option(
    "--model",
    help="f, e, distmult, complex, transe, transh, rotate, tucker, conve, cake, or a sum such as e+distmult.",
)
@click.option("--text", type=click.Choice(["conv", "basic", "none"]), help="[default: conv if there is text]")
@click.option("--tau", type=float, help="Weight of the textual relations in the loss.")
@click.option("--evidence/--no-evidence", default=None, help="Add what text and graph say about each pair.")
@click.option(
    "--encoder",
    metavar="NAME",
    help="A BERT model on the Hugging Face Hub or in a folder, or none. [default: MiniLM]",
)
@click.option("--preset", type=click.Choice(["tuned", "paper"]), help="[default: tuned]")
@click.option("--contexts", type=parse_value, metavar="N|hdp", help="CAKE's contexts: LDA with N, or HDP.")
@target_option
@click.option("--epochs", type=int, help="[default: from the size of the data]")
@click.option(
    "--time",
    type=float,
    metavar="SECONDS",
    help="Wall-clock budget for the whole command, after its imports.",
)
@click.option("--seed", type=int, help="[default: 0]")
@click.option(
    "--set", "assignments", multiple=True, metavar="NAME=VALUE", help="Any setting, such as dimension=256."
)
@click.option(
    "--config", type=PATH, help="A TOML file of settings, such as `tune` writes. Options override it."
)
@click.option("--out", type=PATH, help="[default: the next runs/<dataset>-<model>/<n>]")
@click.option("--resume", is_flag=True, help="Go on with an unfinished fit.")
@click.option("--from", "start_from", type=PATH, metavar="RUN", help="Start from an earlier run's weights.")
@click.option("--all-facts", is_flag=True, help="Train on the validation and test facts too.")
@click.option("--export/--no-export", default=True, help="Write a SavedModel under saved_models/.")
@click.option("--device", default="auto", show_default=True, help="auto, cpu, gpu or gpu:N.")
@click.option("--strategy", type=click.Choice(["single", "mirrored", "multi-worker"]), default="single")
@click.option(
    "--scheduler", metavar="ADDRESS", help="Encode the text on the Dask cluster with this scheduler."
)
@click.option(
    "--tensorboard", type=PATH, is_flag=False, flag_value="logs", metavar="[DIR]", help="Log for TensorBoard."
)
@json_option
def fit_command(
    dataset: Path, assignments: tuple[str, ...], config: Path | None, as_json: bool, **options: Any
) -> None:
    """Train a model on a dataset, export it and measure it on the test facts."""
    given = checked(assigned(assignments)) | {
        name: value for name, value in options.items() if value not in (None, ())
    }
    configured = checked(_configured(config))
    if given.keys() & {"epochs", "time"}:
        configured = {name: value for name, value in configured.items() if name not in ("epochs", "time")}
    import kbzoo

    fit, started = kbzoo.fit, time.monotonic()  # Naming the function imports TensorFlow.
    run = fit(dataset, **configured | given)
    from kbzoo.src.zoo.evaluation.evaluate import held_out

    has_test = run.dataset.summary["triples"]["test"] > 0
    left = run.settings.time and run.settings.time - (time.monotonic() - started)
    results = kbzoo.evaluate(run, time=left) if len(held_out(run, "test", run.settings.target)) else None
    discovery = run.record.get("discovery")
    if results is None:
        logging.getLogger("kbzoo").info(
            "There are no metrics: %s",
            "no test fact has a target relation" if has_test else run.why_no_metrics,
        )
    if as_json:
        print_json(
            {
                "run": str(run.folder),
                "settings": run.record["settings"],
                "test": results,
                "discovery": discovery,
            }
        )
        return
    click.echo(printable(f"Wrote {run.folder}"))
    if results:
        print_metrics(results)
    if discovery:
        click.echo(
            f"At probability 0.5, expect `discover` to find {discovery['recall']:.0%} of the missing facts, "
            f"and {discovery['precision']:.0%} of its rows to be true."
        )
