"""OCR on Ray's workers, as one task for each picture."""

from __future__ import annotations

import pickle
import sys
from typing import Any

from axar.documents._picture import Picture
from axar.documents._words import Reader, Scan
from axar.errors import DefinitionError, InputError

# How often a picture is tried again after its worker has died.
_RETRIES = 1


class RayScans:
    """Its `scan` blocks, and is called from many threads."""

    def __init__(self, ray: Any) -> None:
        self._ray = ray
        self._task = ray.remote(num_cpus=1, max_retries=_RETRIES)(_scan_on_worker)
        self._running: set[Any] = set()

    def scan(self, picture: Picture, reader: Reader | None) -> Scan:
        try:
            pickled = self._ray.cloudpickle.dumps(reader)
        except Exception as error:
            problem = f"the reader cannot be sent to Ray's workers ({error}). Open connections inside it."
            raise DefinitionError(f"run_batch: {problem}") from None
        task = self._task.remote(picture, pickled, sys.path)
        self._running.add(task)
        try:
            outcome: Scan | Exception = self._ray.get(task)
        except self._ray.exceptions.WorkerCrashedError:
            page = picture.index + 1
            raise InputError(
                f"page {page}: each Ray worker that read it died. Check the file, and Ray's log."
            ) from None
        finally:
            self._running.discard(task)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def close(self) -> None:
        for task in list(self._running):
            self._ray.cancel(task)


def _scan_on_worker(picture: Picture, pickled_reader: bytes, path: list[str]) -> Scan | Exception:
    """An error is returned, since Ray would raise it as another class, with a traceback in its text."""
    from axar.documents._ocr import recognise

    sys.path += [folder for folder in path if folder not in sys.path]
    try:
        return recognise(picture, pickle.loads(pickled_reader))
    except Exception as error:
        return error
