"""`Iterable` and `Generator` are validated at once, and come as lists."""

import json
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from typing import Annotated

import pytest
from pydantic import BaseModel, Field, PlainSerializer

from axar import Agent, model, run_batch, tool, using
from axar._output.shape import Shape
from axar.errors import InputError, Retry
from axar.testing import ScriptedModel, call
from tests.output.damaged import Item

ITEMS = [Item(qty=1), Item(qty=2)]
GOOD = [{"qty": 1}, {"qty": 2}]
BAD = [{"qty": 1}, {"qty": "many"}]


class Basket(BaseModel, frozen=True):
    items: Iterable[Item]


class Built(BaseModel):
    items: Iterable[Item]

    def __init__(self, **data):
        super().__init__(**data)


class Deferred(BaseModel, defer_build=True):
    items: Iterable[Item]


@dataclass(frozen=True, slots=True)
class Box:
    items: Generator[Item, None, None]


@pytest.mark.parametrize("declared", [Basket, Built, Deferred, Box])
def test_a_lazy_field_is_validated_now(declared):
    shape = Shape(declared, "Out")
    value = shape.parse(json.dumps({"items": GOOD})).value
    assert json.loads(shape.dump(value)) == {"items": GOOD}
    assert value.items == ITEMS
    with pytest.raises(Retry, match="1.qty: "):
        shape.parse(json.dumps({"items": BAD}))


@pytest.mark.parametrize("text", ['"abc"', '{"a": "b"}', "[]"])
def test_only_a_list_of_the_right_length_is_an_iterable(text):
    with pytest.raises(Retry):
        Shape(Annotated[Iterable[str], Field(min_length=1)], "Out").parse(text)


@model("openai:gpt-4o-mini")
class Packer(Agent[Iterable[Item], Iterable[Item]]):
    @tool
    def weigh(self, items: Iterable[Item]) -> str:
        return f"{len(list(items))} and {len(list(items))}"


def test_an_input_a_parameter_and_an_answer():
    scripted = ScriptedModel([call("weigh", items=BAD), call("weigh", items=GOOD), json.dumps(BAD), json.dumps(GOOD)])
    with using(model=scripted):
        result = Packer().run_detailed(iter(GOOD))
    assert result.output == ITEMS
    assert json.loads(result.messages[0].text) == GOOD
    assert "2 and 2" in repr(result.messages)


def test_a_bad_item_in_the_input_is_refused_before_any_request():
    with using(model=ScriptedModel([])), pytest.raises(InputError, match="the input is invalid. 1.qty: "):
        Packer().run(iter(BAD))


def test_an_input_is_not_used_up_and_keeps_its_serializers():
    class Prices(BaseModel):
        cents: Iterable[Annotated[int, PlainSerializer(lambda cents: f"${cents / 100}")]]

    @model("openai:gpt-4o-mini")
    class Reader(Agent[Prices, str]):
        pass

    prices = Prices(cents=iter([150]))
    with using(model=ScriptedModel(["a", "b"])):
        assert [Reader().run_detailed(prices).messages[0].text for _ in "ab"] == ['{"cents":["$1.5"]}'] * 2


def test_a_checkpoint_stores_it(tmp_path):
    @model("openai:gpt-4o-mini")
    class Reader(Agent[str, Basket]):
        pass

    with using(model=ScriptedModel([json.dumps({"items": GOOD})])):
        for reused in (False, True):
            (row,) = run_batch(Reader(), ["text"], checkpoint=tmp_path / "job.db")
            assert (row.output.items, row.reused) == (ITEMS, reused)
