"""Pairs of an input and its label, checked against an agent's `Out`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from axar._checks import check, instance_of
from axar._declare.spec import spec_of
from axar.agent import Agent
from axar.errors import InputError
from axar.evaluation._labels import LabelType, Misfit

NO_LABEL: Any = ...
_GIVE_PAIRS = "Give a list of (input, expected) pairs."


class Case(NamedTuple):
    """One labelled input.

    Attributes:
        expected: The tree of the fields that the label gives, each in its declared type.
        whole: The label as an `Out`, if it is valid as one; otherwise `None`.
    """

    input: Any
    expected: Any
    whole: Any


def read_cases(
    where: str, agent: Any, cases: Iterable[Any], names: Sequence[str] = (), *, needs_labels: bool = True
) -> list[Case]:
    """The cases with their labels converted. `names` are what errors call them, in place of `where: cases[3]`.

    Without `needs_labels`, a `None` that the type does not allow is `NO_LABEL`.

    Raises:
        InputError: There are no cases, one is not a pair, or a label does not fit the type.
    """
    check(where, instance_of(Agent, "an instance of an Agent class, such as Support()"), agent=agent)
    if isinstance(cases, (str, bytes, Mapping)) or not isinstance(cases, Iterable):
        raise InputError(f"{where}: the cases are one {type(cases).__name__}. {_GIVE_PAIRS}")
    label_type = LabelType(spec_of(agent)._shape)
    found = []
    for index, pair in enumerate(cases):
        name = names[index] if names else f"{where}: cases[{index}]"
        if not isinstance(pair, (tuple, list)) or len(pair) != 2:
            raise InputError(f"{name} is not a pair. {_GIVE_PAIRS}")
        input, label = pair
        try:
            found.append(Case(input, *label_type.read(label)))
        except Misfit as misfit:
            if needs_labels or label is not None:
                raise InputError(f"{name}: the label does not fit the type. {misfit}") from None
            found.append(Case(input, NO_LABEL, None))
    if not found:
        raise InputError(f"{where}: there are no cases. {_GIVE_PAIRS}")
    return found
