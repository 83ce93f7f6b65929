"""Text to extract from."""

from __future__ import annotations

import os
from bisect import bisect_right
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from pydantic_core import core_schema

from axar.errors import InputError
from axar.results import Span

_PAGE_BREAK = "\n\n"


@dataclass(frozen=True)
class Document:
    """Text with a name and, perhaps, pages. Slice it as you would its text.

    ```python
    document = Document.load("invoice.pdf")
    print(document.name, len(document.pages), document[:80])
    ```

    Attributes:
        text: What the model reads, and what a `Span` points into.
        name: The file's name, if it came from one.
        page_starts: The offset in `text` of each page; empty if it has no pages.
        warnings: Doubts about the reading, such as a scanned page among others. An extractor's result repeats them.
    """

    text: str = field(repr=False)
    name: str | None = None
    page_starts: tuple[int, ...] = field(default=(), repr=False)
    warnings: tuple[str, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise InputError(f"Document: takes a str, not {type(self.text).__name__}. For a file, use Document.load.")

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, encoding: str | None = None) -> Document:
        """Read a text, Markdown, HTML, PDF or Word file.

        Args:
            path: A file of at most 50 MiB. Its extension gives the format; any other than these is read as text.
            encoding: For text and HTML. Without it, the encoding is detected.

        Raises:
            InputError: The file is missing, empty, encrypted, broken, image-only or too large.

        Example:
            ```python
            Document.load("letter.txt", encoding="cp1252")
            ```
        """
        from axar.documents._formats import read

        file = Path(path)
        warnings: list[str] = []
        content = read(file, encoding, warnings.append)
        if isinstance(content, str):
            return cls(content, file.name, (), tuple(warnings))
        lengths = [len(page) + len(_PAGE_BREAK) for page in content]
        starts = accumulate(lengths[:-1], initial=0)
        return cls(_PAGE_BREAK.join(content), file.name, tuple(starts), tuple(warnings))

    @property
    def pages(self) -> list[str]:
        """The text of each page; empty if the format has no pages."""
        bounds = pairwise((*self.page_starts, len(self.text) + len(_PAGE_BREAK)))
        return [self.text[start : end - len(_PAGE_BREAK)] for start, end in bounds]

    def span(self, start: int, end: int) -> Span:
        """The text between two offsets, with the page on which it starts."""
        page = bisect_right(self.page_starts, start) or None
        return Span(start, end, self.text[start:end], page)

    def __getitem__(self, index: int | slice) -> str:
        return self.text[index]

    def __contains__(self, text: str) -> bool:
        return text in self.text

    def __len__(self) -> int:
        return len(self.text)

    def __str__(self) -> str:
        return self.text

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        def keep_or_read(value: Any, read_string: Any) -> Any:
            return value if isinstance(value, cls) else read_string(value)

        # A string is the text itself: input from a user or a model must never become a path.
        from_string = core_schema.no_info_after_validator_function(cls, core_schema.str_schema())
        from_python = core_schema.no_info_wrap_validator_function(keep_or_read, from_string)
        as_text = core_schema.plain_serializer_function_ser_schema(str, return_schema=core_schema.str_schema())
        return core_schema.json_or_python_schema(from_string, from_python, serialization=as_text)
