"""What fieldmark raises, and how it warns."""

import importlib
import warnings
from types import ModuleType


class FieldmarkError(Exception):
    """A problem whose message tells the user all they need: no traceback is shown for it."""


class InputError(FieldmarkError, ValueError):
    """Bad input. The message names the cause and the fix."""


class DivergenceError(FieldmarkError, ArithmeticError):
    """Training or scoring produced numbers that are not finite."""


class FieldmarkWarning(UserWarning):
    """Something the user should know, although the work went on."""


def warn(message: str) -> None:
    warnings.warn(message, FieldmarkWarning, stacklevel=3)


def cause_of(error: Exception) -> str:
    """Another library's message, cut down to fit in one of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that only an optional extra installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise FieldmarkError(
            f"This needs the '{extra}' extra. In your fieldmark folder, run: pip install \".[{extra}]\""
        ) from error
