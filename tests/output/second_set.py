"""A second set of damaged replies, over varied schemas. Model-written and model-labelled."""

import datetime as dt
import enum
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal

from pydantic import BaseModel, Field
from typing_extensions import TypedDict


class Level(enum.Enum):
    LOW = "low"
    VERY_HIGH = "very high"


class Ticket(BaseModel):
    subject: str
    level: Level
    labels: list[str] = []


class Line(BaseModel):
    sku: str
    qty: int


class Order(BaseModel):
    lines: list[Line]
    total: Decimal
    note: str | None = None


class Options(BaseModel):
    title: str = "untitled"
    type: str = "plain"
    limit: int = 10


class Node(BaseModel):
    name: str
    children: list["Node"] = []


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int


class Dog(BaseModel):
    kind: Literal["dog"]
    tricks: list[str]


class Home(BaseModel):
    pet: Cat | Dog = Field(discriminator="kind")


class Envelope(BaseModel):
    data: dict[str, Any]


class Flight(BaseModel):
    number: str = Field(alias="flightNumber")
    day: dt.date


@dataclass
class Place:
    city: str
    at: tuple[float, float]
    zones: set[int] = field(default_factory=set)


class Patch(TypedDict):
    path: str
    code: str
    safe: bool


T = '{"subject": "VPN", "level": "low"}'
OTHER = '{"subject": "Mail", "level": "low"}'
VPN = Ticket(subject="VPN", level=Level.LOW)
L = '{"sku": "A", "qty": 2}'
A2 = Line(sku="A", qty=2)
ORDER = Order(lines=[A2], total=Decimal("9.90"))


def ticket(subject="VPN", level=Level.LOW, labels=()):
    return Ticket(subject=subject, level=level, labels=list(labels))


def patch(code, safe=True):
    return {"path": "a.py", "code": code, "safe": safe}


RECOVERABLE = {
    "tilde fence": (Ticket, f"~~~json\n{T}\n~~~", VPN),
    "fence with CRLF and BOM": (Ticket, f"\ufeff```JSON\r\n{T}\r\n```\r\n", VPN),
    "fence never closed": (Ticket, f"```json\n{T}", VPN),
    "fenced number": (int, "```\n42\n```", 42),
    "fenced list on one line": (list[int], "```json [1, 2, 3] ```", [1, 2, 3]),
    "inline code": (Ticket, f"The ticket is `{T}`.", VPN),
    "fence in a string": (
        Patch,
        '```json\n{"path": "a.py", "code": "```py\\nx = {1: 2,}\\n```", "safe": true}\n```',
        patch("```py\nx = {1: 2,}\n```"),
    ),
    "shell fence first": (Ticket, f"Run:\n```sh\necho ${{HOME}} [ok]\n```\nThen file:\n```json\n{T}\n```", VPN),
    "answer tags": (Ticket, f"<answer>\n{T}\n</answer>", VPN),
    "markdown link and checklist": (Ticket, f"- [x] read [the guide](http://a.example/b)\n- [ ] wait\n{T}", VPN),
    "placeholder in prose": (Ticket, f"I filled in {{subject}} and {{level}}: {T}", VPN),
    "apostrophes in prose": (Ticket, f"Here's what's [in the user's mail]: {T} That's all.", VPN),
    "half-open interval": (Ticket, f"The score lies in [0, 1), so: {T}", VPN),
    "smiley after": (Ticket, f"{T}\nSorry about the outage :-[", VPN),
    "citation beside a list of objects": (list[Line], f"As in [2], the lines are [{L}].", [A2]),
    "citation beside a fenced list": (list[int], "From table [3]:\n```json\n[10, 20]\n```", [10, 20]),
    "empty list in prose": (Ticket, f"{T}\nI left labels as [] since none apply.", VPN),
    "empty object in prose": (Ticket, f"An empty {{}} would be useless, so: {T}", VPN),
    "LaTeX in prose": (Line, f"We get \\frac{{4}}{{2}} = \\boxed{{2}}.\n{L}", A2),
    "Chinese prose": (Ticket, f"结果如下【工单】：{T}。", VPN),
    "two drafts": (Ticket, f"<think>{OTHER} no. {OTHER}?</think>\n```json\n{T}\n```", VPN),
    "cut draft, no opening tag": (Ticket, f'Try {{"subject": "Mail", "level": hmm\n</think>\n\n{T}', VPN),
    "draft with an open string": (Ticket, f'so {{"subject": "Ma... no wait.\n</think>\n{T}', VPN),
    "draft with an open string, both tags": (Ticket, f'<think>{{"subject": "Ma</think>{T}', VPN),
    "thinking tag": (list[int], "<thinking>[1, 2]? No.</thinking>[3]", [3]),
    "two think blocks": (Ticket, f"<think>a</think>\n<think>{OTHER}</think>\n{T}", VPN),
    "think before a boolean": (bool, "<think>true? no</think>\nFalse", False),
    "closing tag in a string": (
        Ticket,
        '{"subject": "strip </think> tags", "level": "low",}',
        ticket("strip </think> tags"),
    ),
    "nested trailing commas": (Order, '{"lines": [{"sku": "A", "qty": 2,},\n], "total": 9.90,\n}', ORDER),
    "comments with quotes and brackets": (Line, '{\n"sku": "A", // it\'s "A" }\n/* [sic] */ "qty": 2\n}', A2),
    "hash comment": (Line, "{\n  'sku': 'A',  # from the label\n  'qty': 2\n}", A2),
    "comment with 'more'": (Line, '{"sku": "A", // more likely than B\n"qty": 2}', A2),
    "URL in a string": (
        Ticket,
        "{subject: 'see http://a.example/#x /* y */', level: 'low'}",
        ticket("see http://a.example/#x /* y */"),
    ),
    "bare keys, not ASCII": (dict[str, int], "{größe: 1, 数量: 2, $id: 3}", {"größe": 1, "数量": 2, "$id": 3}),
    "bare integer keys": (dict[int, str], "{1: 'a', -2: 'b'}", {1: "a", -2: "b"}),
    "repr with mixed quotes": (
        Ticket,
        "{'subject': \"it's down\", 'level': 'low', 'labels': ['a\\'b\"']}",
        ticket("it's down", labels=["a'b\""]),
    ),
    "repr with a hex escape": (Ticket, "{'subject': 'a\\xa0b', 'level': 'low'}", ticket("a\xa0b")),
    "Python words in and out of strings": (
        Patch,
        "{'path': 'a.py', 'code': 'x = None or True', 'safe': False}",
        patch("x = None or True", False),
    ),
    "Python tuple": (Place, "{'city': 'Oslo', 'at': (59.9, 10.7)}", Place("Oslo", (59.9, 10.7))),
    "Python None": (Order, "{'lines': [{'sku': 'A', 'qty': 2}], 'total': '9.90', 'note': None}", ORDER),
    "raw newlines and tabs": (
        Patch,
        '{"path": "a.py", "code": "if x:\r\n\t# ...\n\ty()", "safe": true}',
        patch("if x:\r\n\t# ...\n\ty()"),
    ),
    "surrogate pair": (Ticket, "{subject: '\\ud83d\\ude00', level: 'low'}", ticket("\U0001f600")),
    "ellipsis as text": (
        Ticket,
        '{"subject": "wait...", "level": "low", "labels": ["and so on..."],}',
        ticket("wait...", labels=["and so on..."]),
    ),
    "items as strings": (Order, '{"lines": ["{\\"sku\\": \\"A\\", \\"qty\\": 2}"], "total": 9.90}', ORDER),
    "Python list in a string": (
        Ticket,
        '{"subject": "[1]", "level": "low", "labels": "[\'a\', \'b\']"}',
        ticket("[1]", labels="ab"),
    ),
    "union member in a string": (
        Home,
        '{"pet": "{\\"kind\\": \\"cat\\", \\"lives\\": 9}"}',
        Home(pet=Cat(kind="cat", lives=9)),
    ),
    "recursive field in a string": (
        Node,
        '{"name": "a", "children": [{"name": "b", "children": "[]"}]}',
        Node(name="a", children=[Node(name="b")]),
    ),
    "whole value in a fenced string": (Line, '```json\n"{\\"sku\\": \\"A\\", \\"qty\\": 2}"\n```', A2),
    "mapping in a string": (Envelope, '{"data": "{\\"a\\": \\"[1]\\"}"}', Envelope(data={"a": "[1]"})),
    "class name as wrapper": (Ticket, f'{{"Ticket": {T}}}', VPN),
    "wrapper on a list": (list[Line], f'{{"items": [{L}]}}', [A2]),
    "wrapper on all defaults": (Options, '{"options": {"limit": 3}}', Options(limit=3)),
    "wrapper named properties": (Line, f'{{"properties": {L}}}', A2),
    "wrapper holding a string": (Line, '{"arguments": "{\\"sku\\": \\"A\\", \\"qty\\": 2}"}', A2),
    "wrapper on a mapping": (dict[str, int], '{"counts": {"a": 1}}', {"a": 1}),
    "wrapper with aliases": (
        Flight,
        '{"flight": {"flightNumber": "007", "day": "2025-03-01"}}',
        Flight(flightNumber="007", day=dt.date(2025, 3, 1)),
    ),
    "enum in title case": (Ticket, '{"subject": "LOW", "level": "Very High"}', ticket("LOW", Level.VERY_HIGH)),
    "discriminator in capitals": (
        Home,
        '{"pet": {"kind": "DOG", "tricks": ["SIT"]}}',
        Home(pet=Dog(kind="dog", tricks=["SIT"])),
    ),
    "enum keys in capitals": (dict[Level, int], '{"LOW": 1}', {Level.LOW: 1}),
    "bare literal in capitals": (Literal["yes", "no"], "YES", "yes"),
    "list of literals": (list[Literal["red", "blue"]], "['Red', 'BLUE']", ["red", "blue"]),
    "twice, keys reordered": (Line, f'{L}\nFormatted:\n```json\n{{\n  "qty": 2,\n  "sku": "A"\n}}\n```', A2),
    "twice, once wrapped": (list[int], '[1, 2]\n{"value": [1, 2]}', [1, 2]),
    "long decimal": (
        Order,
        '{"lines": [], "total": 12345678901234567890.123456789}',
        Order(lines=[], total=Decimal("12345678901234567890.123456789")),
    ),
    "long decimals in a fence": (
        list[Decimal],
        "```\n[0.10000000000000000001, 1.50,]\n```",
        [Decimal("0.10000000000000000001"), Decimal("1.50")],
    ),
    "everything at once": (
        Order,
        "<think>{total: 1}</think>Sure [1]:\n```js\n"
        '{order: {lines: \'[{"sku": "A", "qty": 2}]\', total: 9.90, /* net */},}\n```',
        ORDER,
    ),
}

REFUSED = {
    "cut after a whole item": (list[Line], f"[{L}, {L}"),
    "cut after a comma, fence closed": (list[int], "```json\n[1, 2,\n```"),
    "cut in a number": (Line, '{"sku": "A", "qty": 2'),
    "cut tree with a whole child": (Node, '{"name": "a", "children": [{"name": "b"}'),
    "cut wrapper": (Line, f'{{"result": {L}'),
    "cut inside an encoded list": (Ticket, '{"subject": "a", "level": "low", "labels": "[\\"a\\", \\"b"}'),
    "whole, then a cut correction": (Ticket, f'{T}\nCorrection: {{"subject": "Ma'),
    "cut inside reasoning": (Ticket, f"<think>perhaps {T} but"),
    "only a draft": (Ticket, f"<think>{T}</think>I cannot tell."),
    "cut matrix": (list[int], "[[1, 2], [3"),
    "broken parent with a whole child": (Node, '{"name": "a" "children": [{"name": "b"}]}'),
    "closed too early": (Ticket, '{"subject": "VPN", "level": "low"}, "labels": ["a"]}'),
    "unescaped quotes": (Ticket, '{"subject": "the "VPN" is down", "level": "low"}'),
    "ellipsis character": (list[int], "[1, 2, …, 9]"),
    "elided in a comment": (list[Line], f"[{L},\n// remaining lines omitted for brevity\n]"),
    "elided in a block comment": (list[Line], f"[{L} /* and so on */]"),
    "elided in a hash comment": (list[int], "[1, 2,  # etc.\n]"),
    "elided, same for the others": (list[Line], f"[{L},\n// repeat for each other product\n]"),
    "elided fields": (Options, '{"limit": 3, ...}'),
    "either of two": (Ticket, f"Either {T} or {OTHER}."),
    "two fences": (list[int], "```\n[1]\n```\nor\n```\n[2]\n```"),
    "fenced, then corrected in prose": (Ticket, f"```json\n{T}\n```\nActually it is {OTHER}"),
    "JSON lines for one object": (Ticket, f"{T}\n{OTHER}"),
    "a list of two for one object": (Ticket, f"[{T}, {OTHER}]"),
    "two wrappers": (Ticket, f'{{"first": {T}, "second": {OTHER}}}'),
    "a key twice": (Line, '{"sku": "A", "qty": 2, "qty": 3}'),
    "integer keys that collide": (dict[int, str], '{"1": "a", "01": "b"}'),
    "enum keys that collide": (dict[Level, int], '{"low": 1, "LOW": 2}'),
    "two booleans": (bool, "true\nfalse"),
    "echoed schema": (Options, '{"title": "Options", "type": "object", "properties": {"limit": {"type": "integer"}}}'),
    "echoed schema with no properties": (Options, '{"title": "Options", "type": "object"}'),
    "echoed schema of a mapping": (dict[str, Any], '{"type": "object", "additionalProperties": true}'),
    "echoed field schemas": (Line, '{"sku": {"type": "string"}, "qty": {"type": "integer"}}'),
    "an example in a refusal": (Ticket, f"I can't find a ticket in this text. A valid one would look like {T}."),
    "an error object": (Options, '{"error": "no settings found"}'),
    "an error wrapper": (list[str], '{"error": ["no input given"]}'),
    "a citation only": (list[int], "I could not find any numbers, see [1]."),
    "a bad nested item": (Order, f'{{"lines": [{L}, {{"sku": "B", "qty": "a few"}}], "total": 1}}'),
    "a null item": (list[Line], f"```json\n[{L}, null]\n```"),
    "a hole in a list": (list[int], "[1,, 3]"),
    "a fraction for an integer": (Line, "{sku: 'A', qty: 2.5}"),
    "a thousands separator": (Order, '{"lines": [], "total": 1,234.50}'),
    "thousands separators in a list": (list[int], "[1,000, 2,050]"),
    "a sum": (Line, '{"sku": "A", "qty": 2 + 3}'),
    "an unknown enum": (Ticket, '{"subject": "a", "level": "high"}'),
    "an enum with two cases": (Literal["mb", "MB"], '"Mb"'),
}
