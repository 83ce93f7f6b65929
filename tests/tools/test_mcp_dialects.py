"""What MCP servers in other languages send: their patterns, their pages and their files."""

import json
import sys
from pathlib import Path

import pytest

from axar.errors import DefinitionError
from axar.testing import call
from axar.tools import McpServer
from tests.support.scripts import scripted
from tests.tools.test_mcp import User, results


def serving(pages, **options):
    return McpServer([sys.executable, Path(__file__).with_name("plain_mcp_server.py"), json.dumps(pages)], **options)


def page(*names, cursor=None):
    return {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in names], "nextCursor": cursor}


def one_tool(arguments, **fields):
    return {"start": {"tools": [{"name": "echo", "inputSchema": {"type": "object", **arguments}, **fields}]}}


def word_like(pattern, **keywords):
    return {"type": "object", "properties": {"word": {"type": "string", "pattern": pattern, **keywords}}}


@pytest.mark.parametrize(
    "pages",
    [
        {"start": page("a", cursor=""), "": page("b", cursor="3"), "3": page("c")},
        {"start": page(cursor=""), "": page(cursor="3"), "3": page("a", "b", "c")},
        {"start": page("a", "b", "c", cursor=""), "": page("a", "b", "c", cursor="")},
        {"start": page("a", cursor="2"), "2": page("b", "c", cursor=""), "": page("a", cursor="2")},
        {"start": page("a", "b", "c", cursor=""), "": page(cursor="")},
        {"start": page("a", "b", "c", cursor="")},
    ],
    ids=["goes on", "goes on from nothing", "repeats", "starts again", "has no more", "refuses it"],
)
def test_an_empty_cursor_loses_and_repeats_no_tool(pages):
    with serving(pages) as server, scripted("Done") as script:
        User(server).run("Go")
    assert [tool.name for tool in script.requests[0].tools] == ["a", "b", "c"]


def test_a_javascript_pattern_is_checked_in_arguments_and_in_results():
    pages = one_tool(word_like(r"^\p{L}+$"), outputSchema=word_like(r"^\p{Lu}", format="email"))
    with serving(pages) as server:
        good, refused, unfit = results(server, [call("echo", word=word) for word in ("Größe", "4", "größe")])
    assert (good.status, good.meta) == ("ok", {"structured": {"word": "Größe"}})
    assert refused.status == "error" and "was not run" in refused.content
    assert unfit.status == "error" and "does not fit its own schema" in unfit.content


@pytest.mark.parametrize(
    "schema",
    [word_like(r"^\pL+\z"), {"type": "object", "patternProperties": {r"\pL": {}}, "additionalProperties": False}],
)
def test_a_pattern_in_another_dialect_is_left_to_the_server(schema):
    with serving(one_tool(schema, outputSchema=schema)) as server:
        (result,) = results(server, call("echo", word="abc"))
    assert (result.status, result.content) == ("ok", '{"word": "abc"}')


@pytest.mark.parametrize("rule", [{"type": "text"}, {"$ref": "#/nowhere"}])
def test_a_broken_schema_for_results_loses_no_result(rule):
    with serving(one_tool({}, outputSchema={"type": "object", "properties": {"word": rule}})) as server:
        assert results(server, call("echo", word="abc"))[0].content == '{"word": "abc"}'


def test_a_broken_schema_for_arguments_names_the_way_round():
    pages = one_tool({"properties": {"word": {"type": "text"}}})
    with serving(pages) as server, pytest.raises(DefinitionError, match=r"McpServer.*'echo'.*allow="):
        results(server)
