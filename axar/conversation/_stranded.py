"""Going on after a turn failed on a file that a tool returned. The record keeps it, so every later turn would too."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from axar._request import Reply, Request
from axar._runtime.middleware import Middleware, NextModel
from axar._runtime.run import Run
from axar.errors import ContextOverflowError, InputError, ModelError
from axar.messages import Message, ToolReturn


class StrandedFiles(Middleware, place="approval"):
    """Sends a refused request again without the stranded files, and tells the model and the caller so.

    Its place is inside compaction, and outside the cache and fallback.
    """

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        results = _stranded(request.messages)
        if self not in run.state:
            try:
                return await next(run, request)
            except (InputError, ModelError) as error:
                refused = isinstance(error, InputError) or error.status in (400, 413, 415, 422)
                if not (results and refused) or isinstance(error, ContextOverflowError):
                    raise
                run.retrying(error)
                run.state[self] = error
        messages = list(request.messages)
        for at, result in results.items():
            names = ", ".join(file.name or file.media_type for file in result.attachments)
            run.warn(f"The files that {result.name} returned ({names}) were left out: {run.state[self]}")
            content = f"{result.content}\n[Left out, since the model cannot take them: {names}]"
            messages[at] = replace(messages[at], parts=(replace(result, content=content, attachments=()),))
        return await next(run, replace(request, messages=messages))


def _stranded(messages: Sequence[Message]) -> dict[int, ToolReturn]:
    """By index, the results with files that no model replied to before the user spoke again."""
    found: dict[int, ToolReturn] = {}
    waiting: dict[int, ToolReturn] = {}
    for at, message in enumerate(messages):
        if message.role != "tool":
            if message.role == "user":
                found |= waiting
            waiting = {}
        elif isinstance(result := message.parts[0], ToolReturn) and result.attachments:
            waiting[at] = result
    return found
