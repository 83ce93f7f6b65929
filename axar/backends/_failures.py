"""From a provider's failure to one of our errors, with no key in it."""

from __future__ import annotations

import json
import math
import re
import time
from collections.abc import Iterator, Mapping
from datetime import UTC
from typing import Any

from axar._settings import Settings
from axar.backends._keys import keys_in_use, masked_keys
from axar.errors import AuthError, AxarError, ContextOverflowError, ModelError, RateLimitError, RefusalError
from axar.results import Usage

# What reading JSON of an unexpected shape can raise.
MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)

# A gateway passes on the words of whichever provider is behind it, so these patterns hold for all providers.
# They are not compiled here, which would slow the start of every program.
_OVERFLOW = (
    r"(?i)context.(length|window|size|limit)|(prompt|input) is too long|maximum prompt length"
    r"|input token count.{0,200}exceeds|reduce the length of the messages|exceeds? the model.s max|maximum model length"
)
_WINDOW = (
    r"(?i)(?:maximum (?:context|prompt|model) length (?:is|of)|tokens >|context size \(|tokens allowed \(|n_ctx\W+"
    r"|limit of) ?([1-9]\d{0,11})(?!\d)"
)
_NO_CREDIT = (
    r"(?i)insufficient.(quota|credits?|balance)|credit balance|billing.hard.limit|quotaId\W+\w{0,200}PerDay"
    r"|credits? (are|is|have been) (depleted|exhausted)|(out of|used all available) credits|spend(ing)?.(cap|limit)"
)
_QUOTA_EXCEEDED = r"(?i)exceeded your current quota"
_BAD_KEY = (
    r"(?i)api.key.(not valid|invalid|expired)|(invalid|incorrect).(x-)?api.key|authentication_error"
    r"|unable to locate credentials|default credentials were not found"
)
_FILTERED = r"(?i)content.?(policy|filter|management policy)|safety system"
_RATE_LIMITED = r"(?i)rate.?limit|resource.exhausted"
_DELAY = r"(?i)(?:retryDelay\W+|(?:try again|retry) in )(\d+(?:\.\d+)?)(ms|s)"
_NEEDS_RESPONSES = r"(?i)(use|only supported in) /?v1/responses"
# Groq checks what the model wrote, and fails the request with one of these codes.
_INVALID_GENERATION = ("tool_use_failed", "json_validate_failed", "output_parse_failed")

_SHOWN_CHARACTERS = 600
# A longer wait means "never" just as well, and may be more than a clock or a timer can hold.
_LONGEST_WAIT = 365 * 24 * 3600.0


class Fault(Exception):
    """A failure as the provider gave it. It may hold a key, so only what `explain` makes of it leaves a backend.

    Attributes:
        text: What to tell the user.
        status: `None` where no HTTP status says what went wrong: a lost connection, or a bad body in a 200.
        invalid: Whether the request itself is at fault, so that it is not worth repeating.
        billed: What the provider charges, if it had written a reply.
        advice: What to do about it, if the usual advice does not fit.
    """

    billed: Usage | None = None
    advice: str | None = None

    def __init__(
        self, body: Any, status: int | None = None, headers: Mapping[str, str] | None = None, *, invalid: bool = False
    ) -> None:
        body = _parsed(body)
        error = _error_in(body)
        fields = error if isinstance(error, dict) else {}
        # Groq quotes what the model wrote, which may be about anything.
        details = {name: value for name, value in fields.items() if name != "failed_generation"}
        described = _as_text(details if fields else error)

        self.text = _as_text(fields.get("message") or described)
        metadata = fields.get("metadata")
        if isinstance(metadata, dict) and metadata.get("raw"):  # OpenRouter's quote of the provider behind it.
            self.text += f": {_as_text(metadata['raw'])}"

        # Only the provider's own words about the failure tell its kind. A broken reply may be about anything.
        is_broken_reply = status is None and isinstance(body, str)
        self._evidence = "" if is_broken_reply else described

        stated = (status, fields.get("status_code"), fields.get("code"))
        self.status = next((code for code in stated if isinstance(code, int) and 300 <= code < 600), None)
        self.invalid = invalid or fields.get("type") == "invalid_request_error"
        self._headers = headers or {}
        is_invalid_generation = fields.get("code") in _INVALID_GENERATION
        self._generation = _as_text(fields.get("failed_generation") or "") if is_invalid_generation else None

    @classmethod
    def check(cls, event: Mapping[str, Any]) -> None:
        """Raise the error that a reply or an event with a good status holds, if any."""
        if event.get("error") or event.get("type") in ("error", "response.failed"):
            raise cls(event.get("response", event))

    def explain(
        self, model: str, settings: Settings, key_advice: str, again: str = "or raise max_retries"
    ) -> AxarError:
        """The error to raise. Raise it outside the `except` block, so that this one is not its context.

        `again` ends the advice for a failure that may pass.
        """
        reason = _fit_to_show(self.text, settings) or "no reason was given"
        error = self._as_error(model, reason, key_advice, again)
        if isinstance(error, ModelError):
            error._reason = reason
            error._billed = self.billed
            error._generation = self._generation
        return error

    def _as_error(self, model: str, reason: str, key_advice: str, again: str) -> AxarError:
        status = self.status
        evidence = self._evidence
        wait = self._retry_after()
        what = f"{model}: HTTP {status}: {reason}." if status else f"{model}: {reason}."

        if self._generation is not None:  # The reason quotes the model, so its words say nothing of the kind.
            return ModelError(f"{what} Ask the model again.", status=status)
        # Gemini words a per-minute limit as OpenAI words an empty account, but says when to come back.
        if status == 402 or re.search(_NO_CREDIT, evidence) or (re.search(_QUOTA_EXCEEDED, evidence) and wait is None):
            return RateLimitError(f"{what} Add credit or raise the quota.", status=status, retryable=False)
        if status == 429 or (status is None and re.search(_RATE_LIMITED, evidence)):
            return RateLimitError(f"{what} Send fewer requests, {again}.", retry_after=wait)
        if status in (401, 403) or re.search(_BAD_KEY, evidence):
            return AuthError(f"{what} {key_advice}", status=status)
        if status == 413 or re.search(_OVERFLOW, evidence):
            named = re.search(_WINDOW, evidence)
            window = int(named[1]) if named else None
            message = f"{what} Shorten the input, or use Compaction or Chunked."
            return ContextOverflowError(message, status=status, window=window)
        if status in (None, 400) and re.search(_FILTERED, evidence):
            return RefusalError(f"{what} The provider's filter refused the request: change the input.", raw=reason)
        if status is None and "CERTIFICATE_VERIFY_FAILED" in self.text:
            return ModelError(f"{what} Check api_base, or name its authority in SSL_CERT_FILE.", retryable=False)

        if self._may_pass():
            message = f"{what} {self.advice or 'Check that the server is up'}, {again}."
            return ModelError(message, status=status, retryable=True, retry_after=wait)
        advice = self.advice or "Check the model's name, api_base and settings"
        if re.search(_NEEDS_RESPONSES, evidence):
            advice = "To use that API, name the model openai:responses/MODEL"
        return ModelError(f"{what} {advice}.", status=status, retry_after=wait)

    def _may_pass(self) -> bool:
        if self.status is None:
            return not self.invalid
        return self.status in (408, 409) or (self.status >= 500 and self.status != 501)

    def _retry_after(self) -> float | None:
        for seconds in self._stated_waits():
            if not math.isnan(seconds):
                return min(max(0.0, seconds), _LONGEST_WAIT)
        return None

    def _stated_waits(self) -> Iterator[float]:
        """The seconds to wait by each way of saying so, best first. One that cannot be read is NaN."""
        yield _number(self._headers.get("retry-after-ms", "")) / 1000
        if header := self._headers.get("retry-after"):
            yield _number(header)
            yield _seconds_until(header)
        if delay := re.search(_DELAY, self._evidence):
            amount, unit = delay.groups()
            yield float(amount) / 1000 if unit == "ms" else float(amount)


def _parsed(body: Any) -> Any:
    if isinstance(body, bytes):
        body = body.decode(errors="replace")
    try:
        return json.loads(body)
    except (TypeError, ValueError, RecursionError):
        return body


def _error_in(body: Any) -> Any:
    if isinstance(body, list) and body:  # Gemini's error is in a list of one.
        body = body[0]
    if isinstance(body, dict):
        return body.get("error") or body
    return body


def _as_text(value: Any) -> str:
    try:
        return str(value)
    except RecursionError:
        return "the reason is nested too deeply to show"


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _seconds_until(http_date: str) -> float:
    from email.utils import parsedate_to_datetime

    try:
        moment = parsedate_to_datetime(http_date)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() - time.time()
    except MALFORMED:
        return math.nan


def _fit_to_show(text: str, settings: Settings) -> str:
    """A server's words as one short line, without keys or terminal escapes."""
    text = masked_keys(text, keys_in_use(settings))
    text = " ".join(text[:_SHOWN_CHARACTERS].split())
    return "".join(filter(str.isprintable, text)).rstrip(".")
