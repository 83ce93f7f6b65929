"""What a docstring tells the model about a tool and about each of its parameters."""

from __future__ import annotations

import builtins
import inspect
import re
import typing
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

_TITLES = r"(?:Other )?(?:Args|Arguments|Parameters|Params|Attributes)"
_GOOGLE_TITLE = re.compile(rf"{_TITLES}:\s*")
_NUMPY_TITLE = re.compile(rf"{_TITLES}\s*")
_UNDERLINE = re.compile(r"-{3,}\s*")
# `city: ...`, `city (str): ...`, `city : str` or `city`.
_ENTRY = re.compile(r"\s*(\w+)\s*(?:[(:]|$)")
# `:param city: ...`, `:param str city: ...` or `:type city: ...`, and the same with `@` for the first colon.
_FIELD = re.compile(r"[:@](?:param|parameter|arg|argument|key|keyword|attribute|type)\s(?:[^:]*\s)?(\w+)\s*:")
# Words of a docstring's markup, which say nothing by themselves.
_MARKUP = {"Returns", "Return", "returns", "return", "rtype", "deprecated"}


class Description(NamedTuple):
    """What the model is told of a tool.

    Attributes:
        text: All that the author wrote, less what the schema of the parameters says.
        first: What the first release told the model. Stored keys were made with it, so it must never change.
    """

    text: str
    first: str


def read_docstring(doc: str | None) -> tuple[str, dict[str, str]]:
    """The summary, and the description of each parameter, from a docstring in Google, NumPy or reST style.

    Both are in stored keys, so they must never change. `describe` adds what the summary leaves out.
    """
    if not doc or ("\n" not in doc and not doc.startswith(":")):
        return doc or "", {}
    import docstring_parser

    parsed = docstring_parser.parse(doc)
    summary = (parsed.description or "").strip()
    if parsed.deprecation:
        summary += f"\n\nDeprecated: {parsed.deprecation.description or ''}"
    if parsed.returns and parsed.returns.description:
        summary += f"\n\nReturns: {parsed.returns.description}"
    return summary, {entry.arg_name: entry.description for entry in parsed.params if entry.description}


def describe(given: str | None, doc: str | None, leave_out: Collection[str] = ()) -> Description:
    """The description of a tool.

    Args:
        given: The decorator's `description`, which takes the place of the docstring.
        doc: The docstring.
        leave_out: The parameters whose entries are not to be repeated: the schema has them, or they are hidden.
    """
    if given:
        return Description(given, given)
    summary, _ = read_docstring(doc)
    whole = _without_entries(inspect.cleandoc(doc or ""), leave_out)
    return Description(whole if _says_more(whole, summary) else summary, summary)


def _says_more(whole: str, summary: str) -> bool:
    """Whether `whole` has words that `summary` lacks, other than markup, a version and the names of types."""
    whole = re.sub(r"(?m)^\.\. deprecated::[ \t]*[\d.]*[ \t]*$", "", whole)
    only_in_whole = Counter(_words(whole)) - Counter(_words(summary))
    return any(word not in _MARKUP and not _is_type(word) for word in only_in_whole)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def _is_type(word: str) -> bool:
    is_built_in = word.islower() and isinstance(getattr(builtins, word, None), type)
    return is_built_in or word in typing.__all__


def _without_entries(doc: str, names: Collection[str]) -> str:
    """`doc` without the entries of these parameters, and without the title of a section that this leaves empty."""
    lines = doc.splitlines()
    kept: list[str] = []
    start = 0
    while start < len(lines):
        line = lines[start]
        field = _FIELD.match(line)
        if field and field[1] in names:
            end = _end_of_field(lines, start)
        elif _GOOGLE_TITLE.fullmatch(line):
            end = _end_of_block(lines, start)
            kept += _section([line], lines[start + 1 : end], names)
        elif _NUMPY_TITLE.fullmatch(line) and _is_underlined(lines, start):
            end = _end_of_numpy_section(lines, start)
            kept += _section(lines[start : start + 2], lines[start + 2 : end], names)
        else:
            end = start + 1
            kept.append(line)
        start = end
    return re.sub(r"\n{3,}", "\n\n", "\n".join(kept)).strip()


def _section(title: list[str], body: list[str], names: Collection[str]) -> list[str]:
    """The lines of a section of parameters, less the entries for `names`."""
    kept: list[str] = []
    start = 0
    while start < len(body):
        end = _end_of_block(body, start) if body[start].strip() else start + 1
        entry = _ENTRY.match(body[start])
        if not (entry and entry[1] in names):
            kept += body[start:end]
        start = end
    has_entries = any(_ENTRY.match(line) for line in kept)
    return [*title, *kept] if has_entries or kept == body else kept


def _end_of_block(lines: list[str], start: int) -> int:
    """The index after the last line that is indented under `lines[start]`."""
    end = start + 1
    for index in range(start + 1, len(lines)):
        if not lines[index].strip():
            continue
        if _indent(lines[index]) <= _indent(lines[start]):
            break
        end = index + 1
    return end


def _end_of_field(lines: list[str], start: int) -> int:
    """As `_end_of_block`, for a reST field, which people also continue without indenting."""
    end = _end_of_block(lines, start)
    is_type = lines[start][1:].startswith("type")
    while not is_type and end < len(lines) and lines[end][:1].islower():
        end += 1
    return end


def _end_of_numpy_section(lines: list[str], start: int) -> int:
    titles = (index for index in range(start + 2, len(lines)) if _is_underlined(lines, index))
    return next(titles, len(lines))


def _is_underlined(lines: list[str], index: int) -> bool:
    return index + 1 < len(lines) and bool(_UNDERLINE.fullmatch(lines[index + 1]))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
