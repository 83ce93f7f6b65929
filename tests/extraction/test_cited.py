import enum
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, Generic, Literal, NamedTuple, TypedDict, TypeVar

import pytest
from pydantic import BaseModel, Field, RootModel, TypeAdapter, WithJsonSchema

from axar import Agent, Cited, Conversation, Document, Span, extractor, model, output, tool
from axar.errors import ApprovalRequired, DefinitionError, OutputError
from axar.testing import ScriptedModel, call

T = TypeVar("T")


class Line(BaseModel):
    name: Cited[str]
    qty: Cited[int]
    price: Cited[Decimal]


class Receipt(BaseModel):
    company: Cited[str]
    day: Cited[date] | None = None
    lines: list[Line] = []
    total: Cited[Decimal]
    kind: Literal["food", "other"] = "other"


def marked(declared, reply, text):
    """Each source as its line with the span in brackets."""
    sources = extractor(declared, ScriptedModel([reply])).run_detailed(text).sources
    assert all(text[span.start : span.end] == span.text for span in sources.values())
    return {
        path: text[: span.start].rpartition("\n")[2] + f"[{span.text}]" + text[span.end :].partition("\n")[0]
        for path, span in sources.items()
    }


def test_each_value_is_placed_near_its_name_or_its_siblings():
    text = "Café Ünï, 2 High St\n9 July 2024\nTea 2 2.00\nBun 2 9.00\nTea 2 2.00\nSubtotal 9.00\nTotal: 9.00\nCash 9.00"
    lines = [{"name": name, "qty": 2, "price": price} for name, price in (("tea", 2), ("bun", 9), ("tea", 2))]
    reply = {"company": "CAFÉ ÜNÏ", "day": "2024-07-09", "lines": lines, "total": 9, "kind": "food"}
    result = extractor(Receipt, ScriptedModel([reply])).run_detailed(text)
    assert (
        result.sources["lines.0.name"].start
        < result.sources["lines.2.name"].start
        < result.sources["lines.2.qty"].start
    )
    assert marked(Receipt, reply, text) == {
        "company": "[Café Ünï], 2 High St",
        "day": "[9 July 2024]",
        **{
            f"lines.{n}.name": f"[{x}] 2 {p}"
            for n, (x, p) in enumerate([("Tea", "2.00"), ("Bun", "9.00"), ("Tea", "2.00")])
        },
        "lines.0.qty": "Tea [2] 2.00",
        "lines.1.qty": "Bun [2] 9.00",
        "lines.2.qty": "Tea [2] 2.00",
        "lines.0.price": "Tea 2 [2.00]",
        "lines.1.price": "Bun 2 [9.00]",
        "lines.2.price": "Tea 2 [2.00]",
        "total": "Total: [9.00]",
    }


def test_items_out_of_order_and_repeated_get_places_of_their_own():
    assert marked(list[Cited[str]], '["c", "a", "c", "a", "a"]', "a 1\na 2\nc 3\nc 4") == {
        "0": "[c] 3",
        "1": "[a] 1",
        "2": "[c] 4",
        "3": "[a] 2",
        "4": "[a] 2",
    }


def test_a_value_in_a_heading_does_not_pull_the_items_to_it():
    class Fee(BaseModel):
        currency: Cited[str]
        amount: Cited[int]

    found = marked(list[Fee], [{"currency": "EUR", "amount": 5}] * 2, "In EUR\nfirst 5\nsecond 5")
    assert [found["0.amount"], found["1.amount"]] == ["first [5]", "second [5]"]


def test_a_parents_name_tells_equal_values_apart():
    class Address(BaseModel):
        city: Cited[str]

    class Order(BaseModel):
        shipping: Address
        billing: Address
        due_date: Cited[date]

    reply = {"shipping": {"city": "Oslo"}, "billing": {"city": "Oslo"}, "due_date": "2024-07-09"}
    assert marked(Order, reply, "Billing: Oslo\nShipping: Oslo\nDate: 2024-07-09\nDue: 2024-07-09") == {
        "shipping.city": "Shipping: [Oslo]",
        "billing.city": "Billing: [Oslo]",
        "due_date": "Due: [2024-07-09]",
    }


class Colour(enum.Enum):
    RED = "red"


@dataclass
class Plain:
    a: Cited[str]
    b: str


class Keyed(TypedDict):
    a: Cited[str]


class Pair(NamedTuple):
    a: str
    b: Cited[int]


class Box(BaseModel, Generic[T]):
    held: T = Field(alias="Held")


class Tree(BaseModel):
    a: Cited[str]
    kids: list["Tree"] = []


class Cat(BaseModel):
    tag: Literal["cat"]
    a: Cited[str]


class Dog(BaseModel):
    tag: Literal["dog"]
    a: str


class Colours(BaseModel):
    a: Cited[Colour]
    b: Colour
    c: Cited[int] = 1


@pytest.mark.parametrize(
    ("declared", "reply", "sources"),
    [
        (Cited[int], "7", {"value": "7"}),
        (Plain, {"a": "red", "b": "blue"}, {"a": "red"}),
        (Cited[Plain], {"a": "red", "b": "fox"}, {"a": "red", "b": "fox"}),
        (Keyed, {"a": "red"}, {"a": "red"}),
        (Pair, '["blue", 7]', {"1": "7"}),
        (Box[Cited[str]], {"Held": "red"}, {"held": "red"}),
        (Box[Cited[list[str]]], {"Held": ["red", "fox"]}, {"held.0": "red", "held.1": "fox"}),
        (Box[Cited[str | None]], {"Held": None}, {}),
        (Box[Cited[str] | Literal["unknown"]], {"Held": "unknown"}, {}),
        (Box[Cited[int] | str], {"Held": "many"}, {}),
        (Box[Cited[date] | Cited[float]], {"Held": 7.0}, {"held": "7"}),
        (Box[Annotated[Cited[int], Field(gt=0)]], {"Held": 7}, {"held": "7"}),
        (dict[str, set[Cited[int]]], {"k": [7]}, {"k.0": "7"}),
        (RootModel[list[list[Cited[str]]]], '[["red"], ["fox"]]', {"0.0": "red", "1.0": "fox"}),
        (Tree, {"a": "red", "kids": [{"a": "fox"}]}, {"a": "red", "kids.0.a": "fox"}),
        (list[Cat | Dog], [{"tag": "dog", "a": "blue"}, {"tag": "cat", "a": "red"}], {"1.a": "red"}),
        (Colours, {"a": "red", "b": "red"}, {"a": "red"}),
    ],
)
def test_cited_works_at_any_depth_in_any_type(declared, reply, sources):
    result = extractor(declared, ScriptedModel([reply])).run_detailed("the red fox is 7")
    assert {path: span.text for path, span in result.sources.items()} == sources


def test_the_mark_costs_no_tokens():
    assert TypeAdapter(list[Cited[Decimal]]).json_schema() == TypeAdapter(list[Decimal]).json_schema()


def test_a_value_that_is_not_there_is_asked_again_by_name():
    script = ScriptedModel([{"company": "Acme", "total": 9999}, {"company": "Acme", "total": 1999}])

    @model(script)
    class Reader(Agent[Document, Receipt]):
        pass

    result = Reader().run_detailed(Document("Acme\n\nTotal 1999.00", page_starts=(0, 6)))
    assert result.sources == {"company": Span(0, 4, "Acme", 1), "total": Span(12, 19, "1999.00", 2)}
    feedback = script.requests[1].messages[-1].text
    assert "total: not found" in feedback and "company" not in feedback


def test_in_the_end_it_is_an_error():
    with pytest.raises(OutputError, match="total: not found") as caught:
        extractor(Receipt, ScriptedModel([{"company": "Acme", "total": 999}] * 3)).run("Acme 1999.00")
    assert "999" in caught.value.raw


@pytest.mark.parametrize("second", [{"company": "Acme", "total": 999}, "no idea"])
def test_or_by_option_kept_and_flagged(second):
    script = ScriptedModel([{"company": "Acme", "total": 999}, second])

    @model(script)
    @output(uncited="flag", reasks=1)
    class Reader(Agent[str, Receipt]):
        pass

    result = Reader().run_detailed("Acme 1999.00")
    script.assert_done()
    assert (result.output.total, result.sources["total"], result.sources["company"].text) == (999, None, "Acme")
    assert result.warnings == ["Kept, but not found in the source: total"]


def test_flagging_does_not_excuse_an_invalid_answer():
    with pytest.raises(OutputError):
        extractor(Receipt, ScriptedModel(["no idea"]), uncited="flag", reasks=0).run("Acme")


def test_what_cannot_be_cited_is_refused():
    with pytest.raises(DefinitionError, match=r"Cited\[bool\]"):
        extractor(Box[Cited[bool]])

    @model(ScriptedModel())
    class Reader(Agent[list[int], Receipt]):
        pass

    with pytest.raises(DefinitionError, match="Reader: Cited needs a text"):
        Reader().run([1])


def test_a_resumed_run_still_has_its_source():
    @model(ScriptedModel([call("book"), {"company": "Acme", "total": 6}, {"company": "Acme", "total": 5}]))
    class Booker(Agent[str, Receipt]):
        @tool(approval=True)
        def book(self) -> int:
            return 6

    chat = Conversation(Booker())
    with pytest.raises(ApprovalRequired):
        chat.run("Acme, total 5")
    assert chat.resume(approve=[chat.pending[0].id]).total == 5


def test_a_schema_of_the_users_own_hides_no_mark():
    class Bill(BaseModel):
        total: Annotated[Cited[Decimal], WithJsonSchema({"type": "number"})]
        tips: Annotated[list[Cited[int]], WithJsonSchema({"type": "array", "items": {"type": "integer"}})]

    reader = extractor(Bill, ScriptedModel(['{"total": 9, "tips": [2]}']), uncited="flag", reasks=0)
    assert reader.run_detailed("8 and 2").sources == {"total": None, "tips.0": Span(6, 7, "2", None)}
