"""Finding what an earlier job stored for a row."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from axar._declare.spec import AgentSpec
from axar._request import Request
from axar._runtime.middleware import Middleware
from axar._runtime.run import track_of
from axar._stored.checkpoint_keys import RowKeys
from axar._stored.requests import with_text
from axar._stored.rows import RowFormat, StoredRow
from axar._threads import in_thread
from axar.batch._checkpoint import CheckpointFile, Claim
from axar.batch._runner import PreparedRow
from axar.documents._document import Document
from axar.extraction._cited import Outline
from axar.extraction._images import PageImages
from axar.results import Box, Span

# A row's place in the file, and the finished row if one is there.
Found = tuple[Claim, StoredRow | None]


class Claims:
    """Gives each row of one job its place in the checkpoint."""

    def __init__(
        self, file: CheckpointFile, spec: AgentSpec, middleware: Sequence[Middleware], format: RowFormat
    ) -> None:
        self._file = file
        outline = Outline(spec.output_type).schema
        self._keys = RowKeys(spec.output_type, outline, spec.uncited, middleware)
        # `uncited` is a part of the keys, though it makes no difference to most rows.
        # A row that is not found is therefore looked for under the other value too.
        other_uncited = "flag" if spec.uncited == "error" else "error"
        self._other_keys = RowKeys(spec.output_type, outline, other_uncited, middleware)
        self._format = format

    async def claim(self, prepared: PreparedRow) -> Found:
        track = track_of(prepared.run)
        claim, stored = await self._claim_with(self._keys, prepared)
        if stored is None and self._file.has_earlier_rows:
            other, other_stored = await self._claim_with(self._other_keys, prepared)
            # `uncited` decides nothing until the last try, and then only about an answer that has an uncited value.
            if other_stored and (track.plan.uncited == "flag" or None not in other_stored.sources.values()):
                other.key = claim.key
                claim, stored = other, other_stored
            elif other.replies and not claim.replies:
                other.key = claim.key
                claim = other
        source = track.source or Document("")
        if stored and source._geometry and (moved := _with_other_boxes(stored.sources, source)):
            stored = stored._replace(sources=stored.sources | moved)
            claim.is_outdated = True
        return claim, stored

    async def _claim_with(self, keys: RowKeys, prepared: PreparedRow) -> Found:
        track = track_of(prepared.run)
        request = track.request()
        source = track.source or Document("")
        shows_pages = source.page_starts and track.plan.chain.outermost(PageImages)
        pictures = source._pictures().values() if shows_pages else ()
        key, *former_keys = keys.of(request, source.page_starts, pictures)

        claim = await self._file.claim(key, prepared.number)
        found: Found | None = (claim, self._stored_in(claim))
        if not claim.begun:
            found = await self._under(former_keys, prepared.number)
        if not found and source._geometry and self._file.has_first_release_rows:
            found = await self._under_former_text(keys, request, source, prepared.number)
        claim, stored = found or (claim, None)
        claim.key = key
        return claim, stored

    async def _under(self, former_keys: Iterable[bytes], position: int) -> Found | None:
        for key in former_keys:
            claim = await self._file.claim(key, position)
            stored = self._stored_in(claim)
            # Only the first release used this key for this agent. A row with `checks` is newer, and so another's.
            if claim.begun and (stored is None or stored.checks is None):
                return claim, stored
        return None

    async def _under_former_text(
        self, keys: RowKeys, request: Request, source: Document, position: int
    ) -> Found | None:
        """The row of a PDF that the first release read rightly, though with other spacing."""
        from axar.documents._first_release import former_text

        former = await in_thread(former_text, source)
        if former is None:
            return None
        former_keys = keys.of(with_text(request, source.text, former.text), former.page_starts)
        claim, stored = await self._under(former_keys, position) or (None, None)
        if claim is None or stored is None:
            return None
        sources = {path: span and former.moved(span, source) for path, span in stored.sources.items()}
        claim.is_outdated = True
        return claim, stored._replace(sources=sources)

    def _stored_in(self, claim: Claim) -> StoredRow | None:
        if claim.data:
            with suppress(Exception):  # If one of its classes has moved, the row is run again.
                return self._format.decode(claim.data)
        return None


def _with_other_boxes(sources: dict[str, Span | None], source: Document) -> dict[str, Span | None]:
    """The spans whose boxes do not fit `source`, corrected. The row may be that of another file with the same text."""
    corrected: dict[str, Span | None] = {}
    for path, span in sources.items():
        if span is None:
            continue
        boxes = source.span(span.start, span.end).boxes
        fits = all(any(_holds(outer, box) for outer in boxes) for box in span.boxes)
        if not fits or (boxes and not span.boxes):
            corrected[path] = replace(span, boxes=boxes)
    return corrected


def _holds(outer: Box, inner: Box) -> bool:
    holds_width = outer.left <= inner.left and inner.right <= outer.right
    holds_height = outer.top <= inner.top and inner.bottom <= outer.bottom
    return outer.page == inner.page and holds_width and holds_height
