"""The `kbzoo` command."""

import click

from kbzoo import __version__
from kbzoo.src.ingest.catalog.commands import download_command
from kbzoo.src.ingest.commands import COMMANDS as INGEST_COMMANDS
from kbzoo.src.ingest.console import Group
from kbzoo.src.zoo import runtime
from kbzoo.src.zoo.commands import COMMANDS as RUN_COMMANDS

COMMANDS = [*INGEST_COMMANDS, download_command, *RUN_COMMANDS]


@click.group(cls=Group, commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="kbzoo", message="%(prog)s %(version)s")
def main() -> None:
    """Complete a knowledge base from facts and text."""
    runtime.owns_process = True


if __name__ == "__main__":
    main()
