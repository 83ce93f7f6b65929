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

from axar.cli._results import STATUSES, Result
from axar.cli._terminal import as_json, safe
from axar.results import Span

# A browser lays out hidden text for free. So only this much is shown on either side of a span until a click.
CONTEXT = 1500


class Piece(NamedTuple):
    """A stretch of a document, with the numbers of the spans that cover it."""

    text: str
    spans: tuple[int, ...] = ()
    folded: bool = False


def render(results: Callable[[], Iterator[Result]], counts: Counter[str], title: str, summary: str) -> Iterator[str]:
    """The page, a little at a time. `results` is read once for each status, so that none is held in memory."""
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True, finalize=_visible)
    environment.filters["digest"] = lambda text: b64encode(hashlib.sha256(text.encode()).digest()).decode()
    template = environment.from_string(files("axar.cli").joinpath("report.html.j2").read_text("utf-8"))
    ordered = (row for status in STATUSES if counts[status] for row in results() if row.status == status)
    cards = ((row, *_review(row)) for row in ordered)
    return template.generate(cards=cards, counts=counts, statuses=STATUSES, title=title, summary=summary)


def _review(row: Result) -> tuple[list[tuple[str, str | None]], Iterator[Piece]]:
    """A row's fields, and its text in pieces that refer to them by position."""
    found = [] if row.error else list(fields(row.output))
    return found, pieces(row.text, {at: span for at, (path, _) in enumerate(found) if (span := row.sources.get(path))})


def _visible(value: Any) -> Any:
    return safe(value) if type(value) is str else value


def fields(data: Any, path: str = "") -> Iterator[tuple[str, str | None]]:
    """The leaves of an output, under the paths that `sources` uses."""
    if data and isinstance(data, (dict, list)):
        for key, value in data.items() if isinstance(data, dict) else enumerate(data):
            yield from fields(value, f"{path}.{key}" if path else str(key))
    else:
        yield path or "value", data if data is None or isinstance(data, str) else as_json(data)


def pieces(text: str, spans: Mapping[int, Span]) -> Iterator[Piece]:
    """`text`, cut wherever a span starts or ends, since HTML elements cannot overlap."""
    edges: dict[int, set[int]] = {0: set(), len(text): set()}
    for number, span in spans.items():
        for offset in (span.start, span.end):
            edges[offset] = edges.get(offset, set()) ^ {number}
    covering: set[int] = set()
    for start, end in pairwise(sorted(edges)):
        covering ^= edges[start]
        if covering or end - start < 3 * CONTEXT:
            yield Piece(text[start:end], tuple(sorted(covering)))
        else:
            yield Piece(text[start : start + CONTEXT])
            yield Piece(text[start + CONTEXT : end - CONTEXT], folded=True)
            yield Piece(text[end - CONTEXT : end])
