"""One row beside its document. The review page and the report show the same card."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from axar._output.shape import REPAIR_WARNING
from axar.cli._results import Result
from axar.cli._review.answers import AnswerType
from axar.cli._review.entries import picks
from axar.cli._review.evidence import closest_in, found_in
from axar.cli._review.excerpts import Excerpt, excerpts
from axar.cli._review.kept import KeptDocument
from axar.cli._review.nodes import Node, Nodes
from axar.cli._review.overlay import UNFINISHED, Reviewed
from axar.extraction._citations import UNCITED_WARNING
from axar.results import Box

_ERROR_CLASS = re.compile(r"^\w+Error: ")
_END_OF_HEADLINE = re.compile(r"\.$|\. (?=[A-Z])| \((?!\d+\))")


class Reason(NamedTuple):
    """Why a person should look, and at which values."""

    text: str
    nodes: Sequence[Node] = ()


@dataclass
class Card:
    """What the template `card.html.j2` shows.

    Attributes:
        pictures: The address of each page that is shown.
        notice: Why its pages are not shown, if they are not.
    """

    result: Result
    root: Node
    text: str
    pictures: Mapping[int, str] = field(default_factory=dict)
    notice: str = ""

    @property
    def failure(self) -> str:
        """What went wrong. The advice that follows it is for whoever runs the job, and is among the `details`."""
        error = self.result.error or ""
        if not error or error.startswith(UNFINISHED):
            return ""  # The reasons name each problem.
        headline, *_ = _END_OF_HEADLINE.split(_ERROR_CLASS.sub("", error), maxsplit=1)
        return f"{headline[:400]}."

    @property
    def details(self) -> dict[str, str]:
        details = {"The error:": self.result.error, "The model's last reply:": self.result.reply}
        details = details if self.failure else {}
        details["Warnings:"] = "\n".join(self._folded_warnings)
        return {heading: text for heading, text in details.items() if text}

    @property
    def reasons(self) -> list[Reason]:
        """The least sure first. Values with the same reason share a line."""
        groups = defaultdict(list)
        for node in self.flagged:
            groups[node.reason].append(node)
        # The doubts name each uncited value already.
        warnings = [warning for warning in self.result.warnings if not warning.startswith(UNCITED_WARNING)]
        warnings = [warning for warning in warnings if warning not in self._folded_warnings]
        return [*(Reason(text, nodes) for text, nodes in groups.items()), *map(Reason, warnings)]

    @cached_property
    def _folded_warnings(self) -> list[str]:
        """How a reply was repaired is for whoever runs the job, and must not crowd out what a person is to check."""
        if self.result.status == "warned":
            return []
        return [warning for warning in self.result.warnings if warning.startswith(REPAIR_WARNING)]

    @cached_property
    def flagged(self) -> list[Node]:
        """What the type refuses, and then the doubtful values, the least sure first."""
        nodes = [node for node in self.root.walk() if node.reason]
        return sorted(nodes, key=lambda node: (node.state != "problem" or not node.path, node.sureness))

    def excerpts(self) -> Iterator[Excerpt]:
        spans = {node.number: node.span for node in self.root.walk() if node.span}
        # A correction's span was taken from the text of its day, which another OCR may have read differently.
        fitting = {number: span for number, span in spans.items() if self.text[span.start : span.end] == span.text}
        return excerpts(self.text, fitting)

    def boxes(self) -> dict[int, list[tuple[Node, Box]]]:
        """By page."""
        boxes = defaultdict(list)
        for node in self.root.walk():
            for box in node.span.boxes if node.span else ():
                boxes[box.page].append((node, box))
        return boxes


def card_of(reviewed: Reviewed, kept: KeptDocument, answers: AnswerType, *, is_editable: bool) -> Card:
    root = Nodes(reviewed, answers, is_editable).root()
    lacking = [node for node in root.walk() if node.kind == "value" and node.text and not node.span]
    if not is_editable:
        # To look for every value would make a long report slow, and there only the doubtful ones matter.
        lacking = [node for node in lacking if node.reason]
    if lacking and kept.text:
        _add_evidence(lacking, reviewed, kept, answers)
    return Card(reviewed.result, root, kept.text)


def _add_evidence(nodes: Sequence[Node], reviewed: Reviewed, kept: KeptDocument, answers: AnswerType) -> None:
    found = found_in(kept.document, reviewed.shown, answers, [node.path for node in nodes])
    not_found = {node.name for node in nodes if node.reason and node.name not in found}
    closest = closest_in(kept.document, reviewed.shown, answers, not_found)
    for node in nodes:
        node.span = found.get(node.name) or closest.get(node.name)
        node.is_near_miss = node.name in closest
        if node.span and node.is_near_miss:
            field = answers.expected_at(reviewed.shown, node.path)
            offers = picks(kept.document, [(node.span.start, node.span.end)], field)
            node.choices = {offer.text: "in the document" for offer in offers} | node.choices
