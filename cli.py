"""The `kbzoo` command."""

import click

from ingest.commands import COMMANDS as INGEST_COMMANDS
from ingest.console import Group


@click.group(cls=Group, commands=INGEST_COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
def main() -> None:
    """Complete a knowledge base from facts and text."""


if __name__ == "__main__":
    main()
