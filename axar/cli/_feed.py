"""Between the command's inputs and a batch, which knows them only by their position."""

from __future__ import annotations

import json
import os
import tempfile
import threading
from collections.abc import Iterator
from functools import partial
from typing import Any

from axar.batch import Batch, Row
from axar.cli._inputs import Inputs, Load
from axar.cli._results import Result
from axar.cli._terminal import plain_data
from axar.documents._document import Document
from axar.errors import InputError


class Feed:
    """Gives a batch its inputs, and keeps their ids, and their texts for a report, on disk. Close it when done."""

    def __init__(self, inputs: Inputs, keep_text: bool) -> None:
        self._count = inputs.count
        self._items = enumerate(inputs)
        self._keep_text = keep_text
        # Buffered by line: a tool may fork, and its child would write out a second copy of what was still buffered.
        self._ids = tempfile.TemporaryFile("w+", buffering=1, encoding="ascii")  # noqa: SIM115
        self._texts = tempfile.TemporaryFile("w+", buffering=1, encoding="ascii")  # noqa: SIM115
        # Files are read on several threads, and finish in any order.
        self._lock = threading.Lock()
        self._text_offsets: dict[int, int] = {}

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Document | Load | InputError]:
        for index, (id, item) in self._items:
            self._ids.write(json.dumps(id) + "\n")
            if isinstance(item, Document):
                yield self._kept(index, item)
            elif isinstance(item, InputError):
                yield item
            else:
                yield partial(self._load, index, item)

    def results(self, batch: Batch[Any]) -> Iterator[Result]:
        """One for each input, also for those that a stopped batch has no row for."""
        for _ in self:
            pass  # A batch that stopped has left inputs unread, and their ids are needed too.
        self._ids.seek(0)
        rows = iter(batch)
        row = next(rows, None)
        for index, line in enumerate(self._ids):
            id = json.loads(line)
            if row is None or row.index != index:
                yield Result(id, "Not run: the job stopped before this row was done.", text=self._text(index))
            else:
                yield _result(id, self._text(index), row)
                row = next(rows, None)

    def close(self) -> None:
        with self._lock:
            self._ids.close()
            self._texts.close()

    def _load(self, index: int, load: Load) -> Document:
        return self._kept(index, load())

    def _kept(self, index: int, document: Document) -> Document:
        if self._keep_text:
            with self._lock:
                self._text_offsets[index] = self._texts.seek(0, os.SEEK_END)
                self._texts.write(json.dumps(document.text) + "\n")
        return document

    def _text(self, index: int) -> str:
        with self._lock:
            if index not in self._text_offsets:
                return ""
            self._texts.seek(self._text_offsets[index])
            text: str = json.loads(self._texts.readline())
        return text


def _result(id: Any, text: str, row: Row[Any]) -> Result:
    error = None if row.error is None else f"{type(row.error).__name__}: {row.error}"
    reply = getattr(row.error, "raw", "")
    return Result(
        id, error, plain_data(row.output), row.sources, row.warnings, reply, row.doubtful, row.confidence, text=text
    )
