"""Checking that each marked method of a class can be found, and can be called as its decorator will call it."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any, Self, TypeVar, get_args, get_origin

from axar._declare import bodies
from axar._declare.generics import union_members
from axar._declare.locations import CodeLocation
from axar._declare.marking import Decorator, is_agent_class, name_of
from axar._declare.marks import GuardMark, HandoffMark, ToolsetMark, decorator_of
from axar.errors import DefinitionError
from axar.tools._callables import (
    first_parameter,
    gets_instance,
    known_signature,
    layers_of,
    makes_context_manager,
    open_parameters,
    unbind_member,
    yields,
)
from axar.tools._hints import Unresolved, globals_of, resolve_hint
from axar.tools._marks import ToolMark, function_of, mark_of

_METHODS_ONLY = ("tool", "subagent", "handoff", "guard")
_SELF = ("self", "cls")
_ALSO_SELF = ("this", "me", "s", "agent", "instance", "klass", "owner", "")


def check_body(cls: type) -> None:
    """Check what `cls` itself declares, leaving its ancestors aside.

    Raises:
        DefinitionError: If a method has lost its mark or cannot be called, or a decorator was never applied.
    """
    in_effect = {id(mark_of(member)) for member in vars(cls).values()}
    for declaration in bodies.declarations_of(cls):
        if id(declaration.mark) not in in_effect:
            _report_lost(cls, declaration)

    for attribute, member in vars(cls).items():
        if mark := mark_of(member):
            check_method(cls, attribute, member, mark)
        elif not attribute.startswith("__axar_"):
            _check_unmarked(cls, attribute, member)


def _report_lost(cls: type, declaration: bodies.Declaration) -> None:
    attribute = declaration.attribute or _mangled(cls, declaration.name)
    where = f"{cls.__name__}.{attribute}"
    decorator = decorator_of(declaration.mark)
    member = vars(cls).get(attribute)
    if any(mark_of(function) is declaration.mark for function in bodies.held_functions(member)):
        raise _hidden(where, decorator, member)

    if declaration.attribute is not None:
        # It was in effect, and was then changed from outside, as a test's patch does. `None` and `del` remove it.
        if member is not None:
            declaration.location.warn(
                f"{where}: was replaced after the class was defined, so its {decorator} has no effect. "
                "Mark the replacement too, or override the method in a subclass."
            )
        return

    problem = (
        f"{where}: its {decorator} has no effect, since the name is defined again further down, "
        "or a decorator above does not give the method back. Rename one of them, or fix that decorator."
    )
    is_redeclared_tool = isinstance(declaration.mark, ToolMark) and isinstance(mark_of(member), ToolMark)
    if not is_redeclared_tool:
        raise DefinitionError(problem)
    declaration.location.warn(problem)


def _mangled(cls: type, name: str) -> str:
    is_private = name.startswith("__") and not name.endswith("__")
    return f"_{cls.__name__.lstrip('_')}{name}" if is_private else name


def _hidden(where: str, decorator: str, wrapper: Any) -> DefinitionError:
    kind = type(function_of(wrapper)).__name__
    if inspect.isfunction(function_of(wrapper)):
        return DefinitionError(
            f"{where}: a decorator above {decorator} hides it, so it has no effect. "
            "Add @functools.wraps to that decorator's wrapper."
        )
    if callable(wrapper):
        return DefinitionError(
            f"{where}: {kind} hides its {decorator}, which then has no effect. "
            f"Call functools.update_wrapper in {kind}, or write a plain method."
        )
    return DefinitionError(
        f"{where}: {kind} hides its {decorator}, which then has no effect. Make it a plain method, without {kind}."
    )


def _check_unmarked(cls: type, attribute: str, member: Any) -> None:
    where = f"{cls.__name__}.{attribute}"
    decorator = function_of(member)
    if type(decorator) is Decorator and not decorator.was_applied:
        problem = (
            f"{where}: {decorator.name}(...) has no effect here. "
            f"It is a decorator: put @{decorator.name}(...) above the class or the method that it is for."
        )
        # `careful = tool(approval=True)` in a class body may be there for subclasses to use.
        if decorator.name not in _METHODS_ONLY:
            raise DefinitionError(problem)
        CodeLocation.of_caller().warn(problem)

    # A method that was written outside any class body is in no record, and is found only by looking into its wrapper.
    for function in bodies.held_functions(member):
        if _is_from_class_body(function):
            return
        mark = mark_of(function)
        if mark and _needs_instance(function, mark) and not _is_in_effect(cls, mark):
            raise _hidden(where, decorator_of(mark), member)


def _is_from_class_body(function: Any) -> bool:
    scope = function.__code__.co_qualname.rpartition(".")[0]
    return bool(scope) and not scope.endswith("<locals>")


def _needs_instance(function: Any, mark: Any) -> bool:
    """Whether a marked function is meant as a method. A free `@tool` function may be used in any way."""
    return not isinstance(mark, ToolMark) or first_parameter(function) in _SELF


def _is_in_effect(cls: type, mark: Any) -> bool:
    return any(mark_of(member) is mark for base in cls.__mro__ for member in vars(base).values())


def check_method(cls: type, attribute: str, member: Any, mark: Any) -> None:
    """Check that `member` can be called as `mark` needs. It has the mark itself, or overrides a method that has."""
    where = f"{cls.__name__}.{attribute}"
    if not callable(function_of(member)):
        return  # A descriptor of the user's own. Only an instance shows what it gives.
    if uncallable := [layer for layer in layers_of(function_of(member)) if not callable(layer)]:
        kind = type(uncallable[0]).__name__
        raise DefinitionError(f"{where}: a decorator is put on a {kind}, which it cannot call. Move {kind} above it.")

    if isinstance(member, classmethod) and isinstance(member.__func__, staticmethod):
        raise DefinitionError(f"{where}: has both @classmethod and @staticmethod. Keep one of them.")

    function, bound = unbind_member(member)
    _check_runs_when_called(where, function, mark)
    if mark_of(member) and not bound.by_partial:
        _check_self(cls, where, member, mark)
    if not isinstance(mark, ToolMark | HandoffMark):
        check_takes(where, function, mark, given=bound.positional, keywords=bound.keywords)
    elif mark_of(member):
        open_parameters(where, function, bound)


def _check_runs_when_called(where: str, function: Any, mark: Any) -> None:
    """Refuse a generator, whose body would never run. Only a `@toolset` method's is iterated."""
    decorator = decorator_of(mark)
    if makes_context_manager(function):
        raise DefinitionError(f"{where}: a {decorator} method cannot be a context manager. Remove @contextmanager.")
    if isinstance(mark, ToolsetMark):
        if inspect.isasyncgenfunction(function):
            raise DefinitionError(f"{where}: an async {decorator} method cannot yield. Return a list.")
    elif yields(function) and not isinstance(mark, ToolMark):
        raise DefinitionError(f"{where}: a {decorator} method cannot yield: its body would never run. Use return.")


def check_takes(where: str, function: Any, mark: Any, given: int, keywords: frozenset[str] = frozenset()) -> None:
    """Check that `function` takes `given` arguments, such as `self`, and then what its decorator passes."""
    takes_value = isinstance(mark, GuardMark)
    signature = known_signature(function)
    if signature is None:
        return
    try:
        signature.bind(*range(given + takes_value), **dict.fromkeys(keywords))
    except TypeError:
        takes = "`self` and the value" if takes_value else "only `self`"
        raise DefinitionError(
            f"{where}: a {decorator_of(mark)} method takes {takes}. "
            "Keep other data in attributes. For a static method, put @staticmethod below axar's decorator."
        ) from None


def _check_self(cls: type, where: str, member: Any, mark: Any) -> None:
    """Check that the method has a parameter for the instance if it is passed one, and none if it is not."""
    function = function_of(member)
    signature = known_signature(function)
    if signature is None or inspect.ismethod(member):
        return
    first = next(iter(signature.parameters.values()), None)
    if not gets_instance(member):
        if first and first.name in _SELF:
            kind = type(member).__name__
            fix = "Remove it." if isinstance(member, staticmethod) else f"Give {kind} a __get__ method that binds it."
            raise DefinitionError(f"{where}: takes `{first.name}`, which a {kind} is not passed. {fix}")
        return

    if first and (first.name.strip("_") in _SELF or first.kind is first.VAR_POSITIONAL):
        return
    fix = "Add `self` as its first parameter, or put @staticmethod directly above its `def`."
    if first is None or first.kind in (first.KEYWORD_ONLY, first.VAR_KEYWORD):
        raise DefinitionError(f"{where}: has no `self`. {fix}")
    problem = f"{where}: has no `self`, so the instance is passed as {first.name!r}. {fix}"
    fits = _fits_instance(cls, first, function, getattr(mark, "names", {}))
    if fits is False or first.default is not first.empty:
        raise DefinitionError(problem)
    if fits is None and first.name.strip("_") not in _ALSO_SELF:
        CodeLocation.of_function(function).warn(problem)


def _fits_instance(cls: type, parameter: inspect.Parameter, function: Any, names: Mapping[str, Any]) -> bool | None:
    """Whether a parameter's type is that of `cls` or its instances. `None` if the type does not tell."""
    if parameter.annotation is parameter.empty:
        return None
    module = globals_of(function)
    classes = {base.__name__: base for base in cls.__mro__}
    try:
        hint = resolve_hint(name_of(function), parameter.annotation, module, {**names, **classes})
    except Unresolved:
        return None

    if get_origin(hint) is type:
        hint = get_args(hint)[0]
    kinds = [get_origin(member) or member for member in union_members(hint)]
    if any(kind in (Any, object) for kind in kinds):
        return None
    if any(kind is Self or isinstance(kind, TypeVar) or kind in cls.__mro__ for kind in kinds):
        return True
    # A mixin's method may name the agent that it will be part of, or a protocol that the agent meets.
    if any(is_agent_class(kind) or getattr(kind, "_is_protocol", False) for kind in kinds):
        return None
    return False
