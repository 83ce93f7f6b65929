"""Writing a file, with errors that say what to do."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from axar._stored.files import write_atomically
from axar.errors import InputError


def check_writable(path: Path) -> None:
    real = Path(os.path.realpath(path))
    if not real.parent.is_dir():
        raise InputError(f"{path}: its folder does not exist. Create it first.")
    can_be_replaced = not real.exists() or (real.is_file() and os.access(real, os.W_OK))
    if not (can_be_replaced and os.access(real.parent, os.W_OK)):
        raise InputError(f"{path}: is not a file that can be written. Choose another name, or check the permissions.")


def write_output(path: Path, chunks: Iterable[str]) -> None:
    with explaining_failure(path):
        write_atomically(path, chunks)


@contextmanager
def explaining_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # Windows does not let a file be replaced while Excel has it open.
        fix = "Close it if it is open, or check the permissions," if isinstance(error, PermissionError) else "Fix that"
        raise InputError(
            f"{path}: cannot be written ({error.strerror}). {fix} and run again: finished rows are kept."
        ) from error
