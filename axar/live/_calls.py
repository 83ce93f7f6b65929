"""The tool calls of a live session. Each is a task, since the server may cancel one and keep the others."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from axar._runtime.dispatch import settle_one
from axar._runtime.run import Run, track_of, working_on
from axar._runtime.track import CallGroup, Track
from axar.backends._history import Json
from axar.errors import LimitError
from axar.events import ToolEnd
from axar.live._frames import Frame, FunctionCall
from axar.live._record import SpeechRecord
from axar.messages import ToolCall, ToolReturn

Task = asyncio.Task[None]


class Calls:
    """Runs the calls that the server asks for.

    Args:
        send: Takes the frame of each result.
        watch: Takes each task once it has finished.

    Attributes:
        running: The server's id of each call in progress, by its task.
    """

    def __init__(
        self, run: Run, record: SpeechRecord, send: Callable[[Json], Awaitable[None]], watch: Callable[[Task], None]
    ) -> None:
        self.running: dict[Task, str] = {}
        self._run = run
        self._main = track_of(run)
        self._record = record
        self._send = send
        self._watch = watch
        self._group = CallGroup()
        self._steps = 0

    def take(self, frame: Frame) -> None:
        """Start the calls that a frame asks for, and stop those that it cancels."""
        if frame.tool_call.function_calls:
            self._start(frame.tool_call.function_calls)
        for task, id in self.running.items():
            if id in frame.tool_call_cancellation.ids:
                task.cancel()

    def end_turn(self) -> None:
        """`max_steps` applies to each turn, so the count starts again."""
        self._steps = 0

    async def stop(self, *others: Task) -> None:
        tasks = [*others, *self.running]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _start(self, asked: Sequence[FunctionCall]) -> None:
        if self._steps == self._main.plan.settings.max_steps:
            problem = f"no answer after {self._steps} steps. Raise max_steps if it needs more."
            raise LimitError(f"{self._run.name}: {problem}")
        self._steps += 1
        calls = [ToolCall(call.id, call.name, json.dumps(call.args or {}, ensure_ascii=False)) for call in asked]
        track = self._main.branch(self._main.plan, self._record.call(calls))
        track.calls = self._group
        for (key, call), given in zip(track.transcript.open_calls().items(), asked, strict=True):
            task = asyncio.create_task(self._answer(track, key, call, given.id))
            self.running[task] = given.id
            task.add_done_callback(partial(self._close, track, key, call))

    async def _answer(self, track: Track, key: str, call: ToolCall, id: str) -> None:
        with working_on(self._run, track):
            await settle_one(self._run, track, key, call)
        task = asyncio.current_task()
        was_cancelled = task is not None and task.cancelling()
        # Without a result, another call has failed the session.
        if was_cancelled or not track.transcript.has_result(call):
            return
        pieces = (piece for message in reversed(track.messages) for piece in message.parts)
        result = next(piece for piece in pieces if isinstance(piece, ToolReturn) and piece.call_id == call.id)
        if result.attachments:
            self._run.warn(f"The attachments that {call.name} returned are not sent to a live session.")
        response = {"output" if result.status == "ok" else "error": result.content}
        await self._send({"toolResponse": {"functionResponses": [{"id": id, "name": call.name, "response": response}]}})

    def _close(self, track: Track, key: str, call: ToolCall, task: Task) -> None:
        del self.running[task]
        if not track.transcript.has_result(call):
            track.outlet.emit(ToolEnd(track.transcript.close(key, call)))
        self._watch(task)
