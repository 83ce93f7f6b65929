"""`local:`: a hub model or a folder, run on this machine by mistral.rs."""

from __future__ import annotations

import asyncio
import threading
from dataclasses import replace
from typing import Any

from axar._request import Backend, Delta, ModelInfo, OnDelta, Reply, Request
from axar._settings import Settings
from axar._threads import ForkSafeLock, in_thread
from axar.backends import _local_prompt as prompts
from axar.backends._local_engine import Engine, EngineProcess, Generation, OnPiece, load_engine, mistralrs
from axar.backends._local_files import model_folder, model_window
from axar.backends._tool_files import Intake, with_takeable_files
from axar.backends._unicode import sendable
from axar.errors import DefinitionError, ModelError
from axar.messages import Message, Text
from axar.results import Usage

# Small models that lose their way write until the window is full, which takes minutes.
_MAX_TOKENS = 2048
_SAMPLING = ("temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty")
_NOT_TAKEN = ("seed", "logprobs")


class LocalBackend(Backend):
    def __init__(self, source: str) -> None:
        self._source = source
        self._info: ModelInfo | None = None
        self._lock = ForkSafeLock()
        # The last is the one in use. Any before it were inherited over a fork, and cannot be shut down from here.
        self._engines: list[Engine | EngineProcess] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return LocalBackend, (self._source,)

    @property
    def name(self) -> str:
        return f"local:{self._source}"

    async def info(self) -> ModelInfo:
        if self._info is None:
            await in_thread(mistralrs)  # If the package is missing, say so before anything is downloaded.
            self._info = ModelInfo(
                self.name,
                provider="local",
                window=await in_thread(model_window, self._source),
                input_price=0.0,
                output_price=0.0,
                tools=True,
                vision=False,
                structured_output=True,
                forced_tools=True,
            )
        return self._info

    async def prepare(self) -> None:
        if not self._is_loaded():
            await in_thread(self._load)

    async def complete(self, request: Request) -> Reply:
        if request.provider_tools:
            raise DefinitionError(f"{self.name}: has no provider tools. Remove the ProviderTool, or use another model.")
        await self.prepare()
        settings = request.settings
        dropped = [name for name in _NOT_TAKEN if getattr(settings, name) is not None]
        warnings = [f"{self.name} does not take {name}, so it was dropped." for name in dropped]
        messages, left_out = with_takeable_files(request.messages, Intake(api=None))
        request = replace(request, messages=messages)
        warnings += left_out

        # The grammar that picks a tool would leave no room for a streamed answer, so that is a second generation.
        spent_choosing = Usage()
        if prompt := prompts.for_choosing_a_tool(request):
            reply = await self._generate(prompt, replace(settings, stop=None), None)
            if call := prompts.chosen_call(request, reply):
                message = Message("assistant", (call,), provider="local")
                return replace(reply, message=message, warnings=warnings)
            spent_choosing = replace(reply.usage, requests=0)

        reply = await self._generate(prompts.for_answering(request), settings, request.on_delta)
        return replace(reply, usage=reply.usage + spent_choosing, warnings=warnings)

    def _is_loaded(self) -> bool:
        return bool(self._engines) and self._engines[-1].is_usable

    def _load(self) -> None:
        with self._lock:
            if not self._is_loaded():
                mistralrs()
                self._engines.append(load_engine(self.name, model_folder(self._source)))

    async def _generate(self, prompt: prompts.Prompt, settings: Settings, on_delta: OnDelta | None) -> Reply:
        loop = asyncio.get_running_loop()
        caller_left = threading.Event()
        pieces: asyncio.Queue[str | None] = asyncio.Queue()

        def on_piece(piece: str) -> bool:
            if caller_left.is_set():
                return False
            try:
                loop.call_soon_threadsafe(pieces.put_nowait, piece)
            except RuntimeError:  # The caller's loop is closed.
                return False
            return True

        work = asyncio.ensure_future(in_thread(self._run_engine, prompt, settings, on_piece))
        work.add_done_callback(lambda _: pieces.put_nowait(None))
        try:
            while (piece := await pieces.get()) is not None:
                if on_delta and piece:
                    await on_delta(Delta("text", piece))
            return _as_reply(work.result())
        finally:
            caller_left.set()
            work.cancel()

    def _run_engine(self, prompt: prompts.Prompt, settings: Settings, on_piece: OnPiece) -> Generation:
        messages = sendable(prompt.messages)
        options = sendable(_options(settings, prompt.grammar))
        with self._lock:
            if not on_piece(""):
                raise ModelError(f"{self.name}: the caller left while the request waited for its turn.")
            return self._engines[-1].generate(messages, options, on_piece)


def _options(settings: Settings, grammar: str | None) -> dict[str, Any]:
    """The arguments of a request to mistral.rs."""
    stop = [settings.stop] if isinstance(settings.stop, str) else list(settings.stop or ())
    return {
        **{name: getattr(settings, name) for name in _SAMPLING},
        **settings.extra,
        "max_tokens": settings.max_tokens or _MAX_TOKENS,
        "stop_seqs": stop or None,
        "grammar": grammar,
        "grammar_type": "lark" if grammar else None,
        "enable_thinking": False,
    }


def _as_reply(generation: Generation) -> Reply:
    message = Message("assistant", (Text(generation.text),), provider="local")
    usage = Usage(requests=1, input_tokens=generation.input_tokens, output_tokens=generation.output_tokens)
    choice = {"message": {"role": "assistant", "content": generation.text}, "finish_reason": generation.finish}
    return Reply(message, generation.finish, usage, raw={"choices": [choice]})
