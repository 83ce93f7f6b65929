"""The record of what a class body declared, by which a method that has lost its mark is noticed.

A mark lives on a function. A wrapper without `functools.wraps`, a `property` or a later definition of the same name
leaves the class with no trace of it. So a decorator also writes into the body of the class that is being defined.
"""

from __future__ import annotations

import gc
import inspect
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType, FunctionType, MethodType
from typing import Any, Protocol

from axar._declare.locations import CodeLocation
from axar.tools._marks import mark_of

_DECLARATIONS_ATTRIBUTE = "__axar_declared__"
# How many objects are looked at for the function in a wrapper. A callable attribute may hold a whole application.
_MAX_OBJECTS = 200


@dataclass(eq=False)
class Declaration:
    """One of axar's decorators on a method.

    Attributes:
        name: The name after `def`.
        attribute: What had the mark when the class was made, if anything did.
    """

    name: str
    mark: Any
    location: CodeLocation
    attribute: str | None = None


class _Declarations(list[Declaration]):
    def __set_name__(self, cls: type, name: str) -> None:
        if Protocol in cls.__bases__:  # There it would count as a member that every implementation must have.
            delattr(cls, name)
        attributes = {id(mark_of(member)): attribute for attribute, member in vars(cls).items()}
        for declaration in self:
            declaration.attribute = attributes.get(id(declaration.mark))


def declarations_of(cls: type) -> list[Declaration]:
    """What the body of `cls` itself declared."""
    declarations: list[Declaration] = vars(cls).get(_DECLARATIONS_ATTRIBUTE, [])
    return declarations


def record(target: Any, mark: Any, replaces: Any) -> None:
    """Note `mark`, if `target` is or wraps a method of the class that is being defined."""
    body = _running_body()
    method = body and _method_in(target, body)
    if not body or not method:
        return
    declarations = body.f_locals.setdefault(_DECLARATIONS_ATTRIBUTE, _Declarations())
    is_still_in_use = any(mark_of(member) is replaces for member in body.f_locals.values())
    if not is_still_in_use:
        declarations[:] = [earlier for earlier in declarations if earlier.mark is not replaces]
    declarations.append(Declaration(method.__code__.co_name, mark, CodeLocation.of_function(method)))


def is_being_defined(target: Any) -> bool:
    """Whether `target` is a method of the class that is being defined, whose decorators are running now."""
    body = _running_body()
    method = body and _method_in(target, body)
    if not body or not method:
        return False
    # A function gets its name in the body only after its decorators have run.
    return method not in held_functions(body.f_locals.get(method.__code__.co_name))


def held_functions(wrapper: Any, *, through_methods: bool = False) -> Iterator[FunctionType]:
    """The functions that `wrapper` is or refers to, nearest first, whether or not it says what it wraps.

    Args:
        through_methods: Whether to look into bound methods too.
    """
    waiting = deque([wrapper])
    seen: set[int] = set()
    while waiting and len(seen) < _MAX_OBJECTS:
        item = waiting.popleft()
        if id(item) in seen or not _may_wrap(item):
            continue
        seen.add(id(item))
        if type(item) is FunctionType:
            yield item
            waiting += _parts_of_function(item)
        elif type(item) is not MethodType:
            waiting += _parts_of_object(item)
        elif through_methods:
            waiting.append(item.__func__)


def _may_wrap(item: Any) -> bool:
    kind = type(item)  # A lazy proxy would run its own code for `isinstance`.
    return not issubclass(kind, type) and (callable(item) or hasattr(kind, "__get__"))


def _parts_of_function(function: FunctionType) -> list[Any]:
    enclosed = gc.get_referents(*function.__closure__ or ())
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    return [*enclosed, *defaults, vars(function).get("__wrapped__")]


def _parts_of_object(item: Any) -> list[Any]:
    """Its attributes, be they in a dict, in slots or in C. The collector finds them without running any user code."""
    parts = gc.get_referents(item)
    return [*parts, *(value for part in parts if type(part) is dict for value in part.values())]


def _running_body() -> FrameType | None:
    """The innermost class body that is being executed."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        is_function = frame.f_code.co_flags & inspect.CO_OPTIMIZED
        if not is_function and "__qualname__" in frame.f_locals:
            return frame
        frame = frame.f_back
    return None


def _method_in(target: Any, body: FrameType) -> FunctionType | None:
    """The function that `target` is or wraps, if its `def` is in `body`."""
    for function in held_functions(target):
        defined_in = function.__code__.co_qualname.rpartition(".")[0]
        if defined_in == body.f_code.co_qualname and function.__globals__ is body.f_globals:
            return function
    return None
