"""`Chunked`: deciding whether a text must be split, and how long its chunks may be."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any

from axar._checks import check, optional, whole_number
from axar._output.schema import Schema, nodes
from axar._runtime.middleware import Middleware, NextRun
from axar._runtime.run import Run, track_of
from axar._runtime.track import Track
from axar._stored import identities
from axar._tokens import MEDIA_TOKENS, estimate_tokens
from axar.errors import ContextOverflowError, TruncatedError
from axar.extraction._chunking.answer import answer_from_chunks
from axar.extraction._chunking.chunk_pass import SHORTEST_CHUNK, LongText
from axar.extraction._images import MOST_PAGES, PageImages
from axar.messages import Message

# The tokens that are kept free for the answer, at most, if `max_tokens` does not say.
_LONGEST_ANSWER = 16_000
# The characters at the end of a cut-off answer that show how far it came.
_TAIL = 2000


@dataclass(frozen=True, kw_only=True)
class Chunked(Middleware, place="chunking"):
    """Reads a text that exceeds the model's window in overlapping chunks, and merges their answers into one `Out`.

    Args:
        max_tokens: The most text, in estimated tokens, for one request. By default, what the window has room for.
        overlap: About how many characters neighbouring chunks share; at most a quarter of a chunk.
        concurrency: How many chunks of one text are read at once.

    Raises:
        DefinitionError: An option is not valid.
        OutputError: From a run, if a chunk fails or the answers do not add up. `.partial` has what was read.

    Example:
        ```python
        reader = extractor(Ledger, chunked=Chunked(max_tokens=2000, concurrency=8))
        ```
    """

    # An option that changes answers must also go into `_axar_identity`, or a checkpoint would reuse outdated rows.
    max_tokens: int | None = None
    overlap: int = 400
    concurrency: int = 4

    def __post_init__(self) -> None:
        check("Chunked", optional(whole_number(1)), max_tokens=self.max_tokens)
        check("Chunked", whole_number(0), overlap=self.overlap)
        check("Chunked", whole_number(1), concurrency=self.concurrency)

    def _axar_identity(self) -> identities.Identity:
        return identities.chunked(self.max_tokens, self.overlap)

    async def run(self, run: Run, next: NextRun) -> Any:
        main = track_of(run)
        plan = main.plan
        # Prose cannot be merged, and a resumed turn has begun as one request.
        if main.source is None or main.opening is None or plan.shape.is_text:
            return await next(run)
        if plan.chain.outermost(Chunked) is not self:
            return await next(run)

        window = (await plan.backend.info()).window
        most_pages = _most_pages(window) if plan.chain.outermost(PageImages) else None
        history = list(main.transcript.messages)
        text = LongText(main.source, main.opening, history, self.overlap, self.concurrency, most_pages)
        length = len(text.source)
        size = self._size(main, text, window)
        if text.reach(0, size) >= length:
            try:
                return await next(run)
            except (ContextOverflowError, TruncatedError) as error:
                # Starting again would repeat what the tools have done.
                if length <= SHORTEST_CHUNK or run.counts.tool_calls:
                    raise
                if isinstance(error, ContextOverflowError):
                    size = min(length * 2 // 3, self._size(main, text, error.window))
                elif grows_with_the_text(plan.shape.schema):
                    size = _size_for_answer(text.source.text, error.raw)
                else:
                    raise
                run.retrying(error)
                if main.display:
                    main.display.begin()

        value = await answer_from_chunks(run, next, text, size)
        main.open()
        main.transcript.close_all()
        main.transcript.add(Message.assistant(plan.shape.dump(value)))
        return value

    def _size(self, main: Track, text: LongText, window: int | None) -> int:
        """How many characters of the text one request has room for."""
        plan = main.plan
        tokens = estimate_tokens(text.source.text)
        room = min(tokens, self.max_tokens or tokens)
        pages = min(len(text.source._pictures()), text.most_pages) if text.most_pages else 0
        # A quarter of the window is always tried: if the prompt leaves less than that, shorter chunks will not help.
        if window and room > window // 4:
            prompt = estimate_tokens(plan.system + json.dumps(plan.shape.schema)) + estimate_tokens(text.history)
            prompt += pages * MEDIA_TOKENS + main.reserved_tokens
            answer = plan.settings.max_tokens or min(window // 4, _LONGEST_ANSWER)
            free = window - min(answer, window // 2) - prompt
            room = min(room, max(free, window // 4))
        return max(1, len(text.source) * room // max(1, tokens))


def _most_pages(window: int | None) -> int:
    """Pictures take at most a third of the window. Two are always allowed, for what runs over a page break."""
    fitting = window // 3 // MEDIA_TOKENS if window else MOST_PAGES
    return max(2, min(fitting, MOST_PAGES))


def grows_with_the_text(schema: Schema) -> bool:
    """Whether a shorter text can have a shorter answer, since the answer holds a list or a mapping."""
    return any(node.get("type") == "array" or node.get("additionalProperties") for node in nodes(schema))


def _size_for_answer(text: str, cut_off: str) -> int:
    """The length of a text whose answer should fit, going by how far into it the answer that was cut off came."""
    last_strings = re.findall(r'"([^"\\]{6,})"\s*[,}\]]', cut_off[-_TAIL:])
    reached = max((text.find(string) for string in last_strings), default=0)
    at_most = len(text) * 3 // 5
    return min(reached * 4 // 5, at_most) if reached > 2 * SHORTEST_CHUNK else at_most
