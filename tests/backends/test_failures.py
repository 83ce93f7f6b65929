import time
from email.utils import formatdate

import pytest

from axar._settings import Settings
from axar.backends._failures import Fault
from axar.errors import ContextOverflowError, ModelError, RateLimitError

YEAR = 365 * 24 * 3600


def explain(body, status=429, headers=None):
    return Fault(body, status, headers).explain("m", Settings(), "")


@pytest.mark.parametrize(
    ("body", "headers", "wait"),
    [
        ("", {"retry-after-ms": "250", "retry-after": "1"}, 0.25),
        ("", {"retry-after": "-3"}, 0),
        ("", {"retry-after": "soon"}, None),
        ("", {"retry-after": "nan"}, None),
        ("", {"retry-after": "Fri, 31 Dec 99999999999999999999 23:59:59 GMT"}, None),
        ("", {"retry-after": "Fri, 31 Dec 2100 23:59:59 +99999999999999999999"}, None),
        ("", {"retry-after": "Fri, 31 Dec 9999 23:59:59 -0000"}, YEAR),
        ("", {"retry-after": "Mon, 01 Jan 0001 00:00:00 +2300"}, 0),
        ("", {"retry-after": "1e999"}, YEAR),
        ("", {"retry-after-ms": "soon", "retry-after": "2"}, 2),
        (f"Try again in {'9' * 400}s", {}, YEAR),
        ("Please try again in 20ms.", {}, 0.02),
        ([{"error": {"message": "You exceeded your current quota", "details": [{"retryDelay": "34s"}]}}], {}, 34),
    ],
)
def test_the_wait_that_a_provider_asks_for(body, headers, wait):
    error = explain(body, headers=headers)
    assert (type(error), error.retryable, error.retry_after) == (RateLimitError, True, wait)


def test_a_wait_given_as_a_date():
    assert 500 < explain("", headers={"retry-after": formatdate(time.time() + 1000, usegmt=True)}).retry_after <= 1000


def test_a_daily_quota_is_not_worth_retrying():
    assert not explain({"error": {"details": [{"quotaId": "GenerateRequestsPerDay"}, {"retryDelay": "3s"}]}}).retryable


@pytest.mark.parametrize(
    "text",
    [
        "This model's maximum context length is 4096 tokens. However, you requested 5000.",
        "The input token count (5000) exceeds the maximum number of tokens allowed (4096).",
        "request (5000 tokens) exceeds the available context size (4096 tokens), try increasing it",
        "Input tokens exceed the configured limit of 4096 tokens. (context_length_exceeded)",
    ],
)
def test_overflow_names_the_window(text):
    error = explain(text, 400)
    assert (type(error), error.window) == (ContextOverflowError, 4096)


@pytest.mark.parametrize("words", ["the context window", "a rate limit", "content_filter_results", "invalid API key"])
def test_the_models_words_do_not_decide_the_kind(words):
    for body in (f'the reply is not JSON: {{"content": "{words}', {"delta": words, "error": {"message": "Lost"}}):
        error = explain(body, None)
        assert (type(error), error.retryable) == (ModelError, True)


def test_a_huge_body_gives_a_short_message():
    assert len(str(explain(b"\xff<p>" * 100_000, 500))) < 800


@pytest.mark.parametrize("depth", [150, 500, 990, 100_000])
@pytest.mark.parametrize("around", ["%s", '{"error": {"message": %s}}', '{"error": {"metadata": {"raw": %s}}}'])
def test_a_deep_body_keeps_its_status(depth, around):
    error = explain(around % ("[" * depth + "]" * depth), 500)
    assert (type(error), error.status, error.retryable) == (ModelError, 500, True)


@pytest.mark.parametrize("window", ["0", "9" * 5000], ids=["zero", "huge"])
def test_an_absurd_window_is_unknown(window):
    assert explain(f"The maximum context length is {window} tokens", 400).window is None
