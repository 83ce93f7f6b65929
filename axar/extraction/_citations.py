"""Checking each `Cited` value of an answer against the input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from axar._output.shape import Shape
from axar._request import Reply
from axar._runtime.middleware import Middleware, NextOutput, NextRun, Rank
from axar._runtime.run import Run
from axar._threads import in_thread
from axar.documents._document import Document
from axar.errors import DefinitionError, Retry
from axar.extraction._cited import Leaf, Outline, Path
from axar.extraction._matching.characters import Place
from axar.extraction._matching.locate import locate

_NOTE = "cited-source"
_NAMED = 10


@lru_cache(maxsize=256)
def outline_of(shape: Shape) -> Outline:
    return Outline(shape.declared)


@dataclass
class Evidence:
    """A run's latest valid answer, and where its values stand. It is kept in `run.state[Evidence]`."""

    outline: Outline
    tries: int = 0
    value: Any = None
    leaves: Sequence[Leaf] = ()
    places: Mapping[Path, Place] | None = None

    def find(self, value: Any, text: str) -> None:
        self.value, self.leaves = value, self.outline.leaves(value)
        self.places = locate(self.leaves, text)


class Citations(Middleware):
    _rank = Rank.CITATIONS

    async def run(self, run: Run, next: NextRun) -> Any:
        if run.source is None and run.opening:
            raise DefinitionError(f"{run.name}: Cited needs a text to look in. Make the input a str or a Document.")
        # A run that pauses for approval resumes with its messages alone, so note which of them is the source.
        if run.source is None:
            sent = run.transcript.notes.get(_NOTE)
            run.source = Document("".join(m.text for m in run.messages if [m.role, m.timestamp.isoformat()] == sent))
        elif run.tools and run.opening:
            run.transcript.note(_NOTE, ["user", run.opening[-1].timestamp.isoformat()])
        return await next(run)

    async def output(self, run: Run, reply: Reply, next: NextOutput) -> Any:
        assert run.source is not None
        evidence = run.state.get(Evidence) or run.state.setdefault(Evidence, Evidence(outline_of(run.shape)))
        evidence.tries += 1
        is_last = evidence.tries > run.reasks
        keep = is_last and run.uncited == "flag"
        try:
            await in_thread(evidence.find, await next(run, reply), run.source.text)
        except Retry:
            # Asking again must not lose an answer that could have been kept and flagged.
            if not keep or evidence.places is None:
                raise
        leaves = evidence.leaves
        # Some models fill a field that their chunk lacks. Another chunk may have it, so the merged value is judged.
        if is_last and run.forked:
            leaves = [leaf for leaf in leaves if any(isinstance(step, int) for step in leaf.path)]
        record(run, leaves, evidence.places, keep=keep)
        return evidence.value


def record(run: Run, leaves: Sequence[Leaf], places: Mapping[Path, Place], *, keep: bool) -> None:
    """Fill `run.sources`. Values that were not found raise `Retry`, or with `keep` are named in a warning."""
    assert run.source is not None
    run.sources.clear()
    for leaf in leaves:
        place = places.get(leaf.path)
        # A field's default is no claim of the model's.
        if leaf.cited and (place or not leaf.is_default):
            run.sources[leaf.name] = run.source.span(*place) if place else None
    missing = [name for name, span in run.sources.items() if span is None]
    if missing and not keep:
        names = ", ".join(missing[:_NAMED]) + (" and more" if len(missing) > _NAMED else "")
        how = "exactly as they are" + (", and null for what this part lacks" if run.forked else "")
        raise Retry(f"{names}: not found in the source text. Use only values that stand in it, {how}.")
    if missing and not run.forked:
        run.warn(f"Kept, but not found in the source: {', '.join(missing)}")
