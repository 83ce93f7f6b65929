from decimal import Decimal
from typing import Annotated

from pydantic import BaseModel, Field

from axar._output.fields import field_list
from axar._output.shape import Shape
from tests.output.damaged import Cat, Colour, Dog, Item, Node


class Rich(BaseModel):
    """An order
    of goods."""

    code: str = Field(description="The order's code.", examples=["A-1", "B-2"], pattern="^[A-Z]", max_length=8)
    lines: list[Item] = Field(min_length=1, title="Order lines")
    colour: Colour | None = None
    scores: dict[str, Annotated[float, Field(gt=0, description="A share.")]]
    old: bool = Field(False, deprecated=True)
    pet: Cat | Dog
    place: tuple[int, str]


def test_every_detail_of_a_field_is_said():
    assert field_list(Shape(Rich, "Out").schema).splitlines() == [
        "An order of goods.",
        '- code (string, at most 8 characters, matching ^[A-Z], examples: "A-1", "B-2"): The order\'s code.',
        "- lines (list of object, at least 1 items): Order lines",
        "  - qty (integer)",
        '- colour ("red" or "Dark Blue" or null, default null, optional)',
        "- scores (object of any keys, each with number [above 0, A share.])",
        "- old (boolean, default false, deprecated, optional)",
        "- pet (Cat or Dog)",
        "- place (list: integer, then string, at least 2 items, at most 2 items)",
        "Cat is an object.",
        '- kind ("cat")',
        "- toys (list of string)",
        "Dog is an object.",
        '- kind ("dog")',
        "- toys (string)",
    ]


def test_pydantics_own_schema_reads_the_same():
    assert field_list(Item.model_json_schema()) == "- qty (integer)"


def test_a_decimal_is_a_number():
    assert field_list(Shape(Decimal | None, "Out").schema) == "number or null"


def test_recursion_ends():
    assert "Node is an object.\n- name (string)\n- child (Node or null" in field_list(Shape(Node, "Out").schema)
    assert field_list({"type": "array", "items": {"$ref": "#"}}) == "list of list of the same again"


def test_schemas_written_by_hand():
    either = {"oneOf": [{"properties": {"a": True}}, {"type": ["string", "null"], "pattern": "(?!x)"}]}
    assert field_list(either) == "Option1 or string or null\nOption1 is an object.\n- a (any value, optional)"
