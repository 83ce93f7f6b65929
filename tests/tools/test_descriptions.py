"""What the model is told of a tool and of its result."""

import json
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import BaseModel, Field, computed_field, field_serializer
from typing_extensions import TypedDict

from axar.tools import ToolContext
from tests.tools.calling import sent, tool_of

GOOGLE = "Delete it.\n\nArgs:\n    city: The place.\n"
NUMPY = "Delete it.\n\nParameters\n----------\ncity : str\n    The place.\n"
REST = "Delete it.\n\n:param city: The place.\n:type city: str\n"


def documented(doc):
    def delete(city: str, context: ToolContext): ...

    delete.__doc__ = doc
    return tool_of(delete)


@pytest.mark.parametrize(
    ("start", "more"),
    [
        (GOOGLE, "Warning:\n    Cannot be undone."),
        (GOOGLE, "Note: ask first."),
        (GOOGLE, "Example:\n    delete('Bern')\n    delete('Basel')"),
        (GOOGLE, "Never call this twice.\nIt is slow."),
        (GOOGLE, "Raises:\n    KeyError: If it is gone."),
        (GOOGLE, "Returns:\n    A receipt.\n\nKeep the receipt."),
        (GOOGLE, "Keyword Args:\n    force: Skip the bin."),
        (NUMPY, "Notes\n-----\nCannot be undone."),
        (NUMPY, "Examples\n--------\n>>> delete('Bern')\nTrue"),
        (NUMPY, "Never call this twice."),
        (NUMPY, "Returns\n-------\ncount : int\n    How many.\nsize : int\n    How large."),
        (REST, ".. warning:: Cannot be undone."),
        (REST, ":raises KeyError: If it is gone."),
        ("Delete it.\n", "Example:\n    delete('Bern')"),
    ],
)
def test_the_model_sees_all_of_a_docstring_once(start, more):
    found = documented(f"{start}\n{more}")
    assert found.description == f"Delete it.\n\n{more}"
    assert found._schema._first_description.startswith("Delete it.")
    assert found._schema._first_description != found.description
    if "city" in start:
        assert found.parameters["properties"]["city"]["description"].startswith("The place.")


@pytest.mark.parametrize(
    ("doc", "description"),
    [
        (GOOGLE, "Delete it."),
        (NUMPY, "Delete it."),
        (REST, "Delete it."),
        (f"{GOOGLE}    context: Filled in.\n", "Delete it."),
        (f"{GOOGLE}\nReturns:\n    str: A receipt.", "Delete it.\n\nReturns: A receipt."),
        (f"{REST}:return: A receipt.\n:rtype: str", "Delete it.\n\nReturns: A receipt."),
        ("Delete it.\n\nWarning:\n    Careful.", "Delete it.\n\nWarning:\n    Careful."),
    ],
)
def test_a_description_that_lost_nothing_is_unchanged(doc, description):
    found = documented(doc)
    assert (found.description, found._schema._first_description) == (description, None)


def test_an_entry_that_names_no_parameter_stays_in_the_description():
    found = documented("Delete it.\n\nArgs:\n    town: The place.\n")
    assert found.description == "Delete it.\n\nArgs:\n    town: The place."
    assert found._schema._first_description == "Delete it."


class Order(BaseModel):
    total: Decimal = Field(description="In dollars", validation_alias="amount", serialization_alias="totalDue")
    margin: int = Field(1, exclude=True)
    day: int = 3

    @computed_field
    def tax(self) -> int:
        """Included."""
        return 2

    @field_serializer("day")
    def _named(self, day) -> str:
        return "Wednesday"


class Row(TypedDict):
    unit_price: Annotated[int, Field(alias="unitPrice", description="In cents")]


@dataclass
class Node:
    node_id: Annotated[int, Field(alias="nodeId", description="Unique")]
    children: "list[Node]"
    order: Order | None


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (Order, Order(amount="1.50")),
        (list[Order], [Order(amount="1.50")]),
        (Row, {"unit_price": 3}),
        (Node, Node(1, [Node(2, [], None)], Order(amount="1.50"))),
    ],
)
def test_a_result_is_described_as_it_is_sent(hint, value):
    import jsonschema

    def look() -> hint:
        return value

    found, data = tool_of(look), json.loads(sent(look))
    jsonschema.validate(data, found.result_schema)
    for key in data[0] if isinstance(data, list) else data:
        assert f"- {key} (" in found.description
    assert not any(unsent in found.description for unsent in ("amount", "margin", "unitPrice", "nodeId"))


def test_the_first_description_of_a_result_is_kept():
    def look() -> Order:
        """Look."""

    assert tool_of(look)._schema._first_description == (
        "Look.\n\nThe result has these fields:\n- amount (number): In dollars\n"
        "- margin (integer, default 1, optional)\n- day (integer, default 3, optional)"
    )
