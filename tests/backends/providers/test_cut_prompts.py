"""A prompt that the server cut is never a success."""

import pytest

from axar import Agent
from axar.backends import assume
from axar.errors import ContextOverflowError
from tests.backends.providers.running import run
from tests.support.server import Say

# About 135,000 characters, and 33,000 tokens.
LONG = "The tenant shall pay the rent on the first day of each month. " * 2200


def ollama(longest_window):
    """As Ollama does: a prompt that is over the window is cut to half of it, and nothing says so."""

    def handle(request):
        window = min(request.body.get("options", {}).get("num_ctx", 4096), longest_window)
        tokens = len(request.text) // 4
        return Say("Monthly.", usage=(tokens if tokens < window else window // 2 + 2, 3))

    return handle


@pytest.mark.parametrize("model", ["ollama_chat:llama3.1", "ollama:llama3.1"])
def test_ollama_is_asked_for_a_window_that_holds_the_prompt(server, model):
    server.handler = ollama(131_072)
    for text in ("Hi", LONG, "Hi"):
        assert run(server, model, Agent(), text).output == "Monthly."
    # The third keeps the longer window, since a change would load the model again.
    assert [request.body["options"].get("num_ctx") for request in server.requests] == [None, 65_536, 65_536]
    assert server.requests[0].body["truncate"] is False


def test_the_users_own_window_stands(server):
    server.handler = lambda request: "ok"
    run(server, "ollama_chat:mine", Agent(), LONG, extra={"num_ctx": 40_000})
    run(server, assume("ollama_chat:mine", window=50_000), Agent(), LONG)
    assert [request.body["options"]["num_ctx"] for request in server.requests] == [40_000, 50_000]


@pytest.mark.parametrize("model", ["ollama_chat:llama3.1", "ollama:mine", "direct:llama3.1", "openai:llama3.1"])
@pytest.mark.parametrize("window", [4096, 10_000, 32_768])
@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
def test_an_answer_to_a_cut_prompt_is_an_overflow(server, model, window, stream):
    server.handler = ollama(window)
    with pytest.raises(ContextOverflowError, match="the server cut the prompt.*OLLAMA_CONTEXT_LENGTH"):
        run(server, model, Agent(), LONG, stream=stream, max_retries=2)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Internationalisation responsibilities " * 1024, 2050),
        ("Total" + " " * 100_000 + "12", 2048),
        ("-" * 130_000, 2050),
        ("月額の家賃を毎月支払うものとする" * 1024, 8192),
        (LONG, 0),
    ],
    ids=["long words", "spaces", "rules", "japanese", "no count"],
)
def test_a_text_that_takes_few_tokens_is_not_taken_for_a_cut_one(server, text, tokens):
    assert run(server.queue(Say("ok", usage=(tokens, 1))), "direct:mine", Agent(), text).output == "ok"
