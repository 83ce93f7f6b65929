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
from axar.backends._unicode import sendable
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
    """Failures are `Fault`s, which may hold the key: only what `explain` makes of them may leave the session.

    Attributes:
        handle: The server's latest token for going on with this session on a new socket.
        is_saved: Whether that handle covers all that has been said.
        is_in_turn: Whether a turn is under way.
        has_ended_turn: Whether the latest frame was the last of a turn.
    """

    def __init__(self, run: Run) -> None:
        self._ws = require("websockets", extra="live")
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
        key = plan.settings.api_key or os.environ.get("GEMINI_API_KEY") or os.environ.get("GOOGLE_API_KEY") or ""
        key = key.strip()
        api_base = plan.settings.api_base or os.environ.get("GEMINI_API_BASE")
        self._settings = plan.settings.updated({"api_key": key, "api_base": api_base})
        is_missing = not key and not api_base
        if is_missing or not (key.isascii() and key.isprintable()):
            raise AuthError(f"{plan.backend.name}: the key is missing or has stray characters. {_KEY_ADVICE}")
        # From Gemini 3 on, `clientContent` is only for the opening history.
        self.realtime_text = bool(re.match(r"gemini-(live-)?[3-9]", self.model))
        self.socket: Any = None
        self.handle = ""
        self.is_saved = False
        self.is_in_turn = False
        self.has_ended_turn = False
        # When the server will retire this socket, by the loop's clock, if it has said so.
        self._leave_by: float | None = None

    async def open(self, setup: Json, history: list[Message]) -> None:
        """Connect, or connect again: to the same session if the server gave a handle, else to one told `history`."""
        await self.close()
        self._leave_by = None
        seed = [] if self.handle else turns(history, self._run)
        setup = {**setup, "sessionResumption": {"handle": self.handle} if self.handle else {}}
        if seed and self.realtime_text:
            setup["historyConfig"] = {"initialHistoryInClientContent": True}
        try:
            async with asyncio.timeout(self._settings.timeout):
                self.socket = await self._connect()
                await self.socket.send(_as_json({"setup": setup}))
                while self._read(await self.socket.recv()).setup_complete is None:
                    pass
                if seed:
                    content = {"turns": seed, "turnComplete": self.realtime_text}
                    await self.socket.send(_as_json({"clientContent": content}))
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
            await self.socket.send(_as_json(frame))
            return True
        return False

    async def receive(self, has_running_calls: bool) -> Frame | None:
        """The next frame, or `None` when this socket's time is up. `EOFError` is the session's normal end."""
        deadline = self._leave_by
        now = asyncio.get_running_loop().time()
        if deadline is not None and not has_running_calls:
            if self.is_saved or deadline <= now:
                return None
            if not self.is_in_turn:
                deadline = min(deadline, now + _HANDLE_SECONDS)
        try:
            async with asyncio.timeout_at(deadline):
                return self._read(await self.socket.recv())
        except TimeoutError:
            # A turn may have begun during the short wait for the handle. It gets all the time that the socket has left.
            if self.is_in_turn and deadline != self._leave_by:
                return await self.receive(has_running_calls)
            return None
        except self._ws.ConnectionClosed as error:
            if deadline is not None:
                return None
            if isinstance(error, self._ws.ConnectionClosedOK):
                raise EOFError from None
            raise _closed(error, "closed the session") from None

    async def close(self) -> None:
        if self.socket:
            await self.socket.close()

    def explain(self, fault: Fault) -> AxarError:
        again = "and connect again with history=session.messages"
        return fault.explain(plan_of(self._run).backend.name, self._settings, _KEY_ADVICE, again)

    async def _connect(self) -> Any:
        key = self._settings.api_key
        headers = {"x-goog-api-key": key} if key else {}
        attempt = self._ws.connect(
            self._url(), additional_headers=headers, logger=_SILENT, max_size=2**24, max_queue=4, close_timeout=2
        )
        attempt.process_redirect = lambda error: error  # The key would follow a redirect to any host.
        return await attempt

    def _url(self) -> str:
        url = urlsplit(re.sub("^http", "ws", self._settings.api_base or _HOST))
        if "BidiGenerateContent" in url.path:
            return url.geturl()
        prefix = re.sub(r"(/v1beta)?/?$", "", url.path)
        return url._replace(path=prefix + _PATH).geturl()

    def _read(self, data: str | bytes) -> Frame:
        try:
            frame = Frame.model_validate_json(data)
        except ValidationError as error:
            first = error.errors()[0]
            problem = ".".join(map(str, (*first["loc"], first["type"])))
            raise Fault(f"the server sent a malformed frame ({problem})") from None
        if frame.error:
            raise Fault({"error": frame.error})
        self._follow_turn(frame)
        if update := frame.session_resumption_update:
            self.handle = update.new_handle or self.handle
            self.is_saved = bool(update.new_handle)
        if frame.go_away:
            self._leave_by = asyncio.get_running_loop().time() + 0.9 * frame.go_away.time_left.total_seconds()
        return frame

    def _follow_turn(self, frame: Frame) -> None:
        content = frame.server_content
        said = content.model_turn.parts or content.input_transcription.text or content.output_transcription.text
        if said or frame.tool_call.function_calls or frame.is_busy:
            self.is_saved = False
            self.is_in_turn = True

        if content.turn_complete:
            self.has_ended_turn = not frame.is_busy
        else:
            # After its last utterance a model may think on, and then only say that it is idle.
            self.has_ended_turn = frame.is_busy is False and self.is_in_turn
        if self.has_ended_turn:
            self.is_in_turn = False


def _as_json(frame: Json) -> str:
    return json.dumps(sendable(frame))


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
