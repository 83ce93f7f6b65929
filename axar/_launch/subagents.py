"""Another agent as a tool."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Any, get_origin

from axar._declare.generics import members
from axar._declare.marks import SubagentMark
from axar._declare.spec import AgentMeta, AgentSpec, spec_of
from axar._launch import start as launch
from axar._output.shape import Shape, adapter_for
from axar._runtime.drivers import call_user
from axar._runtime.run import current_call, current_run
from axar.documents._document import Document
from axar.errors import DefinitionError, InputError, Retry
from axar.tools._function import fields_shape, read_docstring
from axar.tools._hints import annotations_of, resolve
from axar.tools._tool import Tool, ToolContext, is_async


class _Fields(dict[str, Any]):
    """An input's fields, for approvals and hooks. It keeps the `value`, so that validators need not run again."""

    value: Any


class SubagentTool(Tool):
    _is_subagent = True

    def __init__(self, attribute: str, mark: SubagentMark, doc: str | None, spec: AgentSpec) -> None:
        name, hint = mark.tool.name or attribute, spec.input_type
        hint = str if Document in members(hint) else hint
        shape = Shape(hint, f"Subagent {name!r}")
        # An input with fields of its own gives the parameters; any other is the one parameter `input`.
        self._spread = "properties" in shape.schema or "$ref" in shape.schema
        if not self._spread:
            shape = fields_shape(f"Subagent {name!r}", name, {"input": (hint, ...)})
        self._attribute, self._adapter = attribute, adapter_for(hint)
        super().__init__(name, mark.tool.description or read_docstring(doc)[0], shape, **mark.tool.options)

    def _arguments(self, parsed: Any) -> dict[str, Any]:
        if not self._spread:
            return {"input": parsed.input}
        fields = _Fields(self._adapter.dump_python(parsed, by_alias=True, warnings=False))
        fields.value = parsed
        return fields

    async def _invoke(self, agent: Any, arguments: dict[str, Any], context: Callable[[], ToolContext]) -> Any:
        parent, call = current_run.get(), current_call.get()
        assert parent and call
        transcript = parent.transcript.branch(call.key)
        last = transcript.messages[-1] if transcript.messages else None
        if last and last.role == "assistant" and not last.tool_calls:
            return last.text  # It had answered when the process died.
        child = await _make(agent, self._attribute)
        try:
            run = launch.prepare(child, getattr(arguments, "value", arguments) if self._spread else arguments["input"])
        except InputError as error:
            raise Retry(str(error)) from None  # The model wrote it, and can mend it.
        run.transcript = transcript
        if last:
            run.opening = []
        result = await launch.launch(run)
        for warning in result.warnings:
            parent.warn(f"{self.name}: {warning}")
        return result.output


async def subagent_tool(agent: Any, attribute: str, mark: SubagentMark) -> Tool:
    """The tool for a `@subagent` method. Unless its return annotation names the class, it is called to find out."""
    method = getattr(agent, attribute)
    child = _annotated(getattr(method, "__func__", method), mark) or await _make(agent, attribute)
    cls = get_origin(child) or (child if isinstance(child, type) else type(child))
    return _tool(attribute, mark, inspect.getdoc(method) or inspect.cleandoc(cls.__doc__ or ""), spec_of(child))


_tool = lru_cache(maxsize=256)(SubagentTool)


@lru_cache(maxsize=256)
def _annotated(function: Callable[..., Any], mark: SubagentMark) -> Any:
    try:
        hint = resolve("", annotations_of(function).get("return"), function.__globals__, mark.tool.names)
    except DefinitionError:
        return None
    cls = get_origin(hint) or hint
    # The bare `Agent` says nothing about the input.
    return hint if isinstance(cls, AgentMeta) and (hint is not cls or not vars(cls).get("__parameters__")) else None


async def _make(agent: Any, attribute: str) -> Any:
    method = getattr(agent, attribute)
    child = await call_user(method, blocking=not is_async(method))
    if not isinstance(type(child), AgentMeta):
        raise DefinitionError(f"{type(agent).__name__}.{attribute}: a @subagent method must return an agent instance.")
    return child
