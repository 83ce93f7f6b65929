"""The user's own type, as the judge of what a person enters."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

from pydantic import ValidationError

from axar._output.expected import Expected
from axar._output.paths import DataPath
from axar._output.plain import plain_data
from axar._output.shape import Shape
from axar._output.validators import Fault, Invalid, faults_in
from axar.cli._review.trees import BLANK, found_at
from axar.errors import Retry
from axar.evaluation._labels import computed_fields, field_names

MISSING = "It needs a value."
# Pydantic's words for a missing field, and those that it puts before the message of a user's validator.
_REQUIRED = "Field required"
_PREFIXES = ("Value error, ", "Assertion failed, ")


class Judgement(NamedTuple):
    """What the type makes of an answer. `value` is `BLANK` if there are `problems`."""

    value: Any
    problems: dict[DataPath, str]


class AnswerType:
    """Checks answers that are JSON data under field names, as `extract` writes them."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self._root = shape.expected
        self._computed = computed_fields(shape)

    @property
    def is_record(self) -> bool:
        """Whether an answer has fixed fields, so that a correction can give just some of them."""
        return bool(self._root.fields) and not self._root.several_objects

    def expected_at(self, tree: Any, path: DataPath) -> Expected:
        expected = self._root
        for step in path:
            if isinstance(tree, dict):
                expected = expected.narrowed(tree)
            expected = expected.item(step) if isinstance(step, int) else expected.child(step)
            tree = found_at(tree, (step,))
        return expected

    def is_derived(self, name: str | int, parent: Expected) -> bool:
        """Whether the type works a field out by itself."""
        return name in self._computed and name not in field_names(parent).values()

    def has_field(self, name: str) -> bool:
        return self.is_derived(name, self._root) or bool(self.entered({name: None}))

    def judge(self, tree: Any) -> Judgement:
        try:
            return Judgement(self._validated(self.entered(tree)), {})
        except ValidationError as error:
            faults = faults_in(error)
        except Invalid as error:
            faults = list(error.faults)
        except Exception as error:  # A validator of the user's may fail in any way on an answer that is not whole.
            faults = [Fault((), str(error) if isinstance(error, Retry) else f"{type(error).__name__}: {error}")]
        problems: dict[DataPath, str] = {}
        for fault in faults:
            path = self._place_of(fault, tree)
            # Each of a union's other members objects to a tag that is right.
            if not (path and path[-1] in _tags_in(found_at(tree, path[:-1]), self.expected_at(tree, path[:-1]))):
                problems.setdefault(path, _in_plain_words(fault.message))
        if not problems:
            problems = {self._place_of(fault, tree): _in_plain_words(fault.message) for fault in faults}
        return Judgement(BLANK, problems)

    def entered(self, tree: Any, expected: Expected | None = None) -> Any:
        """Only what a model or a person gives, under field names: no derived fields, and no unknown ones."""
        expected = expected or self._root
        if isinstance(tree, list):
            return [self.entered(item, expected.item(index)) for index, item in enumerate(tree)]
        if not isinstance(tree, dict):
            return tree
        if tags := _tags_in(tree, expected):
            expected = expected.narrowed(tags)  # With another tag, an object loses the fields of its old kind.
        names = field_names(expected)
        known = {key: names.get(key, key) for key in tree if not self.is_derived(key, expected)}
        if names and not expected.open:
            known = {key: name for key, name in known.items() if name in names.values()}
        return {name: self.entered(tree[key], expected.child(key)) for key, name in known.items()}

    def completed(self, tree: Any, valid: Any) -> Any:
        """`tree` with the defaults and derived fields of its validated form."""
        if isinstance(tree, dict) and isinstance(valid, dict):
            return valid | {name: self.completed(value, valid.get(name)) for name, value in tree.items()}
        if isinstance(tree, list) and isinstance(valid, list) and len(tree) == len(valid):
            return [self.completed(item, valid_item) for item, valid_item in zip(tree, valid, strict=True)]
        return tree

    def _validated(self, data: Any) -> Any:
        if not self.shape.typed:
            self.shape.check(data)
            return data
        return plain_data(self.shape.adapter.validate_python(data, strict=False, by_alias=False, by_name=True))

    def _place_of(self, fault: Fault, tree: Any) -> DataPath:
        """Pydantic's path without the names of a union's members."""
        path: DataPath = ()
        for step in fault.path:
            names = field_names(self.expected_at(tree, path))
            name = names.get(step, step) if isinstance(step, str) else step
            if _leads_on(found_at(tree, path), name, names.values()):
                path = (*path, name)
        return path


def _tags_in(data: Any, expected: Expected) -> dict[str, str]:
    """The fields of an object that say which of a union's members it is."""
    if not (isinstance(data, dict) and expected.several_objects):
        return {}
    return {
        key: value for key, value in data.items() if isinstance(value, str) and value in expected.child(key).choices
    }


def _leads_on(value: Any, step: str | int, fields: Collection[str]) -> bool:
    if isinstance(value, dict):
        return step in value or step in fields
    return isinstance(value, list) and isinstance(step, int)


def _in_plain_words(message: str) -> str:
    if message == _REQUIRED:
        return MISSING
    for prefix in _PREFIXES:
        message = message.removeprefix(prefix)
    return message.replace("Input should", "It should").rstrip(".") + "."
