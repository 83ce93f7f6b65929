"""The two validators: pydantic for types, and jsonschema for JSON Schema dicts."""

from __future__ import annotations

import operator
import sys
import types
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, time, timedelta
from fractions import Fraction
from functools import cache, partial, reduce
from itertools import islice
from typing import Any, NamedTuple

import typing_extensions
from pydantic import PydanticUserError, TypeAdapter, ValidationError

from axar._output.paths import DataPath, path_text
from axar._output.patterns import has_foreign_key_patterns, is_readable, matches, with_key_patterns_listed
from axar._output.schema import without
from axar.errors import Retry

_SHOWN = 10


class Fault(NamedTuple):
    """What is wrong at one place in an answer. `value` is given if the path leads through the validated value."""

    path: DataPath
    message: str
    value: Any = None


class Invalid(Retry):
    """A `Retry` that knows every place at which the answer is wrong, though its text names only the first few."""

    def __init__(self, message: str, faults: Sequence[Fault] = ()) -> None:
        super().__init__(message)
        self.faults = faults

    @classmethod
    def of(cls, faults: Sequence[Fault]) -> Invalid:
        return cls(listed(f"{path_text(fault.path)}: {fault.message}" for fault in faults), faults)


def faults_in(error: ValidationError) -> list[Fault]:
    problems = error.errors(include_url=False, include_context=False, include_input=False)
    return [Fault(problem["loc"], problem["msg"]) for problem in problems]


def explain(error: ValidationError) -> str:
    """Each problem with its field path, and without the values."""
    return str(Invalid.of(faults_in(error)))


def listed(problems: Iterable[str]) -> str:
    """The first few problems in one line, each cut to a length that a model can be sent."""
    lines = [_shortened(line) for line in islice(problems, _SHOWN + 1)]
    if len(lines) > _SHOWN:
        lines[-1] = "and more"
    return "; ".join(lines)


def _shortened(line: str) -> str:
    return line if len(line) <= 400 else f"{line[:250]} ... {line[-150:]}"


def adapter_for(declared: Any) -> TypeAdapter[Any]:
    """A `TypeAdapter`, also for a `typing.TypedDict` on Python 3.11, which pydantic refuses."""
    try:
        return TypeAdapter(declared)
    except PydanticUserError as error:
        if error.code != "typed-dict-version":
            raise
        try:
            return TypeAdapter(backported(declared))
        except (RecursionError, NameError):
            raise error from None


def backported(hint: Any) -> Any:
    """`hint` with each `typing.TypedDict` in it made again from `typing_extensions`."""
    if sys.version_info < (3, 12) and typing.is_typeddict(hint):
        fields = {}
        for name, field in typing.get_type_hints(hint, include_extras=True).items():
            fields[name] = backported(field)
            if name not in hint.__required_keys__ and typing.get_origin(field) is not typing.NotRequired:
                fields[name] = typing.NotRequired[fields[name]]
        made = typing.cast(Any, typing_extensions.TypedDict)(hint.__name__, fields)
        made.__doc__ = hint.__doc__
        return made
    old = getattr(hint, "__args__", ())
    new = tuple(map(backported, old))
    if new == old:
        return hint
    if isinstance(hint, types.UnionType):
        return reduce(operator.or_, new)
    if isinstance(hint, types.GenericAlias):
        return types.GenericAlias(typing.get_origin(hint), new)
    return hint.copy_with(new)


def schema_checker(schema: Mapping[str, Any], *, checks_formats: bool = True) -> Callable[[Any], None]:
    """A function that raises `Retry` for data that breaks `schema`. A bad schema is a `ValueError`."""
    import jsonschema
    from referencing import Registry

    draft: Any = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
    try:
        draft.check_schema(dict(schema), format_checker=_with_any_pattern(draft.FORMAT_CHECKER))
    except jsonschema.SchemaError as error:
        raise ValueError(f"{path_text(tuple(error.path))}: {error.message}") from None
    # If a reference led back to `$schema`, jsonschema would go on with its own validator for that draft.
    schema = without(schema, "$schema")
    # An empty registry has no way to fetch anything.
    validator = _extended(draft)(schema, registry=Registry(), format_checker=_formats() if checks_formats else None)
    has_foreign_keys = has_foreign_key_patterns(schema)

    def faults(data: Any) -> Iterator[Fault]:
        fitted = validator.evolve(schema=with_key_patterns_listed(schema, data)) if has_foreign_keys else validator
        for error in fitted.iter_errors(data):
            best = jsonschema.exceptions.best_match([error])
            yield Fault(tuple(best.absolute_path), best.message)

    def check(data: Any) -> None:
        try:
            found = list(faults(data))
        except RecursionError:
            raise Retry("The value is nested too deeply to be checked.") from None
        if found:
            raise Invalid.of(found)

    return check


@cache
def _extended(draft: Any) -> Any:
    """The draft's validator, for which 19.99 is a multiple of 0.01 and a pattern may be JavaScript's."""
    import jsonschema

    def multiple_of(validator: Any, step: Any, data: Any, schema: Any) -> Iterator[Exception]:
        if validator.is_type(data, "number") and Fraction(str(data)) % Fraction(str(step)):
            yield jsonschema.ValidationError(f"{data} is not a multiple of {step}")

    def pattern(validator: Any, wanted: str, data: Any, schema: Any) -> Iterator[Exception]:
        if validator.is_type(data, "string") and not matches(wanted, data):
            yield jsonschema.ValidationError(f"{data!r} does not match {wanted!r}")

    return typing.cast(Any, jsonschema.validators).extend(draft, {"multipleOf": multiple_of, "pattern": pattern})


@cache
def _with_any_pattern(formats: Any) -> Any:
    """The same format checks, but a "regex" may also be JavaScript's."""
    import jsonschema

    checker = jsonschema.FormatChecker(())
    checker.checkers.update(formats.checkers)
    checker.checks("regex")(lambda data: not isinstance(data, str) or is_readable(data))
    return checker


@cache
def _formats() -> Any:
    """jsonschema's format checks, and four that it makes only with further packages."""
    import jsonschema
    from pydantic import AnyUrl

    checker = jsonschema.FormatChecker()
    for name, kind in {"date-time": datetime, "time": time, "duration": timedelta, "uri": AnyUrl}.items():
        checker.checks(name, ValidationError)(partial(_has_format, TypeAdapter(kind)))
    return _with_any_pattern(checker)


def _has_format(adapter: TypeAdapter[Any], data: object) -> bool:
    if not isinstance(data, str):
        return True
    adapter.validate_strings(data, strict=True)
    return not data.isdigit()  # Pydantic takes digits for a number of seconds.
