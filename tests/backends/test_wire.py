"""What reaches each provider, through real LiteLLM, checked against the provider's published rules."""

import json
import re
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field, create_model

from axar import Agent, model, output, toolset
from axar._output.shape import Shape
from axar.backends import _wire as wire
from tests.output.damaged import Cat, Colour, Dog, Item, Node
from tests.support.server import Call


class Counts(BaseModel):
    m: dict[str, int]


class Price(BaseModel):
    amount: Decimal
    code: str = Field(pattern=re.compile("^(?!x)"))


class Detailed(BaseModel):
    colour: Colour = Field(Colour.RED, description="The paint.")
    level: Literal[17, 18]
    size: int | None = Field(None, gt=31, le=97, examples=[55], deprecated=True)
    tags: set[str] = Field(min_length=2)
    day: date


LIST = {"$ref": "#/definitions/L", "definitions": {"L": {"type": "array", "items": {"$ref": "#/definitions/L"}}}}
HARD = {
    "mapping": (Counts, {"m": {"a": 1}}),
    "mapping root": (dict[str, int], {"a": 1}),
    "recursion": (Node, {"name": "a", "child": {"name": "b", "child": None}}),
    "union root": (Annotated[Cat | Dog, Field(discriminator="kind")], {"value": {"kind": "dog", "toys": "x"}}),
    "defaults": (Detailed, {"colour": "red", "level": 17, "size": None, "tags": ["a", "b"], "day": "2024-01-02"}),
    "list root": (list[Item], {"value": [{"qty": 1}]}),
    "tuple": (tuple[int, str], {"value": [1, "a"]}),
    "pattern": (Price, {"amount": "1.10", "code": "a"}),
    "root ref": (LIST, {"value": [[[]]]}),
}
MODELS = ["openai:gpt-4o-mini", "openai/responses/gpt-5", "anthropic:claude-sonnet-4-5", "gemini:gemini-2.5-flash"]


def lookup(query: str = "x") -> str:
    """Look something up."""
    return "found"


def agent(name, server, declared, *, mode="auto", tools=(), **settings):
    @model(name, **server.settings, **settings)
    @output(declared, mode=mode)
    class Typed(Agent[str, Any if isinstance(declared, dict) else declared]):
        pass

    return (toolset(*tools)(Typed) if tools else Typed)()


def sent(body):
    """The answer's schema, whether it is a tool's, and whether it is strict."""
    tools = [t.get("function", t) for tool in body.get("tools", ()) for t in tool.get("function_declarations", [tool])]
    for tool in tools:
        if tool["name"].startswith("final_answer"):
            return tool.get("parameters") or tool["input_schema"], True, bool(tool.get("strict"))
    if format := body.get("response_format", {}).get("json_schema") or body.get("text", {}).get("format"):
        return format["schema"], False, bool(format.get("strict"))
    if format := body.get("output_format") or body.get("output_config", {}).get("format"):
        return format["schema"], False, True
    return body.get("generationConfig", {}).get("response_json_schema"), False, False


def answering(data):
    return lambda request: Call("final_answer", json.dumps(data)) if sent(request.body)[1] else json.dumps(data)


def check_strict(node, *, all_required):
    assert not node.keys() & {"oneOf", "allOf", "not", "prefixItems", "uniqueItems", "minLength", "discriminator"}
    assert node.keys() & {"type", "anyOf"} or list(node) == ["$ref"]
    if node.get("type") == "object":
        assert node["additionalProperties"] is False
        assert not all_required or node["required"] == list(node["properties"])
    assert not all_required or "default" not in node
    inner = [*node.get("properties", {}).values(), *node.get("$defs", {}).values(), *node.get("anyOf", ())]
    for part in [*inner, *([node["items"]] if "items" in node else ())]:
        check_strict(part, all_required=all_required)


@pytest.mark.parametrize("tools", [(), (lookup,)], ids=["alone", "tools"])
@pytest.mark.parametrize("kind", HARD)
@pytest.mark.parametrize("name", MODELS)
def test_a_hard_schema_arrives_whole(server, name, kind, tools):
    declared, data = HARD[kind]
    server.handler = answering(data)
    assert agent(name, server, declared, tools=tools).run("Go") == Shape(declared, "Out").validate(data)
    [request] = server.requests
    schema, _, strict = sent(request.body)
    assert "(?!" not in request.text
    if schema is None:
        assert name.startswith("gemini") and "only a JSON object" in request.text
        return
    assert schema["type"] == "object" and not schema.keys() & {"$ref", "anyOf", "oneOf"}
    if "nullable" not in request.text:  # Gemini's tools have a dialect of their own.
        jsonschema.validate(data, schema)
    assert not jsonschema.Draft202012Validator(schema).is_valid(dict.fromkeys(data, True))
    if strict:
        check_strict(schema, all_required=name.startswith("openai"))
    if name.startswith("openai"):
        assert strict == (kind not in ("mapping", "mapping root", "tuple"))


@pytest.mark.parametrize("mode", ["native", "tool", "prompt"])
@pytest.mark.parametrize("name", [*MODELS, "openai:unknown"])
def test_the_details_of_a_field_reach_the_model(server, name, mode):
    server.handler = answering(HARD["defaults"][1])
    agent(name, server, Detailed, mode=mode).run("Go")
    assert all(word in server.requests[0].text for word in ["The paint.", "17", "31", "97", "55", "deprecated", "date"])


@pytest.mark.parametrize("name", MODELS)
def test_a_decimal_is_asked_for_in_a_form_that_keeps_its_digits(server, name):
    server.handler = answering({"value": "1.10"})
    assert str(agent(name, server, Annotated[Decimal, Field(ge=0)] | None, mode="tool").run("Go")) == "1.10"
    members = sent(server.requests[0].body)[0]["properties"]["value"]["anyOf"]
    assert ("number" in [member["type"] for member in members]) == name.startswith("openai")
    assert "[0-9]+" in server.requests[0].text


def test_a_pattern_kept_off_the_wire_is_enforced(server):
    server.queue({"amount": 1, "code": "x"}, {"amount": 1, "code": "y"})
    assert agent(MODELS[0], server, Price).run("Go").code == "y"


@pytest.mark.parametrize("name", MODELS)
def test_a_tools_arguments_arrive_whole(server, name):
    def plant(tree: Node, counts: dict[str, int], price: Price) -> str:
        """Plant it."""

    server.queue("Done")
    agent(name, server, str, tools=[plant]).run("Go")
    assert "(?!" not in server.requests[0].text
    assert all(word in server.requests[0].text for word in ["child", "integer"])


def nested(depth):
    return {"type": "string"} if not depth else {"properties": {"a": nested(depth - 1)}, "required": ["a"]}


def holding(field):
    return {"type": "object", "properties": {"a": field}, "required": ["a"]}


@pytest.mark.parametrize(
    "schema",
    [
        nested(11),
        holding({"enum": [str(n) for n in range(1001)]}),
        holding({"enum": [f"{n:100}" for n in range(251)]}),
        holding({}),
        holding(True),
        holding({"type": "array"}),
        holding({"type": "array", "items": [{"type": "string"}]}),
        holding({"type": "object", "enum": [{}], "additionalProperties": False}),
        holding({"allOf": [{"type": "string"}]}),
        holding({"type": "object", "patternProperties": {"(?!x)": {"type": "string"}}}),
        {"type": "object", "properties": {"no default": {"type": "string"}}},
        {**nested(1), "required": ["a", "undeclared"]},
        {**nested(1), "anyOf": [{"required": ["a"]}], "additionalProperties": True},
    ],
)
def test_what_breaks_openais_strict_rules_is_sent_loosely(schema):
    assert wire.closed(schema, "openai") is None
    assert "(?!" not in json.dumps(loose := wire.portable(schema, "openai"))
    assert "anyOf" not in loose
    assert wire.closed(nested(10), "openai")


@pytest.mark.parametrize(("field", "most"), [((int, 0), 24), ((int | None, ...), 16)])
def test_anthropics_limits_count_each_use_of_a_definition(field, most):
    def schema(count):
        half = create_model("Half", **{f"f{n}": field for n in range(count // 2)})
        return Shape(create_model("Whole", a=(half, ...), b=(half, ...)), "Out").schema

    assert wire.closed(schema(most), "claude")
    assert not wire.closed(schema(most + 2), "claude")
