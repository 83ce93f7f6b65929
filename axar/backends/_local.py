"""`local:`: a hub model or a folder, run in this process by mistral.rs."""

from __future__ import annotations

import asyncio
import json
import os
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from axar._extras import require
from axar._request import Backend, Delta, ModelInfo, OnDelta, Reply, Request
from axar._settings import Settings
from axar._threads import in_thread
from axar.backends import _local_prompt as prompts
from axar.errors import ContextOverflowError, DefinitionError, ModelError
from axar.messages import Message
from axar.results import Usage

# Small models that lose their way write until the window is full, which takes minutes.
_MAX_TOKENS = 2048
_SAMPLING = ("temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty")
_NOT_TAKEN = ("seed", "logprobs")


class LocalBackend(Backend):
    def __init__(self, source: str) -> None:
        self._source = source
        self._info: ModelInfo | None = None
        self._start_afresh()

    def _start_afresh(self) -> None:
        # A runner takes one caller at a time, and its threads do not survive a fork.
        self._lock, self._pid = threading.Lock(), os.getpid()
        self._runner: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return LocalBackend, (self._source,)

    @property
    def name(self) -> str:
        return f"local:{self._source}"

    async def info(self) -> ModelInfo:
        if self._info is None:
            config = json.loads((await in_thread(self._folder, "config.json") / "config.json").read_bytes())
            window = config.get("text_config", config).get("max_position_embeddings")
            self._info = ModelInfo(self.name, "local", window, None, 0.0, 0.0, True, False, None, True, True)
        return self._info

    async def prepare(self) -> None:
        if self._pid != os.getpid():
            self._start_afresh()
        if self._runner is None:
            await in_thread(self._load)

    def _folder(self, *patterns: str) -> Path:
        """The model's folder, after downloading the files that match, with a progress bar, if they are missing."""
        _engine()
        folder = Path(self._source).expanduser()
        if folder.is_dir() or self._source.startswith((".", "/", "~")):
            if not (folder / "config.json").is_file():
                raise DefinitionError(f"{self.name}: has no config.json. Give the folder of a safetensors model.")
            return folder
        hub = require("huggingface_hub", package="huggingface-hub", extra="local")
        try:
            cached = hub.try_to_load_from_cache(self._source, "config.json")
            if isinstance(cached, str) and (patterns == ("config.json",) or _is_whole(Path(cached).parent)):
                return Path(cached).parent
            return Path(hub.snapshot_download(self._source, allow_patterns=list(patterns)))
        except Exception as error:
            raise ModelError(
                f"{self.name}: cannot be downloaded ({type(error).__name__}). Check the name and the network, "
                "and set HF_TOKEN if the model is gated.",
                status=404,
            ) from error

    def _load(self) -> None:
        with self._lock:
            if self._runner is None:
                engine, folder = _engine(), self._folder("*.json", "*.safetensors", "*.jinja")
                try:
                    which = engine.Which.Plain(str(folder))
                    self._runner = engine.Runner(which, in_situ_quant="Q8_0", token_source="none")
                except Exception as error:
                    raise DefinitionError(
                        f"{self.name}: cannot be loaded ({error}). Use a safetensors model."
                    ) from None

    async def complete(self, request: Request) -> Reply:
        if request.provider_tools:
            raise DefinitionError(f"{self.name}: has no provider tools. Remove the ProviderTool, or use another model.")
        settings, spent = request.settings, Usage()
        dropped = [name for name in _NOT_TAKEN if getattr(settings, name) is not None]
        warnings = [f"{self.name} does not take {name}, so it was dropped." for name in dropped]
        # The grammar that picks a tool would leave no room for a streamed answer, so that is a second generation.
        if choice := prompts.choosing(request):
            reply = await self._generate(*choice, replace(settings, stop=None), None)
            call = prompts.chosen(request, reply)
            if call:
                return replace(reply, message=Message("assistant", (call,), provider="local"), warnings=warnings)
            spent = replace(reply.usage, requests=0)
        reply = await self._generate(*prompts.answering(request), settings, request.on_delta)
        return replace(reply, usage=reply.usage + spent, warnings=warnings)

    async def _generate(
        self, messages: list[dict[str, str]], grammar: str | None, settings: Settings, on_delta: OnDelta | None
    ) -> Reply:
        options = {name: getattr(settings, name) for name in _SAMPLING} | dict(settings.extra)
        stop = [settings.stop] if isinstance(settings.stop, str) else settings.stop and list(settings.stop)
        options |= {"max_tokens": settings.max_tokens or _MAX_TOKENS, "stop_seqs": stop or None}
        options |= {"grammar": grammar, "grammar_type": grammar and "lark", "enable_thinking": False}
        loop, left, pieces = asyncio.get_running_loop(), threading.Event(), asyncio.Queue[str | None]()

        def emit(piece: str) -> bool:
            if not left.is_set():
                loop.call_soon_threadsafe(pieces.put_nowait, piece)
            return not left.is_set()

        work = asyncio.ensure_future(in_thread(self._decode, messages, options, emit))
        work.add_done_callback(lambda _: pieces.put_nowait(None))
        try:
            while (piece := await pieces.get()) is not None:
                if on_delta and piece:
                    await on_delta(Delta("text", piece))
            return work.result()
        finally:
            left.set()
            work.cancel()

    def _decode(self, messages: list[dict[str, str]], options: dict[str, Any], emit: Callable[[str], bool]) -> Reply:
        """Generate on a worker thread, for as long as `emit` says that someone is listening."""
        text, usage = "", None
        finish: Any = None
        with self._lock:
            try:
                request = _engine().ChatCompletionRequest(messages, "default", stream=True, **options)
                for chunk in self._runner.send_chat_completion_request(request) if emit("") else ():
                    piece = chunk.choices[0].delta.content or ""
                    text, finish, usage = text + piece, chunk.choices[0].finish_reason, chunk.usage
                    if not emit(piece):
                        break
            except (ValueError, TypeError) as error:
                if "sequence length" in str(error):
                    window = self._runner.max_sequence_length()
                    message = f"{self.name}: the request is longer than its window of {window} tokens. Send less."
                    raise ContextOverflowError(message, window=window) from None
                raise ModelError(f"{self.name}: {error}") from None
        if usage is None or finish not in ("stop", "length"):
            raise ModelError(f"{self.name}: the reply broke off ({finish}). Try a simpler schema or another model.")
        raw = {"choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": finish}]}
        answer = replace(Message.assistant(text), provider="local")
        return Reply(answer, finish, Usage(1, usage.prompt_tokens, usage.completion_tokens), raw)


def _engine() -> Any:
    os.environ.setdefault("RUST_LOG", "error")
    # Its idle threads spin, which makes it four times slower beside a busy core.
    os.environ.setdefault("CANDLE_BARRIER_POOL_SPIN_LIMIT", "100")
    return require("mistralrs", package="mistralrs", extra="local")


def _is_whole(folder: Path) -> bool:
    """Whether a download finished, so that a model that is on disk needs no network."""
    index = folder / "model.safetensors.index.json"
    weights = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ["model.safetensors"]
    return all((folder / name).exists() for name in {*weights, "tokenizer.json", "tokenizer_config.json"})
