"""A loaded local model: in this process or, after a fork, in a process of its own. Every call here blocks."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, NamedTuple

from axar._extras import require
from axar._threads import fork_count
from axar.backends._loading import import_lock
from axar.errors import AxarError, ContextOverflowError, DefinitionError, ModelError

Messages = list[dict[str, str]]
# Takes a piece of the reply, and says whether to go on.
OnPiece = Callable[[str], bool]

# The `fork_count` of the process in which mistral.rs started its threads, if it has.
_started_in: int | None = None


class Generation(NamedTuple):
    text: str
    finish: Any
    input_tokens: int
    output_tokens: int


def mistralrs() -> Any:
    """The package. Raises `DefinitionError` if it is not installed."""
    os.environ.setdefault("RUST_LOG", "error")
    # Its idle threads spin, which makes it four times slower beside a busy core.
    os.environ.setdefault("CANDLE_BARRIER_POOL_SPIN_LIMIT", "100")
    with import_lock:
        return require("mistralrs", extra="local")


def load_engine(name: str, folder: Path) -> Engine | EngineProcess:
    # mistral.rs starts its pools of threads once. A forked child has the pools without the threads, and would wait on
    # them for ever, even to load the model anew.
    if _started_in not in (None, fork_count()):
        return EngineProcess(name, folder)
    return Engine(name, folder)


class Engine:
    """A model in this process. It takes one caller at a time."""

    def __init__(self, name: str, folder: Path) -> None:
        global _started_in
        package = mistralrs()
        self._name = name
        self._loaded_in = _started_in = fork_count()
        try:
            self._runner = package.Runner(package.Which.Plain(str(folder)), in_situ_quant="Q8_0", token_source="none")
        except Exception as error:
            raise DefinitionError(f"{name}: cannot be loaded ({error}). Use a safetensors model.") from None

    @property
    def is_usable(self) -> bool:
        return self._loaded_in == fork_count()

    def generate(self, messages: Messages, options: dict[str, Any], on_piece: OnPiece) -> Generation:
        text = ""
        finish = None
        usage = None
        try:
            request = mistralrs().ChatCompletionRequest(messages, "default", stream=True, **options)
            for chunk in self._runner.send_chat_completion_request(request):
                choice = chunk.choices[0]
                piece = choice.delta.content or ""
                text += piece
                finish = choice.finish_reason
                usage = chunk.usage
                if not on_piece(piece):
                    break
        except (ValueError, TypeError) as error:
            raise self._explain(error) from None

        if usage is None or finish not in ("stop", "length"):
            raise ModelError(f"{self._name}: the reply broke off ({finish}). Try a simpler schema or another model.")
        return Generation(text, finish, usage.prompt_tokens, usage.completion_tokens)

    def _explain(self, error: Exception) -> ModelError:
        if "sequence length" not in str(error):
            return ModelError(f"{self._name}: {error}")
        window = self._runner.max_sequence_length()
        message = f"{self._name}: the request is longer than its window of {window} tokens. Send less."
        return ContextOverflowError(message, window=window)


class EngineProcess:
    """An `Engine` in a new interpreter, which ends when this process does. It takes one caller at a time."""

    def __init__(self, name: str, folder: Path) -> None:
        self._name = name
        self._loaded_in = fork_count()
        self._connection, other_end = Pipe()
        # `multiprocessing` would run the user's main module again, and refuses to start from a worker of its own pool.
        with other_end:
            self._process = subprocess.Popen(
                [sys.executable, "-c", f"from {__name__} import serve; serve({other_end.fileno()})"],
                stdin=subprocess.DEVNULL,
                pass_fds=[other_end.fileno()],
                env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
                start_new_session=True,  # Ctrl-C is for the user's program to handle.
            )
        self._ask((name, folder))

    @property
    def is_usable(self) -> bool:
        return self._loaded_in == fork_count() and self._process.poll() is None

    def generate(self, messages: Messages, options: dict[str, Any], on_piece: OnPiece) -> Generation:
        answer = self._ask((messages, options))
        while isinstance(answer, str):
            answer = self._ask(on_piece(answer))
        generation: Generation = answer
        return generation

    def _ask(self, question: Any) -> Any:
        try:
            self._connection.send(question)
            answer = self._connection.recv()
        except (EOFError, OSError):
            status = self._process.wait()
            message = f"{self._name}: the model's process ended with status {status}. Check that memory is free."
            raise ModelError(message, retryable=True) from None
        if isinstance(answer, AxarError):
            raise answer
        return answer


def serve(descriptor: int) -> None:
    """The other end of an `EngineProcess`."""
    connection = Connection(descriptor)

    def on_piece(piece: str) -> bool:
        connection.send(piece)
        return bool(connection.recv())

    with suppress(EOFError, OSError):  # The other process has ended.
        try:
            engine = Engine(*connection.recv())
        except AxarError as error:
            connection.send(error)
            return
        connection.send(None)

        while True:
            messages, options = connection.recv()
            try:
                connection.send(engine.generate(messages, options, on_piece))
            except AxarError as error:
                connection.send(error)
