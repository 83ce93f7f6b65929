"""A live session: one run of an agent, whose model turns come from a socket."""

from __future__ import annotations

import asyncio
import base64
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any, Self

from axar._launch.start import Driver, Start
from axar._request import Reply, Request
from axar._runtime.cancellation import ignore_outcome
from axar._runtime.chain import wrap
from axar._runtime.execute import execute
from axar._runtime.history import HistoryItem
from axar._runtime.run import Run, plan_of, track_of
from axar._runtime.transcript import Transcript
from axar.agent import Agent
from axar.backends._failures import Fault
from axar.backends._history import Json
from axar.errors import DefinitionError, InputError, ModelError
from axar.events import Event, RunWarning, ThinkingDelta
from axar.live._calls import Calls
from axar.live._events import Audio, Inbox, InputTranscript, Interrupted, OutputTranscript, TurnComplete
from axar.live._frames import Content, setup
from axar.live._link import Link
from axar.live._record import SpeechRecord
from axar.live._unsupported import check_supported
from axar.messages import Message
from axar.middleware._limits import Limits
from axar.results import Usage

_FRAME_BYTES = 2**16


@asynccontextmanager
async def connect(
    agent: Agent[Any, Any], *, voice: str | None = None, history: Iterable[HistoryItem] = ()
) -> AsyncIterator[Session]:
    """Open a voice session with an agent whose model is a Gemini Live one.

    Args:
        agent: Its prompts, tools, tool middleware and `Approver` apply.
        voice: One of Google's voices, such as `"Kore"`.
        history: Earlier messages to start from.

    Raises:
        DefinitionError: The model is not a live one, or the agent has a typed output or a guard.
        ModelError: The session could not be opened, or it failed.

    Example:
        ```python
        async with connect(Helper(), voice="Kore") as session:
            await session.send_text("Hello.")
            async for event in session:
                if isinstance(event, Audio):
                    play(event.data)
        ```
    """
    if not isinstance(agent, Agent) or not isinstance(voice, str | None):
        raise DefinitionError(
            "connect: takes an agent instance, and a voice's name. "
            "Write connect(Helper(), voice='Kore'), or for a conversation connect(chat.agent, history=chat.messages)."
        )
    start = Start(agent, history=history)

    async def serve(run: Run) -> str:
        return await session._serve(run)

    run = await start.prepare(Driver(tools=start.settings.tool_choice != "none", loop=serve))
    check_supported(run)
    link = Link(run)
    session = Session(run, link, setup(plan_of(run), link.model, voice))
    try:
        await session._open.wait()
        if not session._began:
            raise session._report_failure() or ModelError(f"{run.name}: middleware ended the run before it connected.")
        yield session
    finally:
        session._stop.set()
        await asyncio.wait([session._task])
    if not session._failure_was_reported and (error := session._report_failure()):
        raise error


class Session:
    """What `connect` gives. Iterate over it for events, until the server closes it."""

    def __init__(self, run: Run, link: Link, setup: Json) -> None:
        self._run = run
        self._main = track_of(run)
        self._link = link
        self._setup = setup
        self._record = SpeechRecord(run.messages)
        self._inbox = Inbox()
        # `_open` is clear while a socket is being opened, and set for good once the session is over.
        self._open = asyncio.Event()
        self._stop = asyncio.Event()
        self._calls = Calls(run, self._record, self._send, self._watch)
        self._error: BaseException | None = None
        self._began = False
        self._failure_was_reported = False
        self._last_input_was_text = False
        self._turn_number = 1
        self._turn_usage = Usage()
        for warning in run.warnings:
            self._inbox.put(RunWarning(warning))
        self._task = asyncio.create_task(execute(run))
        self._task.add_done_callback(self._ended)

    @property
    def messages(self) -> list[Message]:
        """The history and the transcript so far, fit for `history=` or a `Conversation`."""
        return self._record.messages()

    @property
    def usage(self) -> Usage:
        """What the session and its subagents have used so far."""
        return self._run.usage

    @property
    def warnings(self) -> list[str]:
        """Repairs, and declarations that have no effect here."""
        return self._run.warnings

    async def send_audio(self, pcm: bytes | bytearray | memoryview, rate: int = 16000) -> None:
        """Send 16-bit little-endian mono samples, `rate` to the second. The server notices when speech ends.

        Raises:
            InputError: `pcm` is not raw samples, or `rate` is out of range.
            ModelError: The session has failed or is closed.
        """
        if not isinstance(rate, int) or not 1000 <= rate <= 768_000:
            raise InputError(f"send_audio: rate={rate!r} is not allowed. Give samples a second, such as 16000.")
        data = _raw_samples(pcm)
        self._last_input_was_text = False
        for start in range(0, len(data), _FRAME_BYTES):
            encoded = base64.b64encode(data[start : start + _FRAME_BYTES]).decode()
            await self._send({"realtimeInput": {"audio": {"data": encoded, "mimeType": f"audio/pcm;rate={rate}"}}})

    async def send_text(self, text: str) -> None:
        """Send a whole turn as text. It interrupts the model, which answers by voice.

        Raises:
            InputError: The text is empty.
            ModelError: The session has failed or is closed.
        """
        if not isinstance(text, str) or not text.strip():
            raise InputError("send_text: the text is empty or not a string. Give something to say.")
        turn = {"turns": [{"role": "user", "parts": [{"text": text}]}], "turnComplete": True}
        await self._wait_until_open()
        self._record.hear(Message.user(text))
        self._last_input_was_text = True
        self._link.is_in_turn = True
        self._link.is_saved = False
        await self._send({"realtimeInput": {"text": text}} if self._link.realtime_text else {"clientContent": turn})

    async def end_turn(self) -> None:
        """Say that the audio has stopped, so that the model need not wait for silence. More may follow later."""
        if not self._last_input_was_text:
            await self._send({"realtimeInput": {"audioStreamEnd": True}})

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        while not self._inbox.items:
            if self._task.done():
                raise self._report_failure() or StopAsyncIteration
            self._inbox.filled.clear()
            await self._inbox.filled.wait()
        return self._inbox.take()

    async def _wait_until_open(self) -> None:
        while not self._open.is_set():
            await self._open.wait()
        if self._task.done():
            raise self._report_failure() or ModelError(f"{self._run.name}: the session is closed. Connect again.")

    async def _send(self, frame: Json) -> None:
        while True:
            await self._wait_until_open()
            socket = self._link.socket
            if await self._link.send(frame):
                await asyncio.sleep(0)  # A send seldom waits, and a loop of them would starve the listener.
                return
            # The listener reads on to the socket's end, and then opens another or ends the session.
            if socket is self._link.socket and not self._task.done():
                self._open.clear()
                self._inbox.has_room.set()

    def _report_failure(self) -> BaseException | None:
        """The error that ended the session, if any. The caller raises it, so leaving `connect` will not."""
        self._failure_was_reported = True
        return None if self._task.cancelled() else self._task.exception()

    def _ended(self, task: asyncio.Task[Any]) -> None:
        ignore_outcome(task)  # The caller's own error may displace it.
        self._open.set()
        self._inbox.filled.set()

    async def _serve(self, run: Run) -> str:
        """In place of the loop, so that `run` hooks wrap the whole session."""
        self._main.outlet.channel = self._inbox
        listener = asyncio.create_task(self._listen())
        listener.add_done_callback(self._watch)
        try:
            await self._stop.wait()
        finally:
            await self._calls.stop(listener)
            self._main.outlet.channel = None
            self._main.transcript = Transcript(self.messages)
            await self._link.close()
        if self._error:
            raise self._link.explain(self._error) if isinstance(self._error, Fault) else self._error
        return next((message.text for message in reversed(run.messages) if message.role == "assistant"), "")

    def _watch(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()):
            self._error = self._error or error
            self._stop.set()

    async def _listen(self) -> None:
        link = self._link
        while True:
            await link.open(self._setup, self.messages)
            self._began = True
            self._open.set()
            try:
                while frame := await link.receive(bool(self._calls.running)):
                    usage = frame.usage_metadata.priced(link.model) if frame.usage_metadata else None
                    self._take(frame.server_content, usage)
                    if link.has_ended_turn:
                        self._end_turn()
                    if usage:
                        await _charge(self._run, usage)
                    self._calls.take(frame)
                    if self._open.is_set():
                        await self._inbox.has_room.wait()
            except EOFError:
                self._stop.set()
                return
            self._open.clear()
            if not link.handle:  # A new session would know nothing of these calls.
                await self._calls.stop()
            if not link.is_saved and (link.is_in_turn or link.handle):
                self._run.warn("The server ended the connection before it had saved the last turn, which may be lost.")

    def _take(self, content: Content, usage: Usage | None) -> None:
        record = self._record
        put = self._inbox.put
        if usage:
            self._main.tally.add(usage)
            self._turn_usage += usage
        if text := content.input_transcription.text:
            record.hear(text)
            put(InputTranscript(text))
        for part in (*content.model_turn.parts, content.output_transcription):
            if part.text and part.thought:
                record.thought.append(part.text)
                put(ThinkingDelta(part.text))
            elif part.text:
                record.said.append(part.text)
                put(OutputTranscript(part.text))
            if part.inline_data.data and part.inline_data.mime_type.startswith("audio/"):
                put(Audio(part.inline_data.data, part.inline_data.rate))
        if content.interrupted:
            record.end_reply(interrupted=True)
            put(Interrupted())
        if reason := content.rejection:
            # A run drops a warning that it has given before, so each one names its turn.
            self._run.warn(f"The server stopped turn {self._turn_number} ({reason}), so its reply is missing or cut.")
        if content.turn_complete:
            record.end_reply()

    def _end_turn(self) -> None:
        self._record.end_reply()
        self._calls.end_turn()
        self._inbox.put(TurnComplete(self._turn_usage))
        self._turn_number += 1
        self._turn_usage = Usage()


def _raw_samples(pcm: object) -> bytes:
    if isinstance(pcm, bytes | bytearray | memoryview) and memoryview(pcm).format in ("B", "h", "<h"):
        data = bytes(pcm)
        has_wav_header = data[:4] == b"RIFF" and data[8:12] == b"WAVE"
        if len(data) % 2 == 0 and not has_wav_header:
            return data
    raise InputError("send_audio: this is not raw PCM. Give bytes of whole 16-bit samples, with no WAV header.")


async def _charge(run: Run, usage: Usage) -> None:
    """Put a turn before the run's budgets, as if it were the reply to a request."""

    async def reply(run: Run, request: Request) -> Reply:
        return Reply(Message.assistant(""), usage=usage)

    budgets = [item for item in run.middleware if isinstance(item, Limits)]
    await wrap("model", budgets, reply)(run, track_of(run).request())
