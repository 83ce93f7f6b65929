"""Typed LLM agents as ordinary classes."""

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
