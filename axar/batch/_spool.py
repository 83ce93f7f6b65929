"""Where a checkpointed batch keeps its rows: a nameless file of its own, so later jobs cannot change them."""

from __future__ import annotations

import os
import struct
import tempfile
import threading
import weakref
from array import array
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from axar.batch._checkpoint import cannot_write
from axar.batch._codec import Codec
from axar.batch._rows import Row

_BLOCK = 2**16
# What comes before each row's data: its index, whether it was reused, and the lengths of its name and its data.
_HEADER = struct.Struct("<Q?IQ")
_MISSING = -1


class Spool(Sequence[Row[Any]]):
    """Rows are added in any order and, once it is sealed, read in input order. Memory grows by 8 bytes a row."""

    def __init__(self, checkpoint: Path, codec: Codec) -> None:
        self._checkpoint = checkpoint
        self._codec = codec
        # Beside the checkpoint, since the system's temporary folder may be in memory.
        try:
            self._file = tempfile.TemporaryFile(buffering=0, dir=checkpoint.parent)  # noqa: SIM115
        except OSError as error:
            raise cannot_write(checkpoint, error) from None
        weakref.finalize(self, self._file.close)
        self._seeking = threading.Lock()
        self._offsets = array("q")
        self._written = 0
        self._unwritten = bytearray()

    def add(self, row: Row[Any], data: bytes) -> None:
        self._offsets.extend([_MISSING] * (row.index + 1 - len(self._offsets)))
        self._offsets[row.index] = self._written + len(self._unwritten)
        name = (row._document or "").encode(errors="surrogatepass")
        self._unwritten += _HEADER.pack(row.index, row.reused, len(name), len(data)) + name + data
        try:
            while len(self._unwritten) > _BLOCK:
                count = self._file.write(self._unwritten)
                self._written += count
                del self._unwritten[:count]
        except OSError as error:
            raise cannot_write(self._checkpoint, error) from None

    def seal(self) -> Spool:
        """Close the gaps that rows which never finished have left."""
        if _MISSING in self._offsets:
            self._offsets = array("q", (offset for offset in self._offsets if offset != _MISSING))
        return self

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, at: Any) -> Any:
        start = self._offsets[at]
        index, reused, name_size, size = _HEADER.unpack(self._read(start, _HEADER.size))
        body = self._read(start + _HEADER.size, name_size + size)
        row = self._codec.read(index, body[name_size:], reused)
        name = body[:name_size].decode(errors="surrogatepass")
        return replace(row, _document=name) if name else row

    def _read(self, start: int, size: int) -> bytes:
        data = self._read_file(start, size)
        # The last block, and whatever a full disk refused, is still in memory.
        rest = max(0, start - self._written)
        return data + self._unwritten[rest : rest + size - len(data)]

    def _read_file(self, start: int, size: int) -> bytes:
        # Forked processes share the file's position, so a read must not depend on it.
        if hasattr(os, "pread"):
            return os.pread(self._file.fileno(), size, start)
        with self._seeking:  # Windows has neither `pread` nor forks.
            self._file.seek(start)
            return self._file.read(size)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)
