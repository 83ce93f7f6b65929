"""The tool calls of a live session. Each is a task, since the server may cancel one and keep the others."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable
from functools import partial

from axar._runtime.dispatch import settle_one
from axar._runtime.run import Run, current_run
from axar.backends._history import Json
from axar.errors import LimitError
from axar.events import ToolEnd
from axar.live._frames import Frame
from axar.live._record import Record
from axar.messages import ToolCall, ToolReturn

Task = asyncio.Task[None]


class Calls:
    """`send` takes each result's frame, and `watch` each finished task."""

    def __init__(
        self, run: Run, record: Record, send: Callable[[Json], Awaitable[None]], watch: Callable[[Task], None]
    ) -> None:
        self._run, self._record, self._send, self._watch = run, record, send, watch
        self.running: dict[Task, str] = {}
        self._alone, self._steps = asyncio.Lock(), 0

    def take(self, frame: Frame) -> None:
        """Start the calls that a frame asks for, and stop those that it cancels."""
        run = self._run
        if asked := frame.tool_call.function_calls:
            if self._steps == run.settings.max_steps:
                raise LimitError(f"{run.name}: no answer after {self._steps} steps. Raise max_steps if it needs more.")
            self._steps += 1
            calls = [ToolCall(call.id, call.name, json.dumps(call.args or {}, ensure_ascii=False)) for call in asked]
            part = run.fork(transcript=self._record.call(calls), state=run.state, usage=run.usage)
            for (key, call), given in zip(part.transcript.open_calls().items(), asked, strict=True):
                task = asyncio.create_task(self._answer(part, key, call, given.id))
                self.running[task] = given.id
                task.add_done_callback(partial(self._close, part, key))
        for task, id in self.running.items():
            if id in frame.tool_call_cancellation.ids:
                task.cancel()
        if frame.server_content.turn_complete:
            self._steps = 0

    async def stop(self, *others: Task) -> None:
        for task in (tasks := [*others, *self.running]):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _answer(self, run: Run, key: str, call: ToolCall, id: str) -> None:
        current_run.set(run)
        await settle_one(run, key, call, self._alone)
        # Either another call has failed the session, or this one was cancelled and finished all the same.
        if key in run.transcript.open_calls() or ((task := asyncio.current_task()) and task.cancelling()):
            return
        parts = (part for message in reversed(run.messages) for part in message.parts)
        result = next(part for part in parts if isinstance(part, ToolReturn) and part.call_id == call.id)
        if result.attachments:
            run.warn(f"The attachments that {call.name} returned are not sent to a live session.")
        response = {"output" if result.status == "ok" else "error": result.content}
        await self._send({"toolResponse": {"functionResponses": [{"id": id, "name": call.name, "response": response}]}})

    def _close(self, run: Run, key: str, task: Task) -> None:
        del self.running[task]
        if call := run.transcript.open_calls().get(key):
            run.emit(ToolEnd(run.transcript.close(key, call)))
        self._watch(task)
