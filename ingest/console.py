"""What every command shares: results on stdout, notes and errors on stderr."""

import errno
import io
import json
import logging
import math
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import click

from kbzoo.src.ingest.errors import KbzooError

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value and nothing else.")

# C0 and C1 controls except tab and newline, direction overrides, and surrogates from odd file names.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` with the characters that could command a terminal written as escapes."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def print_json(value: Any) -> None:
    """Print strict JSON: NaN and the infinities become null."""
    click.echo(json.dumps(_finite(value), indent=2))


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        click.echo(printable(prefix + record.getMessage()), err=True)


class Group(click.Group):
    """Shows the library's log, and a user's mistake as one message without a traceback."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        for name in ("stdout", "stderr"):
            stream = getattr(sys, name)
            if stream is None:  # closed by the caller
                setattr(sys, name, Path(os.devnull).open("w", encoding="utf-8"))  # noqa: SIM115
                os.set_inheritable(getattr(sys, name).fileno(), True)
            elif isinstance(stream, io.TextIOWrapper):
                # Files and pipes get UTF-8, which `ingest` reads back. A terminal keeps its own encoding.
                stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
        return super().main(*args, **kwargs)

    def invoke(self, ctx: click.Context) -> Any:
        logger, handler = logging.getLogger("kbzoo"), _StderrHandler()
        level, propagate = logger.level, logger.propagate
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        logger.propagate = False  # absl gives the root logger a handler, which would repeat each line
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()
            return result
        except BrokenPipeError:
            raise  # click exits quietly, as `| head` expects
        except OSError as error:
            place = error.filename
            if not place and error.errno == errno.ENOSPC:
                # Errors in writing kbzoo's own outputs name their folder, so only these two places remain.
                place = f"standard output or {tempfile.gettempdir()}"
            message = f"{place}: {error.strerror}" if place else str(error)
            raise click.ClickException(printable(message)) from error
        except KbzooError as error:
            raise click.ClickException(printable(str(error))) from error
        finally:
            logger.removeHandler(handler)
            logger.setLevel(level)
            logger.propagate = propagate
