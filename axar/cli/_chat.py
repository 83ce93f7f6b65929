"""`axar chat`."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, TextIO

import click

from axar._output.plain import plain_data
from axar.cli._failures import for_a_shell
from axar.cli._run import answer, show_output, show_stream
from axar.cli._settings import with_reasks
from axar.cli._target import load_agent
from axar.cli._terminal import as_json, describe, note
from axar.conversation import Conversation
from axar.errors import ApprovalRequired, AuthError, AxarError, DefinitionError, InputError
from axar.stores import PostgresStore, SqliteStore, Store


def chat(target: str, address: str | None, id: str | None, out: TextIO, reasks: int | None = None) -> int:
    """Run the command, and give its exit code."""
    if id and not address:
        raise InputError("--id names a stored conversation. Give --store too.")
    agent = with_reasks(load_agent(target), reasks)
    with open_store(address) as store:
        conversation = Conversation(agent, id=id, store=store)
        if address:
            note(f"Conversation {conversation.id}, with {len(conversation.messages)} earlier messages.", dim=True)
        code = _talk(conversation, agent, out)
    click.echo(err=True, nl=sys.stdin.isatty())
    return code


@contextmanager
def open_store(address: str | None) -> Iterator[Store | None]:
    if not address:
        yield None
    elif address.startswith(("postgres://", "postgresql://")):
        with closing(PostgresStore(address)) as store:
            yield store
    else:
        yield SqliteStore(address)


def _talk(conversation: Any, agent: Any, out: TextIO) -> int:
    """Take turns until the input ends. Gives 1 if any of them failed."""
    code = 0
    while True:
        pending = conversation.pending
        try:
            if pending:
                _resume(conversation, agent, _ask_for_decisions(pending), out)
            elif text := _ask("> ").strip():
                answer(conversation, agent, text, out)
        except EOFError:
            return code
        except ApprovalRequired:
            continue
        except AxarError as error:
            is_bad_result = isinstance(error, InputError) and any(call.kind == "result" for call in pending)
            cannot_resume = pending and not is_bad_result
            # These would come again on every turn.
            if cannot_resume or isinstance(error, (AuthError, DefinitionError)):
                raise
            code = 1
            note(f"Error: {for_a_shell(describe(error))}", fg="red")


def _resume(conversation: Any, agent: Any, decisions: dict[str, Any], out: TextIO) -> None:
    if out.isatty():
        show_stream(conversation.stream_resume(**decisions), agent, out)
    else:
        show_output(conversation.resume(**decisions), out)


def _ask_for_decisions(pending: Any) -> dict[str, Any]:
    approve = []
    deny = {}
    results = {}
    for call in pending:
        if call.kind == "result":
            note(f"The result of {call.name} {as_json(plain_data(call.arguments))}, as JSON or text?", fg="yellow")
            results[call.id] = _json_or_text(_ask("= "))
            continue
        note(f"Approve {call.name} {as_json(plain_data(call.arguments))}?", fg="yellow")
        if _ask_yes_or_no():
            approve.append(call.id)
        else:
            deny[call.id] = "The user declined."
    return {"approve": approve, "deny": deny, "results": results}


def _json_or_text(reply: str) -> Any:
    try:
        return json.loads(reply)
    except ValueError:
        return reply


def _ask_yes_or_no() -> bool:
    while True:
        reply = _ask("[y/n] ").strip().lower()
        if reply in ("y", "yes"):
            return True
        if reply in ("n", "no"):
            return False
        note("Answer y or n.")


def _ask(prompt: str) -> str:
    if not sys.stdin.isatty():
        return input()
    with suppress(ImportError):
        import readline  # noqa: F401  Importing it gives `input` line editing and history.
    return input(prompt)
