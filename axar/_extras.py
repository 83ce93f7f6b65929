"""Importing optional dependencies."""

from importlib import import_module
from typing import Any

from axar.errors import DefinitionError


class NotInstalled(DefinitionError):
    """An extra is missing."""


def require(module: str, *, package: str, extra: str) -> Any:
    """Import `module`, or say how to install the `package` that has it, which may be several with spaces between."""
    try:
        return import_module(module)
    except ImportError as error:
        names = " ".join(f'"{name}"' for name in package.split())
        raise NotInstalled(
            f"axar[{extra}] is not installed ({error}). "
            f'Run: pip install {names} (or, in a checkout of axar: pip install ".[{extra}]")'
        ) from error
