"""What to expect of a `Learned`, in words, a table and a chart."""

from __future__ import annotations

from collections.abc import Iterator

from axar.evaluation._wording import counted, printable
from axar.learning._knowledge import FieldForecast, Knowledge
from axar.learning._promise import CONFIDENCE

_BAR = 36
_MOST_FIELDS = 40


def as_text(knowledge: Knowledge) -> str:
    total = knowledge.forecast.overall
    parts = [[_promise(knowledge, total)], _table(knowledge, total), _chart(knowledge, total), _notes(knowledge)]
    return "\n\n".join(filter(None, map("\n".join, parts)))


def _promise(knowledge: Knowledge, total: FieldForecast) -> str:
    forecast = knowledge.forecast
    start = f"From your {counted(forecast.documents, 'labelled document')}:"
    if forecast.chosen:
        start = f"From your {counted(forecast.documents, 'document')} drawn at random, and {forecast.chosen:,} chosen:"
    most = f"{knowledge.max_error * 100:g}%"
    if knowledge.threshold is not None:
        share = total.accepted / total.total
        return (
            f"{start} accept {share:.0%} of values unseen, and at most {most} of them are wrong.\n"
            f"That holds with {CONFIDENCE:.0%} confidence, for documents like these. "
            f"Of the {total.accepted:,} labelled values that it would accept, {forecast.wrong:,} were wrong."
        )
    if forecast.documents_needed:
        mend = f"That needs about {forecast.documents_needed:,} documents drawn at random and labelled"
        mend += ", or a higher max_error." if forecast.documents else "."
    else:
        mend = "Too many of the surest values were wrong. Check the labels, use a better model, or raise max_error."
    return f"{start} nothing can be accepted unseen with at most {most} wrong.\n{mend}"


def _notes(knowledge: Knowledge) -> Iterator[str]:
    forecast = knowledge.forecast
    if forecast.chosen:
        yield "The chosen documents only teach. They are no fair sample, so no figure here counts them."
    if scarce := [field for field in forecast.fields if field not in knowledge.covered]:
        yield f"Never accepted, since too few of the labels give them: {', '.join(map(printable, scarce))}."
    yield from forecast.notes


def _row_name(field: str, knowledge: Knowledge) -> str:
    """A list's own row counts the times that it was empty, and the values that it lacked."""
    has_items = any(other.startswith(f"{field}.*") for other in knowledge.forecast.fields)
    return printable(field) + (" (empty or missing)" if has_items else "")


def _table(knowledge: Knowledge, total: FieldForecast) -> Iterator[str]:
    if not total.total:
        return
    largest = sorted(knowledge.forecast.fields.items(), key=lambda item: -item[1].total)[:_MOST_FIELDS]
    rows = [(_row_name(field, knowledge), counts) for field, counts in largest]
    width = max(len(name) for name, _ in [*rows, ("Field", total)])
    yield f"{'Field':<{width}}  Values  Model alone  With reader  Accepted"
    for name, counts in [*rows, ("All", total)]:
        alone, right, accepted = (count / max(counts.total, 1) for count in counts[1:])
        yield f"{name:<{width}}  {counts.total:>6,}  {alone:>11.0%}  {right:>11.0%}  {accepted:>8.0%}"


def _chart(knowledge: Knowledge, total: FieldForecast) -> Iterator[str]:
    """A bar for the error at each tenth of the values that is accepted, and one for the threshold."""
    curve = knowledge.forecast.curve
    if not curve:
        return
    tenths = [total.total * tenth / 10 for tenth in range(1, 11)]
    points = {tuple(min(curve, key=lambda point: abs(point[0] - wanted))) for wanted in tenths}
    chosen = (total.accepted, knowledge.forecast.wrong)
    if total.accepted:
        points.add(chosen)
    scale = _BAR / max(knowledge.max_error, *(wrong / accepted for accepted, wrong in points))
    yield "Accepted  Wrong among those, on the labels"
    for accepted, wrong in sorted(points):
        bar = "#" * round(wrong / accepted * scale)
        mark = "  <- the threshold" if (accepted, wrong) == chosen else ""
        yield f"{accepted / total.total:>8.0%}  {wrong / accepted:>5.1%} |{bar}{mark}"
