"""`axar run`, `chat`, `show` and `models`."""

from __future__ import annotations

import shutil
import sys
from contextlib import closing, nullcontext, suppress
from dataclasses import asdict
from typing import Any, TextIO

import click
from pydantic import ValidationError

from axar import events
from axar._declare.spec import spec_of
from axar._launch.preview import preview
from axar._output.shape import adapter_for, explain
from axar._runtime.drivers import run_sync
from axar.backends import ModelInfo, list_models
from axar.backends._resolve import resolve
from axar.cli._target import instance, load
from axar.cli._terminal import as_json, describe, json_data, note, safe
from axar.conversation import Conversation
from axar.documents._formats import MAX_BYTES, decode
from axar.errors import ApprovalRequired, AuthError, AxarError, DefinitionError, InputError
from axar.results import RunResult
from axar.stores import PostgresStore, SqliteStore


def run(target: str, text: str | None, out: TextIO) -> None:
    agent = instance(load(target)[0], target)
    if text is None and sys.stdin.isatty():
        raise InputError(f"{target}: has no input. Give it as an argument, or on standard input.")
    if text is None or text == "-":
        data = sys.stdin.buffer.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError(f"standard input: is over the limit of {MAX_BYTES >> 20} MiB. Split it.")
        text = decode(data, "standard input", warn=note) if data else ""
    _answer(agent, agent, text, out)


def _input(agent: Any, text: str) -> Any:
    """The text itself if the agent takes text, and else its value as JSON."""
    spec = spec_of(agent)
    adapter = adapter_for(spec.input_type)
    with suppress(ValidationError):
        adapter.validate_python(text, strict=True)
        return text
    try:
        return adapter.validate_json(text)
    except ValidationError as error:
        raise InputError(f"{spec.name}: takes JSON that fits its input type. {explain(error)}") from None


def _answer(runner: Any, agent: Any, text: str, out: TextIO) -> None:
    """One turn of an agent or a conversation."""
    value = _input(agent, text)
    if out.isatty():
        _stream(runner.stream(value), agent, out)
    else:
        result = runner.run_detailed(value)
        _print(result.output, out)
        _warn(result)


def _stream(stream: Any, agent: Any, out: TextIO) -> None:
    with stream:
        shown = _watch(stream, spec_of(agent).output_type is str, out)
    if not shown or shown.strip() != stream.result.output.strip():
        _print(stream.result.output, out)
    _warn(stream.result)


def _warn(result: RunResult[Any]) -> None:
    for warning in result.warnings:
        note(f"Warning: {warning}", fg="yellow")


def _print(output: Any, out: TextIO) -> None:
    as_text = out.isatty() and type(output) is str
    print(safe(output) if as_text else as_json(json_data(output), 2 if out.isatty() else None), file=out, flush=True)


def _watch(stream: Any, is_text: bool, out: TextIO) -> str:
    """Show a run, and give the text that is left on the screen. A typed answer passes by on one line."""
    shown, reply, width = "", "", shutil.get_terminal_size().columns - 1

    def end_line() -> None:
        if reply:
            print("\n" if is_text else f"\r{' ' * width}\r", end="", file=out, flush=True)

    try:
        for event in stream.events():
            if isinstance(event, events.TextDelta) and not event.path:
                reply += event.text
                if is_text:
                    shown, piece = reply, safe(event.text.replace("\r", ""))
                else:
                    tail = " ".join(safe(reply[-4 * width :]).split())
                    room = width if tail.isascii() else width // 2  # Wide characters must not wrap the line.
                    piece = f"\r{tail[-room:]:{room}}"
                print(piece, end="", file=out, flush=True)
            elif isinstance(event, (events.StepEnd, events.Retrying, events.ToolStart)):
                end_line()
                reply = ""
                if isinstance(event, events.Retrying):
                    note(f"Asking again: {event.reason}", dim=True)
                elif isinstance(event, events.ToolStart):
                    note(f"{event.name} {as_json(json_data(event.arguments))}"[:width], dim=True)
    finally:
        end_line()
    return shown


def chat(target: str, store: str | None, id: str | None, out: TextIO) -> int:
    if id and not store:
        raise InputError("--id names a stored conversation. Give --store too.")
    agent, failed = instance(load(target)[0], target), False
    kind = PostgresStore if store and store.startswith(("postgres://", "postgresql://")) else SqliteStore
    talk = Conversation(agent, id=id, store=kind(store) if store else None)
    if store:
        note(f"Conversation {talk.id}, with {len(talk.messages)} earlier messages.", dim=True)
    with suppress(EOFError), closing(talk.store) if isinstance(talk.store, PostgresStore) else nullcontext():
        while True:
            try:
                if (pending := talk.pending) and out.isatty():
                    _stream(talk.stream_resume(**_decide(pending)), agent, out)
                elif pending:
                    _print(talk.resume(**_decide(pending)), out)
                elif text := _ask("> ").strip():
                    _answer(talk, agent, text, out)
            except ApprovalRequired:
                continue
            except AxarError as error:
                if pending or isinstance(error, (AuthError, DefinitionError)):
                    raise
                failed = True
                note(f"Error: {describe(error)}", fg="red")
    click.echo(err=True, nl=sys.stdin.isatty())
    return int(failed)


def _ask(prompt: str) -> str:
    if not sys.stdin.isatty():
        return input()
    with suppress(ImportError):
        import readline  # noqa: F401  Importing it gives `input` line editing and history.
    return input(prompt)


def _decide(pending: Any) -> dict[str, Any]:
    approve, deny = [], {}
    for call in pending:
        note(f"Approve {call.name} {as_json(json_data(call.arguments))}?", fg="yellow")
        while (answer := _ask("[y/n] ").strip().lower()) not in ("y", "yes", "n", "no"):
            note("Answer y or n.")
        if answer.startswith("y"):
            approve.append(call.id)
        else:
            deny[call.id] = "The user declined."
    return {"approve": approve, "deny": deny}


def show(target: str, json: bool, out: TextIO) -> None:
    agent = instance(load(target)[0], target)
    request = run_sync(lambda: preview(agent))
    tools = [*map(asdict, request.tools), *request.provider_tools]
    parts = {"prompt": request.system, "tools": tools, "schema": request.output and request.output.schema}
    if json:
        print(as_json(json_data(parts), 2), file=out)
        return
    for title, part in parts.items():
        click.secho(f"# {title.capitalize()}", bold=True, file=out)
        shown = safe(part) if isinstance(part, str) else as_json(json_data(part), 2)
        print(shown if part else "(none)", end="\n\n", file=out)


def models(words: tuple[str, ...], api_base: str | None, json: bool, out: TextIO) -> None:
    names = [name for name in list_models(api_base=api_base) if all(word.lower() in name.lower() for word in words)]
    if not names:
        raise InputError(f"No model has {' '.join(words)!r} in its name. Try fewer words.")

    async def look_up() -> list[ModelInfo]:
        return [await resolve(name).info() for name in names]

    rows = [("MODEL", "WINDOW", "$/M INPUT", "$/M OUTPUT")]
    for info in run_sync(look_up):
        if json:
            print(as_json(asdict(info)), file=out)
        prices = ["?" if price is None else f"{price:g}" for price in (info.input_price, info.output_price)]
        rows.append((safe(info.name), f"{info.window:,}" if info.window else "?", prices[0], prices[1]))
    width = min(60, max(len(row[0]) for row in rows))
    for row in () if json else rows:
        print("{:{width}} {:>11} {:>10} {:>11}".format(*row, width=width), file=out)
