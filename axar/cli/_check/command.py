"""`axar check`: a line for each ability, a summary, and the file for a bug report."""

from __future__ import annotations

import os
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import Any, TextIO

import click

from axar.backends import Settings
from axar.backends._traffic import recording, without_keys
from axar.cli._check.abilities import ABILITIES
from axar.cli._check.checker import Checker
from axar.cli._check.trial import Finding, Verdict
from axar.cli._failures import for_a_shell
from axar.cli._terminal import as_json, note, safe
from axar.errors import InputError, ModelError
from axar.results import Usage

_COLOURS: dict[Verdict, str | None] = {"ok": "green", "set": "yellow", "failed": "red", "weak": "yellow", "lacks": None}
_MEANINGS: dict[Verdict, str] = {
    "set": "It needs what the line says, and then works.",
    "failed": "The provider refused the request or broke, and no setting was found to help.",
    "weak": "The requests went through, and the model's answer was wrong. Try a stronger model.",
    "lacks": "The model, or its server, does not have this ability.",
}
# Advice that names an argument in Python, where this command has other options than the rest.
_OPTIONS = {
    "Pass this server's key as api_key=": "Put this server's key in a variable, and name that with --key-from",
    "or pass api_key=": "or name another variable with --key-from",
    "Check that the server is up, or raise max_retries": "Check --api-base, and that the server is up",
    "Check the model's name, api_base and settings": "Check the model's name, --api-base and --set",
}


def check(model: str, settings: Mapping[str, Any], key_from: str | None, save: Path | None, out: TextIO) -> int:
    """Run the command, and give its exit code.

    That is 1 if a check failed or needs a setting, 3 if the only fault is a weak model, and 0 if there is none.
    """
    if key_from:
        settings = {**settings, "api_key": _key_in(key_from)}
    checker = Checker(model, settings)
    findings: dict[str, Finding] = {}
    with _saving(save, model, settings, findings) if save else nullcontext():
        try:
            _check_all(checker, findings, out)
        except ModelError as error:
            raise ModelError(_for_a_shell(str(error))) from None
        verdicts = {finding.verdict for finding in findings.values()}
        _summarise(verdicts, checker.usage, out)
    if "failed" in verdicts and not save:
        note("For a bug report, run this again with --save FILE.")

    if verdicts & {"failed", "set"}:
        return 1
    return 3 if "weak" in verdicts else 0


def _key_in(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not key:  # The name is not repeated, since it may be the key itself.
        raise InputError("--key-from: that variable is not set. Give the name of one that holds the key, with no $.")
    return key


def _check_all(checker: Checker, findings: dict[str, Finding], out: TextIO) -> None:
    told = set()
    for ability in ABILITIES:
        finding = findings[ability.name] = checker.check(ability)
        verdict = click.style(f"{finding.verdict:7}", fg=_COLOURS[finding.verdict])
        click.echo(f"{ability.name:13} {verdict} {safe(_for_a_shell(finding.detail))}", file=out)
        for warning in finding.warnings:
            if warning not in told:
                told.add(warning)
                click.echo(f"{'':21} {safe(_for_a_shell(warning))}", file=out)


def _summarise(verdicts: set[Verdict], usage: Usage, out: TextIO) -> None:
    click.echo(file=out)
    for verdict, meaning in _MEANINGS.items():
        if verdict in verdicts:
            click.echo(f"{verdict}: {meaning}", file=out)
    cost = "cost unknown" if usage.cost is None else f"${usage.cost:.4f}"
    click.echo(f"{usage.requests} requests, {usage.input_tokens + usage.output_tokens:,} tokens, {cost}", file=out)


def _for_a_shell(message: str) -> str:
    for in_python, in_a_shell in _OPTIONS.items():
        message = message.replace(in_python, in_a_shell)
    return for_a_shell(message)


@contextmanager
def _saving(path: Path, model: str, settings: Mapping[str, Any], findings: Mapping[str, Finding]) -> Iterator[None]:
    """Writes the findings and the traffic however the block ends. A bad path fails before anything is spent."""
    in_force = Settings().updated(settings)
    with path.open("w", encoding="utf-8") as file, recording() as calls:
        try:
            yield
        finally:
            report = {
                "model": model,
                "settings": in_force.public(),
                "versions": {
                    "python": platform.python_version(),
                    **{name: version(name) for name in ("axar", "litellm")},
                },
                "findings": {name: _as_data(finding) for name, finding in findings.items()},
                "traffic": without_keys(calls, in_force),
            }
            print(as_json(report, indent=2), file=file)
    note(f"Saved the findings and {len(calls)} HTTP requests, without keys, in {path}.")


def _as_data(finding: Finding) -> dict[str, Any]:
    return {"verdict": finding.verdict, "detail": finding.detail, "warnings": finding.warnings}
