"""The page on which a person reviews results."""

from __future__ import annotations

import hashlib
from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from importlib.resources import files
from itertools import pairwise
from typing import Any, NamedTuple

import jinja2

from axar.batch._rows import flatten
from axar.cli._results import STATUSES, Result
from axar.cli._terminal import as_json, safe
from axar.results import Span

# A browser lays out hidden text for free. So only this much is shown on either side of a span until a click.
CONTEXT = 1500


class Excerpt(NamedTuple):
    """A stretch of a document, with the numbers of the spans that cover it."""

    text: str
    spans: tuple[int, ...] = ()
    folded: bool = False


class Card(NamedTuple):
    """One result on the page: its fields, and its text in pieces that refer to them by position."""

    result: Result
    fields: list[tuple[str, str | None]]
    pieces: Iterator[Excerpt]


def render(results: Callable[[], Iterator[Result]], counts: Counter[str], title: str, summary: str) -> Iterator[str]:
    """The page, a little at a time. `results` is read once for each status, so that none is held in memory."""
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True, finalize=_visible)
    environment.filters["digest"] = _digest
    template = environment.from_string(files("axar.cli").joinpath("report.html.j2").read_text("utf-8"))

    def cards() -> Iterator[Card]:
        for status in STATUSES:
            if counts[status]:
                yield from (_card(result) for result in results() if result.status == status)

    return template.generate(cards=cards(), counts=counts, statuses=STATUSES, title=title, summary=summary)


def _card(result: Result) -> Card:
    fields = [] if result.error else list(_fields(result.output))
    spans = {}
    for number, (path, _) in enumerate(fields):
        if span := result.sources.get(path):
            spans[number] = span
    return Card(result, fields, pieces(result.text, spans))


def _digest(text: str) -> str:
    """The hash by which the page's content security policy allows its own script and style."""
    return b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _visible(value: Any) -> Any:
    # Jinja's own markup is a subclass of `str`, and must stay as it is.
    return safe(value) if type(value) is str else value


def _fields(output: Any) -> Iterator[tuple[str, str | None]]:
    """The leaves of an output as text, under the paths that `sources` uses."""
    for path, value in flatten(output, into=(dict, list)):
        shown = value if value is None or isinstance(value, str) else as_json(value)
        yield path or "value", shown


def pieces(text: str, spans: Mapping[int, Span]) -> Iterator[Excerpt]:
    """`text`, cut wherever a span starts or ends, since HTML elements cannot overlap."""
    # At each offset, the spans that start or end there.
    edges: dict[int, set[int]] = {0: set(), len(text): set()}
    for number, span in spans.items():
        for offset in (span.start, span.end):
            edges[offset] = edges.get(offset, set()) ^ {number}
    covering: set[int] = set()
    for start, end in pairwise(sorted(edges)):
        covering ^= edges[start]
        if covering or end - start < 3 * CONTEXT:
            yield Excerpt(text[start:end], tuple(sorted(covering)))
        else:
            yield Excerpt(text[start : start + CONTEXT])
            yield Excerpt(text[start + CONTEXT : end - CONTEXT], folded=True)
            yield Excerpt(text[end - CONTEXT : end])
