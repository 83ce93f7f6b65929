"""Model-written damaged replies: those with one meaning, and those that must be refused."""

from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field


class Out(BaseModel):
    title: str
    n: int
    tags: list[str] = []


class Item(BaseModel):
    qty: int


class Loose(BaseModel):
    title: str = ""
    description: str = ""
    due_date: str | None = None


class Colour(Enum):
    RED = "red"
    DARK_BLUE = "Dark Blue"


class Order(BaseModel):
    colour: Colour = Colour.RED
    paid: bool = False
    note: str | list[str] | None = None
    items: list[Item] = []
    counts: dict[str, int] = {}
    total: Decimal = Decimal(0)
    weight: float = 0
    at: datetime | None = None


class Node(BaseModel):
    name: str
    child: "Node | None" = None


class Strict(BaseModel):
    model_config = ConfigDict(strict=True)
    at: datetime
    pair: tuple[int, Decimal]
    full_name: str = Field("", alias="fullName")


class Cat(BaseModel):
    kind: Literal["cat"]
    toys: list[str]


class Dog(BaseModel):
    kind: Literal["dog"]
    toys: str


class Person(BaseModel, extra="forbid"):
    name: str
    age: int


class Invoice(BaseModel, extra="forbid"):
    invoice_number: str
    total: float
    date: date


class Review(BaseModel, extra="forbid"):
    sentiment: Literal["positive", "negative", "neutral"]


SMALL_MODEL_TYPES = {"Person": Person, "Invoice": Invoice, "Review": Review}

GOOD = '{"title": "t", "n": 1}'
OTHER = '{"title": "DRAFT", "n": 0}'
T, TAGGED = Out(title="t", n=1), Out(title="t", n=1, tags=["a", "b"])
NASTY = "```json <think>a</think> // b /* c */ ,] ,} 'd' True None {e: [1, ...]}"
SCHEMA = '{"title": "Loose", "description": "d", "type": "object", "properties": {"title": {"type": "string"}}}'
Mood = Literal["positive", "negative"]

RECOVERABLE: list[tuple[Any, str, Any]] = [
    (Out, f"```json\n{GOOD}\n```", T),
    (Out, f"```\r\n{GOOD}\r\n```\r\n", T),
    (Out, f"```json {GOOD}```", T),
    (Out, f"```json\n{GOOD}", T),
    (Out, f"\ufeff{GOOD}", T),
    (Out, f"<answer>{GOOD}</answer>", T),
    (Out, f"Sure, here's the result: {GOOD}. That's all!", T),
    (Out, f"Per [1] and {{the spec}}, see [this](x): {GOOD} (done [ok]) {{}}", T),
    (Out, f"An open {{ brace and a [ bracket, in [0, 1): {GOOD} :-[", T),
    (Out, f'Use "{{" to start. {GOOD}', T),
    (Out, f'With {{"strict": true}} and {{like: this}} and [1, 2] I get {GOOD}', T),
    (Out, f"[Answer: {GOOD}]", T),
    (Out, f"[don't worry] {{it's fine}} {GOOD}", T),
    (Out, f"{GOOD}, as you asked.", T),
    (Out, f"<think>maybe {OTHER}</think>{GOOD}", T),
    (Out, f'<thinking>{{"title": "DR</thinking>\n```json\n{GOOD}\n```', T),
    (Out, f"maybe {OTHER}, no.</think>\n{GOOD}", T),
    (Out, f'Try {{"title": "DR... no</think>{GOOD}', T),
    (Out, f'Try {{"title": ..., "n": [1, so\n</think>{GOOD}', T),
    (list[int], 'Try ["a, no.\n</think>\n[1, 2]', [1, 2]),
    (Out, 'Try {"title": "DR, no.</think>\n{title: \'t\', n: 1}', T),
    (list[int], "The answer is [5].", [5]),
    (Out, f"I couldn't find any tags, so: {GOOD}", T),
    (Out, f"Here is an example in JSON: {GOOD}", T),
    (dict[Literal["a", "b"], Colour], '{"A": "RED", "b": "red"}', {"a": Colour.RED, "b": Colour.RED}),
    (dict[int, int], '{"1": 1, "02": 2,}', {1: 1, 2: 2}),
    (Out, f"{GOOD}<think>or {OTHER}</think>", T),
    (Out, '{"title": "t", "n": 1, "tags": ["a", "b",],}', TAGGED),
    (Out, '{\n"title": "t", // it\'s the "name"\n/* count } */ "n": 1 # one\n}', T),
    (Out, '{ # the answer\ntitle: "t", n: 1}', T),
    (Out, f"[THINK]{OTHER}[/THINK]{GOOD}", T),
    (Out, '{"title": "t", // the rest is fine\n"n": 1, // no more tags\n}', T),
    (Out, f'{{"title": {GOOD}}}', T),
    (list[int], "Per [1], x[0] and the rest are: [2, 3]", [2, 3]),
    (list[Item], 'See [...] then [{"qty": 1}]', [Item(qty=1)]),
    (Out, f"For issue [#12]: {GOOD}", T),
    (Out, '{like: this}: {"title": "</think>", "n": 1}', Out(title="</think>", n=1)),
    (Out, "{'title': 'it\\'s \"x\" \\xe9', 'n': 1}", Out(title='it\'s "x" é', n=1)),
    (Out, "{'title': 't', 'n': 1, 'tags': ('a', 'b')}", TAGGED),
    (Order, "{'paid': True, 'note': None}", Order(paid=True)),
    (Out, '{"title": "a\nb\tc", "n": 1}', Out(title="a\nb\tc", n=1)),
    (Out, f'{{"title": "{NASTY}", "n": 1,}}', Out(title=NASTY, n=1)),
    (Out, f'```json\n{{"title": "{NASTY}", "n": 1}}\n```', Out(title=NASTY, n=1)),
    (Out, '{"title":"t","n":1,"tags":"[\\"a\\", \\"b\\"]"}', TAGGED),
    (Out, '{"title":"[1]","n":1,"tags":"[\'a\']"}', Out(title="[1]", n=1, tags=["a"])),
    (Out, '"{\\"title\\": \\"t\\", \\"n\\": 1}"', T),
    (Out, '```\n"{\\"title\\": \\"t\\", \\"n\\": 1}"\n```', T),
    (Order, '{"items": ["{\\"qty\\": 2}"], "note": "[\\"a\\"]"}', Order(items=[Item(qty=2)], note='["a"]')),
    (Order, '{"counts": "{\\"a\\": 1}"}', Order(counts={"a": 1})),
    (Out, f'{{"result": {GOOD}}}', T),
    (Out, f'{{"properties": {GOOD}}}', T),
    (Out, '{"arguments": "{\\"title\\": \\"t\\", \\"n\\": 1}"}', T),
    (Loose, '{"result": {"title": "t"}}', Loose(title="t")),
    (list[Item], '{"items": [{"qty": 1}]}', [Item(qty=1)]),
    (list[int], '{"value": "[1, 2]"}', [1, 2]),
    (dict[str, int], '{"result": {"a": 1}}', {"a": 1}),
    (Order, '{"colour": "DARK BLUE"}', Order(colour=Colour.DARK_BLUE)),
    (Cat | Dog, '{"kind": "Cat", "toys": "[\\"ball\\"]"}', Cat(kind="cat", toys=["ball"])),
    (Cat | Dog, '{"kind": "DOG", "toys": "[\\"ball\\"]"}', Dog(kind="dog", toys='["ball"]')),
    (Mood, "Positive", "positive"),
    (Mood, '{"value": "NEGATIVE"}', "negative"),
    (int, "<think>41?</think>\n```\n42\n```", 42),
    (bool, "True", True),
    (Out, f"{GOOD}\n{GOOD}", T),
    (Out, f"{GOOD} That is:\n```json\n{{n: 1, title: 't', tags: []}}\n```", T),
    (Out, f"{SCHEMA}\nSo: {GOOD}", T),
    (list[int], "As in [1], the values are:\n```json\n[2, 3]\n```", [2, 3]),
    (list[int], "The values: []", []),
    (list[Item], 'See [1, 2] and [note]: [{"qty": 1}]', [Item(qty=1)]),
    (Order, 'Total: {"total": 0.12345678901234567890123,}', Order(total=Decimal("0.12345678901234567890123"))),
    (
        Strict,
        "{at: '2024-01-02T03:04:05', pair: [1, 2.50], fullName: 'x'}",
        Strict(at=datetime(2024, 1, 2, 3, 4, 5), pair=(1, Decimal("2.50")), fullName="x"),
    ),
]

REFUSED: list[tuple[Any, str, str]] = [
    (Out, "", "no JSON value"),
    (Out, "I cannot find it.", "no JSON value"),
    (Out, '{"title":"t","n":1,"tags":["a","b', "cut off"),
    (Out, '{"title":"t","n":1', "cut off"),
    (Out, '```json\n{"title":"t","n":1\n```', "invalid"),
    (Out, f'{GOOD} and {{"title": "u', "cut off"),
    (Out, f'{{"result": {GOOD}', "cut off"),
    (Out, f"[{GOOD}, ", "cut off"),
    (Node, '{"name": "a", "child": {"name": "b"}', "cut off"),
    (Node, '{"name": oops, "child": {"name": "b"}}', "invalid"),
    (Node, '"a", "child": {"name": "b"}}', "goes on"),
    (Out, f'{GOOD}, "tags": ["a"]}}', "goes on"),
    (Out, f"[oops, {GOOD}]", "goes on"),
    (Out, '{"title": "use </think> {title: \'x\', n: 1}', "cut off"),
    (Out, f'{{"log": "a\n</think>\n", "all": [\n{GOOD}', "cut off"),
    (Out, f"<think>maybe {GOOD}", "never ends"),
    (Out, f"{GOOD}</think>", "no JSON value"),
    (Out, '{"title":"t","n":1,"tags":["a", ...]}', "left out"),
    (Out, '{"title":"t","n":1, …}', "left out"),
    (Out, '{"title":"t","n":1,"tags":["a", // ... more\n]}', "left out"),
    (list[int], "[1, 2 /* 40 more */]", "left out"),
    (list[int], "[1, 2...]", "left out"),
    (list[int], "[1, 2], ...", "goes on"),
    (Out, f"{GOOD} or {OTHER}", "more than one"),
    (Out, f'{GOOD} Correction: {{"title": "t", "n": "many"}}', "more than one"),
    (Out, f'{GOOD} Correction: {{"title": "t", "n": two}}', "more than one"),
    (Out, f"[{GOOD}, {OTHER}]", "object"),
    (list[int], "It is [5], or maybe [5, 6].", "more than one"),
    (list[int], "[1, 2]\n[3, 'x']", "more than one"),
    (list[Item], '[{"qty": 1}] and {"qty": 2}', "more than one"),
    (dict[str, int], '{"a": 1} {"b": "x"}', "more than one"),
    (list[int], "I found none, see [1] for why.", "no JSON value"),
    (Loose, "I cannot fill in {} for you.", "no JSON value"),
    (Out, '{"title": "t", "n": 1, "n": 2}', "twice"),
    (dict[float, int], '{"1.0": 1, "1": 2}', "Two keys"),
    (list[dict[bool, int]], '[{"true": 1, "yes": 2}]', "0: Two keys"),
    (dict[int, int], '{"1": 1, "one": 2}', "one.*integer"),
    (Loose, '{"title": "Loose", "description": "d", "type": "object"}', "schema"),
    (Out, f"Sorry, there is no title here. For example:\n```json\n{GOOD}\n```", "only an example"),
    (list[int], "[1, 2, 3] // truncated", "goes on"),
    (list[int], "```\n[1, 2, 3]\n```\n(remaining items omitted)", "goes on"),
    (Order, '{"paid": true, "paid": 1}', "twice"),
    (Loose, SCHEMA, "schema"),
    (dict[str, Any], '{"type": "object", "additionalProperties": true}', "schema"),
    (list[Item], '[{"qty":1},{"qty":"some"}]', "1.qty"),
    (list[Item], '[{"qty":1}, oops, {"qty":2}]', "invalid"),
    (list[int], "[1,,2]", "invalid"),
    (list[int], "[1,000]", "invalid"),
    (list[int], "[0, (1)]", "invalid"),
    (list[int], '{"a": [1], "b": [2]}', "array"),
    (Out, '{"title":"t","n":"many"}', "n: "),
    (Out, '{"result": {"title":"t","n":"many"}}', "n: "),
    (Out, '{"title":"t","n":true}', "n: "),
    (Out, '{"title":"t","n":1.00000000000000000001}', "whole number"),
    (Out, '{"title":"he said "hi" to me","n":1}', "invalid"),
    (Out, '{"title":"C:\\dir\\new","n":1}', "escape"),
    (Out, '{"title":"t","n":1,"tags":"[\\"a\\", \\"b"}', "tags: The JSON is cut off"),
    (Out, '{"title":"t","n":1,"tags":"[\\"a\\"] and b"}', "tags: "),
    (Out, '{"title":"t","n":1,"Tags":["a"]}', "Tags: "),
    (Out, f'{{"a": {{"b": {GOOD}}}}}', "no such field|required"),
    (Out, f'{{"error": {GOOD}}}', "required"),
    (Node, '{"child": {"name": "b"}}', "name: "),
    (Loose, '{"error": "not found"}', "no such field"),
    (Loose, '{"status": "ok", "title": "x", "data": {"due_date": "y"}}', "data: "),
    (Loose, '{"title": "t", "dueDate": "today"}', "dueDate: "),
    (dict[str, int], '{"apples": {"count": 3}}', "apples: "),
    (Order, '{"weight": NaN}', "finite"),
    (Order, '{"weight": "Infinity"}', "finite"),
    (Order, '{"weight": 1e999}', "finite"),
    (Order, '{"at": 2024}', "ISO 8601"),
    (Order, '{"at": "20240315"}', "ISO 8601"),
    (Order, '{"colour": "crimson"}', "colour: "),
    (Literal["a", "A", "ab", "AB"], '"Ab"', "Input should be"),
    (Mood, "It is not positive.", "Input should be"),
    (Node, '{"name" "a", "child": {"name": "b"}', "goes on"),
    (str | None, '{"reason": "I cannot find it."}', "string"),
    (list[int], "[1, 2], 3]", "goes on"),
    (list[str], '["a", "b"] ... and 12 more', "goes on"),
    (list[str], '["a", // 3 items skipped\n"z"]', "left out"),
    (list[str], '{"required": ["value"]}', "array"),
    (Out | None, '{"foo": null}', "required"),
    (Loose, '{"title": {"description": "d"}}', "title: "),
    (Mood, '"positive" "negative"', "no JSON value"),
    (int, "Between 41 and 42", "no JSON value"),
    (str | None, "I cannot find it.", "no JSON value"),
]
