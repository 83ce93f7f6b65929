"""Inputs that are files. They are read beside the requests, and their OCR is kept in the checkpoint."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from axar._declare.generics import union_members
from axar._stored.checkpoint_keys import scan_key
from axar._stored.pages import decode_scan, encode_scan
from axar._threads import in_thread
from axar.batch._checkpoint import CheckpointFile
from axar.documents._document import Document
from axar.documents._picture import Picture
from axar.documents._scanning import Scanner, current_scanner
from axar.documents._words import Reader, Scan

if TYPE_CHECKING:
    from axar.batch._ray import Cluster

File = os.PathLike[str] | Callable[[], Document]


def takes_documents(input_type: Any) -> bool:
    """Whether an agent takes text and nothing else, so that a path can only mean a file to read."""
    return all(member in (str, Document) for member in union_members(input_type))


def is_file(item: Any) -> bool:
    return not isinstance(item, (str, Document)) and (isinstance(item, os.PathLike) or callable(item))


def name_of(item: Any) -> str | None:
    """The name of an input's document, as far as it is known before a file is read."""
    if isinstance(item, partial) and item.func == Document.load and item.args:
        item = Path(item.args[0]) if isinstance(item.args[0], str) else item.args[0]
    if isinstance(item, os.PathLike):
        return os.path.basename(os.fsdecode(item))
    return str(item.name) if isinstance(item, Document) and item.name else None


class Files:
    """Reads a job's files on threads, a few at a time."""

    def __init__(self, cores: int) -> None:
        # Twice the cores, since a file also waits: for its bytes, for the checkpoint, or for a worker.
        self.at_once = 2 * cores
        self._turns = asyncio.Semaphore(self.at_once)

    async def read(self, file: File) -> Document | Exception:
        """The document, or the error for its row."""
        load = partial(Document.load, file) if isinstance(file, os.PathLike) else file
        try:
            async with self._turns:
                return await in_thread(load)
        except Exception as error:
            return error


async def read_all(inputs: Sequence[Any], checkpoint: str | os.PathLike[str] | None) -> list[Any]:
    """The inputs, with each file replaced by its document or its error. The checkpoint keeps their OCR."""
    if not any(map(is_file, inputs)):
        return list(inputs)
    async with AsyncExitStack() as stack:
        file = None if checkpoint is None else CheckpointFile(checkpoint)
        if file:
            stack.push_async_callback(file.close)
            await file.open()
        files = Files(stack.enter_context(JobScanner(file, None)).width)
        documents = iter(await asyncio.gather(*(files.read(item) for item in inputs if is_file(item))))
    return [next(documents) if is_file(item) else item for item in inputs]


class JobScanner(Scanner):
    """Runs the OCR of every `Document.load` inside one job, also of those in the generator of its inputs."""

    def __init__(self, checkpoint: CheckpointFile | None, cluster: Cluster | None) -> None:
        super().__init__()
        self._checkpoint = checkpoint
        self._cluster = cluster
        self._has_ended = False
        if cluster:
            self.width = cluster.cores

    def __enter__(self) -> JobScanner:
        self._outer = current_scanner.set(self)
        return self

    def __exit__(self, *exc_info: object) -> None:
        current_scanner.reset(self._outer)
        # A thread cannot be killed, so a file that is still being read ends at its next page.
        self._has_ended = True

    def scan(self, picture: Picture, reader: Reader | None) -> Scan:
        if self._has_ended:
            raise CancelledError("the batch has ended")
        if self._checkpoint is None:
            return self._scan_anew(picture, reader)
        key = scan_key(picture, reader)
        if stored := self._checkpoint.find_scan(key):
            return decode_scan(stored)
        scan = self._scan_anew(picture, reader)
        self._checkpoint.keep_scan(key, encode_scan(scan))
        return scan

    def _scan_anew(self, picture: Picture, reader: Reader | None) -> Scan:
        if self._cluster and self._cluster.scans:
            return self._cluster.scans.scan(picture, reader)
        return super().scan(picture, reader)
