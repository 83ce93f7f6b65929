"""What a batch gives back."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, overload

from axar._output.values import as_tree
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

    def records(self) -> list[dict[str, Any]]:
        """A flat dict for each row, all with the same keys, for `pandas.DataFrame` or `polars.DataFrame`.

        The keys are `index`, the output's fields (`address.city`; `output` if it has none), `error`, `warnings`,
        `requests`, `input_tokens`, `output_tokens` and `cost`. A field with one of these names gets `output.` in front.
        """
        records = []
        field_names: dict[str, None] = {}
        for row in self:
            own = self._own_columns(row)
            fields = _field_columns(row, taken=own)
            field_names.update(dict.fromkeys(fields))
            records.append({name: value for name, value in fields.items() if value is not None} | own)
        # Where an optional `address` is None, so is `address.city`: it needs no column of its own.
        parents = {name[:at] for name in field_names for at, letter in enumerate(name) if letter == "."}
        columns = ["index", *(name for name in field_names if name not in parents)]
        blank = dict.fromkeys(columns)
        return [blank | record for record in records]

    def _own_columns(self, row: Row[Out]) -> dict[str, Any]:
        cost = row.usage.cost
        if not cost and self.usage.cost is None:
            cost = None  # Among unknown prices, a row that was never answered must not look free.
        return {
            "index": row.index,
            # Text even when there is none: Polars settles a column's type from its first 100 values.
            "error": "" if row.error is None else f"{type(row.error).__name__}: {row.error}",
            "warnings": "\n".join(row.warnings),
            "requests": row.usage.requests,
            "input_tokens": row.usage.input_tokens,
            "output_tokens": row.usage.output_tokens,
            "cost": cost,
        }


def _field_columns(row: Row[Any], taken: Container[str]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    if row.error is not None:
        return columns
    for path, value in flatten(as_tree(row.output), into=(dict,)):
        if isinstance(value, dict):
            continue  # An empty mapping has no fields.
        if path in taken:
            columns[f"output.{path}"] = value
        else:
            columns[path or "output"] = value
    return columns


def flatten(data: Any, into: tuple[type[Any], ...], path: str = "") -> Iterator[tuple[str, Any]]:
    """The leaves of `data`, under paths such as `lines.0.price`.

    `into` says what is taken apart: `dict`, and perhaps `list`. One that is empty is a leaf.
    """
    if not (isinstance(data, into) and data):
        yield path, data
        return
    children = data.items() if isinstance(data, dict) else enumerate(data)
    for key, child in children:
        yield from flatten(child, into, f"{path}.{key}" if path else str(key))
