"""Data to stdout, messages to stderr, and other people's text made harmless in both."""

from __future__ import annotations

import io
import json
import os
import re
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, TextIO

import click

from axar.errors import AxarError

# Control characters but for tab and newline, line separators, direction overrides, and the bytes of a bad file name.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LIBRARIES = (str(Path(__file__).parents[1]) + os.sep, sysconfig.get_path("stdlib"), "<")


def safe(text: str) -> str:
    """`text` with what could mislead a terminal spelt out. The spelling is JSON's, so JSON keeps its meaning."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text.replace("\r\n", "\n"))


def as_json(data: Any, indent: int | None = None) -> str:
    return safe(json.dumps(data, ensure_ascii=False, indent=indent))


def note(message: str, **style: Any) -> None:
    """One line on stderr."""
    line = re.sub(r"\n\s*", " ", message.strip())
    click.secho(safe(line), err=True, **style)


class _Pipe(io.FileIO):
    """Leaves quietly when its reader has, as other commands do. A broken pipe anywhere else is still an error."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            raise SystemExit(141) from None


@contextmanager
def data_stream() -> Iterator[TextIO]:
    """The real stdout. Meanwhile all else that is printed, also by child processes and C code, goes to stderr."""
    stdout = sys.stdout
    if not sys.__stdout__ or stdout is not sys.__stdout__:  # Called in-process, as by a test.
        with redirect_stdout(sys.stderr):
            yield stdout
        return
    encoding = stdout.encoding if stdout.isatty() else "utf-8"
    real = os.dup(1)
    os.dup2(2, 1)
    try:
        pipe = io.BufferedWriter(_Pipe(real, "w", closefd=False))
        with io.TextIOWrapper(pipe, encoding, "backslashreplace") as data:
            yield data
    finally:
        stdout.flush()
        os.dup2(real, 1)
        os.close(real)


def is_users(file: str) -> bool:
    """Whether a source file is the user's own, rather than a library's."""
    return not file.startswith(_LIBRARIES) and not re.search(r"[/\\](site|dist)-packages[/\\]", file)


def describe(error: BaseException) -> str:
    """An error with the last place in the user's own code that it passed, in place of a traceback."""
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    message = str(error)
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno))
        message = error.msg
    if isinstance(error, OSError) and error.filename:
        message = f"{error.filename}: {error.strerror}."
    elif not isinstance(error, AxarError):
        message = f"{type(error).__name__}: {message}"
    for file, line in reversed(places):
        if is_users(file):
            return f"{file.removeprefix(os.getcwd() + os.sep)}:{line}: {message}"
    return message
