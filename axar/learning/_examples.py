"""Showing the model the labelled documents that are most like its text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from itertools import islice
from typing import TYPE_CHECKING, Any

from axar._output.shape import Shape
from axar._request import Reply, Request
from axar._runtime.middleware import Middleware, NextModel, NextRun
from axar._runtime.run import Run, is_on_main_track, plan_of, track_of
from axar._stored import identities
from axar._threads import in_thread
from axar._tokens import estimate_tokens
from axar.documents._document import Document
from axar.errors import DefinitionError
from axar.extraction._citations import keep_uncited
from axar.extraction._matching.characters import TextRange
from axar.learning._schema import differences, fields_of
from axar.messages import Message

if TYPE_CHECKING:
    from axar.learning._labelled import Library  # It needs the `learn` extra.

_MOST_EXAMPLES = 3
_MOST_CONSIDERED = 12
# Examples never take more than this share of the model's window.
_SHARE_OF_WINDOW = 0.25
# In characters: how much of a long text is shown on each side of a value.
_CONTEXT = 200
_LEFT_OUT = "\n[...]\n"


class Examples(Middleware, place="learning"):
    """The half of `Learned` that decides what the model says. `learn` runs the labelled documents through it.

    Args:
        fields: Those of the type that the examples are for.
        tokens: The most that the examples add to one request.
    """

    def __init__(self, library: Library, fields: Mapping[str, str], tokens: int) -> None:
        self._library = library
        self._fields = fields
        self._tokens = tokens

    def _axar_identity(self) -> identities.Identity:
        examples = [(each.text, each.example) for each in self._library.labelled]
        return identities.learned(sha256(ascii([examples, self._tokens]).encode()).hexdigest())

    async def run(self, run: Run, next: NextRun) -> Any:
        if not self._is_for(run):
            return await next(run)
        window = (await plan_of(run).backend.info()).window
        budget = min(self._tokens, int(window * _SHARE_OF_WINDOW)) if window else self._tokens
        run.state[self] = budget
        track_of(run).reserved_tokens = budget
        # The second reader may yet replace a value that is not in the text.
        keep_uncited(run)
        return await next(run)

    async def model(self, run: Run, request: Request, next: NextModel) -> Reply:
        track = track_of(run)
        source = self._source(run)
        if source is None:
            return await next(run, request)
        if Examples not in track.state:
            whole = run._main.source or source
            track.state[Examples] = await in_thread(self._turns_for, source, whole, run.state[self])
        at = _index_of_the_text(request.messages)
        messages = [*request.messages[:at], *track.state[Examples], *request.messages[at:]]
        return await next(run, replace(request, messages=messages))

    def _source(self, run: Run) -> Document | None:
        """The text or the chunk that is being read. `None` in a run that this is not for, and in a question aside."""
        if self not in run.state:
            return None
        track = track_of(run)
        # A turn that was paused has only its messages. Its source is restored only if the type has a `Cited` value.
        if track.source is None and is_on_main_track(run):
            track.source = Document(track.messages[_index_of_the_text(track.messages)].text)
        return track.source

    def _is_for(self, run: Run) -> bool:
        """Whether this is the first of the run's `Examples` that fits its type. Raises if none can be used."""
        fitting = [each for each in run.middleware if isinstance(each, Examples) and each._fits(run)]
        if not self._fits(run):
            # A `using` block also reaches the agents that tools run, and may hold what was learned for another type.
            if run.parent or fitting:
                return False
            self._check_type(run.name, plan_of(run).shape)
        if track_of(run).source is None and not run.resumed:
            raise DefinitionError(f"{run.name}: Learned needs a text to read. Make the input a str or a Document.")
        return self is fitting[0]

    def _check_type(self, where: str, shape: Shape) -> None:
        if changes := differences(self._fields, fields_of(shape)):
            problem = f"Learned is for another type ({', '.join(changes[:5])})"
            raise DefinitionError(f"{where}: {problem}. Run learn again, or use the type that it was learned for.")

    def _fits(self, run: Run) -> bool:
        return self._fields == fields_of(plan_of(run).shape)

    def _turns_for(self, source: Document, whole: Document, budget: int) -> list[Message]:
        """The likest example comes last, next to the text."""
        turns: list[Message] = []
        for example in islice(self._library.examples_like(source.text, whole.text), _MOST_CONSIDERED):
            pair = [Message.user(example.text), Message.assistant(example.answer)]
            if len(turns) < 2 * _MOST_EXAMPLES and estimate_tokens(pair) <= budget:
                budget -= estimate_tokens(pair)
                turns = pair + turns
        return turns


def _index_of_the_text(messages: Sequence[Message]) -> int:
    return max(index for index, message in enumerate(messages) if message.role == "user" and not message.draft)


def passages_around(text: str, places: Sequence[TextRange]) -> str:
    """The start of a text that is too long to be an example, and what surrounds its values."""
    return _LEFT_OUT.join(text[start:end].strip() for start, end in _joined(text, [(0, 0), *sorted(places)]))


def _joined(text: str, places: Sequence[TextRange]) -> Iterator[TextRange]:
    passages = [_widened(text, place) for place in places]
    start, end = passages[0]
    for next_start, next_end in passages[1:]:
        if next_start > end:
            yield start, end
            start = next_start
        end = max(end, next_end)
    yield start, end


def _widened(text: str, place: TextRange) -> TextRange:
    """A place with its context, without cutting a word where that can be helped."""
    start = max(0, place[0] - _CONTEXT)
    end = min(len(text), place[1] + _CONTEXT)
    if start and (space := text.find(" ", start, place[0])) >= 0:
        start = space
    if end < len(text) and (space := text.rfind(" ", place[1], end)) >= 0:
        end = space
    return start, end
