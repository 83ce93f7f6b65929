"""`--report`: all the cards of a job in one file."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Iterator

from axar.cli._results import STATUSES, tally
from axar.cli._review.cards import Card, card_of
from axar.cli._review.job import Job
from axar.cli._review.kept import KeptDocument
from axar.cli._review.templates import template
from axar.errors import InputError

# A mail server takes about this much, and a browser opens it at once.
PICTURE_BYTES = 20 * 2**20
_MOST_PAGES_A_CARD = 10
_LONGEST_SIDE = 1400


def render(job: Job) -> Iterator[str]:
    """The page, a card at a time."""
    summary = f"{tally(job.counts())}; {job.about.spent}"
    return template("report.html.j2").generate(cards=_Cards(job), title=job.answers.shape.name, summary=summary)


class _Cards:
    """What needs a look comes first, and so gets its pictures before there is no more room."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._room = PICTURE_BYTES

    def __iter__(self) -> Iterator[Card]:
        job = self._job
        ranks = {status: rank for rank, status in enumerate(STATUSES)}
        turns = {position: turn for turn, position in enumerate(job.about.doubtful)}
        for position in sorted(range(len(job)), key=lambda at: (ranks[job.status(at)], turns.get(at, len(turns)))):
            kept = job.file.document(position)
            card = card_of(job.reviewed(position), kept, job.answers, is_editable=False)
            if kept.has_pages:
                self._add_pictures(card, kept)
            yield card

    def _add_pictures(self, card: Card, kept: KeptDocument) -> None:
        doubted = [box.page for node in card.flagged if node.span for box in node.span.boxes]
        pages = list(dict.fromkeys([*doubted, *card.boxes()])) or [1]
        pictures = {}
        for page in pages[:_MOST_PAGES_A_CARD]:
            if self._room > 0 and (address := _embedded(kept, page)):
                pictures[page] = address
                self._room -= len(address)
        card.pictures = dict(sorted(pictures.items()))
        if not pictures:
            card.notice = "Its pages are left out of the report. axar review shows them."


def _embedded(kept: KeptDocument, page: int) -> str | None:
    try:
        content = kept.drawn(page, _LONGEST_SIDE, quality=50)
    except InputError:
        return None
    return f"data:image/jpeg;base64,{b64encode(content).decode()}"
