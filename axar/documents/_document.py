"""Text to extract from."""

from __future__ import annotations

import os
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from pydantic_core import core_schema

from axar._attachment import CollectedAttachments
from axar.errors import InputError
from axar.results import Span

if TYPE_CHECKING:
    from axar.documents._geometry import Geometry, PlacedWord
    from axar.documents._picture import Picture
    from axar.documents._source import OcrMode
    from axar.documents._words import Reader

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
        warnings: What was left out, and other doubts about the reading. An agent's result repeats them.
    """

    text: str = field(repr=False)
    name: str | None = None
    page_starts: tuple[int, ...] = field(default=(), repr=False)
    warnings: tuple[str, ...] = field(default=(), repr=False)

    # It holds the whole file, so it is not a field: pydantic and `dataclasses.asdict` write out every field.
    _geometry = cast("Geometry | None", None)

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise InputError(f"Document: takes a str, not {type(self.text).__name__}. For a file, use Document.load.")

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        encoding: str | None = None,
        ocr: OcrMode = "auto",
        reader: Reader | None = None,
    ) -> Document:
        """Read a PDF, a scan, a mail, or a Word, Excel, PowerPoint, HTML or text file.

        Args:
            path: A file of at most 50 MiB. Its extension gives the format; an unknown one is read as text.
            encoding: For text and HTML. Without it, the encoding is detected.
            ocr: `"auto"` uses OCR where a text layer is missing or garbled, and `"always"` on every page.
            reader: An OCR engine of your own, in place of the built-in one.

        Raises:
            InputError: The file is missing, empty, encrypted, broken or too large, or has no text.
            DefinitionError: The extra that reads its format is not installed.

        Example:
            ```python
            Document.load("scan.pdf", ocr="always")
            ```
        """
        from axar.documents._formats import load

        if not isinstance(path, (str, os.PathLike)):
            raise InputError(
                f"Document.load: takes a path, not {type(path).__name__}. For bytes, use Document.from_bytes."
            )
        file = Path(path)
        return cls._read(file, load(file), encoding, ocr, reader)

    @classmethod
    def from_bytes(
        cls,
        data: bytes,
        name: str,
        *,
        encoding: str | None = None,
        ocr: OcrMode = "auto",
        reader: Reader | None = None,
    ) -> Document:
        """Read a file that you already hold, such as an upload. The options and errors are those of `load`.

        Args:
            data: The file's content.
            name: Its extension gives the format. No file of this name is opened.

        Example:
            ```python
            Document.from_bytes(await upload.read(), upload.filename)
            ```
        """
        if not isinstance(data, (bytes, bytearray, memoryview)):
            raise InputError(f"Document.from_bytes: got {type(data).__name__}. Give bytes, such as file.read().")
        if not isinstance(name, (str, os.PathLike)) or not name:
            raise InputError(f"Document.from_bytes: {name!r} is not a file name. Give one such as 'invoice.pdf'.")
        return cls._read(Path(name), bytes(data), encoding, ocr, reader)

    @classmethod
    def _read(cls, file: Path, data: bytes, encoding: str | None, ocr: OcrMode, reader: Reader | None) -> Document:
        from axar.documents._formats import read
        from axar.documents._geometry import Geometry

        content, warnings = read(file, data, encoding, ocr, reader)
        if isinstance(content, str):
            return cls(content, file.name, (), warnings)
        preface = content.preface + _PAGE_BREAK if content.preface else ""
        text = preface + _PAGE_BREAK.join(page.text for page in content.pages)
        lengths = [len(page.text) + len(_PAGE_BREAK) for page in content.pages]
        starts = tuple(accumulate(lengths[:-1], initial=len(preface)))
        return cls(text, file.name, starts, warnings)._with_geometry(Geometry(content.pages, starts))

    def _with_geometry(self, geometry: Geometry | None) -> Document:
        """Finish a new document, by giving it the places of its words."""
        object.__setattr__(self, "_geometry", geometry)
        return self

    @property
    def pages(self) -> list[str]:
        """The text of each page; empty if the format has no pages."""
        bounds = pairwise((*self.page_starts, len(self.text) + len(_PAGE_BREAK)))
        return [self.text[start : end - len(_PAGE_BREAK)] for start, end in bounds]

    def span(self, start: int, end: int) -> Span:
        """The text between two offsets, with the page on which it starts and its boxes."""
        page = bisect_right(self.page_starts, start) or None
        boxes = self._geometry.boxes(start, end) if self._geometry else ()
        return Span(start, end, self.text[start:end], page, boxes)

    def image(self, page: int) -> bytes:
        """A page, counted from 1, as an upright PNG picture. A `Box` is measured in fractions of it.

        Raises:
            InputError: The document has no such page.

        Example:
            ```python
            Path("page.png").write_bytes(document.image(span.page))
            ```
        """
        pictures = self._pictures()
        where = self.name or "Document"
        if not pictures:
            raise InputError(f"{where}: has no pages to show. Only a PDF or a picture that was read from a file has.")
        if page not in pictures:
            raise InputError(f"{where}: has no page {page!r}. Give a number from 1 to {len(pictures)}.")
        return pictures[page].encoded()

    def _pictures(self) -> dict[int, Picture]:
        """By the number of their page."""
        if self._geometry is None:
            return {}
        numbered = enumerate(self._geometry.pages, self._geometry.first_page)
        return {number: page.picture for number, page in numbered if page.picture}

    def _words(self, start: int, end: int) -> Iterator[PlacedWord]:
        """The words between two offsets that have a place on a page."""
        return self._geometry.words(start, end) if self._geometry else iter(())

    def _has_ocr(self) -> bool:
        return self._geometry is not None and any(page.confidences for page in self._geometry.pages)

    def _excerpt(self, start: int, end: int) -> Document:
        """A part of the text, whose words keep their places on the pages."""
        geometry = self._geometry.excerpt(start, end) if self._geometry else None
        return Document(self.text[start:end])._with_geometry(geometry)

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
        text = core_schema.str_schema()
        as_text = core_schema.plain_serializer_function_ser_schema(_serialize, info_arg=True, return_schema=text)
        return core_schema.json_or_python_schema(from_string, from_python, serialization=as_text)


def _serialize(document: Document, info: core_schema.SerializationInfo) -> str:
    if isinstance(info.context, CollectedAttachments) and isinstance(document, Document):
        info.context.warnings += document.warnings
    return str(document)
