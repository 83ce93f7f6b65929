"""Another agent as a tool."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import Any, get_origin

from axar._declare.generics import union_members
from axar._declare.marks import GivesAgentMark, SubagentMark
from axar._declare.spec import AgentMeta, AgentSpec, spec_of
from axar._output.shape import Shape
from axar._output.validators import adapter_for
from axar._runtime.drivers import call_user
from axar._runtime.run import active_run, current_call, track_of
from axar._runtime.transcript import Transcript
from axar.documents._document import Document
from axar.errors import DefinitionError, InputError, Retry
from axar.results import RunResult
from axar.tools._docstrings import describe
from axar.tools._function import fields_shape
from axar.tools._hints import annotations_of, globals_of, resolve_hint
from axar.tools._tool import Tool, ToolContext, is_async

# Takes an agent, its input and its branch of the transcript. It validates the input at once, before it is awaited.
RunSubagent = Callable[[Any, Any, Transcript], Awaitable[RunResult[Any]]]


class _Fields(dict[str, Any]):
    """An input's fields, for approvals and hooks. It keeps the `value`, so that validators need not run again."""

    value: Any


class SubagentTool(Tool):
    """A `@subagent` method as a tool, whose parameters are the `In` of the agent that the method gives."""

    _is_subagent = True

    def __init__(self, attribute: str, mark: SubagentMark, doc: str | None, spec: AgentSpec, run: RunSubagent) -> None:
        name = mark.tool.name or attribute
        where = f"Subagent {name!r}"
        hint = str if Document in union_members(spec.input_type) else spec.input_type
        shape = Shape(hint, where)
        # An input with fields of its own gives the parameters; any other is the one parameter `input`.
        self._has_fields = "properties" in shape.schema or "$ref" in shape.schema
        if not self._has_fields:
            shape = fields_shape(where, name, {"input": (hint, ...)})
        self._attribute = attribute
        self._adapter = adapter_for(hint)
        self._run = run
        description = describe(mark.tool.description, doc)
        super().__init__(name, description.text, shape, **mark.tool.options)
        self._set_first_description(description.first)

    def _arguments(self, parsed: Any) -> dict[str, Any]:
        if not self._has_fields:
            return {"input": parsed.input}
        fields = _Fields(self._adapter.dump_python(parsed, by_alias=True, warnings=False))
        fields.value = parsed
        return fields

    async def _agent_of(self, parent: Any) -> Any:
        return await _make(parent, self._attribute)

    async def _invoke(self, agent: Any, arguments: dict[str, Any], context: Callable[[], ToolContext]) -> Any:
        parent = active_run()
        call = current_call.get()
        assert parent and call
        transcript = track_of(parent).transcript.branch(call.key)
        if transcript.messages and transcript.messages[-1].is_answer:
            return transcript.messages[-1].text  # It had answered when the process died.
        child = await self._agent_of(agent)
        given = getattr(arguments, "value", arguments) if self._has_fields else arguments["input"]
        try:
            running = self._run(child, given, transcript)
        except InputError as error:
            raise Retry(str(error)) from None  # The model wrote the input, and can correct it.
        result = await running
        for warning in result.warnings:
            parent.warn(f"{self.name}: {warning}")
        return result.output


async def subagent_tool(agent: Any, attribute: str, mark: SubagentMark, run: RunSubagent) -> Tool:
    """The tool for a `@subagent` method. Unless its return annotation names the class, it is called to find out."""
    method = getattr(agent, attribute)
    child = annotated_class(getattr(method, "__func__", method), mark) or await _make(agent, attribute)
    is_instance = isinstance(type(child), AgentMeta)
    cls = type(child) if is_instance else get_origin(child) or child
    doc = inspect.getdoc(method) or inspect.cleandoc(cls.__doc__ or "")
    return _cached_tool(attribute, mark, doc, spec_of(child), run)


_cached_tool = lru_cache(maxsize=256)(SubagentTool)


@lru_cache(maxsize=256)
def annotated_class(function: Callable[..., Any], mark: GivesAgentMark) -> Any:
    """The agent class that the return annotation names, if it names one."""
    try:
        hint = resolve_hint("", annotations_of(function).get("return"), globals_of(function), mark.tool.names)
    except DefinitionError:
        return None
    cls = get_origin(hint) or hint
    if not isinstance(cls, AgentMeta):
        return None
    # A generic class without its arguments, such as the bare `Agent`, says nothing about the input.
    is_bare = hint is cls and vars(cls).get("__parameters__")
    return None if is_bare else hint


async def _make(agent: Any, attribute: str) -> Any:
    method = getattr(agent, attribute)
    child = await call_user(method, blocking=not is_async(method))
    if not isinstance(type(child), AgentMeta):
        raise DefinitionError(f"{type(agent).__name__}.{attribute}: a @subagent method must return an agent instance.")
    return child
