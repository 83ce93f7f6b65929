"""From the user's labelled documents to the distinct ones, each with its example."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from axar._output.shape import Shape
from axar._tokens import estimate_tokens
from axar.documents._document import Document
from axar.errors import InputError
from axar.evaluation._cases import Case
from axar.evaluation._compare import compare
from axar.evaluation._values import as_tree
from axar.extraction._cited import Outline
from axar.extraction._extractor import as_written
from axar.extraction._matching.locate import locate
from axar.learning._examples import passages_around
from axar.learning._labelled import Example, Labelled, Library, by_field, fingerprint, likest

# Two texts that are so alike, and have the same label, are two scans of one document.
_SAME_DOCUMENT = 0.95


def distinct(cases: Sequence[Case]) -> list[Case]:
    """Each document once. A copy would vouch for its twin, and make the figures too good."""
    first_with: dict[bytes, int] = {}
    for number, case in enumerate(cases):
        first = first_with.setdefault(fingerprint(case.input.text), number)
        if _contradict(cases[first], case):
            name = f" ({case.input.name})" if case.input.name else ""
            problem = f"labelled[{first}] and labelled[{number}]{name} are the same text with different labels"
            raise InputError(f"learn: {problem}. Correct one, or remove it.")
    unique = [cases[number] for number in first_with.values()]

    library = Library([Labelled(case.input.text, {}, None) for case in unique])
    kept = []
    for number, case in enumerate(unique):
        likeness = library.likeness(case.input.text)
        twins = [other for other in likest(likeness, 5) if other < number and likeness[other] >= _SAME_DOCUMENT]
        if all(_contradict(unique[other], case) for other in twins):
            kept.append(case)
    return kept


def _contradict(one: Case, other: Case) -> bool:
    """Whether two labels differ in what both give."""
    if isinstance(one.expected, dict) and isinstance(other.expected, dict):
        shared = {name: value for name, value in one.expected.items() if name in other.expected}
        return not all(verdict.right for verdict in compare(shared, other.expected)) if shared else False
    return not all(verdict.right for verdict in compare(one.expected, other.expected))


def library_of(cases: Sequence[Case], shape: Shape, example_tokens: int) -> Library:
    # An example that leaves a field out teaches the model to do so. It is used only if there is no better one.
    has_complete = any(map(_is_complete, cases))
    outline = Outline(shape.declared)
    labelled = []
    for case in cases:
        may_be_example = _is_complete(case) if has_complete else case.whole is not None
        example = _example(case.input, case.whole, shape, outline, example_tokens) if may_be_example else None
        labelled.append(Labelled(case.input.text, by_field(case.expected), example))
    return Library(labelled)


def _is_complete(case: Case) -> bool:
    if case.whole is None:
        return False
    whole = as_tree(case.whole)
    return not isinstance(whole, dict) or whole.keys() <= case.expected.keys()


def _example(source: Document, value: Any, shape: Shape, outline: Outline, tokens: int) -> Example | None:
    answer = as_written(shape, value)
    text = source.text
    if estimate_tokens(text + answer) > tokens:
        places = locate(outline.leaves(value), source)
        text = passages_around(text, list(places.values()))
    return Example(text, answer) if estimate_tokens(text + answer) <= tokens else None
