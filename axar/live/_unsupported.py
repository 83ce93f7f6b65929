"""Reporting what an agent declares and a live session does not support."""

from __future__ import annotations

import warnings

from axar._launch.routes import HandoffTool
from axar._runtime.chain import hook_of
from axar._runtime.middleware import Middleware, traits_of
from axar._runtime.run import Run, plan_of
from axar.errors import DefinitionError
from axar.middleware._guards import Guard
from axar.middleware._limits import Limits
from axar.middleware._retries import Retries
from axar.middleware._thinking import Thinking

# A session applies `Limits` by itself, and every agent has the other two without having asked for them.
_NEEDS_NO_WARNING = (Limits, Retries, Thinking)
_USERS_PLACES = ("outermost", "guards", "user", "innermost")


def check_supported(run: Run) -> None:
    """Refuse a typed output or a guard, and warn of all else that will have no effect."""
    plan = plan_of(run)
    if not plan.shape.is_text:
        raise DefinitionError(f"{run.name}: has a typed output, and speech is not one. Use an agent whose Out is str.")
    for tool in plan.tools.values():
        if tool.final or isinstance(tool, HandoffTool):
            raise DefinitionError(
                f"{run.name}.{tool.name}: is final or a handoff, and no tool can end a live session or change its "
                "agent. Make it a plain @tool or a @subagent."
            )
    for item in run.middleware:
        if isinstance(item, Guard):
            raise DefinitionError(
                f"{run.name}: has a guard, and live audio passes before any guard could read it. "
                "Use an agent without guards, and check actions with tool middleware or approvals."
            )
        if not isinstance(item, _NEEDS_NO_WARNING):
            _warn_of_unused_hooks(run, item)
    for name in ("stop", "logprobs", "thinking", "tool_choice"):
        value = getattr(plan.settings, name)
        if value is not None and (name, value) != ("tool_choice", "none"):
            run.warn(f"A live session does not take {name}, so it was left out.")


def _warn_of_unused_hooks(run: Run, middleware: Middleware) -> None:
    for hook in ("model", "output"):
        if hook_of(middleware, hook):
            message = f"The `{hook}` hook of {type(middleware).__name__} is not called in a live session."
            run.warn(message)
            # A user's own hook may redact, so this must not go unread.
            if traits_of(middleware).place in _USERS_PLACES:
                warnings.warn(f"{run.name}: {message}", stacklevel=5)
