"""`axar show` and `axar models`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import TextIO

import click

from axar._launch.preview import preview
from axar._output.plain import plain_data
from axar._request import ToolSchema
from axar._runtime.drivers import run_sync
from axar.backends import ModelInfo, list_models
from axar.backends._resolve import resolve
from axar.cli._target import load_agent
from axar.cli._terminal import as_json, safe
from axar.errors import InputError

_WIDEST_NAME = 60


def show(target: str, json: bool, out: TextIO) -> None:
    agent = load_agent(target)
    request = run_sync(lambda: preview(agent))
    parts = {
        "prompt": request.system,
        "tools": [*map(_tool_data, request.tools), *request.provider_tools],
        "schema": request.output.schema if request.output else None,
    }
    if json:
        print(as_json(plain_data(parts), indent=2), file=out)
        return
    for title, part in parts.items():
        click.secho(f"# {title.capitalize()}", bold=True, file=out)
        if not part:
            text = "(none)"
        elif isinstance(part, str):
            text = safe(part)
        else:
            text = as_json(plain_data(part), indent=2)
        print(text, end="\n\n", file=out)


def models(words: tuple[str, ...], api_base: str | None, json: bool, out: TextIO) -> None:
    def is_wanted(name: str) -> bool:
        return all(word.lower() in name.lower() for word in words)

    names = [name for name in list_models(api_base=api_base) if is_wanted(name)]
    if not names:
        raise InputError(f"No model has {' '.join(words)!r} in its name. Try fewer words.")

    async def look_up() -> list[ModelInfo]:
        return [await resolve(name).info() for name in names]

    found = run_sync(look_up)
    if json:
        for info in found:
            print(as_json(asdict(info)), file=out)
    else:
        _print_table(found, out)


def _tool_data(tool: ToolSchema) -> dict[str, object]:
    return {"name": tool.name, "description": tool.description, "parameters": tool.parameters, "strict": tool.strict}


def _print_table(found: Sequence[ModelInfo], out: TextIO) -> None:
    rows = [("MODEL", "WINDOW", "$/M INPUT", "$/M OUTPUT")]
    for info in found:
        window = f"{info.window:,}" if info.window else "?"
        rows.append((safe(info.name), window, _price(info.input_price), _price(info.output_price)))
    width = min(_WIDEST_NAME, max(len(name) for name, *_ in rows))
    for name, window, input_price, output_price in rows:
        print(f"{name:{width}} {window:>11} {input_price:>10} {output_price:>11}", file=out)


def _price(dollars: float | None) -> str:
    return "?" if dollars is None else f"{dollars:g}"
