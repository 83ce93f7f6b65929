"""Validating prepared data as a declared type, so that nothing in it is lost unnoticed."""

from __future__ import annotations

import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter, ValidationError

from axar._output.losses import Reading, best_reading, warnings_for, without_paths
from axar._output.paths import DataPath
from axar._output.prepare import Prepared, no_such_field, not_finite
from axar._output.pydantic_schemas import TypeTraits, eager_adapter, forbidding_validator, key_checker
from axar._output.validators import Invalid, faults_in
from axar._output.values import is_all_finite, with_iterators_read

_INVALID = object()


class TypeValidator:
    """Pydantic's validation of one type, with a check of what the value leaves out.

    Attributes:
        adapter: The type's adapter, in which a lazy type such as `Iterable[Item]` is a list.
        has_union: Whether the type holds a union of which pydantic chooses the member.
    """

    def __init__(self, adapter: TypeAdapter[Any]) -> None:
        self._traits = TypeTraits.of(adapter)
        self.has_union = self._traits.has_union
        self.adapter = eager_adapter(adapter) if self._traits.is_lazy else adapter

    @cached_property
    def forbidding(self) -> Any:
        """A validator that refuses the keys that `adapter` would ignore. Most types never need it."""
        return forbidding_validator(self.adapter)

    @cached_property
    def _key_checker(self) -> Any:
        return key_checker(self.adapter)

    def validate(self, prepared: Prepared, text: str | None) -> Any:
        """The value of the data, whose strict JSON is `text`. What it leaves out is added to `prepared.losses`.

        Raises:
            Retry: If the data is invalid, or would lose its meaning.
        """
        if text is None or prepared.changed:
            text = json.dumps(prepared.data, default=str)
        if self._traits.hides_losses or (prepared.may_lose_keys and self._traits.needs_own_code):
            value = self._audited(prepared, text)
        else:
            value = self._ordinary(prepared, text)
            if prepared.may_lose_keys:
                self._name_undeclared(prepared, text)
        if prepared.may_overflow is not None and not is_all_finite(value):
            raise not_finite(prepared.may_overflow)
        return value

    def _ordinary(self, prepared: Prepared, text: str) -> Any:
        try:
            value = _run(self.adapter, prepared, prepared.data, text)
            if self._traits.is_lazy and self._traits.has_custom_init:
                # Such a model validates itself, with its own lazy validator.
                value = with_iterators_read(value)
        except ValidationError as error:
            raise Invalid.of(faults_in(error)) from None
        if prepared.misnamed:
            self._refuse_misnamed(prepared, text)
        return value

    def _refuse_misnamed(self, prepared: Prepared, text: str) -> None:
        # Only pydantic knows whether an alias or a validator made use of such a key.
        try:
            self.adapter.validate_json(text, extra="forbid")
        except ValidationError as error:
            for problem in error.errors():
                if problem["loc"] and (path := prepared.misnamed.get(str(problem["loc"][-1]))):
                    raise no_such_field(path) from None

    def _name_undeclared(self, prepared: Prepared, text: str) -> None:
        """Note the keys that were ignored. The user's validators are not run again, since they may have effects."""
        try:
            _run(self._key_checker, prepared, prepared.data, text)
        except ValidationError as error:
            prepared.losses += warnings_for(best_reading(error, prepared.data).dropped, "undeclared key")

    def _audited(self, prepared: Prepared, text: str) -> Any:
        """The value of data that the ordinary validator may not keep whole."""
        # The user's own code may use an undeclared key or catch its error. Then only the ordinary value is right.
        is_plain = not (prepared.has_custom or self._traits.has_custom_init)
        reading = Reading()
        try:
            whole = _run(self.forbidding, prepared, prepared.data, text)
            if is_plain and not prepared.misnamed and not prepared.spare_keys:
                return whole
        except ValidationError as error:
            reading = best_reading(error, prepared.data)
        except Exception:
            # A validator may rely on an `__init__`, which the forbidding validator does not run.
            if not self._traits.has_custom_init:
                raise

        value = self._ordinary(prepared, text)
        if reading.objection:
            raise reading.objection
        prepared.losses += warnings_for(reading.dropped, "undeclared key")
        if self._traits.omits_invalid:
            prepared.losses += warnings_for((problem.path for problem in reading.problems), "invalid value at")
        spare = [path for path in prepared.spare_keys if not reading.drops(path)]
        if spare and self._without(prepared, [*reading.dropped, *spare]) == value:
            # In `Flight | dict`, one more key is no reason to give a dict where pydantic gives a Flight.
            prepared.losses += warnings_for(spare, "undeclared key")
            return value
        if is_plain and self.has_union:
            # Pydantic may have chosen a member that drops more than the warnings name.
            kept = self._without(prepared, reading.dropped)
            if kept is not _INVALID:
                return kept
        return value

    def _without(self, prepared: Prepared, paths: Iterable[DataPath]) -> Any:
        """The value that holds all of the data except the keys at `paths`, or `_INVALID`."""
        data = without_paths(prepared.data, paths)
        try:
            return _run(self.forbidding, prepared, data, json.dumps(data, default=str))
        except Exception:  # The user's own code may fail in any way without those keys.
            return _INVALID


def _run(validator: Any, prepared: Prepared, data: Any, text: str) -> Any:
    if prepared.holds_decimal:
        return validator.validate_python(data, strict=False)
    return validator.validate_json(text)
