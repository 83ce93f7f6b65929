"""Where a checkpointed batch keeps its rows: a nameless file of its own, so later jobs cannot change them."""

from __future__ import annotations

import tempfile
import threading
import weakref
from array import array
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from axar.batch._checkpoint import cannot_write
from axar.batch._codec import Codec
from axar.batch._rows import Row

_BLOCK = 2**16


class Spool(Sequence[Row[Any]]):
    """Rows are added in any order and, once it is sealed, read in input order. Memory grows by 8 bytes a row."""

    def __init__(self, checkpoint: Path, codec: Codec) -> None:
        self._checkpoint, self._codec = checkpoint, codec
        # Beside the checkpoint, since the system's temporary folder may be in memory.
        try:
            self._file = tempfile.TemporaryFile(buffering=0, dir=checkpoint.parent)  # noqa: SIM115
        except OSError as error:
            raise cannot_write(checkpoint, error) from None
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._offsets = array("q")
        self._written, self._tail = 0, bytearray()

    def add(self, row: Row[Any], data: bytes) -> None:
        self._offsets.extend([-1] * (row.index + 1 - len(self._offsets)))
        self._offsets[row.index] = self._written + len(self._tail)
        self._tail += b"%016x%d%015x%b" % (row.index, row.reused, len(data), data)
        try:
            while len(self._tail) > _BLOCK:
                count = self._file.write(self._tail)
                self._written += count
                del self._tail[:count]
        except OSError as error:
            raise cannot_write(self._checkpoint, error) from None

    def seal(self) -> Spool:
        """Close the gaps that rows which never finished have left."""
        if -1 in self._offsets:
            self._offsets = array("q", (offset for offset in self._offsets if offset >= 0))
        return self

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, at: Any) -> Any:
        head = self._read(start := self._offsets[at], 32)
        return self._codec.read(int(head[:16], 16), self._read(start + 32, int(head[17:], 16)), head[16:17] == b"1")

    def _read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            data = self._file.read(size)
        # What a full disk refused is still in the tail.
        start = max(0, start - self._written)
        return data + self._tail[start : start + size - len(data)]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)
