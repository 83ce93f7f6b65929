"""An answer as the tree of rows that a card shows."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from axar._output.expected import Expected
from axar._output.paths import DataPath
from axar.cli._outputs.layout import names_in_order
from axar.cli._results import sureness
from axar.cli._review.answers import AnswerType
from axar.cli._review.overlay import Reviewed
from axar.cli._review.trees import BLANK, children_of
from axar.cli._terminal import as_json
from axar.extraction._cited import dotted
from axar.results import Span

_MOST_CHOICES = 40


@dataclass
class Node:
    """A value, a list or an object.

    Attributes:
        text: The value as it would be typed. A list or an object has one only if it is edited as JSON.
        state: The gravest of what is known about it, if anything is.
        span: Its evidence; or with `is_near_miss`, the text that is most like it.
        choices: Texts to offer, each with the reason.
        adds: The path at which an empty object can be put in.
        number: Its place among the card's nodes.
        turn: Its place among those that need a person.
    """

    path: DataPath
    kind: Literal["value", "list", "object"]
    value: Any
    children: list[Node] = field(default_factory=list)
    text: str | None = None
    state: Literal["problem", "doubtful", "corrected", "checked", "derived", "spare", ""] = ""
    reason: str = ""
    confidence: float | None = None
    sureness: float = 0.0
    replaced: str | None = None
    span: Span | None = None
    is_near_miss: bool = False
    choices: dict[str, str] = field(default_factory=dict)
    adds: DataPath | None = None
    is_removable: bool = False
    number: int = 0
    turn: int | None = None

    @property
    def name(self) -> str:
        return dotted(self.path)

    @property
    def label(self) -> str:
        if not self.path:
            return "answer"
        return _in_words(self.path[-1])

    @property
    def title(self) -> str:
        return " › ".join(map(_in_words, self.path)) or self.label

    @property
    def is_blank(self) -> bool:
        return self.value is BLANK

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()


class Nodes:
    """Builds the tree. One that `is_editable` also has rows for what is missing, and for one more item of each list."""

    def __init__(self, reviewed: Reviewed, answers: AnswerType, is_editable: bool) -> None:
        self._reviewed = reviewed
        self._answers = answers
        self._is_editable = is_editable

    def root(self) -> Node:
        root = self._node((), self._reviewed.shown, self._answers.shape.expected)
        for number, node in enumerate(root.walk()):
            node.number = number
        return root

    def _node(self, path: DataPath, value: Any, expected: Expected) -> Node:
        if isinstance(value, list) or (value is BLANK and expected.kinds == {"array"}):
            node = self._list(path, value, expected)
        elif isinstance(value, dict):
            node = self._object(path, value, expected)
        else:
            node = Node(path, "value", value, text=as_typed(value), choices=_choices(expected))
            if _has_fixed_fields(expected):
                node.adds = path
            elif value is None and "array" in expected.kinds and _has_fixed_fields(expected.item(0)):
                node.adds = (*path, 0)
        # An answer's own `value` field has the name that the whole answer would have.
        if path or not (isinstance(value, dict) and dotted(()) in value):
            self._annotate(node)
        return node

    def _list(self, path: DataPath, value: Any, expected: Expected) -> Node:
        items = [self._node((*path, at), item, expected.item(int(at))) for at, item in children_of(value)]
        node = Node(path, "list", value, items)
        if expected.is_tuple or not self._is_editable:
            return node
        for item in items:
            item.is_removable = True
        next_path = (*path, len(items))
        if _has_fixed_fields(expected.item(0)):
            node.adds = next_path
        else:
            spare = Node(next_path, "value", BLANK, text="", state="spare", choices=_choices(expected.item(0)))
            node.children.append(spare)
        return node

    def _object(self, path: DataPath, value: dict[str, Any], expected: Expected) -> Node:
        narrowed = expected.narrowed(value)
        shows_missing = self._is_editable and not narrowed.several_objects
        declared = [name for name in names_in_order(narrowed) if shows_missing or name in value]
        node = Node(path, "object", value, is_removable=bool(path) and "null" in expected.kinds)
        for name in dict.fromkeys([*declared, *value]):
            child = self._node((*path, name), value.get(name, BLANK), narrowed.child(name))
            if self._answers.is_derived(name, narrowed):
                child = Node(child.path, "value", child.value, text=as_typed(child.value), state="derived")
            node.children.append(child)
        if not _has_fixed_fields(expected):
            node.text = as_typed(value)
        return node

    def _annotate(self, node: Node) -> None:
        reviewed = self._reviewed
        name = node.name
        node.span = reviewed.sources.get(name)
        node.confidence = reviewed.confidence.get(name)
        node.sureness = sureness(name, reviewed.confidence, reviewed.sources)
        node.reason = reviewed.problems.get(name) or reviewed.doubtful.get(name, "")
        if name in reviewed.earlier:
            node.choices = {as_typed(reviewed.earlier[name]): "checked earlier", **node.choices}
        if name in reviewed.replaced:
            node.replaced = as_typed(reviewed.replaced[name])
            node.choices = {**node.choices, node.replaced: "the model's"}
        if name in reviewed.problems:
            node.state = "problem"
        elif name in reviewed.doubtful:
            node.state = "doubtful"
        elif name in reviewed.checked and not node.children:
            node.state = "checked" if node.replaced is None else "corrected"


def as_typed(value: Any) -> str:
    if value is None or value is BLANK:
        return ""
    if isinstance(value, bool):
        return json.dumps(value)
    return value if isinstance(value, str) else as_json(value)


def _in_words(step: str | int) -> str:
    return f"#{step + 1}" if isinstance(step, int) else step.replace("_", " ")


def _has_fixed_fields(expected: Expected) -> bool:
    return bool(expected.fields) and not expected.several_objects


def _choices(expected: Expected) -> dict[str, str]:
    truths = ["true", "false"] if expected.kinds - {"null"} == {"boolean"} else []
    return dict.fromkeys([*sorted(expected.choices), *truths][:_MOST_CHOICES], "")
