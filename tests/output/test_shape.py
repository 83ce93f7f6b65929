import json
import pickle
import subprocess
import sys
import typing
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    RootModel,
    WithJsonSchema,
    computed_field,
    model_validator,
)

from axar._output.shape import Shape
from axar.errors import DefinitionError, Retry
from tests.output.damaged import Cat, Colour, Dog, Item, Node, Order, Out, T

LONG = "1234567890.12345678901234567890"


@dataclass
class Point:
    x: int
    label: Annotated[str, Field(alias="Label")] = ""


class Row(typing.TypedDict, total=False):
    """A row."""

    key: typing.Required[str]
    size: Annotated[int, Field(ge=0)]


class Table(typing.TypedDict):
    rows: list[Row] | None


class Pair(NamedTuple):
    left: Decimal
    right: str


class Boxed(BaseModel):
    value: int


class Aliased(BaseModel):
    first: Decimal = Field(alias="First")
    second: int = Field(0, validation_alias="in", serialization_alias="out")
    third: int = Field(0, validation_alias=AliasChoices("c", "C"))

    @computed_field
    def double(self) -> int:
        return 2 * self.second

    model_config = ConfigDict(extra="forbid")


VALUES = [
    (Out, T),
    (Point, Point(1, "a")),
    (list[Table], [{"rows": [{"key": "a"}, {"key": "b", "size": 1}]}]),
    (Pair, Pair(Decimal("1.50"), "x")),
    (int, 10**40),
    (float, 0.1),
    (bool, False),
    (None, None),
    (Decimal, Decimal(LONG)),
    (date, date(2024, 3, 15)),
    (Colour, Colour.DARK_BLUE),
    (Literal["a", 1], 1),
    (str | None, '{"value": "é"}'),
    (Out | None, None),
    (list[Cat | Dog], [Dog(kind="dog", toys="[]"), Cat(kind="cat", toys=[])]),
    (Annotated[Cat | Dog, Field(discriminator="kind")], Cat(kind="cat", toys=["a"])),
    (dict[int, set[str]], {1: {"a"}}),
    (RootModel[list[int]], RootModel[list[int]]([1])),
    (Node, Node(name="a", child=Node(name="b"))),
    (Boxed | int, Boxed(value=1)),
    (Boxed | int, 1),
    (Any, {"value": [1.5]}),
    (list[Aliased | Item], [Aliased.model_validate({"First": LONG, "in": 2, "C": 3})]),
    ({"type": "array", "items": {"$ref": "#"}}, [[], [[]]]),
]


@pytest.mark.parametrize(("declared", "value"), VALUES)
def test_any_type_round_trips(declared, value):
    shape = Shape(declared, "Out")
    text = shape.dump(value)
    assert repr(shape.parse(text)) == f"Parsed(value={value!r}, repairs=())"
    assert shape.object_schema["type"] == "object"
    assert "x-axar" not in json.dumps(shape.object_schema)
    if shape.wrapped and not text.startswith('{"value"'):
        assert shape.parse(f'{{"value": {text}}}') == (value, ())
        assert shape.validate(json.loads(text)) == value


def test_text_is_never_touched():
    shape = Shape(str, "Out")
    assert shape.parse(" ```{a: 1}``` ").value == shape.dump(" ```{a: 1}``` ") == " ```{a: 1}``` "


@pytest.mark.parametrize(
    "declared",
    [Decimal, Decimal | None, Decimal | str, int | Decimal, float | Decimal, Annotated[Decimal, WithJsonSchema({})]],
)
def test_a_decimal_keeps_every_digit(declared):
    assert repr(Shape(list[declared], "Out").parse(f"[{LONG}]")) == f"Parsed(value=[Decimal('{LONG}')], repairs=())"


@given(st.decimals(allow_nan=False, allow_infinity=False))
def test_any_decimal_is_exact(number):
    total = Shape(Order, "Out").parse(f'{{"total": {number}}}').value.total
    assert str(total) == str(number) or total == 0 == number


def test_other_numbers_keep_their_type_and_digits():
    value = Shape(tuple[float | str, int, float | Decimal, Any], "Out").parse("[1.10, 9007199254740993.0, 1.50, 2.50]")
    assert repr(value.value) == "(1.1, 9007199254740993, 1.5, 2.5)"


def test_what_a_users_validator_or_alias_accepts_is_left_to_it():
    class Custom(BaseModel):
        day: Annotated[date, BeforeValidator(lambda v: date.fromisoformat(str(v)))] = date.min
        tags: Annotated[list[str], BeforeValidator(lambda v: [v])] = []
        due_date: str = ""
        first: Decimal = Field(Decimal(0), alias="1st")
        model_config = ConfigDict(populate_by_name=True)

        @model_validator(mode="before")
        @classmethod
        def renamed(cls, data):
            return {key.replace("dueDate", "due_date"): value for key, value in data.items()}

    value, repairs = Shape(Custom, "Out").parse(f'{{"day": 20240315, "tags": "[1]", "dueDate": "x", "first": {LONG}}}')
    assert (value.day, value.tags, value.due_date, str(value.first)) == (date(2024, 3, 15), ["[1]"], "x", LONG)
    assert not repairs


def test_a_field_name_in_place_of_its_alias_does_not_become_the_default():
    with pytest.raises(Retry, match="label: "):
        Shape(Point, "Out").parse('{"x": 1, "label": "a"}')


def test_an_open_model_is_not_fooled_by_a_wrapper():
    class Open(BaseModel, extra="allow"):
        title: str = ""

    assert Shape(Open, "Out").parse('{"result": {"title": "t"}}').value == Open(title="t")
    assert Shape(Open, "Out").parse('{"other": 1}').value == Open(other=1)


def test_a_typed_dict_keeps_its_rules():
    with pytest.raises(Retry, match="key: Field required; size: "):
        Shape(Row, "Out").parse('{"size": -1}')
    assert Shape(Row, "Out").schema["description"] == "A row."


def test_the_schema_has_no_automatic_titles_and_no_root_ref():
    assert Shape(Item, "Out").schema == {
        "type": "object",
        "properties": {"qty": {"type": "integer"}},
        "required": ["qty"],
    }
    assert list(Shape(Out, "Out").schema["properties"]) == ["title", "n", "tags"]
    assert list(Shape(Node, "Out").schema["properties"]) == ["name", "child"]
    assert Shape(Cat | Dog, "Out").schema["$defs"]["Cat"]["title"] == "Cat"
    assert Shape(RootModel[list[int]], "Out").name == "RootModel_list_int"


RAW = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "$ref": "#/definitions/a~1b",
    "definitions": {
        "a/b": {
            "properties": {
                "price": {"type": "number", "multipleOf": 0.01},
                "same": {"$ref": "#/definitions/a~1b/properties/price"},
                "at": {"type": "string", "format": "date-time"},
                "code": {"type": ["string", "null"], "pattern": "^(?!x)"},
                "mood": {"enum": ["Up", "Down"]},
                "pair": {"type": "array", "items": [{"type": "string"}, {"type": "array"}]},
            },
            "anyOf": [{"required": ["price"]}, {"required": ["other"]}],
        }
    },
}


@pytest.mark.parametrize(
    "data", [{"price": 19.99, "at": "2024-03-15T10:00:00Z", "code": "[1]"}, {"other": {"price": 1}}, {"price": 1.0}]
)
def test_a_json_schema_returns_valid_data_unchanged(data):
    assert repr(Shape(RAW, "Out").parse(json.dumps(data))) == f"Parsed(value={data!r}, repairs=())"


@pytest.mark.parametrize("field", [{"same": 0.001}, {"at": "soon"}, {"at": "12"}, {"code": "x"}, {"price": "1"}])
def test_a_json_schema_is_enforced(field):
    with pytest.raises(Retry, match=f"^{next(iter(field))}: "):
        Shape(RAW, "Out").validate({"price": 1, **field})


def test_a_json_schema_guides_repairs():
    value = Shape(RAW, "Out").parse("{price: 1, mood: 'UP', pair: ['[]', '[]']}").value
    assert value == {"price": 1, "mood": "Up", "pair": ["[]", []]}


@pytest.mark.parametrize("keyword", ["$ref", "$dynamicRef"])
def test_a_remote_ref_is_never_fetched(server, keyword):
    with pytest.raises(DefinitionError, match="^Out: .*ever fetched"):
        Shape({"properties": {"a": {keyword: f"{server.url}/a.json"}}}, "Out")
    assert not server.requests


@pytest.mark.parametrize(
    "declared", [Callable[[], int], Shape, {"type": "strnig"}, {"$ref": "#/no"}, {"a": int}, "Gone"]
)
def test_what_no_model_can_write_is_a_definition_error(declared):
    with pytest.raises(DefinitionError, match="^Agent.Out: "):
        Shape(declared, "Agent.Out")


@pytest.mark.parametrize("declared", [Item, {"type": "object"}])
def test_a_shape_pickles(declared):
    assert dict(pickle.loads(pickle.dumps(Shape(declared, "Out"))).parse('{"qty": 1}').value) == {"qty": 1}


def test_types_do_not_import_jsonschema():
    code = "import sys; from axar._output.shape import Shape; Shape(list[int], '').parse('[1,]'); print(*sys.modules)"
    assert "jsonschema" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_anchors_resolve_and_a_circular_ref_is_no_crash():
    anchored = {"properties": {"a": {"$ref": "#x"}}, "$defs": {"x": {"$anchor": "x", "type": "array"}}}
    assert Shape(anchored, "Out").parse('{"a": "[]"}').value == {"a": []}
    with pytest.raises(Retry, match="too deeply"):
        Shape({"$ref": "#"}, "Out").parse("1")


def test_the_keys_of_a_mapping_are_spelt_out():
    assert Shape(dict[Colour, int], "Out").schema["propertyNames"]["enum"] == ["red", "Dark Blue"]


def test_the_size_limit_is_for_replies_only():
    assert Shape(list[str], "Out").validate(["x" * 10_000_001]) == ["x" * 10_000_001]
