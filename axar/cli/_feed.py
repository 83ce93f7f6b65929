"""Between the command's inputs and a batch, which knows them only by their position."""

from __future__ import annotations

import json
import os
import pickle
import tempfile
import threading
from array import array
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from axar._output.plain import plain_data
from axar.batch import Batch, Row
from axar.cli._failures import for_a_shell, row_error
from axar.cli._inputs import Inputs, Load
from axar.cli._results import NOT_RUN, Result
from axar.cli._review.job_file import Entry
from axar.cli._review.kept import file_digest, pack, text_digest
from axar.documents._document import Document
from axar.errors import InputError, OutputError

_NOT_KEPT = -1


class Feed:
    """Gives a batch its inputs, and keeps their ids, and their documents for a review, on disk. Close it when done."""

    def __init__(self, inputs: Inputs, keeps_documents: bool) -> None:
        self._count = inputs.count
        self._items = enumerate(inputs)
        self._keeps_documents = keeps_documents
        # Each write is flushed: a tool may fork, and its child would write a second copy of what was still buffered.
        self._ids = tempfile.TemporaryFile("w+", buffering=1, encoding="ascii")  # noqa: SIM115
        self._documents = tempfile.TemporaryFile()  # noqa: SIM115
        # Files are read on several threads, and finish in any order.
        self._lock = threading.Lock()
        self._offsets = array("q", [_NOT_KEPT]) * inputs.count if keeps_documents else array("q")

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Document | Load | InputError]:
        for index, (id, item) in self._items:
            self._ids.write(json.dumps(id) + "\n")
            if isinstance(item, InputError) or not self._keeps_documents:
                yield item
            elif isinstance(item, Document):
                self._keep(index, text_digest(item.text), item)
                yield item
            else:
                yield partial(self._load, index, Path(id), item)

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
                yield Result(id, NOT_RUN)
            else:
                yield _result(id, row)
                row = next(rows, None)

    def entries(self, batch: Batch[Any]) -> Iterator[Entry]:
        for index, result in enumerate(self.results(batch)):
            if self._offsets[index] == _NOT_KEPT:
                # Its correction must not look outdated, just because the job has stopped before it.
                yield Entry(result, file_digest(Path(str(result.id))))
                continue
            with self._lock:
                self._documents.seek(self._offsets[index])
                digest, packed = pickle.load(self._documents)
            yield Entry(result, digest, packed)

    def close(self) -> None:
        with self._lock:
            self._ids.close()
            self._documents.close()

    def _load(self, index: int, file: Path, load: Load) -> Document:
        digest = file_digest(file)
        document = load()
        self._keep(index, digest or text_digest(document.text), document, file)
        return document

    def _keep(self, index: int, digest: str, document: Document, file: Path | None = None) -> None:
        packed = pack(document, file, digest)
        with self._lock:
            self._offsets[index] = self._documents.seek(0, os.SEEK_END)
            pickle.dump((digest, packed), self._documents)
            self._documents.flush()


def _result(id: Any, row: Row[Any]) -> Result:
    warnings = [for_a_shell(warning) for warning in row.warnings]
    if row.error is None:
        output = plain_data(row.output)
        return Result(id, None, output, row.sources, warnings, doubtful=row.doubtful, confidence=row.confidence)
    error = row_error(row.error)
    if isinstance(row.error, OutputError):
        return Result(id, error, warnings=warnings, reply=row.error.raw, partial=plain_data(row.error.partial))
    return Result(id, error, warnings=warnings)
