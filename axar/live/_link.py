"""The connection to Gemini Live, which outlasts the sockets that the server retires."""

from __future__ import annotations

import asyncio
import json
import logging
import os
import re
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from axar._extras import require
from axar._runtime.run import Run, plan_of
from axar.backends._failures import Fault
from axar.backends._history import Json
from axar.backends._offline import check_allowed
from axar.errors import AuthError, AxarError, DefinitionError
from axar.live._frames import Frame, turns
from axar.messages import Message

_HOST = "wss://generativelanguage.googleapis.com"
_PATH = "/ws/google.ai.generativelanguage.v1beta.GenerativeService.BidiGenerateContent"
_KEY_ADVICE = "Set GEMINI_API_KEY, or pass api_key=."
_NO_ACCESS = re.compile(r"(?i)api.key|unregistered caller|unauthenticated|credential|permission")
# websockets logs headers, and so the key. This logger is outside the hierarchy, where nothing can turn it on.
_SILENT = logging.Logger("axar.live", logging.CRITICAL + 1)
# How long after a turn to wait for the handle that includes it.
_HANDLE_SECONDS = 1.0


class Link:
    """Failures are `Fault`s, which may hold the key: only what `explain` makes of them may leave the session."""

    def __init__(self, run: Run) -> None:
        self._ws = require("websockets", package="websockets", extra="live")
        plan = plan_of(run)
        found = re.fullmatch(r"(?:(?:gemini|google)[:/]|(?=gemini-))(?:models/)?(.+)", plan.backend.name)
        if not found:
            raise DefinitionError(
                f"{run.name}: {plan.backend.name} is not a Gemini Live model. Name one with @model or using(model=), "
                "such as 'gemini:gemini-2.5-flash-native-audio-preview-09-2025'."
            )
        check_allowed(plan.backend)
        self._run = run
        self.model = found[1]
        env = os.environ.get
        key = (plan.settings.api_key or env("GEMINI_API_KEY") or env("GOOGLE_API_KEY") or "").strip()
        self._settings = plan.settings.updated(
            {"api_key": key, "api_base": plan.settings.api_base or env("GEMINI_API_BASE")}
        )
        if not (key.isascii() and key.isprintable()) or not (key or self._settings.api_base):
            raise AuthError(f"{plan.backend.name}: the key is missing or has stray characters. {_KEY_ADVICE}")
        # From Gemini 3 on, `clientContent` is only for the opening history.
        self.realtime_text = bool(re.match(r"gemini-(live-)?[3-9]", self.model))
        self.socket: Any = None
        self.handle = ""
        # Whether the handle covers all that was said, and whether a turn is under way.
        self.current = self.busy = False
        self._leave_by: float | None = None

    async def open(self, setup: Json, history: list[Message]) -> None:
        """Connect, or connect again: to the same session if the server gave a handle, else to one told `history`."""
        await self.close()
        self._leave_by = None
        key = self._settings.api_key
        seed = [] if self.handle else turns(history, self._run)
        setup = {**setup, "sessionResumption": {"handle": self.handle} if self.handle else {}}
        if seed and self.realtime_text:
            setup["historyConfig"] = {"initialHistoryInClientContent": True}
        try:
            async with asyncio.timeout(self._settings.timeout):
                options = {"logger": _SILENT, "max_size": 2**24, "max_queue": 4, "close_timeout": 2}
                attempt = self._ws.connect(
                    self._url(), additional_headers={"x-goog-api-key": key} if key else {}, **options
                )
                attempt.process_redirect = lambda error: error  # The key would follow a redirect to any host.
                self.socket = await attempt
                await self.socket.send(json.dumps({"setup": setup}))
                while self._read(await self.socket.recv()).setup_complete is None:
                    pass
                if seed:
                    await self.socket.send(
                        json.dumps({"clientContent": {"turns": seed, "turnComplete": self.realtime_text}})
                    )
        except self._ws.InvalidStatus as error:
            response = error.response
            raise Fault(bytes(response.body) or response.reason_phrase, response.status_code) from None
        except self._ws.ConnectionClosed as error:
            raise _closed(error, "refused the set-up") from None
        except (OSError, ValueError, self._ws.WebSocketException) as error:
            raise Fault(f"no session was opened: {str(error) or 'it timed out'}") from None

    async def send(self, frame: Json) -> bool:
        """Whether the socket was still open to take the frame."""
        with suppress(self._ws.ConnectionClosed):
            await self.socket.send(json.dumps(frame))
            return True
        return False

    async def receive(self, calls_run: bool) -> Frame | None:
        """The next frame, or `None` when this socket's time is up. `EOFError` is the session's normal end."""
        deadline = self._leave_by
        now = asyncio.get_running_loop().time()
        if deadline is not None and not calls_run:
            if self.current or deadline <= now:
                return None
            deadline = deadline if self.busy else min(deadline, now + _HANDLE_SECONDS)
        try:
            async with asyncio.timeout_at(deadline):
                return self._read(await self.socket.recv())
        except TimeoutError:  # A turn may have begun during the short wait, and gets the long one.
            return await self.receive(calls_run) if self.busy and deadline != self._leave_by else None
        except self._ws.ConnectionClosed as error:
            if deadline is not None:
                return None
            normal = isinstance(error, self._ws.ConnectionClosedOK)
            raise EOFError if normal else _closed(error, "closed the session") from None

    async def close(self) -> None:
        if self.socket:
            await self.socket.close()

    def explain(self, fault: Fault) -> AxarError:
        error = fault.explain(plan_of(self._run).backend.name, self._settings, _KEY_ADVICE)
        error.args = (str(error).replace("or raise max_retries", "and connect again with history=session.messages"),)
        return error

    def _url(self) -> str:
        url = urlsplit(re.sub("^http", "ws", self._settings.api_base or _HOST))
        path = url.path if "BidiGenerateContent" in url.path else re.sub(r"(/v1beta)?/?$", "", url.path) + _PATH
        return url._replace(path=path).geturl()

    def _read(self, data: str | bytes) -> Frame:
        try:
            frame = Frame.model_validate_json(data)
        except ValidationError as error:
            first = error.errors()[0]
            raise Fault(
                f"the server sent a malformed frame ({'.'.join(map(str, (*first['loc'], first['type'])))})"
            ) from None
        if frame.error:
            raise Fault({"error": frame.error})
        content = frame.server_content
        said = content.model_turn.parts or content.input_transcription.text or content.output_transcription.text
        if said or frame.tool_call.function_calls:
            self.current = False
            self.busy = True
        self.busy = self.busy and not content.turn_complete
        if update := frame.session_resumption_update:
            self.handle = update.new_handle or self.handle
            self.current = bool(update.new_handle)
        if frame.go_away:
            self._leave_by = asyncio.get_running_loop().time() + 0.9 * frame.go_away.time_left.total_seconds()
        return frame


def _closed(error: Any, what: str) -> Fault:
    if not error.rcvd:
        return Fault(f"the connection was lost ({error})")
    code = error.rcvd.code
    reason = error.rcvd.reason
    kind = ""
    if _NO_ACCESS.search(reason):
        kind = "authentication_error"
    elif code in (1007, 1008):
        kind = "invalid_request_error"
    return Fault({"message": f"the server {what} (code {code}): {reason or 'no reason was given'}", "type": kind})
