"""Seeing through methods, partials and wrappers to the function that they call."""

from __future__ import annotations

import contextlib
import inspect
from functools import partial
from types import MethodType
from typing import Any, NamedTuple

from axar.errors import DefinitionError
from axar.tools._hints import signature_of

# More layers than this are a cycle of `__wrapped__`, or an object that makes up any attribute.
_MAX_LAYERS = 100


class Bound(NamedTuple):
    """The arguments that a function gets from a method call or a `partial`, and so not from the model."""

    positional: int = 0
    keywords: frozenset[str] = frozenset()
    by_partial: bool = False


def layers_of(function: Any) -> list[Any]:
    """`function`, then what it calls, and so on, as far as each layer says what it wraps."""
    layers: list[Any] = []
    while function is not None and len(layers) < _MAX_LAYERS:
        layers.append(function)
        if isinstance(function, partial):
            function = function.func
        elif isinstance(function, (MethodType, staticmethod, classmethod)):
            function = function.__func__
        else:
            function = getattr(function, "__wrapped__", None)
    return layers


def unbind(function: Any) -> tuple[Any, Bound]:
    """The function behind a bound method or a `partial`, and the arguments that it is given already."""
    layers = layers_of(function)
    partials = [layer for layer in layers if isinstance(layer, partial)]
    keywords = frozenset(name for layer in partials for name in layer.keywords)
    positional = sum(len(layer.args) for layer in partials)
    if partials:
        outer_layers = layers[: layers.index(partials[-1])]
        positional += sum(isinstance(layer, MethodType) for layer in outer_layers)
        function = partials[-1].func
    if isinstance(function, MethodType):
        positional += 1
        function = function.__func__
    return function, Bound(positional, keywords, by_partial=bool(partials))


def label_of(function: Any, attribute: str) -> Any:
    """The `__name__` or `__doc__` of a function. A `partial` that was not given one has that of its function."""
    partials = [layer for layer in layers_of(function) if isinstance(layer, partial)]
    for layer in partials:
        if attribute in vars(layer):
            return vars(layer)[attribute]
    return getattr(partials[-1].func if partials else function, attribute, None)


def gets_instance(member: Any) -> bool:
    """Whether a class's `member` is passed the instance, or the class, when it is called as a method."""
    return hasattr(type(member), "__get__") and not isinstance(member, (staticmethod, MethodType))


def unbind_member(member: Any) -> tuple[Any, Bound]:
    """`unbind` for a member of a class, as it will be called on an instance."""
    is_wrapped = isinstance(member, (staticmethod, classmethod))
    function, bound = unbind(member.__func__ if is_wrapped else member)
    if gets_instance(member) and not isinstance(member, partial):
        bound = bound._replace(positional=bound.positional + 1)
    return function, bound


def known_signature(function: Any) -> inspect.Signature | None:
    """The signature of `function`, if Python can tell it. It cannot for some built-ins and wrapper objects."""
    try:
        return signature_of(function)
    except (TypeError, ValueError):
        return None


def first_parameter(function: Any) -> str | None:
    """The name of the first parameter of `function`, if it is known to have one."""
    signature = known_signature(function)
    return next(iter(signature.parameters), None) if signature else None


def open_parameters(where: str, function: Any, bound: Bound) -> list[inspect.Parameter]:
    """The parameters of `function` that `bound` leaves for the model to fill in.

    Raises:
        DefinitionError: If `bound` does not fit the function, or a model cannot fill in one of the parameters.
    """
    signature = known_signature(function)
    if signature is None:
        raise DefinitionError(f"{where}: its signature cannot be read. Call it from a function of yours.")
    if bound.by_partial:
        parameters = _left_by_partial(where, signature, bound)
    else:
        parameters = list(signature.parameters.values())[bound.positional :]

    for parameter in parameters:
        name = parameter.name
        if _is_starred(parameter):
            raise DefinitionError(
                f"{where}: a model cannot fill in *{name}. "
                "Name each parameter. If this is a decorator's wrapper, add @functools.wraps to it."
            )
        if parameter.annotation is parameter.empty:
            raise DefinitionError(f"{where}: the parameter {name!r} has no type. Annotate it, as in `{name}: str`.")
    return parameters


def _left_by_partial(where: str, signature: inspect.Signature, bound: Bound) -> list[inspect.Parameter]:
    try:
        given = signature.bind_partial(*range(bound.positional), **dict.fromkeys(bound.keywords)).arguments
    except TypeError as error:
        raise DefinitionError(f"{where}: the arguments of the partial do not fit ({error}). Fix them.") from None
    # `**options` may take what the partial binds, and the model has no use for it.
    named = [parameter for parameter in signature.parameters.values() if not _is_starred(parameter)]
    return [parameter for parameter in named if parameter.name not in given]


def _is_starred(parameter: inspect.Parameter) -> bool:
    return parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)


def yields(function: Any) -> bool:
    """Whether calling `function` only makes a generator, sync or async, and so runs none of its body."""
    return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)


def makes_context_manager(function: Any) -> bool:
    """Whether `function` is the work of `@contextmanager` or `@asynccontextmanager`."""
    return getattr(function, "__globals__", None) is vars(contextlib) and yields(function.__wrapped__)
