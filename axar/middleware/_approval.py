"""Tool calls that wait for a person. Decisions are notes in the transcript, under the call's key."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from inspect import Parameter
from typing import Any

from pydantic_core import to_jsonable_python

from axar._runtime.drivers import call_user
from axar._runtime.middleware import Middleware, NextRun, NextTool, Rank
from axar._runtime.run import Call, Run
from axar._runtime.transcript import Transcript, denial
from axar.errors import ApprovalRequired, DefinitionError
from axar.messages import PendingCall
from axar.tools._hints import signature_of
from axar.tools._tool import ToolResult, is_async


class Approver(Middleware):
    """Decides on approvals in this process, for the agent and its subagents, so that the run does not pause.

    Args:
        callback: Sync or async; takes a `PendingCall`. `True` approves. All else denies; a string is the reason.
    """

    _rank = Rank.APPROVAL
    _inherited = True

    def __init__(self, callback: Callable[[PendingCall], Any]) -> None:
        if not callable(callback):
            raise DefinitionError("Approver: needs a function that takes a call and gives True, False or a reason.")
        self._callback = callback


class Approval(Middleware):
    _rank = Rank.APPROVAL

    async def run(self, run: Run, next: NextRun) -> Any:
        if not run.transcript.journal and not _approver(run):
            for tool in (tool for tool in run.tools.values() if tool.approval):
                raise DefinitionError(
                    f"{run.name}.{tool.name}: needs approval, and nobody can give it. Run the agent in a Conversation, "
                    "or add @use(Approver(callback)). A text read in chunks or a live session needs the Approver."
                )
        try:
            return await next(run)
        except ApprovalRequired as pause:
            # Each call paused by itself; the caller gets them all at once.
            calls = [call for _, call in pending(run.transcript)] or pause.pending
            names = ", ".join(call.name for call in calls)
            message = f"{run.name}: waits for approval of {names}. Call resume(approve=[...]) on the conversation."
            raise ApprovalRequired(message, pending=calls) from None

    async def tool(self, run: Run, call: Call, next: NextTool) -> ToolResult:
        transcript, note = run.transcript, f"approval:{call.key}"
        # A call that once needed approval still does, whatever its predicate says now.
        if note not in transcript.notes and not await _needs_approval(run, call):
            return await next(run, call)
        if transcript.notes.get(note, {}).get("approved") is None:
            waiting = PendingCall(call.key, call.name, to_jsonable_python(call.arguments, fallback=repr))
            if approver := _approver(run):
                callback = approver._callback
                verdict = await call_user(partial(callback, waiting), blocking=not is_async(callback))
                decide(transcript, call.key, verdict is True, verdict if isinstance(verdict, str) else "")
            else:
                if note not in transcript.notes:
                    transcript.note(note, {"name": waiting.name, "arguments": deepcopy(waiting.arguments)})
                raise ApprovalRequired(pending=[waiting])
        decision = transcript.notes[note]
        if decision["approved"]:
            if call.tool._is_subagent:  # Any other call claims its approval by being recorded as started.
                await transcript.save()
            return await next(run, call)
        return ToolResult(denial(decision["reason"]), "denied")


def _approver(run: Run) -> Approver | None:
    return next((item for item in run.chain.middleware if isinstance(item, Approver)), None)


async def _needs_approval(run: Run, call: Call) -> bool:
    rule = call.tool.approval
    if isinstance(rule, bool):
        return rule
    blocking, parameters = not is_async(rule), dict(signature_of(rule).parameters)
    known = [*call.tool.parameters.get("properties", ()), *call.arguments]
    if parameters.pop("self", None):
        rule = partial(rule, run.agent)
    names = [name for name, p in parameters.items() if p.kind is not p.VAR_KEYWORD]
    if len(names) == 1 and names[0] not in known:
        return bool(await call_user(partial(rule, call.arguments), blocking=blocking))
    for name in names:
        if name not in call.arguments and parameters[name].default is Parameter.empty:
            if name in known:
                return True  # An optional argument of a JSON Schema tool was left out, so the rule cannot say.
            raise DefinitionError(
                f"{run.name}.{call.name}: its approval predicate takes {name!r}, which the tool does not. "
                f"Name any of: {', '.join(dict.fromkeys(known))}."
            )
    wanted = {name: value for name, value in call.arguments.items() if name in names or len(names) < len(parameters)}
    return bool(await call_user(partial(rule, **wanted), blocking=blocking))


def decide(transcript: Transcript, key: str, approved: bool, reason: str = "") -> None:
    transcript.note(f"approval:{key}", {"approved": approved, "reason": reason})


def pending(transcript: Transcript) -> Iterator[tuple[Transcript, PendingCall]]:
    """Each call that waits for a decision, with the transcript that it is in: this one or a subagent's."""
    for key in transcript.open_calls():
        note = transcript.notes.get(f"approval:{key}")
        if note and "approved" not in note:
            yield transcript, PendingCall(key, note["name"], deepcopy(note["arguments"]))
        elif key in transcript.branches:
            yield from pending(transcript.branches[key])


def was_asked(transcript: Transcript, key: str) -> bool:
    """Whether this call has ever waited for a decision."""
    return f"approval:{key}" in transcript.notes or any(was_asked(b, key) for b in transcript.branches.values())
