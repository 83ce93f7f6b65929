"""Checking each `Cited` value of an answer against the input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from axar._output.paths import DataPath, is_in_list
from axar._output.validators import Fault, Invalid
from axar._request import Reply
from axar._runtime.middleware import Middleware, NextOutput, NextRun
from axar._runtime.run import Run, track_of
from axar._runtime.track import Track
from axar._stored import notes
from axar._stored.pages import decode_pages, encode_pages
from axar._threads import in_thread
from axar.documents._document import Document
from axar.errors import DefinitionError, Retry
from axar.extraction._cited import Leaf, uncited_among
from axar.extraction._doubts import doubts_about, may_have_doubts
from axar.extraction._evidence import evidence_of
from axar.extraction._listing import listed
from axar.extraction._matching.characters import TextRange
from axar.extraction._matching.spans import span_of
from axar.messages import Message
from axar.results import Span

_MOST_NAMED = 10
UNCITED_WARNING = "Kept, but not found in the source: "


class Citations(Middleware, place="citations"):
    """Finds each `Cited` value in the input, and asks again if one is missing. An `Out` that has any turns it on."""

    async def run(self, run: Run, next: NextRun) -> Any:
        track = track_of(run)
        if track.source is None and track.opening:
            raise DefinitionError(f"{run.name}: Cited needs a text to look in. Make the input a str or a Document.")
        # A run that pauses resumes with its messages alone, so notes say which is the source, and how it looked.
        if track.source is None:
            track.source = _noted_source(track)
            for warning in track.source.warnings:
                run.warn(warning)
        elif track.plan.tools and track.opening:
            await _note_source(track, track.opening, track.source)
        return await next(run)

    async def output(self, run: Run, reply: Reply, next: NextOutput) -> Any:
        track = track_of(run)
        assert track.source is not None
        evidence = evidence_of(track)
        is_last_try = track.rejections >= track.plan.reasks
        may_flag = is_last_try and keeps_uncited(run)
        try:
            value = await next(run, reply)
            await in_thread(evidence.find, value, track.source)
            evidence.reply = reply.message.text
        except Retry:
            # Asking again must not lose an earlier answer that could have been kept and flagged.
            if not may_flag or evidence.places is None:
                raise
        assert evidence.places is not None

        leaves = evidence.leaves
        # Some models fill a field that their chunk lacks. Another chunk may have it, so the merged value is judged.
        if evidence.is_chunk and is_last_try:
            leaves = [leaf for leaf in leaves if is_in_list(leaf.path)]
        track.sources = sources_of(leaves, evidence.places, track.source)
        if not may_flag:
            refuse_uncited(leaves, evidence.places, is_chunk=evidence.is_chunk)
        if not evidence.is_chunk:
            await pass_on_doubts(run, leaves, evidence.places, track.source)
        return evidence.value


async def _note_source(track: Track, opening: Message, source: Document) -> None:
    transcript = track.transcript
    transcript.note(notes.CITED_SOURCE, notes.cited_source(opening))
    if transcript.journal and (source.page_starts or source.warnings):
        transcript.note(notes.CITED_PAGES, await in_thread(encode_pages, source))
    elif transcript.notes.get(notes.CITED_PAGES):
        transcript.note(notes.CITED_PAGES, None)


def _noted_source(track: Track) -> Document:
    noted = track.transcript.notes.get(notes.CITED_SOURCE)
    text = "".join(message.text for message in track.messages if notes.cited_source(message) == noted)
    return decode_pages(text, track.transcript.notes.get(notes.CITED_PAGES))


def sources_of(
    leaves: Sequence[Leaf], places: Mapping[DataPath, TextRange], source: Document
) -> dict[str, Span | None]:
    """The span of each cited value, or `None` if it was not found."""
    sources: dict[str, Span | None] = {}
    for leaf in leaves:
        if not leaf.cited:
            continue
        if place := places.get(leaf.path):
            sources[leaf.name] = span_of(leaf, place, source)
        elif leaf.needs_source:
            sources[leaf.name] = None
    return sources


def refuse_uncited(leaves: Sequence[Leaf], places: Mapping[DataPath, TextRange], *, is_chunk: bool = False) -> None:
    if uncited := uncited_among(leaves, places):
        names = listed([leaf.name for leaf in uncited], _MOST_NAMED)
        how = "exactly as they are, and null for what this part lacks" if is_chunk else "exactly as they are"
        faults = [Fault(leaf.path, "not found in the source text", leaf.value) for leaf in uncited]
        raise Invalid(f"{names}: not found in the source text. Use only values that stand in it, {how}.", faults)


async def pass_on_doubts(
    run: Run, leaves: Sequence[Leaf], places: Mapping[DataPath, TextRange], source: Document
) -> None:
    """Name what is doubtful in an answer that is kept."""
    if keep_uncited not in run.state:
        warn_of_uncited(run, [leaf.name for leaf in uncited_among(leaves, places)])
    doubts = {}
    if may_have_doubts(leaves, places, source):
        doubts = await in_thread(doubts_about, leaves, places, source)
    track_of(run).doubtful = doubts


def warn_of_uncited(run: Run, names: Sequence[str]) -> None:
    if names:
        run.warn(UNCITED_WARNING + ", ".join(names))


def keep_uncited(run: Run) -> None:
    """Let the last try pass with uncited values. The caller has a hook further out that refuses or flags them."""
    run.state[keep_uncited] = True


def keeps_uncited(run: Run) -> bool:
    return track_of(run).plan.uncited == "flag" or keep_uncited in run.state
