"""Finding `In` and `Out` through any number of generic bases."""

from __future__ import annotations

import sys
import types
from typing import Any, Union, get_args, get_origin

from axar.errors import DefinitionError
from axar.tools._hints import resolve, substitute, variables_in


def bindings_of(cls: Any) -> dict[type, dict[Any, Any]]:
    """For the class (or alias, such as `Reader[Invoice]`) and each ancestor, what its type variables stand for."""
    found: dict[type, dict[Any, Any]] = {}

    def visit(base: Any, child: type, outer: dict[Any, Any]) -> None:
        origin = get_origin(base) or base
        if not isinstance(origin, type):
            return
        module = vars(sys.modules[child.__module__]) if child.__module__ in sys.modules else {}
        given = [substitute(resolve(child.__name__, hint, module, {}), outer) for hint in get_args(base)]
        own = dict(zip(vars(origin).get("__parameters__", ()), given, strict=False))
        # In a diamond, a base that names its types wins over one that leaves them open.
        known = found.setdefault(origin, {})
        for variable, value in own.items():
            if variable not in known or variables_in(known[variable]):
                known[variable] = value
        for parent in vars(origin).get("__orig_bases__", origin.__bases__):
            visit(parent, origin, own)

    visit(cls, get_origin(cls) or cls, {})
    return found


def bound(name: str, role: str, hint: Any) -> Any:
    """`hint` with no type variable left, since a free one would let any value pass."""
    defaults = {v: v.__default__ for v in variables_in(hint) if getattr(v, "has_default", bool)()}
    hint = substitute(hint, defaults)
    if free := variables_in(hint):
        raise DefinitionError(
            f"{name}: its {role} type has the variable {free[0]}. Give it a type, as in `class Mine({name}[int])`."
        )
    return hint


def members(hint: Any) -> tuple[Any, ...]:
    """The members of a union, or the type alone."""
    return get_args(hint) if get_origin(hint) in (Union, types.UnionType) else (hint,)


def fits(declared: Any, promised: Any) -> bool:
    """Whether every value of `@output(declared)` is what `Agent[..., promised]` tells the type checker it is."""
    if promised in (Any, object) or variables_in(promised):
        return True
    if isinstance(declared, dict):
        plain = (dict, list, str, int, float, bool, type(None))
        return all(any(_subclass(kind, get_origin(m) or m) for kind in plain) for m in members(promised))
    return all(any(_narrows(one, other) for other in members(promised)) for one in members(declared))


def _narrows(one: Any, other: Any) -> bool:
    if one == other:
        return True
    if hasattr(one, "__metadata__"):
        return fits(get_args(one)[0], other)
    if get_origin(one) and not isinstance(get_origin(one), type):  # A Literal.
        return all(_subclass(type(value), other) for value in get_args(one))
    arguments = zip(get_args(one), get_args(other), strict=False)
    return _subclass(get_origin(one) or one, get_origin(other) or other) and all(fits(a, b) for a, b in arguments)


def _subclass(one: Any, other: Any) -> bool:
    try:
        return issubclass(one, other)
    except TypeError:
        return False
