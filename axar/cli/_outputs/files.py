"""Writing a file, with errors that say what to do."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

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
    with _explained(path):
        write_atomically(path, chunks)


@contextmanager
def binary_output(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block succeeds, in the way of `write_atomically`."""
    real = Path(os.path.realpath(path))
    draft = real.with_name(f".axar-{os.urandom(6).hex()}.tmp")
    with _explained(path):
        try:
            with draft.open("xb") as file:
                if real.exists():
                    shutil.copymode(real, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # Windows does not let a file be replaced while Excel has it open.
        fix = "Close it if it is open, or check the permissions," if isinstance(error, PermissionError) else "Fix that"
        raise InputError(
            f"{path}: cannot be written ({error.strerror}). {fix} and run again: finished rows are kept."
        ) from error
