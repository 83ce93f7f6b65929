"""What a batch gives back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, overload

from axar.results import Span, Usage

Out = TypeVar("Out", covariant=True)


@dataclass(frozen=True)
class Row(Generic[Out]):
    """What became of one input.

    Attributes:
        index: The input's place, from 0.
        output: The answer; `None` if the row failed.
        error: Why it failed, or `None`.
        sources: As in `RunResult`.
        usage: What the row used, also if it failed.
        warnings: As in `RunResult`.
        reused: Whether it came from the checkpoint, with the usage that it had then.
        doubtful: As in `RunResult`.
        confidence: As in `RunResult`.
    """

    index: int
    _calls: list[dict[str, Any]] | None = field(default=None, kw_only=True, compare=False, repr=False)
    _document: str | None = field(default=None, kw_only=True, compare=False, repr=False)
    output: Out | None = None
    error: Exception | None = None
    sources: dict[str, Span | None] = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage)
    warnings: list[str] = field(default_factory=list)
    reused: bool = field(default=False, compare=False)
    doubtful: dict[str, str] = field(default_factory=dict, compare=False)
    confidence: dict[str, float] = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True, eq=False)
class Batch(Sequence[Row[Out]]):
    """The rows of a job, in input order. With a checkpoint they are read from disk each time.

    ```python
    batch = run_batch(Classifier(), texts)
    labels = [row.output for row in batch if row.error is None]
    ```

    Attributes:
        usage: The sum over all rows, failed and reused ones included.
        spent: What this call used: not reused rows, but those that a stop cut short.
        failed: How many rows have an error.
        reused: How many rows came from the checkpoint.
    """

    _rows: Sequence[Row[Out]]
    usage: Usage
    spent: Usage
    failed: int
    reused: int

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> Row[Out]: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row[Out]]: ...
    def __getitem__(self, index: int | slice) -> Row[Out] | list[Row[Out]]:
        if isinstance(index, slice):
            return [self._rows[at] for at in range(len(self))[index]]
        return self._rows[index]

    def __repr__(self) -> str:
        return f"Batch({len(self)} rows, {self.failed} failed, {self.reused} reused, {self.usage})"

    def records(self, rows: str | None = None) -> list[dict[str, Any]]:
        """A flat dict for each row, all with the same keys, for `pandas.DataFrame` or `polars.DataFrame`.

        The keys are `index`, the output's fields (`address.city`; `output` if it has none), `error`, `warnings`,
        `requests`, `input_tokens`, `output_tokens` and `cost`. A field with one of these names gets `output.` in front.
        If any input is a file or a `Document` with a name, `document` has that. It is `input.document` if a field
        is so called.

        Args:
            rows: A list field, such as `"lines"`. Each item then gets a dict, with its number under `lines #`, its
                fields as `lines.price`, and the row's other fields. A row with no item still gets one. Only the first
                dict of a row has its usage, so that sums are right.

        Raises:
            InputError: No answer has a list called `rows`.
        """
        from axar.batch._records import records_of

        return records_of(self, rows)
