"""From a provider's failure to one of our errors, with no key in it."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from axar._settings import SECRET_NAME, Settings
from axar.errors import AuthError, AxarError, ContextOverflowError, ModelError, RateLimitError, RefusalError

_OVERFLOW = re.compile(
    r"(?i)context.(length|window|size|limit)|(prompt|input) is too long|maximum prompt length"
    r"|input token count.*exceeds|reduce the length of the messages|exceeds? the model.s max|maximum model length"
)
_WINDOW = re.compile(
    r"(?i)(?:maximum (?:context|prompt|model) length (?:is|of)|tokens >|context size \(|tokens allowed \(|n_ctx\W+"
    r"|limit of) ?(\d+)"
)
_QUOTA = re.compile(r"(?i)insufficient.(quota|credits?|balance)|credit balance|billing.hard.limit|quotaId\W+\w*PerDay")
_SPENT = re.compile(r"(?i)exceeded your current quota")
_BAD_KEY = re.compile(r"(?i)api.key.(not valid|invalid|expired)|(invalid|incorrect).(x-)?api.key|authentication_error")
_FILTERED = re.compile(r"(?i)content.?(policy|filter|management policy)|safety system")
_LIMITED = re.compile(r"(?i)rate.?limit|resource.exhausted")
_DELAY = re.compile(r"(?i)(?:retryDelay\W+|(?:try again|retry) in )(\d+(?:\.\d+)?)(ms|s)")


class Fault(Exception):
    """A failure as the provider gave it. It may hold a key, so only what `explain` makes of it leaves a backend.

    `status` is `None` where no HTTP status says what went wrong: a lost connection, or a bad body in a 200.
    """

    def __init__(self, body: Any, status: int | None = None, headers: Mapping[str, str] | None = None) -> None:
        if isinstance(body, bytes):
            body = body.decode(errors="replace")
        with suppress(TypeError, ValueError):
            body = json.loads(body)
        error = body[0] if isinstance(body, list) and body else body
        error = error.get("error") or error if isinstance(error, dict) else error
        fields = error if isinstance(error, dict) else {}
        whole = str({k: v for k, v in fields.items() if k != "failed_generation"} if fields else error)
        self.text = str(fields.get("message") or whole)
        # Only the provider's own words about the failure tell its kind. A broken reply may be about anything.
        self.whole = "" if status is None and isinstance(body, str) else whole
        if isinstance(fields.get("metadata"), dict) and fields["metadata"].get("raw"):
            self.text += f": {fields['metadata']['raw']}"
        stated = (status, fields.get("status_code"), fields.get("code"))
        self.status = next((code for code in stated if isinstance(code, int) and 300 <= code < 600), None)
        self.invalid = fields.get("type") == "invalid_request_error"
        self.headers = headers or {}

    @classmethod
    def check(cls, event: Mapping[str, Any]) -> None:
        """Raise the error that a reply or an event with a good status holds, if any."""
        if event.get("error") or event.get("type") in ("error", "response.failed"):
            raise cls(event.get("response", event))

    def explain(self, model: str, settings: Settings, key_advice: str) -> AxarError:
        """The error to raise. Raise it outside the `except` block, so that this one is not its context."""
        text, status, whole = self.text, self.status, self.whole
        for secret in sorted({s for s in _secrets(settings) if len(s) > 5}, key=len, reverse=True):
            text = text.replace(secret, "***")
        text = "".join(filter(str.isprintable, " ".join(text[:600].split()))).rstrip(".") or "no reason was given"
        what = f"{model}: {f'HTTP {status}: ' if status else ''}{text}."
        wait = self._wait()
        # Gemini words a per-minute limit as OpenAI words an empty account, but says when to come back.
        if status == 402 or _QUOTA.search(whole) or (_SPENT.search(whole) and wait is None):
            return RateLimitError(f"{what} Add credit or raise the quota.", status=status, retryable=False)
        if status == 429 or (status is None and _LIMITED.search(whole)):
            return RateLimitError(f"{what} Send fewer requests, or raise max_retries.", retry_after=wait)
        if status in (401, 403) or _BAD_KEY.search(whole):
            return AuthError(f"{what} {key_advice}", status=status)
        if status == 413 or _OVERFLOW.search(whole):
            window = _WINDOW.search(whole)
            advice = "Shorten the input, or use Compaction or Chunked."
            return ContextOverflowError(f"{what} {advice}", status=status, window=int(window[1]) if window else None)
        if status in (None, 400) and _FILTERED.search(whole):
            return RefusalError(f"{what} The provider's filter refused the request: change the input.", raw=text)
        if status is None and "CERTIFICATE_VERIFY_FAILED" in self.text:
            return ModelError(f"{what} Check api_base, or name its authority in SSL_CERT_FILE.", retryable=False)
        retryable = not self.invalid if status is None else status in (408, 409) or (status >= 500 and status != 501)
        advice = "Check the model's name, api_base and settings."
        advice = "Check that the server is up, or raise max_retries." if retryable else advice
        return ModelError(f"{what} {advice}", status=status, retryable=retryable, retry_after=wait)

    def _wait(self) -> float | None:
        from email.utils import parsedate_to_datetime

        with suppress(KeyError, ValueError):
            return max(0.0, float(self.headers["retry-after-ms"]) / 1000)
        with suppress(KeyError, ValueError):
            return max(0.0, float(self.headers["retry-after"]))
        with suppress(KeyError, ValueError):
            return max(0.0, parsedate_to_datetime(self.headers["retry-after"]).timestamp() - time.time())
        delay = _DELAY.search(self.whole)
        return float(delay[1]) / (1000 if delay[2] == "ms" else 1) if delay else None


def _secrets(settings: Settings) -> Iterator[str]:
    url = urlsplit(settings.api_base or "")
    yield from ((settings.api_key or "").strip(), url.password or "", unquote(url.password or ""))
    yield from (pair.partition("=")[2] for pair in url.query.split("&"))
    yield from _strings({**os.environ}, secret=False)
    yield from _strings(settings.extra, secret=False)


def _strings(value: Any, secret: bool) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _strings(item, secret or bool(SECRET_NAME.search(str(name))))
    elif secret and isinstance(value, str):
        yield value.strip().removeprefix("Bearer ")
