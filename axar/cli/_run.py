"""`axar run`, and showing the answer to one input."""

from __future__ import annotations

import shutil
import sys
from typing import Any, TextIO

from axar import events
from axar._declare.spec import spec_of
from axar._output.plain import plain_data
from axar.cli._settings import with_reasks
from axar.cli._target import load_agent
from axar.cli._terminal import as_json, note, safe
from axar.documents._encoding import decode
from axar.documents._limits import MAX_BYTES
from axar.errors import InputError
from axar.results import RunResult


def run(target: str, text: str | None, out: TextIO, reasks: int | None = None) -> None:
    agent = with_reasks(load_agent(target), reasks)
    if text is None and sys.stdin.isatty():
        raise InputError(f"{target}: has no input. Give it as an argument, or on standard input.")
    if text is None or text == "-":
        text = _read_standard_input()
    answer(agent, agent, text, out)


def _read_standard_input() -> str:
    data = sys.stdin.buffer.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"standard input: is over the limit of {MAX_BYTES >> 20} MiB. Split it.")
    return decode(data, "standard input", warn=note) if data else ""


def answer(runner: Any, agent: Any, text: str, out: TextIO) -> None:
    """Run one turn on `runner`, which is `agent` or a conversation with it, and show the answer."""
    value = spec_of(agent)._input.from_text(text)
    if out.isatty():
        show_stream(runner.stream(value), agent, out)
    else:
        result = runner.run_detailed(value)
        show_output(result.output, out)
        _show_warnings(result)


def show_stream(stream: Any, agent: Any, out: TextIO) -> None:
    screen = _Screen(out, is_text=spec_of(agent).output_type is str)
    with stream:
        try:
            for event in stream.events():
                screen.show(event)
        finally:
            screen.end_reply()
    # Middleware may have changed the answer since it was streamed.
    output = stream.result.output
    if not screen.last_text or screen.last_text.strip() != output.strip():
        show_output(output, out)
    _show_warnings(stream.result)


def show_output(output: Any, out: TextIO) -> None:
    if not out.isatty():
        text = as_json(plain_data(output))
    elif type(output) is str:
        text = safe(output)
    else:
        text = as_json(plain_data(output), indent=2)
    print(text, file=out, flush=True)


def _show_warnings(result: RunResult[Any]) -> None:
    for warning in result.warnings:
        note(f"Warning: {warning}", fg="yellow")


class _Screen:
    """Shows a run in a terminal. Text stays on the screen, and a typed answer passes by on one line."""

    def __init__(self, out: TextIO, is_text: bool) -> None:
        self._out = out
        self._is_text = is_text
        self._width = shutil.get_terminal_size().columns - 1
        self._reply = ""
        self.last_text = ""

    def show(self, event: Any) -> None:
        if isinstance(event, events.TextDelta) and not event.path:
            self._add(event.text)
        elif isinstance(event, events.StepEnd):
            self.end_reply()
        elif isinstance(event, events.Retrying):
            self.end_reply()
            note(f"Asking again: {event.reason}", dim=True)
        elif isinstance(event, events.ToolStart):
            self.end_reply()
            call = f"{event.name} {as_json(plain_data(event.arguments))}"
            note(call[: self._width], dim=True)

    def end_reply(self) -> None:
        if self._reply:
            blank_line = f"\r{' ' * self._width}\r"
            self._write("\n" if self._is_text else blank_line)
        self._reply = ""

    def _add(self, text: str) -> None:
        self._reply += text
        if self._is_text:
            self.last_text = self._reply
            self._write(safe(text.replace("\r", "")))
            return
        tail = " ".join(safe(self._reply[-4 * self._width :]).split())
        # Other characters may be two columns wide, and the line must not wrap.
        room = self._width if tail.isascii() else self._width // 2
        self._write("\r" + tail[-room:].ljust(room))

    def _write(self, text: str) -> None:
        print(text, end="", file=self._out, flush=True)
