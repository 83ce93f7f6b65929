"""`Learned`: what `learn` gives, as middleware."""

from __future__ import annotations

import os
from collections.abc import Sequence
from hashlib import sha256
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from axar._extras import require
from axar._request import Reply
from axar._runtime.loop import out_of_tries
from axar._runtime.middleware import NextOutput
from axar._runtime.run import Run, track_of
from axar._runtime.track import Track
from axar._stored import identities
from axar._stored.files import write_atomically
from axar._threads import in_thread
from axar.errors import StoreError
from axar.extraction._citations import warn_of_uncited
from axar.extraction._cited import dotted
from axar.extraction._doubts import doubts_about
from axar.extraction._evidence import accepted_reply, evidence_of, outline_of
from axar.extraction._matching.spans import span_of
from axar.learning._examples import Examples
from axar.learning._overruling import overruled
from axar.learning._schema import as_asked

if TYPE_CHECKING:
    from axar.learning._knowledge import Verdict

_UNFAMILIAR = "The document is unlike the labelled ones, so the promised error rate does not cover it."
_NO_LABELS = "Too few labels give this field for its errors to be known."
_NOTHING_ACCEPTED = "The labels are not enough to accept any value unseen."


def require_extra() -> None:
    require("sklearn", extra="learn")


class Learned(Examples):
    """Adds similar examples to each request, lets a second reader check the answer, and says which values to trust.

    Make one with `learn` or `Learned.load`, and print it to see what to expect. It fills `result.confidence`, and adds
    each value below its threshold to `result.doubtful`.

    Attributes:
        max_error: The promised share of wrong values among those that are not doubtful.
        threshold: The least confidence that is accepted; `None` if the labels are not enough to accept any.
        accuracy: The share of values to expect right; 0 if no label was drawn at random.
        accepted: The share of values to expect accepted.

    Raises:
        DefinitionError: From a run, if the agent's type is not the one that it was learned for.

    Example:
        ```python
        with using(Learned.load("receipts.json")):
            result = reader.run_detailed(document)
        ```
    """

    def __init__(self, _written: str, _where: str = "Learned") -> None:
        require_extra()
        from axar.learning._file import decode

        self._written = _written
        self._knowledge, self._setup = decode(_written, _where)
        super().__init__(self._knowledge.library, self._setup.fields, self._setup.example_tokens)
        overall = self._knowledge.forecast.overall
        self.max_error: float = self._knowledge.max_error
        self.threshold: float | None = self._knowledge.threshold
        self.accuracy: float = overall.right / max(overall.total, 1)
        self.accepted: float = overall.accepted / max(overall.total, 1)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Learned:
        """Read a file that `save` wrote. It is JSON, and nothing in it is run.

        Raises:
            StoreError: The file is missing or damaged, is of another kind, or is from a newer axar.
        """
        try:
            return cls(Path(path).read_text("utf-8-sig"), str(path))
        except OSError as error:
            raise StoreError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
        except UnicodeError:
            raise StoreError(f"{path}: is not a file that `learn` wrote. Check the path.") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as JSON. **The file holds the full text of every labelled document**, so share it as you would them.

        Raises:
            StoreError: The file cannot be written.
        """
        try:
            write_atomically(Path(path), [self._written, "\n"])
        except OSError as error:
            raise StoreError(f"{path}: cannot be written ({error.strerror}). Check the path.") from error

    def __reduce__(self) -> tuple[Any, ...]:
        return Learned, (self._written,)

    def __repr__(self) -> str:
        return f"Learned({len(self._library.labelled)} documents, {self.accepted:.0%} accepted)"

    def __str__(self) -> str:
        from axar.learning._summary import as_text

        return as_text(self._knowledge)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(str(self))}</pre>"

    def _axar_identity(self) -> identities.Identity:
        return identities.learned(sha256(self._written.strip().encode()).hexdigest())

    async def output(self, run: Run, reply: Reply, next: NextOutput) -> Any:
        if self._source(run) is None:
            return await next(run, reply)
        track = track_of(run)
        # A guard may have sent an earlier answer back, and the doubts about that one must go with it.
        for name in track.confidence:
            track.doubtful.pop(name, None)
        value = await next(run, reply)
        value, changes = await in_thread(self._review, track, value, accepted_reply(track, reply))
        for change in changes:
            run.warn(change)
        # A `Fallback` may have asked another model than the agent's, also for only some of the chunks.
        answered = {reply.model, *(step.model for step in track.steps if not step.message.tool_calls)}
        if others := sorted(answered - {"", self._setup.model}):
            learned_with = f"Learned was measured with {self._setup.model}, and not {' or '.join(others)}"
            run.warn(f"{learned_with}, so its error rate may not hold. Run learn again.")

        uncited = [path for path, span in track.sources.items() if span is None]
        if uncited and track.plan.uncited == "error":
            problem = f"no valid answer: {', '.join(uncited[:10])}: not found in the source text"
            raise out_of_tries(run, track.plan.reasks + 1, problem, reply.message.text, value)
        warn_of_uncited(run, uncited)
        return value

    def _review(self, track: Track, value: Any, reply: str) -> tuple[Any, list[str]]:
        """The answer with the second reader's changes, and a warning for each. It sets the track's confidences."""
        assert track.source is not None
        answer = as_asked(value, track.plan.shape)
        verdicts, is_familiar = self._knowledge.examine(track.source, answer, evidence_of(track).finder)
        wanted = {each.path: each.replacement.value for each in verdicts if each.replacement}
        changed, made = overruled(track.plan.shape, reply, wanted) if wanted else (None, [])
        changes = [each for each in verdicts if each.path in made]
        if changes:
            value = changed
            _cite_again(track, value, changes)

        track.confidence = {}
        for verdict in verdicts:
            name = dotted(verdict.path)
            confidence = verdict.confidence if verdict.path in made else verdict.own_confidence
            doubt = self._doubt(verdict, confidence) if is_familiar else _UNFAMILIAR
            if doubt:
                track.doubtful.setdefault(name, doubt)
            # A list that has items is no value of its own, and is named only if it may lack one.
            if doubt or not verdict.question.is_about_items:
                track.confidence[name] = confidence
        return value, [_warning_of(change) for change in changes]

    def _doubt(self, verdict: Verdict, confidence: float) -> str | None:
        if self.threshold is None:
            return _NOTHING_ACCEPTED
        if not self._knowledge.covers(verdict.path):
            return _NO_LABELS
        if confidence >= self.threshold:
            return None
        chance = f"{min(confidence, 0.99):.0%}"
        if verdict.question.is_about_items:
            return f"The list may lack an item: the chance that it is whole is about {chance}."
        return f"The chance that it is right is about {chance}, which is too low to accept it unseen."


def _cite_again(track: Track, value: Any, changes: Sequence[Verdict]) -> None:
    """Give the changed values their own evidence, in place of that of the model's."""
    assert track.source is not None
    places = {each.path: each.replacement.place for each in changes if each.replacement and each.replacement.place}
    for each in changes:
        track.sources.pop(dotted(each.path), None)
        track.doubtful.pop(dotted(each.path), None)
    leaves = [leaf for leaf in outline_of(track.plan.shape).leaves(value) if leaf.cited and leaf.path in places]
    track.sources |= {leaf.name: span_of(leaf, places[leaf.path], track.source) for leaf in leaves}
    track.doubtful |= doubts_about(leaves, places, track.source)


def _warning_of(verdict: Verdict) -> str:
    assert verdict.replacement
    old = _quoted(verdict.question.options[0].finding.value)
    return f"{dotted(verdict.path)}: the second reader replaced {old} with {_quoted(verdict.replacement.value)}."


def _quoted(value: Any) -> str:
    return "no value" if value is None else f'"{str(value)[:100]}"'
