"""Putting the system prompt together."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from axar._declare.marks import PromptMark, marks_of
from axar._runtime.drivers import call_user
from axar.documents._document import Document
from axar.errors import DefinitionError, InputError
from axar.tools._marks import mark_of
from axar.tools._tool import is_async

ORDER = ("identity", "protocol", "safety", "personality", "thinking", "tools", "memory", "task")
SectionText = str | os.PathLike[str] | Callable[[str], str] | None


def text_of(where: str, text: Any) -> str:
    """A prompt given as text or as the `Path` of a file."""
    if isinstance(text, os.PathLike):
        try:
            return Document.load(Path(text)).text.strip()
        except InputError as error:
            raise DefinitionError(f"{where}: {error}") from None
    if not isinstance(text, str):
        raise DefinitionError(f"{where}: a prompt is text or a Path, not {type(text).__name__}. Give one of those.")
    # Text that starts on the line after its opening quotes is indented only to fit the source file.
    return inspect.cleandoc(text) if text.startswith("\n") else text


def collect(layers: Iterable[type], members: Mapping[str, Any]) -> tuple[PromptMark, ...]:
    """The prompts of all `layers`, parents first, less those that a subclass replaces."""
    prompts: list[PromptMark] = []
    placed: set[str] = set()
    for layer in layers:
        own = marks_of(layer, PromptMark)
        # A method keeps the place of its first declaration, whichever subclass overrides it.
        for attribute, member in vars(layer).items():
            mark = members.get(attribute)
            if isinstance(mark, PromptMark) and mark_of(member) and attribute not in placed:
                placed.add(attribute)
                own.append(replace(mark, attribute=attribute))
        replaced = {mark.section for mark in own if mark.section and mark.how == "replace"}
        # An emptied prompt keeps the section's place.
        prompts = [PromptMark("", mark.section) if mark.section in replaced else mark for mark in prompts] + own
    return tuple(prompts)


async def render(
    agent: Any, prompts: Iterable[PromptMark], overrides: Iterable[Mapping[str, SectionText]], varying: list[str]
) -> str:
    """The system prompt of `agent` for one run, with the `overrides` of `using(sections=)`.

    The texts that were made for this run, and may differ in the next, are added to `varying`.
    """
    # Text outside any section is a section of its own, under its index.
    sections: dict[str | int, str] = {}
    for index, mark in enumerate(prompts):
        key = mark.section or index
        text = await _evaluate(agent, mark.attribute) if mark.attribute else mark.text
        if mark.attribute:
            varying.append(text)
        old = sections.get(key, "")
        sections[key] = join(text, old) if mark.how == "prepend" else join(old, text)

    for override in overrides:
        for name, change in override.items():
            old = sections.get(name, "")
            new = change(old) if callable(change) else change or ""
            sections[name] = text_of(f"sections[{name!r}]", new)
            varying.append(sections[name].removeprefix(old))

    # Text stays in its declared order, except that the sections in `ORDER` take that order among themselves.
    ranked = (name for name in ORDER if name in sections)
    keys = [next(ranked) if key in ORDER else key for key in sections]
    return join(*[sections[key] for key in keys])


def shared_beginnings(prompt: str, varying: Iterable[str]) -> list[str]:
    """The beginnings of `prompt` that other runs may share, for a provider's prompt cache.

    One ends at the first of the `varying` texts. Another ends at the last, since a method often returns a fixed text.
    """
    starts = sorted(prompt.rfind(text) for text in varying if text.strip())
    beginnings = [prompt[:start].rstrip() for start in starts if start > 0]
    return list(filter(None, dict.fromkeys(beginnings[:1] + beginnings[-1:])))


async def _evaluate(agent: Any, attribute: str) -> str:
    method = getattr(agent, attribute)
    text = await call_user(method, blocking=not is_async(method))
    if not isinstance(text, str | None):
        where = f"{type(agent).__name__}.{attribute}"
        raise DefinitionError(f"{where}: gave {type(text).__name__}. A @system_prompt method returns str or None.")
    return text or ""


def join(*texts: str) -> str:
    """The texts that are not blank, as paragraphs."""
    return "\n\n".join([text for text in texts if text.strip()])
