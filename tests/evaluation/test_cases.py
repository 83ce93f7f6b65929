from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal, TypedDict

import pytest
from pydantic import BaseModel, ConfigDict, Field, RootModel, computed_field, field_validator, model_validator

from axar import Agent, Cited, extractor
from axar.errors import InputError
from axar.evaluation._cases import read_cases
from axar.evaluation._compare import InOrder


class Kind(Enum):
    BILL = "bill"


class Line(BaseModel):
    name: str
    price: Cited[Decimal] = Field(alias="unitPrice", ge=0)


class Invoice(BaseModel):
    model_config = ConfigDict(strict=True)

    day: date
    total: Decimal
    kind: Kind = Kind.BILL
    lines: list[Line] = []

    @computed_field
    @property
    def double(self) -> Decimal:
        return 2 * self.total

    @field_validator("lines")
    @classmethod
    def named(cls, lines):
        assert all(line.name for line in lines)
        return lines

    @model_validator(mode="after")
    def adds_up(self):
        assert not self.lines or self.total == sum(line.price for line in self.lines)
        return self


@dataclass
class Point:
    x: float
    y: float


class Person(TypedDict):
    name: str
    born: date


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"]
    born: date


class Node(BaseModel):
    size: int
    children: list["Node"]


SCHEMA = {
    "type": "object",
    "properties": {"total": {"type": "number"}, "day": {"type": "string", "format": "date"}},
    "required": ["total", "day"],
}
DAY = date(2024, 7, 9)


def read(output, label):
    [case] = read_cases("evaluate", extractor(output), [("text", label)])
    return case


@pytest.mark.parametrize(
    ("output", "label", "expected"),
    [
        (Invoice, {"day": "2024-07-09"}, {"day": DAY}),
        (Invoice, {"total": "5.0", "double": "10"}, {"total": Decimal(5)}),
        (Invoice, {"kind": Kind.BILL}, {"kind": "bill"}),
        (Invoice, {"lines": [{"unitPrice": 1.1}]}, {"lines": [{"price": Decimal("1.1")}]}),
        (Invoice, {"lines": [{"price": "2"}]}, {"lines": [{"price": 2}]}),
        (Point, {"x": "1.5"}, {"x": 1.5}),
        (Person, {"born": "2024-07-09"}, {"born": DAY}),
        (Cat | Dog, {"born": "2024-07-09"}, {"born": DAY}),
        (Annotated[Cat | Dog, Field(discriminator="kind")], {"lives": "9"}, {"lives": 9}),
        (list[Point], [{"y": "2"}], [{"y": 2.0}]),
        (RootModel[list[Point]], [{"y": "2"}], [{"y": 2.0}]),
        (Node, {"children": [{"size": "1"}]}, {"children": [{"size": 1}]}),
        (SCHEMA, {"total": "5.0"}, {"total": 5.0}),
        (SCHEMA, {"day": DAY}, {"day": "2024-07-09"}),
    ],
)
def test_a_label_may_give_only_some_fields(output, label, expected):
    assert read(output, label)[1:] == (expected, None)


@pytest.mark.parametrize(
    ("output", "label", "expected", "whole"),
    [
        (Invoice, {"day": "2024-07-09", "total": 5}, {"day": DAY, "total": 5}, Invoice(day=DAY, total=Decimal(5))),
        (Point, Point(1, 2), {"x": 1, "y": 2}, Point(1, 2)),
        (list[Point], [Point(1, 2)], [{"x": 1, "y": 2}], [Point(1, 2)]),
        (Cat | Dog, Cat(kind="cat", lives=9), {"kind": "cat", "lives": 9}, Cat(kind="cat", lives=9)),
        (date, "2024-07-09", DAY, DAY),
        (Kind, "bill", "bill", Kind.BILL),
        (int | None, None, None, None),
        (dict[str, Decimal], {"a": "1.5"}, {"a": Decimal("1.5")}, {"a": Decimal("1.5")}),
    ],
)
def test_a_whole_label_is_also_given_as_an_answer(output, label, expected, whole):
    assert read(output, label)[1:] == (expected, whole)


def test_an_instance_gives_all_its_fields_but_the_computed_ones():
    assert list(read(Invoice, Invoice(day=DAY, total=Decimal(5))).expected) == ["day", "total", "kind", "lines"]


def test_a_label_that_breaks_a_rule_between_fields_still_gives_its_values():
    case = read(Invoice, {"day": DAY, "total": 5, "lines": [{"name": "tea", "price": 4}]})
    assert (case.expected["total"], case.whole) == (5, None)


def test_an_agent_of_text():
    assert read_cases("evaluate", Agent(), [("Capital?", "Oslo")]) == [("Capital?", "Oslo", "Oslo")]


def test_only_a_tuple_of_fixed_length_keeps_its_order():
    assert type(read(tuple[int, int], (1, 2)).expected) is InOrder
    assert type(read(tuple[int, ...], (1, 2)).expected) is list


@pytest.mark.parametrize(
    ("output", "label", "said"),
    [
        (Invoice, {"totl": 5}, "totl: there is no such field. Did you mean 'total'"),
        (Invoice, {"lines": [{"price": "free"}]}, "lines.0.price: Input should be a valid decimal. Correct"),
        (Invoice, {"lines": [{"price": -1}]}, "lines.0.price: Input should be greater"),
        (Invoice, {"lines": [{"price": 1, "unitPrice": 2}]}, "by its name and by its alias"),
        (Invoice, {"total": None}, "total: "),
        (Invoice, {}, "gives no field"),
        (Invoice, Point(1, 2), "x: there is no such field"),
        (Point, {"x": True}, "x: true or false"),
        (Point, {"x": float("nan")}, "x: nan is not a finite number"),
        (str, {"a": 1}, "valid string"),
        (SCHEMA, {"total": "much"}, "total"),
        (SCHEMA, {"sum": 1}, "sum: there is no such field"),
    ],
)
def test_a_label_that_does_not_fit_is_refused(output, label, said):
    with pytest.raises(InputError, match=rf"evaluate: cases\[0\]: the label does not fit the type.*{said}"):
        read(output, label)


@pytest.mark.parametrize("cases", [[], {"text": "label"}, ["ab"], [("a", "b", "c")], None])
def test_what_is_not_pairs_is_refused(cases):
    with pytest.raises(InputError, match="pairs"):
        read_cases("evaluate", Agent(), cases)
