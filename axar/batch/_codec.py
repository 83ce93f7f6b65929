"""Between a batch's `Row` and its stored form."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from axar._output.shape import Shape
from axar._stored.rows import RowFormat, StoredRow
from axar.batch._rows import Row
from axar.errors import StoreError


class Codec:
    """Writes and reads the rows of an agent whose answer has `shape`, and whose guards make `checks`."""

    def __init__(self, shape: Shape, checks: Sequence[str]) -> None:
        self.format = RowFormat(shape)
        self.checks = checks

    def write(self, row: Row[Any], text: str | None = None) -> tuple[Row[Any], bytes]:
        """The row, failed if it cannot be stored, and its JSON. `text` is the reply that its output was read from."""
        stored = StoredRow(
            output=row.output,
            error=row.error,
            sources=row.sources,
            usage=row.usage,
            warnings=row.warnings,
            doubtful=row.doubtful,
            confidence=row.confidence,
            checks=self.checks,
            text=text,
            calls=row._calls,
        )
        try:
            return row, self.format.encode(stored)
        except Exception as reason:
            if row.error is not None:
                raise
            error = StoreError(f"run_batch: the answer cannot be stored ({reason}). Use types that pydantic reads.")
            return self.write(replace(row, output=None, error=error))

    def read(self, index: int, written: bytes, reused: bool = False) -> Row[Any]:
        return as_row(index, self.format.decode(written), reused)


def as_row(index: int, stored: StoredRow, reused: bool) -> Row[Any]:
    return Row(
        index=index,
        output=stored.output,
        error=stored.error,
        sources=stored.sources,
        usage=stored.usage,
        warnings=stored.warnings,
        reused=reused,
        doubtful=stored.doubtful,
        confidence=stored.confidence,
        _calls=stored.calls,
    )
