"""Typed LLM agents as ordinary classes."""

from typing import TYPE_CHECKING

from axar._lazy import keep_old_module, lazy_names

if TYPE_CHECKING:
    from axar._attachment import Attachment
    from axar._declare.spec import AgentSpec, spec_of
    from axar._launch.binding import bind
    from axar._launch.overrides import using
    from axar._launch.preview import render_prompt
    from axar.agent import Agent
    from axar.batch import arun_batch, run_batch
    from axar.conversation import Conversation
    from axar.decorators import guard, handoff, model, output, subagent, system_prompt, tool, toolset, use
    from axar.documents._document import Document
    from axar.errors import AxarError, Retry
    from axar.evaluation import aevaluate, evaluate
    from axar.extraction import extractor
    from axar.extraction._cited import Cited
    from axar.learning import learn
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
    "aevaluate",
    "arun_batch",
    "bind",
    "evaluate",
    "extractor",
    "guard",
    "handoff",
    "learn",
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

_HOMES = {
    "Agent": "axar.agent",
    "AgentSpec": "axar._declare.spec",
    "Attachment": "axar._attachment",
    "AxarError": "axar.errors",
    "Cited": "axar.extraction._cited",
    "Conversation": "axar.conversation",
    "Document": "axar.documents._document",
    "Retry": "axar.errors",
    "RunResult": "axar.results",
    "Span": "axar.results",
    "aevaluate": "axar.evaluation",
    "arun_batch": "axar.batch",
    "backends": "axar.backends",
    "bind": "axar._launch.binding",
    "errors": "axar.errors",
    "evaluate": "axar.evaluation",
    "evaluation": "axar.evaluation",
    "events": "axar.events",
    "extractor": "axar.extraction",
    "guard": "axar.decorators",
    "handoff": "axar.decorators",
    "learn": "axar.learning",
    "messages": "axar.messages",
    "middleware": "axar.middleware",
    "model": "axar.decorators",
    "output": "axar.decorators",
    "preset": "axar.presets",
    "render_prompt": "axar._launch.preview",
    "results": "axar.results",
    "run_batch": "axar.batch",
    "spec_of": "axar._declare.spec",
    "stores": "axar.stores",
    "streams": "axar.streams",
    "subagent": "axar.decorators",
    "system_prompt": "axar.decorators",
    "testing": "axar.testing",
    "tool": "axar.decorators",
    "tools": "axar.tools",
    "toolset": "axar.decorators",
    "use": "axar.decorators",
    "using": "axar._launch.overrides",
}

if not TYPE_CHECKING:  # Type checkers would otherwise accept any misspelt name.
    __getattr__, __dir__ = lazy_names(__name__, _HOMES)

keep_old_module("axar._sources.document", {"Document": _HOMES["Document"]})
