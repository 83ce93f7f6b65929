"""The user's files: finding one, and replacing one without ever leaving half of it."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def users_path(path: str | os.PathLike[str]) -> Path:
    """With `~` as the home folder. `Path.expanduser` would refuse a name such as ~draft.db."""
    return Path(os.path.expanduser(path))


def write_atomically(path: Path, chunks: Iterable[str]) -> None:
    """Replace a file with UTF-8 text. Line ends are written as they are given."""
    with replacing(path) as file:
        # Half of a surrogate pair has no UTF-8 form. Its backslash form is also its form in JSON.
        file.writelines(chunk.encode(errors="backslashreplace") for chunk in chunks)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write in place of `path`. Whatever happens, `path` is then either the old file or the whole new one.

    A symbolic link is followed, and the file keeps its permissions.
    """
    real = Path(os.path.realpath(path))
    draft = real.with_name(f".axar-{os.urandom(6).hex()}.tmp")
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
