from pathlib import Path
from typing import Any

import click

from kbzoo.src.ingest.console import json_option, print_json, printable
from kbzoo.src.zoo.commands.display import PATH, print_table, target_option
from kbzoo.src.zoo.commands.fit import assigned


@click.command("tune")
@click.argument("dataset", type=PATH, default="dataset")
@click.option(
    "--time", type=float, required=True, metavar="SECONDS", help="Wall-clock budget after start-up."
)
@click.option("--trials", type=int, help="Stop sooner, after this many more trials.")
@click.option("--model", help="As for fit.")
@click.option("--text", type=click.Choice(["conv", "basic", "none"]), help="As for fit.")
@target_option
@click.option("--epochs", type=int, help="Of each trial.  [default: the preset's, if the budget allows]")
@click.option("--seed", type=int, help="[default: 0]")
@click.option("--set", "assignments", multiple=True, metavar="NAME=VALUE", help="Hold a setting fixed.")
@click.option("--out", type=PATH, default="tuned.toml", show_default=True, help="The file for fit --config.")
@json_option
def tune_command(dataset: Path, assignments: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Search for the settings with the best validation MRR. Run it again to go on searching."""
    given = assigned(assignments) | {
        name: value for name, value in options.items() if value not in (None, ())
    }
    import kbzoo

    found = kbzoo.tune(dataset, **given)
    if as_json:
        print_json({**found._asdict(), "file": str(found.file), "trials": found.trials.to_dicts()})
        return
    print_table(("setting", "value"), ((name, str(value)) for name, value in found.settings.items()))
    preset = "diverged" if found.preset_mrr is None else f"gave {found.preset_mrr:.3f}"
    click.echo(f"Validation MRR {found.valid_mrr:.3f} after {len(found.trials)} trials; the preset {preset}.")
    click.echo(printable(f"Wrote {found.file}: pass it to `kbzoo fit --config`"))
