"""Outputs and errors come back from a checkpoint as they were."""

import dataclasses
import json
import sqlite3
import uuid
from collections import deque
from contextlib import closing
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import IntEnum
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Generic, NamedTuple, TypeVar
from zlib import crc32

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    HttpUrl,
    PrivateAttr,
    RootModel,
    SecretStr,
    ValidationError,
    create_model,
)

from axar import Agent, output, use, using
from axar.batch import run_batch
from axar.errors import StoreError
from axar.middleware import Middleware
from axar.testing import ScriptedModel

T = TypeVar("T")


class Level(IntEnum):
    LOW = 1


class Point(NamedTuple):
    x: int
    y: Decimal


@dataclasses.dataclass(frozen=True, slots=True)
class Cents:
    amount: Annotated[int, AfterValidator(lambda amount: amount * 100)]


class Box(BaseModel, Generic[T]):
    item: T


class Odd(BaseModel):
    model_config = ConfigDict(extra="allow")
    name: Annotated[str, AfterValidator(lambda name: f"Dr {name}")] = Field(alias="Full Name")
    hidden: int = Field(exclude=True)
    id: uuid.UUID = Field(default_factory=uuid.uuid4)
    _visits: int = PrivateAttr(0)

    def model_post_init(self, context):
        self._visits += 1


class Money:
    def __init__(self, text):
        self.text = text + "!"

    def __repr__(self):
        return self.text

    def __eq__(self, other):
        return self.text == other.text


Twin, Namesake = create_model("Twin", a=int), create_model("Twin", b=int)


def twice(declared, reply, path, *middleware):
    agent = use(*middleware)(output(declared)(type("Reader", (Agent,), {})))()
    with using(model=ScriptedModel([json.dumps(reply)])):
        return [run_batch(agent, ["a"], checkpoint=path)[0] for _ in range(2)]


class Spy(Middleware):
    async def run(self, run, next):
        self.seen = [await next(run)]
        return self.seen[0]


@pytest.mark.parametrize(
    ("declared", "reply"),
    [
        (Odd, {"Full Name": "Who", "hidden": 1, "more": [1.5, None]}),
        (list[Cents], [{"amount": 2}]),
        (Box[Decimal], {"item": "1.10"}),
        (tuple[Twin, Namesake], [{"a": 1}, {"b": 2}]),
        (list[Annotated[date | str, Field(union_mode="left_to_right")]], ["2026-01-02", "soon"]),
        (tuple[datetime, time, timedelta], ["2026-01-02T03:04:05.000006+02:00", "03:04", "P1DT2S"]),
        (dict[int, frozenset[Level]], {"1": [1]}),
        (tuple[Point, deque[int], bytes], [[1, "2.50"], [3], "é"]),
        (tuple[HttpUrl, IPv4Address, Path], ["https://example.com/a", "10.0.0.1", "a/b"]),
        (RootModel[list[int]], [2**80]),
        (int | None, None),
        ({"type": "object"}, {"dict": [{"Decimal": "1"}], "text": "\u0000😀"}),
        (Box[SecretStr], {"item": "hush"}),
        (Box[Annotated[str, AfterValidator(Money)]], {"item": "five"}),
    ],
)
def test_an_output_is_the_same_value_of_the_same_type(path, declared, reply):
    first, second = twice(declared, reply, path, spy := Spy())
    assert second.reused and second.error is None
    assert [first.output] == [second.output] == spy.seen and repr([second.output]) == repr(spy.seen)


def test_what_middleware_made_is_what_is_stored(path):
    @dataclasses.dataclass
    class Swap(Middleware):
        value: Any

        async def run(self, run, next):
            await next(run)
            return self.value

    assert twice(int, 1, path, Swap(2))[1].output == 2
    with using(model=ScriptedModel(["1"])), using(Swap(Money("x"))):
        (row,) = run_batch(Agent[str, int](), ["b"], checkpoint=path)
    assert isinstance(row.error, StoreError) and "Money" in str(row.error)


@pytest.mark.parametrize("name", ["os:system", "pydantic.types:ImportString", "subprocess:Popen", "this:s", ".Gone"])
def test_a_name_in_the_file_is_never_imported_or_called(served, path, name):
    run_batch(Agent(), ["a"], checkpoint=path)
    with closing(sqlite3.connect(path)) as db, db:
        data = json.dumps(json.loads(db.execute("SELECT data FROM rows").fetchone()[0]) | {"output": {name: "true"}})
        db.execute("UPDATE rows SET data = ?, crc = ?", (data.encode(), crc32(data.encode())))
    (row,) = run_batch(Agent(), ["a"], checkpoint=path)
    assert (row.output, row.reused) == ("A", False)


def test_any_error_keeps_its_name_and_text(served, path):
    with pytest.raises(ValidationError) as invalid:
        Box[int](item="x")
    errors = [invalid.value, KeyError("a"), ValueError(object()), ExceptionGroup("some", [OSError()])]
    errors.append(UnicodeDecodeError("utf-8", b"\xff", 0, 1, "bad"))
    batch = run_batch(Agent(), errors, checkpoint=path)
    assert [(type(row.error).__name__, str(row.error)) for row in batch] == [(type(e).__name__, str(e)) for e in errors]
    assert isinstance(batch[0].error, ValueError) and isinstance(batch[4].error, UnicodeDecodeError)
