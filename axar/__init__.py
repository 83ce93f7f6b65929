"""Typed LLM agents as ordinary classes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from axar._extras import collector_paused

if TYPE_CHECKING:
    from axar._attachment import Attachment
    from axar._declare.overrides import using
    from axar._declare.preview import render_prompt
    from axar._declare.spec import AgentSpec, spec_of
    from axar._sources.cited import Cited
    from axar._sources.document import Document
    from axar.agent import Agent
    from axar.batch import arun_batch, run_batch
    from axar.conversation import Conversation
    from axar.decorators import guard, model, output, subagent, system_prompt, tool, toolset, use
    from axar.errors import AxarError, Retry
    from axar.extraction import extractor
    from axar.presets import preset
    from axar.results import RunResult, Span

__all__ = [
    "Agent",
    "AgentSpec",
    "Attachment",
    "AxarError",
    "Cited",
    "Conversation",
    "Document",
    "Retry",
    "RunResult",
    "Span",
    "arun_batch",
    "extractor",
    "guard",
    "model",
    "output",
    "preset",
    "render_prompt",
    "run_batch",
    "spec_of",
    "subagent",
    "system_prompt",
    "tool",
    "toolset",
    "use",
    "using",
]

# Each name is imported when it is first used, so that a script pays only for the features that it has.
_HOMES = {
    "_attachment": "Attachment",
    "_declare.overrides": "using",
    "_declare.preview": "render_prompt",
    "_declare.spec": "AgentSpec spec_of",
    "_sources.cited": "Cited",
    "_sources.document": "Document",
    "agent": "Agent",
    "batch": "arun_batch run_batch",
    "conversation": "Conversation",
    "decorators": "guard model output subagent system_prompt tool toolset use",
    "errors": "AxarError Retry",
    "extraction": "extractor",
    "presets": "preset",
    "results": "RunResult Span",
}
_MODULES = ("backends", "errors", "events", "messages", "middleware", "results", "stores", "testing", "tools")

if not TYPE_CHECKING:  # Or type checkers would accept any misspelt name.

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f"axar.{name}")
        for home, names in _HOMES.items():
            if name in names.split():
                with collector_paused():
                    return globals().setdefault(name, getattr(import_module(f"axar.{home}"), name))
        raise AttributeError(f"module 'axar' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, *_MODULES]
