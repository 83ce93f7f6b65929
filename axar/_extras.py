"""Importing optional and heavy dependencies."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from axar.errors import DefinitionError


def require(module: str, *, package: str, extra: str) -> Any:
    """Import `module`, or say how to install the `package` that has it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise DefinitionError(
            f"axar[{extra}] is not installed ({error}). "
            f'Run: pip install "{package}" (or, in a checkout of axar: pip install ".[{extra}]")'
        ) from error


@contextmanager
def collector_paused() -> Iterator[None]:
    """For large imports, which make no garbage and spend up to a fifth of their time looking for some."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
