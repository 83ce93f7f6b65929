"""Tool calls that wait for a person's approval."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from inspect import Parameter
from typing import Any

from pydantic_core import to_jsonable_python

from axar._runtime.drivers import call_user
from axar._runtime.middleware import Middleware, NextRun, NextTool
from axar._runtime.pauses import APPROVAL, Pause, denial
from axar._runtime.run import Call, Run, plan_of, track_of
from axar._stored.notes import decision
from axar.errors import DefinitionError
from axar.messages import PendingCall
from axar.tools._hints import signature_of
from axar.tools._tool import ToolResult, is_async


class Approver(Middleware, place="approval", inherit=True):
    """Decides on approvals in this process, for the agent and its subagents, so that the run does not pause.

    Args:
        callback: Sync or async; takes a `PendingCall`. `True` approves. All else denies; a string is the reason.

    Raises:
        DefinitionError: `callback` cannot be called.

    Example:
        ```python
        with using(Approver(lambda call: call.arguments["dollars"] <= 500 or "The limit is 500 dollars.")):
            Support().run("Refund order 13.")
        ```
    """

    def __init__(self, callback: Callable[[PendingCall], Any]) -> None:
        if not callable(callback):
            raise DefinitionError("Approver: needs a function that takes a call and gives True, False or a reason.")
        self._callback = callback

    async def _decide(self, call: PendingCall) -> dict[str, Any]:
        verdict = await call_user(partial(self._callback, call), blocking=not is_async(self._callback))
        return decision(approved=verdict is True, reason=verdict if isinstance(verdict, str) else "")


class Approval(Middleware, place="approval"):
    """Keeps a call that needs approval from running until it has one."""

    async def run(self, run: Run, next: NextRun) -> Any:
        track = track_of(run)
        can_pause = track.transcript.journal is not None
        for tool in track.plan.tools.values():
            if tool.approval and not can_pause and not _approver(run):
                raise DefinitionError(
                    f"{run.name}.{tool.name}: needs approval, and nobody can give it. Run the agent in a Conversation, "
                    "or add @use(Approver(callback)). A text read in chunks or a live session needs the Approver."
                )
        return await next(run)

    async def tool(self, run: Run, call: Call, next: NextTool) -> ToolResult:
        transcript = track_of(run).transcript
        # A call that once needed approval still does, whatever its predicate says now.
        if not APPROVAL.was_asked(transcript, call.key) and not await _needs_approval(run, call):
            return await next(run, call)
        answer = APPROVAL.answer_to(transcript, call.key)
        if answer is None:
            pending = pending_call(APPROVAL, call)
            approver = _approver(run)
            if approver is None:
                raise APPROVAL.wait(transcript, pending)
            answer = await approver._decide(pending)
            APPROVAL.answer(transcript, call.key, answer)
        if not answer["approved"]:
            return ToolResult(denial(answer["reason"]), "denied")
        # The decision must be stored before the call runs. Any other call stores it when it is recorded as started.
        if call.tool._is_subagent:
            await transcript.save()
        return await next(run, call)


def pending_call(kind: Pause, call: Call) -> PendingCall:
    """`call` as it is shown to whoever must answer it."""
    try:
        arguments = to_jsonable_python(call.arguments, fallback=repr)
    except ValueError:  # Bytes that are not text are shown in base64.
        from axar._json import json_data

        arguments = {name: json_data(value) for name, value in call.arguments.items()}
    return PendingCall(call.key, call.name, arguments, kind.name, call.id)


def _approver(run: Run) -> Approver | None:
    return plan_of(run).chain.outermost(Approver)


async def _needs_approval(run: Run, call: Call) -> bool:
    rule = call.tool.approval
    if isinstance(rule, bool):
        return rule
    blocking = not is_async(rule)
    parameters = dict(signature_of(rule).parameters)
    if parameters.pop("self", None):
        rule = partial(rule, run.agent)
    named = [name for name, parameter in parameters.items() if parameter.kind is not Parameter.VAR_KEYWORD]
    known = [*call.tool.parameters.get("properties", ()), *call.arguments]

    takes_one_dict = len(named) == 1 and named[0] not in known
    if takes_one_dict:
        if await call_user(partial(rule, call.arguments), blocking=blocking):
            return True
        if await _is_misspelt(rule, named[0], call, blocking):
            raise _unknown_parameter(run, call, named[0], known)
        return False

    for name in named:
        if name in call.arguments or parameters[name].default is not Parameter.empty:
            continue
        if name in known:
            return True  # An optional argument of a JSON Schema tool was left out, so the rule cannot say.
        raise _unknown_parameter(run, call, name, known)
    takes_all = len(named) < len(parameters)
    wanted = {name: value for name, value in call.arguments.items() if takes_all or name in named}
    return bool(await call_user(partial(rule, **wanted), blocking=blocking))


async def _is_misspelt(rule: Callable[..., Any], name: str, call: Call, blocking: bool) -> bool:
    """Whether a rule that let the dict pass would stop the argument whose name is nearly that of its parameter."""
    from difflib import get_close_matches

    for meant in get_close_matches(name, call.arguments, n=1, cutoff=0.7):
        with suppress(Exception):  # A rule that does want the dict fails on one value.
            return bool(await call_user(partial(rule, call.arguments[meant]), blocking=blocking))
    return False


def _unknown_parameter(run: Run, call: Call, name: str, known: list[str]) -> DefinitionError:
    return DefinitionError(
        f"{run.name}.{call.name}: its approval predicate takes {name!r}, which the tool does not. "
        f"Name any of: {', '.join(dict.fromkeys(known))}."
    )
