"""Reporting a declaration that a subclass, another base, a dataclass field or an instance's attribute hides."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from axar._declare import bodies
from axar._declare.locations import CodeLocation
from axar._declare.marks import GuardMark, PresetMark, decorator_of, marks_of
from axar._declare.methods import check_method
from axar.errors import DefinitionError
from axar.tools._callables import gets_instance, layers_of
from axar.tools._marks import function_of, mark_of, marked_by, owner_of


def check_overrides(cls: type, members: Mapping[str, Any]) -> None:
    """Check each marked method of `cls` against the same name in its other ancestors.

    Args:
        members: The marks that are in force, by attribute.
    """
    for base in cls.__mro__[1:]:
        for attribute, member in vars(base).items():
            if mark_of(member):
                _check_override(cls, base, attribute, members.get(attribute))
    _check_presets(cls)


def _check_override(cls: type, base: type, attribute: str, mark_in_force: Any) -> None:
    """Check what has become, in `cls`, of a method that `base` marked."""
    owner = owner_of(cls, attribute)
    if owner is base:
        return
    marked = vars(base)[attribute]
    override = vars(owner)[attribute]
    hidden = f"the {decorator_of(mark_of(marked))} method {base.__name__}.{attribute}"
    where = f"{owner.__name__}.{attribute}"

    if override is None:
        if _is_field(owner, attribute):  # `None` removes a method, but this one is only a field's default.
            problem = f"{where}: this field removes {hidden}. Rename one of them."
            if isinstance(mark_of(marked), GuardMark):
                raise DefinitionError(problem)
            CodeLocation.of_function(marked).warn(problem)
        return
    if mark_in_force is None or mark_of(override) is mark_of(marked):
        return
    if not callable(function_of(override)):
        if not hasattr(type(override), "__get__") and not _is_field(owner, attribute):
            raise DefinitionError(f"{where}: this value hides {hidden}. Use another name, or None to remove it.")
        return

    check_method(owner, attribute, override, mark_in_force)
    if decorator_of(mark_in_force) != decorator_of(mark_of(marked)):
        CodeLocation.of_function(override).warn(
            f"{where}: this {decorator_of(mark_in_force)} method replaces {hidden}. Rename it to keep both."
        )
    elif not _is_deliberate(owner, base, override):
        CodeLocation.of_function(override).warn(
            f"{cls.__name__}: inherits {where}, which hides {hidden} of an unrelated base. Rename one of them."
        )


def _is_deliberate(owner: type, base: type, override: Any) -> bool:
    """Whether `override`, of `owner`, is meant to take the place of a method of `base`."""
    # A mixin's unmarked method is the way to change a tool in many agents.
    if base in owner.__mro__ or not mark_of(override):
        return True
    code = getattr(layers_of(override)[-1], "__code__", None)
    return code is not None and "super" in code.co_names


def _is_field(cls: type, attribute: str) -> bool:
    return dataclasses.is_dataclass(cls) and any(field.name == attribute for field in dataclasses.fields(cls))


def _check_presets(cls: type) -> None:
    """Warn if two unrelated bases each have a preset. A subclass's preset may replace its parent's in silence."""
    with_preset = [base for base in cls.__mro__ if marks_of(base, PresetMark)]
    for base in with_preset[1:]:
        chosen = with_preset[0]
        in_force = marks_of(chosen, PresetMark)[0].name
        dropped = marks_of(base, PresetMark)[0].name
        if base not in chosen.__mro__ and dropped != in_force:
            CodeLocation.of_caller().warn(
                f"{cls.__name__}: inherits two presets, and {in_force!r} of {chosen.__name__} leaves {dropped!r} of "
                f"{base.__name__} with no effect. Choose one with @preset on {cls.__name__}."
            )


class InstanceCheck:
    """Checks that an instance of a class hides none of these marked methods. It is called for every run."""

    def __init__(self, cls: type, attributes: Iterable[str]) -> None:
        self._marked = frozenset(attributes)
        # Where the class has a property, a slot or a field's default, only the instance shows what is there.
        in_force = {attribute: vars(owner_of(cls, attribute))[attribute] for attribute in self._marked}
        self._computed = {attribute for attribute, member in in_force.items() if not callable(function_of(member))}

    def __call__(self, instance: Any) -> None:
        if not self._marked:
            return
        own = self._marked.intersection(getattr(instance, "__dict__", ()))
        if own or self._computed:
            for attribute in own | self._computed:
                _check_attribute(instance, attribute, is_own=attribute in own)


def _check_attribute(instance: Any, attribute: str, is_own: bool) -> None:
    cls = type(instance)
    marked = vars(marked_by(cls, attribute))[attribute]
    where = f"{cls.__name__}.{attribute}"
    hidden = f"its {decorator_of(mark_of(marked))} method"
    value = getattr(instance, attribute, None)
    # A dataclass takes a method as the default of a field of the same name, and then stores it unbound.
    is_unbound = value is marked and gets_instance(marked)
    if is_unbound or not callable(value):
        raise DefinitionError(
            f"{where}: a field, a property or an attribute of the instance hides {hidden}. Rename one of them."
        )
    if is_own and not _stands_in_for(value, cls, attribute):
        CodeLocation.of_function(marked).warn(
            f"{where}: an attribute of the instance is called in place of {hidden}. "
            "Rename one of them, or override the method in a subclass."
        )


def _stands_in_for(value: Any, cls: type, attribute: str) -> bool:
    """Whether `value` is a test's mock, or wraps the method, as in `self.look = cache(self.look)`."""
    if any(base.__module__ == "unittest.mock" for base in type(value).__mro__):
        return True
    method = layers_of(vars(owner_of(cls, attribute))[attribute])[-1]
    return any(function is method for function in bodies.held_functions(value, through_methods=True))
