"""A person's correction, laid over the model's answer."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from axar._output.expected import KINDS
from axar._output.paths import DataPath
from axar._output.plain import plain_data
from axar.cli._results import CHANGED, Result, span_from
from axar.cli._review.answers import MISSING, AnswerType
from axar.cli._review.corrections import Correction
from axar.cli._review.trees import BLANK, children_of, found_at, names_in, nearest, origins, places_in
from axar.cli._terminal import as_json
from axar.errors import Retry
from axar.extraction._citations import UNCITED_WARNING
from axar.extraction._cited import dotted
from axar.results import Span

UNFINISHED = "The corrections are not finished. "
_REFUSED = "It was a part of the answer that failed, and nobody has checked it."
_KEPT = "It was kept from an earlier answer, and nobody has checked it."
_PROBLEMS_NAMED = 5


@dataclass
class Reviewed:
    """One row as it stands now. All mappings go by dotted path.

    Attributes:
        result: What the output gets.
        draft: What the model and the person have given, whether it is valid or not. A change starts from this.
        shown: The same, with defaults and derived fields.
        replaced: The model's own value, where another has taken its place.
        problems: What the type still objects to.
        earlier: As in `Correction`.
    """

    result: Result
    draft: Any
    shown: Any
    sources: dict[str, Span | None] = field(default_factory=dict)
    confidence: dict[str, float] = field(default_factory=dict)
    doubtful: dict[str, str] = field(default_factory=dict)
    checked: set[str] = field(default_factory=set)
    replaced: dict[str, Any] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    earlier: Mapping[str, Any] = field(default_factory=dict)


def lay_over(result: Result, correction: Correction | None, answers: AnswerType) -> Reviewed:
    """`correction` must be for this version of the document. See `outdated`."""
    own = _models_own(result, answers)
    if correction is None:
        return own
    given = answers.entered(correction.output)
    is_partial = answers.is_record and isinstance(given, dict)
    draft = given
    if is_partial and isinstance(own.draft, dict):
        draft = own.draft | given
    elif given is BLANK or (is_partial and not given):
        draft = own.draft

    checked = set(correction.checked_in(given))
    reviewed = Reviewed(result, draft, own.shown, checked=checked, earlier=correction.earlier)
    _judge(reviewed, own, answers)
    _carry_over(reviewed, own, correction)
    for name, value in correction.earlier.items():
        reason = f"{CHANGED} It was then {_quoted(value)}."
        reviewed.doubtful[nearest(name, names_in(reviewed.shown))] = reason
    reviewed.result = _for_the_output(reviewed, given)
    return reviewed


def outdated(correction: Correction, digest: str | None, answers: AnswerType) -> Correction:
    """What is left of a correction once its document has changed: values to be shown again."""
    checked = set(correction.checked_in(correction.output))
    values = {dotted(path): value for path, value in _leaves(correction.output) if dotted(path) in checked}
    nothing = {} if answers.is_record else BLANK
    return Correction(correction.id, nothing, digest, (), False, earlier={**correction.earlier, **values})


def _models_own(result: Result, answers: AnswerType) -> Reviewed:
    if result.error is None:
        own = Reviewed(result, answers.entered(result.output), result.output)
        own.sources = dict(result.sources)
        own.confidence = dict(result.confidence)
        names = set(names_in(result.output))
        own.doubtful = {nearest(name, names): reason for name, reason in result.doubtful.items()}
        return own
    # Most of a refused answer is often right, so it is a better start than an empty form.
    draft = _refused_answer(result, answers)
    own = Reviewed(result, draft, draft, doubtful={dotted(path): _REFUSED for path, _ in _leaves(draft) if path})
    if own.doubtful:
        own.problems = {dotted(path): problem for path, problem in answers.judge(draft).problems.items()}
    return own


def _refused_answer(result: Result, answers: AnswerType) -> Any:
    data = result.partial
    if data is None and result.reply and not answers.shape.is_text:
        try:
            data = answers.shape.plain_data(result.reply, repair=True)
        except Retry:
            data = None
    if isinstance(data, (dict, list)) and KINDS[type(data)] in answers.shape.expected.kinds:
        return answers.entered(plain_data(data))
    return {} if answers.is_record else BLANK


def _judge(reviewed: Reviewed, own: Reviewed, answers: AnswerType) -> None:
    if reviewed.result.error is None and reviewed.draft == own.draft:
        return
    valid, problems = answers.judge(reviewed.draft)
    reviewed.shown = answers.completed(reviewed.draft, valid)
    if problems and reviewed.result.error is None:
        # A type may write a value in a form that it cannot read. That is not the person's doing.
        anyway = answers.judge(own.draft).problems
        problems = {path: problem for path, problem in problems.items() if anyway.get(path) != problem}
    reviewed.problems = {dotted(path): problem for path, problem in problems.items()}


def _carry_over(reviewed: Reviewed, own: Reviewed, correction: Correction) -> None:
    """Give each value that is still the model's its evidence and its doubts, wherever it now stands."""
    was_at = dict(origins(reviewed.shown, own.shown))
    for path, value in places_in(reviewed.shown):
        name = dotted(path)
        old = found_at(own.shown, was_at[path]) if path in was_at else BLANK
        is_entered = found_at(reviewed.draft, path) is not BLANK
        is_the_models = old is not BLANK and (value == old or bool(children_of(value)))
        if is_the_models:
            _inherit(reviewed, name, own, dotted(was_at[path]))
        elif is_entered and not isinstance(value, (dict, list)):
            if old is not BLANK:
                reviewed.replaced[name] = old
            if name not in reviewed.checked:
                reviewed.doubtful[name] = _KEPT
        if (record := correction.sources.get(name)) and record.get("value", value) == value:
            reviewed.sources[name] = span_from(record)


def _inherit(reviewed: Reviewed, name: str, own: Reviewed, old_name: str) -> None:
    is_checked = name in reviewed.checked
    # To a reader of the output, a source of `None` says that the value is in doubt.
    if own.sources.get(old_name) or (old_name in own.sources and not is_checked):
        reviewed.sources[name] = own.sources[old_name]
    if old_name in own.confidence and not is_checked:
        reviewed.confidence[name] = own.confidence[old_name]
    if old_name in own.doubtful and not is_checked:
        reviewed.doubtful[name] = own.doubtful[old_name]


def _for_the_output(reviewed: Reviewed, given: Any) -> Result:
    result = reviewed.result
    checked = list(_checked_in_order(reviewed))
    if result.error and (reviewed.doubtful or reviewed.problems):
        return replace(result, output=given if checked else None, checked=checked)
    problems = [_problem(name, problem) for name, problem in reviewed.problems.items()][:_PROBLEMS_NAMED]
    return replace(
        result,
        error=UNFINISHED + " ".join(problems) if problems else None,
        output=reviewed.shown,
        sources=reviewed.sources,
        warnings=list(_warnings_left(reviewed)),
        doubtful=reviewed.doubtful,
        confidence=reviewed.confidence,
        checked=checked,
    )


def _checked_in_order(reviewed: Reviewed) -> Iterator[str]:
    """An answer with fields is named as a whole only if the doubt was about the whole."""
    names = set(names_in(reviewed.shown))
    is_doubted_whole = any(nearest(name, names) == dotted(()) for name in reviewed.result.doubtful)
    for path, value in places_in(reviewed.shown):
        is_named = path or is_doubted_whole or not (isinstance(value, dict) and value)
        if is_named and dotted(path) in reviewed.checked:
            yield dotted(path)


def _problem(name: str, problem: str) -> str:
    if problem == MISSING:
        return f"{name} needs a value."
    return problem if name == dotted(()) else f"{name}: {problem}"


def _warnings_left(reviewed: Reviewed) -> Iterator[str]:
    """Without those about values that a person has since checked."""
    for warning in reviewed.result.warnings:
        if not warning.startswith(UNCITED_WARNING):
            if warning.partition(": ")[0] not in reviewed.checked:
                yield warning
        elif uncited := [name for name, span in reviewed.sources.items() if span is None]:
            yield UNCITED_WARNING + ", ".join(uncited)


def _leaves(tree: Any) -> Iterator[tuple[DataPath, Any]]:
    return ((path, value) for path, value in places_in(tree) if not children_of(value) and value is not BLANK)


def _quoted(value: Any) -> str:
    return "empty" if value is None else as_json(value)[:200]
