"""What the review page asks for and does, apart from HTTP."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from axar.cli._results import Result
from axar.cli._review import entries
from axar.cli._review.cards import Card, card_of
from axar.cli._review.corrections import Correction
from axar.cli._review.editing import Editor, unchecked
from axar.cli._review.job import Job
from axar.cli._review.kept import KeptDocument
from axar.cli._review.templates import template
from axar.cli._review.trees import found_at
from axar.cli._review.worklist import QUEUE, Stop, Worklist
from axar.evaluation._compare import values_in
from axar.results import Box

# The list shows so many rows on each side of the current one.
_LISTED = 30
_DRAWN_ON_REQUEST = 10


class Look(BaseModel):
    """Which row to show: `stop` itself, or one that is reached from it. `open` is the next that needs a person."""

    view: str = QUEUE
    words: str = ""
    stop: Stop | None = None
    move: Literal["stay", "next", "previous", "open"] = "stay"
    draws_more: bool = False


class Change(BaseModel):
    """`version` is the one that the person saw. To undo is to `restore` the version `to`."""

    stop: Stop
    version: str
    action: Literal["accept", "accept_all", "type", "add", "remove", "reset", "restore"]
    path: tuple[int | str, ...] = ()
    text: str = ""
    is_exact: bool = False
    place: tuple[int, int] | None = None
    to: str = ""


class Pointing(BaseModel):
    """An `area` of a page, or a `selection` of the text that starts `near` an offset."""

    stop: Stop
    path: tuple[int | str, ...]
    area: Box | None = None
    selection: str = ""
    near: int = 0


class Outdated(Exception):
    """The row has changed since the person saw it."""


class _Listed(NamedTuple):
    stop: Stop
    result: Result
    gist: str
    is_done: bool


class Desk:
    """Serves all tabs of one review. It remembers the versions that changes have replaced, for undoing."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._worklist = Worklist(job)
        self._versions: dict[tuple[int, str], Correction | None] = {}
        # The stamp is a part of the key, since another run may put another document at a position.
        self._documents = lru_cache(maxsize=4)(lambda stamp, position: job.file.document(position))

    def page(self, output: str) -> str:
        return template("review.html.j2").render(title=self._job.answers.shape.name, summary=output)

    def document(self, position: int) -> KeptDocument:
        self._check_position(position)
        kept: KeptDocument = self._documents(self._job.about.stamp, position)
        return kept

    def look(self, asked: Look) -> dict[str, Any]:
        self._job.refresh()
        if asked.draws_more:
            self._worklist.sample.draw_more(_DRAWN_ON_REQUEST)
        stops, counts = self._worklist.listing(asked.view, asked.words)
        stop = self._reached(asked, stops)
        queue = self._worklist.queue()
        done = sum(map(self._worklist.is_done, queue))
        upcoming = self._worklist.next_open(stops, stop)
        parts: Any = template("review_parts.html.j2").module
        return {
            "stop": stop,
            "version": stop and self._job.version(stop.position),
            "counts": counts,
            "hits": len({each.position for each in stops}),
            "card": parts.sheet(self._card(stop), stop) if stop else parts.ending(asked, len(queue) - done),
            "list": self._list(parts, stops, stop),
            "progress": parts.progress(done, len(queue), self._worklist.sample.measure()),
            "upcoming": upcoming and self._first_picture(upcoming.position),
        }

    def change(self, change: Change) -> str:
        """The row's new version, once the change is on disk. Raises `Refused` or `Outdated`."""
        job = self._job
        position = change.stop.position
        with job.corrections.locked():
            job.refresh()
            self._check_position(position)
            if job.version(position) != change.version:
                raise Outdated("This document was changed elsewhere meanwhile. Here it is as it stands now.")
            self._versions[position, change.version] = job.lines.get(position)
            job.keep({position: self._changed(change)})
        return job.version(position)

    def picks(self, pointing: Pointing) -> list[dict[str, Any]]:
        position = pointing.stop.position
        document = self.document(position).document
        if pointing.area and 1 <= pointing.area.page <= len(document.page_starts):
            places = entries.words_in(document, pointing.area)
        else:
            places = entries.selected_in(document, pointing.selection, pointing.near)
        draft = self._job.reviewed(position).draft
        field = self._job.answers.expected_at(draft, pointing.path)
        picks = entries.picks(document, places, field)
        if field.free_text and len(picks) == 1 and " " not in picks[0].text:
            picks = entries.with_its_phrase(document, picks[0], found_at(draft, pointing.path))
        return [{**pick._asdict(), "boxes": document.span(*pick.place).boxes} for pick in picks]

    def _changed(self, change: Change) -> Correction | None:
        position = change.stop.position
        if change.action == "reset":
            return None
        if change.action == "restore":
            if (position, change.to) not in self._versions:
                raise entries.Refused("That was done before this page's command was started, and cannot be undone.")
            return self._versions[position, change.to]
        editor = Editor(self._job, position)
        match change.action:
            case "type":
                editor.type_in(change.path, change.text, is_exact=change.is_exact, place=change.place)
            case "accept":
                editor.accept(change.path)
            case "accept_all":
                editor.accept_all()
            case "add":
                editor.add(change.path)
            case "remove":
                editor.remove(change.path)
        return editor.correction(is_drawn=change.stop.is_drawn and position in self._worklist.sample.rows())

    def _check_position(self, position: int) -> None:
        if not 0 <= position < len(self._job):
            raise Outdated("The job has no such row now.")

    def _reached(self, asked: Look, stops: Sequence[Stop]) -> Stop | None:
        stop = asked.stop if asked.stop and 0 <= asked.stop.position < len(self._job) else None
        if stop and asked.move == "stay":
            return stop
        if asked.view == QUEUE and (asked.move == "open" or not stop):
            first_hit = stops[0] if stops and asked.words and not stop else None
            return self._worklist.next_open(stops, stop) or first_hit
        if not stop or not stops:
            return next(iter(stops), None)
        if stop in stops:
            at = stops.index(stop) + (-1 if asked.move == "previous" else 1)
        else:
            # A row leaves the list of its status when it is corrected.
            at = sum(each < stop for each in stops) - (asked.move == "previous")
        return stops[min(max(at, 0), len(stops) - 1)]

    def _card(self, stop: Stop) -> Card:
        reviewed = self._job.reviewed(stop.position)
        kept = self.document(stop.position)
        card = card_of(reviewed, kept, self._job.answers, is_editable=True)
        card.pictures = {page: self._address(stop.position, page) for page in kept.pictures}
        if kept.has_pages and not kept.pictures:
            card.notice = "The file has changed or moved since it was read, so this is its text as it was then."
        waiting = list(card.flagged)
        if stop.is_drawn or (reviewed.result.error and not waiting):
            unseen = set(unchecked(reviewed, self._job))
            for node in card.root.walk():
                is_whole_record = not node.path and node.kind == "object"
                if (node.name in unseen or node.is_blank) and not node.state and not is_whole_record:
                    waiting.append(node)
        for turn, node in enumerate(waiting):
            node.turn = turn
        return card

    def _list(self, parts: Any, stops: Sequence[Stop], current: Stop | None) -> str:
        at = stops.index(current) if current in stops else 0
        start = max(0, at - _LISTED)
        shown = stops[start : start + 2 * _LISTED + 1]
        found = self._job.file.entries_at([stop.position for stop in shown])
        listed = []
        for stop in shown:
            result = self._job.result(stop.position, found[stop.position])
            has_been_seen = bool(result.checked) or stop.is_drawn
            listed.append(_Listed(stop, result, _gist(result), has_been_seen and self._worklist.is_done(stop)))
        return str(parts.rows(listed, current, stops[:start], stops[start + len(shown) :]))

    def _first_picture(self, position: int) -> str | None:
        return self._address(position, 1) if self.document(position).has_pages else None

    def _address(self, position: int, page: int) -> str:
        return f"picture/{position}/{page}?{self._job.about.stamp}"


def _gist(result: Result) -> str:
    """Enough to know a document by."""
    texts = (value for _, value in values_in(result.output) if isinstance(value, str) and value.strip())
    return next(texts, "")[:80]
