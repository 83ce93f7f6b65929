"""Type hints that are quoted, local to a function, or generic."""

from __future__ import annotations

import inspect
import re
import sys
import typing
from collections.abc import Callable, Mapping
from types import FrameType, SimpleNamespace, UnionType
from typing import Any, ForwardRef, TypeVar

from typing_extensions import Format, get_annotations

from axar.errors import DefinitionError


class Unresolved(DefinitionError):
    """A quoted type means nothing yet. It may be defined further down, so only first use can be sure."""


def annotations_of(function: Callable[..., Any]) -> dict[str, Any]:
    """The annotations as written. Names that are not defined yet stay forward references."""
    return dict(get_annotations(inspect.unwrap(function), format=Format.FORWARDREF))


def globals_of(function: Callable[..., Any]) -> dict[str, Any]:
    """The names of the module in which `function` was written, seen through its wrappers."""
    return getattr(inspect.unwrap(function), "__globals__", {})


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """`inspect.signature`, which from Python 3.14 on would fail on a type that is not defined yet."""
    if sys.version_info >= (3, 14):
        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def capture_names(function: Callable[..., Any]) -> dict[str, Any]:
    """What the names in quoted annotations mean where `function` is being defined.

    Later the enclosing function has returned, or the agent is in another process, and the names are gone.
    """
    wanted = {name for hint in annotations_of(function).values() for name in _quoted_names(hint)}
    module = globals_of(function)
    found = {name: module[name] for name in wanted if name in module}
    enclosing = getattr(function, "__qualname__", "").split(".")
    frame: FrameType | None = sys._getframe(1)
    while frame and wanted:
        if frame.f_globals is module and frame.f_code.co_name in enclosing:
            local = {name: frame.f_locals[name] for name in wanted if name in frame.f_locals}
            found |= local
            wanted -= local.keys()
        frame = frame.f_back
    return found


def _quoted_names(hint: Any) -> list[str]:
    if isinstance(hint, ForwardRef):
        hint = hint.__forward_arg__
    if isinstance(hint, str):
        return re.findall(r"[^\W\d]\w*", hint)
    return [name for argument in typing.get_args(hint) for name in _quoted_names(argument)]


def resolve_hint(where: str, hint: Any, module: dict[str, Any], names: Mapping[str, Any]) -> Any:
    """`hint` with everything that is quoted in it evaluated."""
    try:
        holder = SimpleNamespace(__annotations__={"hint": hint})
        return typing.get_type_hints(holder, module, dict(names), include_extras=True)["hint"]
    except Exception as error:
        raise Unresolved(
            f"{where}: the type {hint!r} cannot be resolved ({error}). "
            "Define it first, and import it outside `if TYPE_CHECKING`."
        ) from None


def variables_in(hint: Any) -> tuple[Any, ...]:
    """The type variables that are still free in `hint`."""
    if isinstance(hint, TypeVar):
        return (hint,)
    if isinstance(hint, type):
        return tuple(getattr(hint, "__pydantic_generic_metadata__", {}).get("parameters", ()))
    variables = [variable for argument in typing.get_args(hint) for variable in variables_in(argument)]
    return tuple(dict.fromkeys(variables))


def substitute(hint: Any, bindings: Mapping[Any, Any]) -> Any:
    """`hint` with its type variables replaced."""
    variables = variables_in(hint)
    if not any(variable in bindings for variable in variables):
        return hint
    if isinstance(hint, TypeVar):
        return bindings[hint]
    if isinstance(hint, type):
        generic: Any = hint
        return generic[tuple(bindings.get(variable, variable) for variable in variables)]
    # Rebuilt from its parts, because `list[Page[T]][int]` does not see the variable inside a pydantic model.
    origin: Any = typing.get_origin(hint)
    if origin is UnionType:
        origin = typing.Union
    arguments = tuple(substitute(argument, bindings) for argument in typing.get_args(hint))
    return origin[arguments]
