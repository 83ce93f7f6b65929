import gzip
import pickle
import socket

import pytest

from axar import Agent, toolset
from axar.errors import DefinitionError
from axar.testing import call
from axar.tools import RemoteTool
from tests.support.scripts import returns, scripted
from tests.support.server import Raw, Server, reset, stall

SCHEMA = {"type": "object", "properties": {"price": {"type": "number"}}, "required": ["price"]}
AUTH = {"Authorization": "Bearer header-secret-1"}


def remote(url, **options):
    return RemoteTool("quote", "Get a quote.", SCHEMA, f"{url}/path-secret-2?k=query-secret-3", headers=AUTH, **options)


def agent(tool):
    return toolset(tool)(type("Caller", (Agent,), {}))()


def result_of(tool):
    with scripted(call("quote", price=1.5), "Done"):
        return returns(agent(tool).run_detailed("Go"))[0]


def test_validated_arguments_are_posted_with_headers_and_a_key_for_each_call(server, drive):
    server.queue(Raw({"total": 3}), Raw("", 204))
    with scripted(call("quote", price=1.5), call("quote"), call("quote", price=1.5), "Done"):
        first, invalid, second = returns(drive(agent(pickle.loads(pickle.dumps(remote(server.url)))), "Go"))
    assert (first.content, invalid.status, second.content) == ('{"total": 3}', "error", "Done (HTTP 204).")
    assert [(sent.method, sent.body, sent.key) for sent in server.requests] == [
        ("POST", {"price": 1.5}, "header-secret-1")
    ] * 2
    assert len({sent.headers["Idempotency-Key"] for sent in server.requests}) == 2


def test_text_in_its_character_set_and_files(server):
    server.queue(Raw(b"\xef\xbb\xbfcaf\xc3\xa9"), Raw(b"png", content_type="image/png"))
    assert result_of(remote(server.url)).content == "café"
    assert result_of(remote(server.url)).attachments[0].data == b"png"


def test_an_error_goes_to_the_model_without_the_secrets_that_it_echoes(server):
    server.handler = lambda sent: Raw(f"{sent.key} is wrong for {sent.path}" + "!" * 9000, 403)
    result = result_of(tool := remote(server.url))
    assert result.status == "error" and "HTTP 403. *** is wrong" in result.content and len(result.content) < 2100
    assert "secret" not in result.content + repr(tool)


def test_a_redirect_is_not_followed(server):
    with Server() as other:
        server.queue(Raw("", 307, {"Location": other.url}))
        assert "redirect" in result_of(remote(server.url)).content
    assert not other.requests


def test_the_size_limit_holds_after_decompression(server):
    server.queue(Raw("x" * 100), Raw("x" * 101), Raw(gzip.compress(b"x" * 10**7), headers={"Content-Encoding": "gzip"}))
    assert result_of(remote(server.url, max_bytes=100)).status == "ok"
    assert "limit of 100 bytes" in result_of(remote(server.url, max_bytes=100)).content
    assert "limit of 1,000,000 bytes" in result_of(remote(server.url)).content


def test_a_response_that_never_ends_is_left_at_the_limit(server):
    server.queue(stall("x" * 1000))
    tool = RemoteTool("quote", "", {}, server.url, max_bytes=500)
    with scripted(call("quote", stream=True), "Done"):
        assert "limit of 500 bytes" in returns(agent(tool).run_detailed("Go"))[0].content
    server.wait_for(lambda: server.abandoned == 1)


def test_a_timeout_and_a_dropped_connection_leave_the_outcome_open(server):
    server.handler = lambda sent: stall()
    assert "timed out after 0.05 s. It may have" in result_of(remote(server.url, timeout=0.05)).content
    with Server(reset()) as dropping:
        assert "may have taken effect" in result_of(remote(dropping.url)).content
    assert len(dropping.requests) == 1


def test_an_endpoint_that_is_down_did_not_run():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "did not run" in result_of(remote(f"http://127.0.0.1:{closed.getsockname()[1]}")).content


@pytest.mark.parametrize(
    "options",
    [
        {"url": "file:///secret"},
        {"url": "http://127.0.0.1:secret"},
        {"url": "http://me:secret@127.0.0.1", "headers": AUTH},
        {"headers": {"X-Key": "secret\n"}},
        {"headers": {"X-Key": None}},
        {"headers": {"X Key:": "secret"}},
        {"max_bytes": 0},
    ],
)
def test_bad_options_are_refused_without_being_quoted(options):
    with pytest.raises(DefinitionError) as caught:
        RemoteTool("quote", "", SCHEMA, **{"url": "http://127.0.0.1", **options})
    assert "secret" not in str(caught.value) and caught.value.__context__ is None
