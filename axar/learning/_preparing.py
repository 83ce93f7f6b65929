"""From the user's labelled documents to the distinct ones, each with its example."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from axar._output.shape import Shape
from axar._output.values import as_tree
from axar._tokens import estimate_tokens
from axar.documents._document import Document
from axar.errors import InputError
from axar.evaluation._cases import Case
from axar.evaluation._compare import compare
from axar.extraction._evidence import outline_of
from axar.extraction._extractor import as_written
from axar.extraction._matching.locate import locate
from axar.learning._examples import passages_around
from axar.learning._labelled import Example, Labelled, Library, by_field, fingerprint, likest

# Two texts that are so alike, and have the same label, may be two scans of one document.
_SAME_DOCUMENT = 0.95
_MOST_COMPARED = 10


class Given(NamedTuple):
    """One of the user's pairs. `name` is what errors call it."""

    case: Case
    name: str
    is_fair: bool


def distinct(given: Sequence[Given]) -> list[Given]:
    """Each document once. A copy would vouch for its twin, and make the figures too good.

    Of copies the first is kept, so the fair sample must come first.
    """
    by_text: dict[bytes | str, Given] = {}
    for each in given:
        text: bytes | str = fingerprint(each.case.input.text)
        # A fingerprint ignores marks. If the labels differ, a mark may be the reason, as in "5.00" and "-5.00".
        if text in by_text and _differ_by_marks(by_text[text].case, each.case):
            text = _with_marks(each.case)
        by_text[text] = _joined(by_text[text], each) if text in by_text else each
    unique = list(by_text.values())

    cases = [each.case for each in unique]
    library = Library([Labelled(case.input.text, {}, None) for case in cases], sum(each.is_fair for each in unique))
    return [each for number, each in enumerate(unique) if not _is_scanned_again(number, cases, library)]


def _differ_by_marks(one: Case, other: Case) -> bool:
    return _agreement(one, other) is False and _with_marks(one) != _with_marks(other)


def _with_marks(case: Case) -> str:
    return "".join(case.input.text.casefold().split())


def _joined(first: Given, copy: Given) -> Given:
    """The first, with any further fields that its copy gives."""
    if _agreement(first.case, copy.case) is False:
        problem = f"{first.name} and {copy.name} are the same text with different labels"
        raise InputError(f"learn: {problem}. Correct one, or remove it.")
    # A field that was chosen for labelling would bias the fair sample.
    if first.is_fair != copy.is_fair or _is_complete(first.case) or not isinstance(first.case.expected, dict):
        return first
    if _is_complete(copy.case):
        return first._replace(case=copy.case)
    return first._replace(case=Case(first.case.input, copy.case.expected | first.case.expected, None))


def _is_scanned_again(number: int, cases: Sequence[Case], library: Library) -> bool:
    """Whether an earlier text is nearly the same, and has the same label."""
    likeness = library.likeness(cases[number].input.text)
    # A chosen text has no say in what the fair sample holds.
    others = likeness[: library.fair] if number < library.fair else likeness
    agreement = {other: _agreement(cases[other], cases[number]) for other in likest(others, _MOST_COMPARED)}
    # Papers from one template are as alike as two scans. A copy stands out from those that have other values.
    template = max((likeness[other] for other, agrees in agreement.items() if agrees is False), default=0)
    least = max(_SAME_DOCUMENT, (1 + template) / 2)
    return any(agrees and other < number and likeness[other] >= least for other, agrees in agreement.items())


def _agreement(one: Case, other: Case) -> bool | None:
    """Whether two labels are the same in what both give. `None` if they give different fields."""
    shared = one.expected
    if isinstance(one.expected, dict) and isinstance(other.expected, dict):
        shared = {name: value for name, value in one.expected.items() if name in other.expected}
        if not shared:
            return None
    return all(verdict.right for verdict in compare(shared, other.expected))


def library_of(given: Sequence[Given], shape: Shape, example_tokens: int) -> Library:
    # An example that leaves a field out teaches the model to do so. It is used only if there is no better one, and
    # never if it is chosen: a correction leaves out what nobody has looked at, and not what is absent.
    has_complete = any(_is_complete(case) for case, _, is_fair in given if is_fair)
    labelled = []
    for case, _, is_fair in given:
        may_be_example = _is_complete(case) or (is_fair and not has_complete and case.whole is not None)
        example = _example(case.input, case.whole, shape, example_tokens) if may_be_example else None
        labelled.append(Labelled(case.input.text, by_field(case.expected), example))
    return Library(labelled, sum(each.is_fair for each in given))


def _is_complete(case: Case) -> bool:
    if case.whole is None:
        return False
    whole = as_tree(case.whole)
    return not isinstance(whole, dict) or whole.keys() <= case.expected.keys()


def _example(source: Document, value: Any, shape: Shape, tokens: int) -> Example | None:
    answer = as_written(shape, value)
    text = source.text
    if estimate_tokens(text + answer) > tokens:
        places = locate(outline_of(shape).leaves(value), source)
        text = passages_around(text, list(places.values()))
    return Example(text, answer) if estimate_tokens(text + answer) <= tokens else None
