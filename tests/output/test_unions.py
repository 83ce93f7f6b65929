"""Unions whose members ignore keys, and unions with `str`."""

import json
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple

import pydantic
import pytest
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    Field,
    Json,
    OnErrorOmit,
    PositiveInt,
    WrapValidator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from axar import Agent, model, tool, use, using
from axar._output.shape import Shape
from axar.errors import Retry
from axar.extraction._chunking.shape import ChunkShape
from axar.middleware import Chunked
from axar.testing import ScriptedModel, call


class Flight(BaseModel):
    number: str
    price: float


class NoFlight(BaseModel):
    pass


class Excuse(BaseModel):
    reason: str = ""


class Basic(BaseModel):
    number: str


@dataclass
class Nothing:
    reason: str = ""


class Blank(TypedDict, total=False):
    reason: str


class Leg(NamedTuple):
    flight: Flight


class Cat(BaseModel):
    kind: Literal["cat"]


class Dog(BaseModel):
    kind: Literal["dog"]
    bark: str


BAD = {"number": "AK1", "price": "$350"}
GOOD = {"number": "AK1", "price": 350}
FLIGHT = Flight(**GOOD)


def parse(declared, data):
    return Shape(declared, "Out").parse(json.dumps(data))


@pytest.mark.parametrize("other", [NoFlight, Excuse, Basic, Nothing, Blank])
def test_a_reply_is_not_lost_to_a_member_that_ignores_it(other):
    for union in (Flight | other, other | Flight, Annotated[other | Flight, Field(union_mode="left_to_right")]):
        for declared, wrap in ((union, lambda x: x), (dict[str, list[union]], lambda x: {"a": [x]})):
            with pytest.raises(Retry, match="price: Input should be a valid number"):
                parse(declared, wrap(BAD))
            assert parse(declared, wrap(GOOD)) == (wrap(FLIGHT), ())


@pytest.mark.parametrize(
    ("declared", "data", "reason"),
    [
        (Flight | NoFlight, {"number": "AK1"}, "price: Field required"),
        (Flight | NoFlight, {"number": "AK1", "price": None}, "price: "),
        (Flight | NoFlight, {"value": BAD}, "^price: "),
        (Flight | NoFlight, {"result": BAD}, "^price: "),
        (Flight | NoFlight, {"flight_no": "AK1", "cost": 350}, "no such field"),
        (Flight | Excuse, {**BAD, "reason": "cheapest"}, "^price: "),
        (Flight | Excuse, {"flight": GOOD, "reason": "cheapest"}, "^flight: There is no such field"),
        (Flight | SkipJsonSchema[NoFlight], BAD, "^price: "),
        (Json[Flight | NoFlight], {"value": json.dumps(BAD)}, "^price: "),
        (list[Flight] | list[NoFlight], [BAD], "^0.price: "),
        (Annotated[Cat | Dog, Field(discriminator="kind")] | NoFlight, {"kind": "cow"}, "."),
    ],
)
def test_other_ways_to_lose_a_reply_are_asked_again(declared, data, reason):
    with pytest.raises(Retry, match=reason):
        parse(declared, data)


@pytest.mark.parametrize(
    ("declared", "data", "value", "named"),
    [
        (Flight, {**GOOD, "seat": "1A"}, FLIGHT, "key seat"),
        (NoFlight | Flight, {**GOOD, "seat": "1A"}, FLIGHT, "key seat"),
        (Flight | Excuse, {**GOOD, "reason": "cheapest"}, FLIGHT, "key reason"),
        (Flight | Excuse, {"number": None, "reason": "none"}, Excuse(reason="none"), "key number"),
        (Flight | dict[str, int], {**GOOD, "seat": "1A"}, FLIGHT, "key seat"),
        (Basic | Excuse, {"number": "AK1", "reason": "cheapest"}, Basic(number="AK1"), "key reason"),
        (Annotated[Flight | dict, Field(union_mode="left_to_right")], {**GOOD, "seat": "1A"}, FLIGHT, "key seat"),
        (Leg, {"flight": {**GOOD, "seat": "1A"}}, Leg(FLIGHT), "key flight.seat"),
        (Cat | Dog, {"kind": "cat", "bark": "no"}, Cat(kind="cat"), "key bark"),
        (list[Flight], [{**GOOD, "seat": "1A"}] * 3, [FLIGHT] * 3, "key 0.seat, and 2 more like it"),
        (list[Flight] | NoFlight, {"flights": [GOOD]}, [FLIGHT], "wrapper key 'flights'"),
        (list[OnErrorOmit[Flight]], [GOOD, BAD], [FLIGHT], "invalid value at 1.price"),
    ],
)
def test_a_right_answer_with_more_in_it_costs_a_warning_and_no_request(declared, data, value, named):
    parsed = parse(declared, data)
    assert parsed.value == value
    assert len(parsed.repairs) == 1
    assert parsed.repairs[0].endswith(named)


def test_a_key_that_an_alias_uses_is_not_called_undeclared():
    class Seat(BaseModel):
        row: int = Field(validation_alias=AliasChoices("row", "line"))

    assert parse(Seat | NoFlight, {"line": 1}) == (Seat(row=1), ())
    if pydantic.VERSION.startswith("2.13."):
        pytest.skip("pydantic 2.13 does not report a field that is given under two of its aliases.")
    assert parse(Seat | NoFlight, {"row": 1, "line": 2}) == (Seat(row=1), ("left out the undeclared key line",))


def test_a_field_that_takes_no_argument_is_named():
    @dataclass
    class Sum:
        net: int
        gross: int = field(default=0, init=False)

    assert parse(Sum, {"net": 1, "gross": 2}) == (Sum(1), ("left out the undeclared key gross",))


def test_the_users_own_code_still_sees_undeclared_keys():
    class Copied(Flight):
        @model_validator(mode="before")
        @classmethod
        def from_cost(cls, data):
            return {**data, "price": data.get("cost", 0)}

    class Built(Flight):
        def __init__(self, **data):
            super().__init__(**{**data, "price": data.get("cost", 0)})

    def or_none(data, validate):
        try:
            return validate(data)
        except ValueError:
            return None

    for declared in (Copied | NoFlight, Built | NoFlight, Annotated[Flight, WrapValidator(or_none)]):
        assert parse(declared, {**GOOD, "cost": 350}).value.price == 350


def test_a_validator_runs_once_for_a_valid_reply():
    seen = []

    class Counted(Flight):
        @model_validator(mode="after")
        def count(self):
            seen.append(self.number)
            return self

    parse(Counted | NoFlight, GOOD)
    assert seen == ["AK1"]


@model("openai:gpt-4o-mini")
class Finder(Agent[str, Flight | NoFlight]):
    @tool
    def book(self, flight: Flight | NoFlight) -> str:
        return repr(flight)


def test_answers_and_arguments_are_asked_again_or_warned_of():
    more = {**GOOD, "seat": "1A"}
    replies = [call("book", flight=BAD), call("book", flight=more), json.dumps(BAD), json.dumps(more)]
    with using(model=ScriptedModel(replies)):
        result = Finder().run_detailed("To Oslo")
    assert result.output == FLIGHT
    assert "Repaired the arguments of book: left out the undeclared key flight.seat" in result.warnings
    assert "Repaired the answer: left out the undeclared key seat" in result.warnings


@pytest.mark.parametrize(
    ("declared", "data"),
    [(Flight | Cat, BAD), (Flight | NoFlight, {"cost": 1}), (list[Flight | NoFlight], [{"price": 1}])],
)
def test_a_chunk_is_refused_what_no_merge_can_fix(declared, data):
    with pytest.raises(Retry):
        ChunkShape(declared, "Out").parse(json.dumps(data))


def test_a_chunk_is_asked_again_and_the_merge_names_what_it_leaves_out():
    @model("openai:gpt-4o-mini")
    @use(Chunked(max_tokens=60, overlap=0, concurrency=1))
    class Reader(Agent[str, Flight | NoFlight]):
        pass

    replies = [json.dumps(data) for data in (BAD, {"price": 350, "seat": "1A"}, {"number": "AK1"}, *[{}] * 9)]
    with using(model=ScriptedModel(replies)):
        result = Reader().run_detailed("some words " * 50)
    assert result.output == FLIGHT
    assert "Repaired the answer: left out the undeclared key seat" in result.warnings


@pytest.mark.parametrize(
    ("declared", "replies", "output"),
    [(str | Flight, ["Where to?"], "Where to?"), (Flight | NoFlight, [json.dumps(BAD), json.dumps(GOOD)], FLIGHT)],
)
def test_a_stream_ends_at_the_same_value(declared, replies, output):
    @model("openai:gpt-4o-mini")
    class Reader(Agent[str, declared]):
        pass

    with using(model=ScriptedModel(replies)), Reader().stream("To Oslo") as stream:
        *_, last = stream
    assert stream.result.output == output
    assert last in (output, GOOD)


@pytest.mark.parametrize("declared", [str | Flight, Flight | str | None, list[Flight] | str])
@pytest.mark.parametrize(
    "text",
    [
        "Where would you like to go?",
        "Sure, number: I need one. See [1] and {this}.\n",
        "[Search](https://example.com) first :-[",
        'Try:\n```python\nprint({"a": 1})\n```',
        '"Oslo" or "Bergen"?',
        "42",
        "Yes",
    ],
)
def test_plain_text_is_the_str_of_a_union(declared, text):
    assert Shape(declared, "Out").parse(text) == (text, ())


def test_plain_text_loses_its_reasoning():
    assert Shape(str | Flight, "Out").parse("<think>Hm.</think>\nWhere to?") == ("Where to?", ("removed reasoning",))


@pytest.mark.parametrize(
    ("declared", "text"),
    [
        (str | Flight, json.dumps(BAD)),
        (str | Flight, f"Here it is: {json.dumps(BAD)}"),
        (str | Flight, 'Here it is: {"number": "AK'),
        (str | Flight, '```json\n{"no": "AK1", "cost": 1}\n```'),
        (str | Flight, '{"value": "Where'),
        (str | Flight, "<think>Perhaps"),
        (str | Flight, " "),
        (str | list[int], "They are [1, 2, x]."),
        (str | dict[str, int], 'They are {"a": "b"}.'),
        (str | PositiveInt, "-1"),
        (Annotated[str, Field(max_length=5)] | Flight, "Where to?"),
    ],
)
def test_an_attempt_at_another_member_is_not_plain_text(declared, text):
    with pytest.raises(Retry):
        Shape(declared, "Out").parse(text)


def test_a_value_in_prose_is_still_the_value():
    assert Shape(str | Flight, "Out").parse(f"Here: {json.dumps(GOOD)}").value == FLIGHT


def test_an_undeclared_key_runs_no_validator_or_factory_twice():
    ran = []

    @dataclass
    class Tag:
        name: str

        def __post_init__(self):
            ran.append("post_init")

    class Ticket(BaseModel):
        number: Annotated[int, AfterValidator(lambda number: ran.append("validator") or number)]
        tags: list[Tag]
        serial: int = Field(default_factory=lambda: ran.append("factory") or 7)
        note: str | None = None

    value, warnings = parse(Ticket, {"number": 1, "tags": [{"name": "a"}, {"name": "b", "x": 1}], "why": "so"})
    assert (value.number, value.serial, len(warnings)) == (1, 7, 2)
    assert sorted(ran) == ["factory", "post_init", "post_init", "validator"]
