"""Credentials in an address stay out of errors and logs, in every form that a server may echo."""

import base64
import traceback
from urllib.parse import quote

import pytest

from axar._secrets import scrubbed
from axar.backends import alist_models
from axar.errors import AuthError, ModelError
from axar.tools._endpoint import Endpoint
from tests.backends.asking import DIRECT, EVERY, ask
from tests.support.server import Raw, error

TOKEN = "tok" + "en/~é+1234567"
WRITTEN = quote(TOKEN, safe="")
FORMS = [f"{WRITTEN}@", f"{WRITTEN}:@", f":{WRITTEN}@", f"{WRITTEN}:x@", f"me:{WRITTEN}@"]


def echo(request):
    return error(401, f"Refused {request.headers.get('Authorization')} for {TOKEN} or {WRITTEN}")


def assert_hidden(server, shown):
    sent = server.requests[-1].headers["Authorization"]
    assert sent.startswith("Basic ")
    assert sent.removeprefix("Basic ").rstrip("=") not in shown
    assert "1234567" not in shown


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("model", EVERY)
async def test_credentials_in_api_base(server, model, stream, caplog):
    caplog.set_level("DEBUG")
    server.handler = echo
    for credentials in FORMS:
        with pytest.raises(AuthError, match=r"Refused Basic \*\*\* for \*\*\* or \*\*\*") as caught:
            await ask(server, model, stream=stream, api_base=server.url.replace("//", f"//{credentials}"))
        assert_hidden(server, "".join(traceback.format_exception(caught.value)) + caplog.text)


async def test_credentials_in_the_environment(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url.replace("//", f"//{WRITTEN}@"))
    server.handler = echo
    with pytest.raises(AuthError) as caught:
        await ask(server, DIRECT, api_base=None)
    assert_hidden(server, str(caught.value))


async def test_credentials_when_listing_models(server):
    server.handler = echo
    with pytest.raises(AuthError) as caught:
        await alist_models(api_base=server.url.replace("//", f"//{WRITTEN}@"))
    assert_hidden(server, str(caught.value))


async def test_a_token_that_is_escaped_in_a_broken_reply(server):
    server.queue(Raw('{"seen": "token\\/~\\u00e9+1234567", '))
    with pytest.raises(ModelError, match=r'"seen": "\*\*\*"'):
        await ask(server, DIRECT, api_base=server.url.replace("//", f"//{WRITTEN}@"))


async def test_two_kinds_of_credentials_are_a_clear_error(server):
    extra = {"extra_headers": {"Authorization": "Bearer other"}}
    with pytest.raises(ModelError, match="cannot be sent") as caught:
        await ask(server, DIRECT, api_base=server.url.replace("//", f"//{WRITTEN}@"), extra=extra)
    assert not caught.value.retryable


def test_a_token_in_the_url_of_a_tool():
    basic = base64.b64encode(f"{TOKEN}:".encode()).decode()
    secrets = Endpoint("tool", f"https://{WRITTEN}@example.com/hook", None).secrets
    assert scrubbed(f"{TOKEN} or Basic {basic} at hook", secrets) == "*** or Basic *** at hook"
