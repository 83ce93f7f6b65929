"""What an agent declares, held against what a live session can honour."""

from __future__ import annotations

import warnings

from axar._launch.built_in import ALWAYS
from axar._runtime.middleware import Middleware
from axar._runtime.run import Run
from axar.errors import DefinitionError
from axar.middleware._guards import Guard
from axar.middleware._limits import Limits


def check_fit(run: Run) -> None:
    """Refuse what promises to check the words, and warn of all else that will have no effect."""
    if not run.shape.is_text:
        raise DefinitionError(f"{run.name}: has a typed output, and speech is not one. Use an agent whose Out is str.")
    for item in run.chain.middleware:
        if isinstance(item, Guard):
            raise DefinitionError(
                f"{run.name}: has a guard, and live audio passes before any guard could read it. "
                "Use an agent without guards, and check actions with tool middleware or approvals."
            )
        for hook in () if isinstance(item, Limits) or item in ALWAYS else ("model", "output"):
            if getattr(type(item), hook) is not getattr(Middleware, hook):
                run.warn(message := f"The `{hook}` hook of {type(item).__name__} is not called in a live session.")
                if not type(item).__module__.startswith("axar."):  # It may redact, so this must not go unread.
                    warnings.warn(f"{run.name}: {message}", stacklevel=4)
    for name in ("stop", "logprobs", "thinking", "tool_choice"):
        if getattr(run.settings, name) is not None and (name, run.settings.tool_choice) != ("tool_choice", "none"):
            run.warn(f"A live session does not take {name}, so it was left out.")
