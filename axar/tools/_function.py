"""A tool made from a function's signature and docstring."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, get_args, get_origin

from pydantic import ConfigDict, Field, TypeAdapter, create_model

from axar._output.shape import Shape
from axar._output.validators import adapter_for, backported
from axar.errors import DefinitionError
from axar.tools._callables import Bound, makes_context_manager, open_parameters, yields
from axar.tools._docstrings import describe, read_docstring
from axar.tools._hints import annotations_of, globals_of, resolve_hint, signature_of, substitute
from axar.tools._marks import ToolMark
from axar.tools._result_schema import result_note, schema_as_read, schema_as_sent
from axar.tools._tool import Tool, ToolContext, ToolResult, is_async


class FunctionTool(Tool):
    """A function or a method as a tool.

    Args:
        where: What errors start with.
        function: Gives the signature. It is also what is called, unless there is an `attribute`.
        bound: The arguments of `function` that do not come from the model.
        attribute: Set for an agent's own method, which is then looked up on the agent for each call.
        bindings: The values of the type variables of the class that the method belongs to.
        sends_result: Whether the model gets what the function returns, and so is told of its type.
    """

    def __init__(
        self,
        where: str,
        function: Callable[..., Any],
        mark: ToolMark,
        *,
        name: str,
        doc: str | None,
        bound: Bound,
        attribute: str | None = None,
        bindings: Mapping[Any, Any] | None = None,
        sends_result: bool = True,
    ) -> None:
        if yields(function) or makes_context_manager(function):
            raise DefinitionError(f"{where}: a tool cannot yield. Return a list.")
        self._function = function
        self._attribute = attribute
        self._blocking = not is_async(function)

        module = globals_of(function)
        annotations = annotations_of(function)

        def hint_of(name: str) -> Any:
            hint = resolve_hint(where, annotations[name], module, mark.names)
            return substitute(hint, bindings or {})

        _, parameter_texts = read_docstring(doc)
        fields = self._read_parameters(open_parameters(where, function, bound), hint_of, parameter_texts)

        hidden = signature_of(function).parameters.keys() - self._names.values()
        in_schema = parameter_texts.keys() & self._names.values()
        text, first_text = describe(mark.description, doc, leave_out=hidden | in_schema)
        if sends_result and "return" in annotations:
            self.result_schema, first_result_schema = _result_schemas(hint_of)
            text += result_note(self.result_schema)
            first_text += result_note(first_result_schema)
            if mark.options.get("external"):
                self._returns = _result_adapter(where, hint_of("return"))

        name = mark.name or name
        super().__init__(name, text.strip(), fields_shape(where, name, fields), **mark.options)
        self._set_first_description(first_text.strip())

    def _read_parameters(
        self, parameters: list[inspect.Parameter], hint_of: Callable[[str], Any], texts: Mapping[str, str]
    ) -> dict[str, Any]:
        """Note how each parameter is passed, and give the pydantic fields of those that the model fills in."""
        self._positional = [parameter.name for parameter in parameters if parameter.kind is parameter.POSITIONAL_ONLY]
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
            fields[key] = (_annotate(hint, name, texts.get(name)), default)
        return fields

    def _calling(self, function: Callable[..., Any]) -> FunctionTool:
        """A copy of this tool that calls `function`: the same one as a bound method or a partial."""
        tool = copy.copy(self)
        tool._function = function
        tool._attribute = None
        return tool

    def _arguments(self, parsed: Any) -> dict[str, Any]:
        values = vars(parsed)
        return {name: values[key] for key, name in self._names.items()}

    def _invoke(self, agent: Any, arguments: dict[str, Any], context: Callable[[], ToolContext]) -> Any:
        function = getattr(agent, self._attribute) if self._attribute else self._function
        named = arguments | {name: context() for name in self._context_names}
        positional = [named.pop(name) for name in self._positional]
        return function(*positional, **named)


def fields_shape(where: str, name: str, fields: dict[str, Any]) -> Shape:
    """The shape of arguments, from pydantic field definitions."""
    config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)
    try:
        model = create_model(name, __config__=config, **fields)
    except Exception as error:
        raise DefinitionError(f"{where}: pydantic cannot validate its parameters. {error}") from None
    return Shape(model, where)


def _annotate(hint: Any, name: str, docstring_text: str | None) -> Any:
    """`hint` with the parameter's name as its alias, and with its description."""
    inner = hint
    metadata: list[Any] = []
    if get_origin(hint) is Annotated:
        inner, *metadata = get_args(hint)
    text = next((item for item in metadata if isinstance(item, str)), docstring_text)
    # The later `Field` wins, so one in the annotation overrides the docstring.
    return Annotated[(backported(inner), Field(description=text), *metadata, Field(alias=name))]


def _result_adapter(where: str, hint: Any) -> TypeAdapter[Any] | None:
    if hint is ToolResult:
        return None
    try:
        return adapter_for(hint)
    except Exception as error:
        raise DefinitionError(
            f"{where}: is external, and pydantic cannot validate its return type. Use one that it can. {error}"
        ) from None


def _result_schemas(hint_of: Callable[[str], Any]) -> tuple[Mapping[str, Any] | None, Mapping[str, Any] | None]:
    """The schema of the result as it is sent, and as the first release gave it."""
    try:
        hint = hint_of("return")
    except DefinitionError:
        return None, None  # A result needs no schema to be sent.
    if hint is ToolResult:
        return None, None
    as_read = schema_as_read(hint)
    if hint in (str, int, float, bool, type(None)):  # These are written as they are read.
        return as_read, as_read
    return schema_as_sent(hint), as_read
