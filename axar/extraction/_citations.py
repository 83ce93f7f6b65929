"""Checking each `Cited` value of an answer against the input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from axar._output.paths import DataPath, is_in_list
from axar._output.shape import Shape
from axar._request import Reply
from axar._runtime.middleware import Middleware, NextOutput, NextRun
from axar._runtime.run import Run, track_of
from axar._runtime.track import Track
from axar._stored import notes
from axar._threads import in_thread
from axar.documents._document import Document
from axar.errors import DefinitionError, Retry
from axar.extraction._cited import Leaf, Outline
from axar.extraction._matching.characters import TextRange
from axar.extraction._matching.locate import locate
from axar.extraction._matching.spans import span_of
from axar.results import Span

_MOST_NAMED = 10


@lru_cache(maxsize=256)
def outline_of(shape: Shape) -> Outline:
    return Outline(shape.declared)


@dataclass
class Evidence:
    """The latest valid answer to one text, and where its values stand in it. `places` is `None` until there is one."""

    outline: Outline
    is_chunk: bool = False
    value: Any = None
    leaves: Sequence[Leaf] = ()
    places: Mapping[DataPath, TextRange] | None = None

    def find(self, value: Any, source: Document) -> None:
        self.value = value
        self.leaves = self.outline.leaves(value)
        self.places = locate(self.leaves, source)


def evidence_of(track: Track) -> Evidence:
    if Evidence not in track.state:
        track.state[Evidence] = Evidence(outline_of(track.plan.shape))
    evidence: Evidence = track.state[Evidence]
    return evidence


class Citations(Middleware, place="citations"):
    """Finds each `Cited` value in the input, and asks again if one is missing. An `Out` that has any turns it on."""

    async def run(self, run: Run, next: NextRun) -> Any:
        track = track_of(run)
        if track.source is None and track.opening:
            raise DefinitionError(f"{run.name}: Cited needs a text to look in. Make the input a str or a Document.")
        # A run that pauses resumes with its messages alone, so a note says which of them is the source.
        if track.source is None:
            noted = track.transcript.notes.get(notes.CITED_SOURCE)
            texts = [message.text for message in track.messages if notes.cited_source(message) == noted]
            track.source = Document("".join(texts))
        elif track.plan.tools and track.opening:
            track.transcript.note(notes.CITED_SOURCE, notes.cited_source(track.opening))
        return await next(run)

    async def output(self, run: Run, reply: Reply, next: NextOutput) -> Any:
        track = track_of(run)
        assert track.source is not None
        evidence = evidence_of(track)
        is_last_try = track.rejections >= track.plan.reasks
        may_flag = is_last_try and track.plan.uncited == "flag"
        try:
            value = await next(run, reply)
            await in_thread(evidence.find, value, track.source)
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
            refuse_uncited(track.sources, is_chunk=evidence.is_chunk)
        elif not evidence.is_chunk:
            flag_uncited(run, track.sources)
        return evidence.value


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
        elif not leaf.is_default:  # A field's default is not a claim of the model's.
            sources[leaf.name] = None
    return sources


def refuse_uncited(sources: Mapping[str, Span | None], *, is_chunk: bool = False) -> None:
    if missing := _not_found(sources):
        names = ", ".join(missing[:_MOST_NAMED])
        if len(missing) > _MOST_NAMED:
            names += " and more"
        how = "exactly as they are, and null for what this part lacks" if is_chunk else "exactly as they are"
        raise Retry(f"{names}: not found in the source text. Use only values that stand in it, {how}.")


def flag_uncited(run: Run, sources: Mapping[str, Span | None]) -> None:
    if missing := _not_found(sources):
        run.warn(f"Kept, but not found in the source: {', '.join(missing)}")


def _not_found(sources: Mapping[str, Span | None]) -> list[str]:
    return [name for name, span in sources.items() if span is None]
