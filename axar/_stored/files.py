"""Replacing a file without ever leaving half of one."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable
from pathlib import Path


def write_atomically(path: Path, chunks: Iterable[str]) -> None:
    """Write UTF-8 text so that, whatever happens, the file is either the old one or the whole new one.

    A symbolic link is followed, the file keeps its permissions, and line ends are written as they are given.
    """
    real = Path(os.path.realpath(path))
    draft = real.with_name(f".axar-{os.urandom(6).hex()}.tmp")
    try:
        # Half of a surrogate pair has no UTF-8 form. Its backslash form is also its form in JSON.
        with draft.open("x", encoding="utf-8", errors="backslashreplace", newline="") as file:
            if real.exists():
                shutil.copymode(real, draft)
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(real)
    finally:
        draft.unlink(missing_ok=True)
