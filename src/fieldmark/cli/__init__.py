"""The command line: parse, call, show. Commands import their work lazily, so that `--help` is instant."""

import functools
import io
import logging
import sys
import warnings
from typing import Any

from fieldmark.cli.app import app
from fieldmark.errors import FieldmarkError
from fieldmark.progress import show_progress

BAD_INPUT = 2


def main() -> None:
    notes = logging.getLogger("fieldmark")
    notes.handlers, notes.propagate = [logging.StreamHandler(sys.stderr)], False
    notes.setLevel(logging.INFO)
    warnings.formatwarning = functools.partial(_plain_warning, set())
    if isinstance(sys.stdout, io.TextIOWrapper):
        # File names need not be valid Unicode, nor class names fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with show_progress():
            app(prog_name="fieldmark")
    except (FieldmarkError, OSError) as error:
        sys.stderr.write(f"Error: {error}\n")
        sys.exit(BAD_INPUT)


def _plain_warning(shown: set[str], message: Warning | str, *where: Any, **more: Any) -> str:
    """Each only once, although a job may list its inputs several times."""
    text = "" if str(message) in shown else f"Warning: {message}\n"
    shown.add(str(message))
    return text
