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
            row.output, row.error, row.sources, row.usage, row.warnings, row.doubtful, self.checks, text, row._calls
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
        index,
        stored.output,
        stored.error,
        stored.sources,
        stored.usage,
        stored.warnings,
        reused,
        stored.doubtful,
        _calls=stored.calls,
    )
