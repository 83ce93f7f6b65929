"""What a comparison needs to know of one case. It is small, and plain enough to be saved as JSON."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from axar._output.values import as_tree
from axar.documents._document import Document
from axar.evaluation._cases import Case
from axar.evaluation._compare import Verdict, all_missing
from axar.evaluation._values import key

Count = tuple[int, int]


class Marks(NamedTuple):
    """How one case did.

    Attributes:
        label: A digest of its label.
        input: A digest of its input, by the kind of input. Only those of one kind can be told apart.
        fields: How many of each field's values were right, and how many there were.
    """

    label: str
    input: dict[str, str]
    fields: dict[str, Count]

    @classmethod
    def of(cls, case: Case, verdicts: Iterable[Verdict]) -> Marks:
        fields: dict[str, Count] = {}
        for verdict in verdicts:
            right, total = fields.get(verdict.field, (0, 0))
            fields[verdict.field] = (right + verdict.right, total + 1)
        values = sorted(f"{value.field}={_spelling(value.expected)}" for value in all_missing(case.expected))
        return cls(_digest(values), _identity(case.input), fields)

    @property
    def overall(self) -> Count:
        return summed(list(self.fields.values()))

    def is_same_case(self, other: Marks) -> bool:
        kinds = self.input.keys() & other.input.keys()
        return self.label == other.label and all(self.input[kind] == other.input[kind] for kind in kinds)


def summed(counts: Sequence[Count]) -> Count:
    return sum(right for right, _ in counts), sum(total for _, total in counts)


def by_field(cases: Sequence[Marks]) -> dict[str, dict[int, Count]]:
    """Each field's counts, by the index of the case."""
    fields: dict[str, dict[int, Count]] = {}
    for index, marks in enumerate(cases):
        for name, count in marks.fields.items():
            fields.setdefault(name, {})[index] = count
    return fields


def _spelling(value: Any) -> str:
    """The same for a number of any type, so that two versions of a schema can be compared."""
    same = key(value)
    return str(Decimal(str(same)).normalize() if isinstance(same, (int, float, Decimal)) else same)


def _identity(input: Any) -> dict[str, str]:
    if isinstance(input, (str, Document)):
        return {"text": _digest(str(input))}
    if isinstance(input, os.PathLike):
        return {"file": _digest(os.path.abspath(input))}
    return {} if callable(input) else {"data": _digest(as_tree(input))}


def _digest(value: Any) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
