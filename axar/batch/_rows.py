"""What a batch gives back."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Generic, TypeVar, overload

from pydantic import BaseModel, RootModel

from axar.results import Span, Usage

Out = TypeVar("Out", covariant=True)


@dataclass(frozen=True)
class Row(Generic[Out]):
    """What became of one input.

    Attributes:
        index: The input's place, from 0.
        output: The answer; `None` if the row failed.
        error: Why it failed, or `None`.
        reused: Whether it came from the checkpoint, with the usage that it had then.
    """

    index: int
    output: Out | None = None
    error: Exception | None = None
    sources: dict[str, Span | None] = field(default_factory=dict)
    usage: Usage = field(default_factory=Usage)
    warnings: list[str] = field(default_factory=list)
    reused: bool = field(default=False, compare=False)


@dataclass(frozen=True, eq=False)
class Batch(Sequence[Row[Out]]):
    """The rows of a job, in input order. With a checkpoint they are read from disk each time.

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
        return [self._rows[at] for at in range(len(self))[index]] if isinstance(index, slice) else self._rows[index]

    def __repr__(self) -> str:
        return f"Batch({len(self)} rows, {self.failed} failed, {self.reused} reused, {self.usage})"

    def records(self) -> list[dict[str, Any]]:
        """A flat dict for each row, all with the same keys, for `pandas.DataFrame` or `polars.DataFrame`.

        The keys are `index`, the output's fields (`address.city`; `output` if it has none), `error`, `warnings`,
        `requests`, `input_tokens`, `output_tokens` and `cost`. A field with one of these names gets `output.` in front.
        """
        records, fields = [], dict[str, None]()
        for row in self:
            own = {
                "index": row.index,
                # Text even when there is none: Polars settles a column's type from its first 100 values.
                "error": "" if row.error is None else f"{type(row.error).__name__}: {row.error}",
                "warnings": "\n".join(row.warnings),
                **{name: getattr(row.usage, name) for name in ("requests", "input_tokens", "output_tokens")},
                "cost": row.usage.cost if row.usage.cost or self.usage.cost is not None else None,
            }
            flat = _flat(_unwrapped(row.output), "") if row.error is None else ()
            values = {f"output.{name}" if name in own else name or "output": value for name, value in flat}
            fields |= dict.fromkeys(values)
            records.append({name: value for name, value in values.items() if value is not None} | own)
        # Where an optional `address` is None, so is `address.city`: it needs no column of its own.
        parents = {name[:at] for name in fields for at, letter in enumerate(name) if letter == "."}
        blank = {"index": None} | {name: None for name in fields if name not in parents}
        return [blank | record for record in records]


def _unwrapped(value: Any) -> Any:
    """Models as dicts. Unlike JSON data it keeps decimals and dates, for which a frame has types."""
    if isinstance(value, (RootModel, Enum)):
        return _unwrapped(value.root if isinstance(value, RootModel) else value.value)
    if isinstance(value, BaseModel):
        value = dict(value) | {name: getattr(value, name) for name in type(value).model_computed_fields}
    elif dataclasses.is_dataclass(value):
        value = {item.name: getattr(value, item.name) for item in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(_unwrapped(name)): _unwrapped(item) for name, item in value.items()}
    return [_unwrapped(item) for item in value] if isinstance(value, (list, tuple, set, frozenset)) else value


def _flat(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _flat(item, f"{path}.{name}" if path else name)
    else:
        yield path, value
