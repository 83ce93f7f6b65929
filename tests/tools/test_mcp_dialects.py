"""What MCP servers in other languages send: their patterns, their pages and their files."""

import base64
import json
import sys
from pathlib import Path

import pytest

from axar import using
from axar.backends import assume
from axar.errors import DefinitionError
from axar.testing import call
from axar.tools import McpServer
from tests.support import server as wire
from tests.support.scripts import returns, scripted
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


FILES = {
    "audio/wav": b"RIFF a sound",
    "audio/ogg": b"OggS a sound",
    "image/png": b"\x89PNG a picture",
    "image/bmp": b"BM a picture",
    "image/svg+xml": b"<svg></svg>",
    "application/pdf": b"%PDF a paper",
}


def block(media_type, data):
    resource = {"uri": "file:///a", "mimeType": media_type, "blob": base64.b64encode(data).decode()}
    return {"type": "resource", "resource": resource}


@pytest.mark.parametrize(
    ("model", "taken"),
    [
        ("anthropic:claude-haiku-4-5", {"image/png", "application/pdf"}),
        ("openai:gpt-5.4-mini", {"image/png", "application/pdf"}),
        ("openai:responses/gpt-5.4-mini", {"image/png", "application/pdf"}),
        ("direct:gpt-audio-1.5", {"audio/wav", "application/pdf"}),
        ("gemini:gemini-3.8-flash", {"audio/wav", "audio/ogg", "image/png", "application/pdf"}),
        ("direct:unlisted", {"audio/wav", "image/png", "image/bmp", "application/pdf"}),
        (assume("direct:unlisted", vision=False), {"audio/wav", "application/pdf"}),
        ("deepseek:deepseek-chat", set()),
    ],
)
def test_a_file_that_the_model_cannot_take_becomes_a_note(server, model, taken):
    server.queue(wire.call("echo", blocks=[block(*file) for file in FILES.items()]), "Done")
    with serving(one_tool({})) as mcp, using(model=model, **server.settings):
        result = User(mcp).run_detailed("Go")

    sent = server.requests[1].text
    for media_type, data in FILES.items():
        copies_in_the_call = 1
        assert sent.count(base64.b64encode(data).decode()) - copies_in_the_call == (media_type in taken)
        assert (f"cannot be given this {media_type} file" in sent) == (media_type not in taken)
        assert (f"cannot take the {media_type} from echo" in str(result.warnings)) == (media_type not in taken)
    assert result.output == "Done"
    assert [file.media_type for file in returns(result)[0].attachments] == list(FILES)


def test_an_image_gets_the_type_of_its_data():
    blocks = [block("image/png", b"\xff\xd8\xff\xe0"), block("IMAGE/JPG", b"RIFF\n\0\0\0WEBP")]
    with serving(one_tool({})) as server:
        (result,) = results(server, call("echo", blocks=blocks))
    assert [file.media_type for file in result.attachments] == ["image/jpeg", "image/webp"]
