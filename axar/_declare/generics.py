"""Finding `In` and `Out` through any number of generic bases."""

from __future__ import annotations

import sys
import types
from typing import Any, Union, get_args, get_origin

from axar.errors import DefinitionError
from axar.tools._hints import resolve_hint, substitute, variables_in

_JSON_TYPES = (dict, list, str, int, float, bool, type(None))


def bindings_of(cls: Any) -> dict[type, dict[Any, Any]]:
    """For the class (or alias, such as `Reader[Invoice]`) and each ancestor, what its type variables stand for."""
    found: dict[type, dict[Any, Any]] = {}

    def visit(base: Any, child: type, child_bindings: dict[Any, Any]) -> None:
        origin = get_origin(base) or base
        if not isinstance(origin, type):
            return
        module = vars(sys.modules[child.__module__]) if child.__module__ in sys.modules else {}
        hints = [resolve_hint(child.__name__, hint, module, {}) for hint in get_args(base)]
        arguments = [substitute(hint, child_bindings) for hint in hints]
        variables = vars(origin).get("__parameters__", ())
        bindings = dict(zip(variables, arguments, strict=False))

        # In a diamond, a base that names its types wins over one that leaves them open.
        known = found.setdefault(origin, {})
        for variable, value in bindings.items():
            if variable not in known or variables_in(known[variable]):
                known[variable] = value
        for parent in vars(origin).get("__orig_bases__", origin.__bases__):
            visit(parent, origin, bindings)

    visit(cls, get_origin(cls) or cls, {})
    return found


def without_variables(name: str, role: str, hint: Any) -> Any:
    """`hint` with each type variable's default. One that has none is refused, since it would let any value pass."""
    defaults = {variable: variable.__default__ for variable in variables_in(hint) if _has_default(variable)}
    hint = substitute(hint, defaults)
    if free := variables_in(hint):
        raise DefinitionError(
            f"{name}: its {role} type has the variable {free[0]}. Give it a type, as in `class Mine({name}[int])`."
        )
    return hint


def _has_default(variable: Any) -> bool:
    # Before Python 3.13, only the variables of `typing_extensions` can have one.
    return hasattr(variable, "has_default") and variable.has_default()


def union_members(hint: Any) -> tuple[Any, ...]:
    """The members of a union, or the type alone."""
    return get_args(hint) if get_origin(hint) in (Union, types.UnionType) else (hint,)


def fits(declared: Any, promised: Any) -> bool:
    """Whether every value of `@output(declared)` is what `Agent[..., promised]` tells the type checker it is."""
    if promised in (Any, object) or variables_in(promised):
        return True
    if isinstance(declared, dict):  # A JSON Schema.
        return all(_takes_plain_data(member) for member in union_members(promised))
    return all(any(_narrows(one, other) for other in union_members(promised)) for one in union_members(declared))


def _takes_plain_data(hint: Any) -> bool:
    return any(_is_subclass(kind, get_origin(hint) or hint) for kind in _JSON_TYPES)


def _narrows(one: Any, other: Any) -> bool:
    if one == other:
        return True
    if hasattr(one, "__metadata__"):  # An `Annotated`.
        return fits(get_args(one)[0], other)
    if get_origin(one) and not isinstance(get_origin(one), type):  # A `Literal`.
        return all(_is_subclass(type(value), other) for value in get_args(one))
    if not _is_subclass(get_origin(one) or one, get_origin(other) or other):
        return False
    arguments = zip(get_args(one), get_args(other), strict=False)
    return all(fits(declared, promised) for declared, promised in arguments)


def _is_subclass(one: Any, other: Any) -> bool:
    try:
        return issubclass(one, other)
    except TypeError:
        return False
