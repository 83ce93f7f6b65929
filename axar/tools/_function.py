"""Tools made from a function's signature and docstring."""

from __future__ import annotations

import copy
import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated, Any, get_args, get_origin

from pydantic import ConfigDict, Field, create_model

from axar._output.fields import field_list
from axar._output.shape import Shape
from axar._output.validators import backported
from axar.errors import DefinitionError
from axar.tools._hints import annotations_of, resolve, signature_of, substitute
from axar.tools._tool import Tool, ToolContext, ToolOptions, ToolResult, is_async


@dataclass(frozen=True, eq=False)
class ToolMark:
    """What `@tool` leaves on a function. `names` gives meaning to its quoted annotations."""

    name: str | None = None
    description: str | None = None
    options: ToolOptions = field(default_factory=ToolOptions)
    names: Mapping[str, Any] = field(default_factory=dict)


def mark_of(member: Any) -> Any:
    """What a decorator left on a function, or on the function in a method of any kind."""
    return getattr(getattr(member, "__func__", member), "__dict__", {}).get("__axar_mark__")


def marked_members(cls: type) -> dict[str, Any]:
    """The marks of a class by attribute, parents first. An override keeps the mark; `None` removes it."""
    marks: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        for attribute, member in vars(base).items():
            if member is None:
                marks.pop(attribute, None)
            elif mark := mark_of(member):
                marks[attribute] = mark
    return marks


def parameters_of(where: str, function: Callable[..., Any], skip_first: bool) -> list[inspect.Parameter]:
    """The parameters that the model fills in."""
    parameters = list(signature_of(function).parameters.values())[skip_first:]
    for parameter in parameters:
        name = parameter.name
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise DefinitionError(f"{where}: a model cannot fill in *{name}. Name each parameter.")
        if parameter.annotation is parameter.empty:
            raise DefinitionError(f"{where}: the parameter {name!r} has no type. Annotate it, as in `{name}: str`.")
    return parameters


def described(schema: Mapping[str, Any]) -> str:
    """The fields of a type that the model reads, if it says anything that the values themselves do not."""
    fields = json.dumps({**schema, "description": None}, default=str)
    telling = ('"description": "', '"examples": [', '"deprecated": true')
    return field_list(schema) if any(key in fields for key in telling) else ""


class FunctionTool(Tool):
    """A function or a method as a tool.

    Args:
        attribute: Set for an agent's own method, which is then looked up on the agent for each call.
        bindings: The values of the type variables of the class that the method belongs to.
    """

    def __init__(
        self,
        where: str,
        function: Callable[..., Any],
        mark: ToolMark,
        *,
        skip_first: bool = False,
        doc: str | None = None,
        attribute: str | None = None,
        bindings: Mapping[Any, Any] | None = None,
    ) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise DefinitionError(f"{where}: a tool cannot yield. Return a list.")
        self._function, self._attribute = function, attribute
        self._blocking = not is_async(function)
        module = getattr(inspect.unwrap(function), "__globals__", {})
        written = annotations_of(function)

        def hint_of(name: str) -> Any:
            return substitute(resolve(where, written[name], module, mark.names), bindings or {})

        text, parameter_texts = read_docstring(doc or inspect.getdoc(function))
        parameters = parameters_of(where, function, skip_first)
        self._positional = [p.name for p in parameters if p.kind is p.POSITIONAL_ONLY]
        self._context_names: list[str] = []
        # Fields get numbers for names and the real names as aliases, so that `json` or `_x` can be a parameter.
        self._names: dict[str, str] = {}
        fields: dict[str, Any] = {}
        for parameter in parameters:
            name = parameter.name
            hint = hint_of(name)
            if hint is ToolContext or ToolContext in get_args(hint):
                self._context_names.append(name)
                continue
            key = f"p{len(fields)}"
            self._names[key] = name
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[key] = (_annotate(hint, name, parameter_texts.get(name)), default)

        name = mark.name or attribute or function.__name__
        self.result_schema = _result_schema(where, hint_of) if "return" in written else None
        returns = described(self.result_schema or {})
        description = (mark.description or text) + (f"\n\nThe result has these fields:\n{returns}" if returns else "")
        super().__init__(name, description.strip(), fields_shape(where, name, fields), **mark.options)

    def _arguments(self, parsed: Any) -> dict[str, Any]:
        values = vars(parsed)
        return {name: values[key] for key, name in self._names.items()}

    def _invoke(self, agent: Any, arguments: dict[str, Any], context: Callable[[], ToolContext]) -> Any:
        function = getattr(agent, self._attribute) if self._attribute else self._function
        named = arguments | {name: context() for name in self._context_names}
        return function(*[named.pop(name) for name in self._positional], **named)


def fields_shape(where: str, name: str, fields: dict[str, Any]) -> Shape:
    """The shape of arguments, from pydantic field definitions."""
    config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)
    try:
        model = create_model(name, __config__=config, **fields)
    except Exception as error:
        raise DefinitionError(f"{where}: pydantic cannot validate its parameters. {error}") from None
    return Shape(model, where)


def _annotate(hint: Any, name: str, text: str | None) -> Any:
    inner, *metadata = get_args(hint) if get_origin(hint) is Annotated else (hint,)
    # The docstring goes first, so that a description in the annotation wins.
    text = next((item for item in metadata if isinstance(item, str)), text)
    return Annotated[(backported(inner), Field(description=text), *metadata, Field(alias=name))]


def _result_schema(where: str, hint_of: Callable[[str], Any]) -> Mapping[str, Any] | None:
    try:
        hint = hint_of("return")
        return None if hint is ToolResult else Shape(hint, where).schema
    except DefinitionError:
        return None  # A result needs no schema to be sent.


def read_docstring(doc: str | None) -> tuple[str, dict[str, str]]:
    """The description, and that of each parameter, from a docstring in Google, NumPy or reST style."""
    if not doc or ("\n" not in doc and not doc.startswith(":")):
        return doc or "", {}
    import docstring_parser

    parsed = docstring_parser.parse(doc)
    text = (parsed.description or "").strip()
    if parsed.deprecation:
        text += f"\n\nDeprecated: {parsed.deprecation.description or ''}"
    if parsed.returns and parsed.returns.description:
        text += f"\n\nReturns: {parsed.returns.description}"
    return text, {p.arg_name: p.description for p in parsed.params if p.description}


def member_tool(where: str, cls: type, attribute: str, mark: ToolMark, bindings: Mapping[Any, Any]) -> FunctionTool:
    """The tool for a marked method of `cls`, with the signature of its last override."""
    member = inspect.getattr_static(cls, attribute)
    function = getattr(member, "__func__", member)
    if not callable(function):
        raise DefinitionError(f"{where}: a tool is replaced by a value. Use another name, or None to remove the tool.")
    if not annotations_of(function):  # An override that only passes its arguments on.
        members = (vars(base).get(attribute) for base in cls.__mro__)
        marked: Any = next(found for found in members if mark_of(found))
        declared = getattr(marked, "__func__", marked)
    else:
        declared = function
    doc = inspect.getdoc(getattr(cls, attribute))
    skip_first = not isinstance(member, staticmethod)
    tool = FunctionTool(where, declared, mark, skip_first=skip_first, doc=doc, attribute=attribute, bindings=bindings)
    tool._blocking = not is_async(function)
    return tool


def tools_of(where: str, source: Any) -> list[Tool]:
    """The tools of a function, a bound method, or an object with `@tool` methods."""
    if inspect.ismethod(source):
        return [_bound(_function_tool(source.__func__, True), source)]
    if inspect.isfunction(inspect.unwrap(source)):
        return [_function_tool(source, False)]
    cls: Any = type(source)
    if tools := _class_tools(cls):
        return [_bound(tool, getattr(source, attribute)) for attribute, tool in tools.items()]
    mend = "Pass an instance of it." if isinstance(source, type) else "Give a function or an object with @tool methods."
    raise DefinitionError(f"{where}: {getattr(source, '__name__', cls.__name__)} has no tools. {mend}")


# Sources may be given anew for each run, and building a schema costs more than a request does.
@lru_cache(maxsize=1024)
def _function_tool(function: Callable[..., Any], skip_first: bool) -> FunctionTool:
    mark = mark_of(function)
    mark = mark if isinstance(mark, ToolMark) else ToolMark()
    return FunctionTool(function.__qualname__, function, mark, skip_first=skip_first)


@lru_cache(maxsize=256)
def _class_tools(cls: type) -> dict[str, FunctionTool]:
    return {
        attribute: member_tool(f"{cls.__name__}.{attribute}", cls, attribute, mark, {})
        for attribute, mark in marked_members(cls).items()
        if isinstance(mark, ToolMark)
    }


def _bound(tool: FunctionTool, method: Callable[..., Any]) -> FunctionTool:
    tool = copy.copy(tool)
    tool._function, tool._attribute = method, None
    return tool
