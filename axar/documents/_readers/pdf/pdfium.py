"""All access to PDFium: its lock, its handles, and quick calls for what is asked of each character.

pypdfium2's own classes are not used, since the garbage collector closes them on any thread, outside the lock.
"""

from __future__ import annotations

import ctypes
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import repeat
from typing import Any

from axar._extras import require
from axar._threads import ForkSafeLock

api = require("pypdfium2.raw", extra="pdf")
Handle = Any

# PDFium is not thread-safe, not even between documents. What a fork cuts short belongs to a file that the child never
# uses again, since no handle outlives the call that opened it.
_lock = ForkSafeLock()


class PdfiumError(Exception):
    """PDFium could not do something, since the file is damaged."""


class PasswordError(PdfiumError):
    """The file does not open without a password, or a certificate."""


class File:
    """An open PDF. Use it in a `with` block."""

    def __init__(self, data: bytes) -> None:
        # PDFium reads from these bytes for as long as the file is open.
        self._data = data
        self._form: Handle = None
        self._form_settings = api.FPDF_FORMFILLINFO(version=2)
        with _lock:
            self._handle = api.FPDF_LoadMemDocument64(data, len(data), None)
            if not self._handle:
                if api.FPDF_GetLastError() in (api.FPDF_ERR_PASSWORD, api.FPDF_ERR_SECURITY):
                    raise PasswordError("it needs a password")
                raise PdfiumError("it is not a PDF, or its structure is damaged")
            self.page_count: int = api.FPDF_GetPageCount(self._handle)
            self._form_type: int = api.FPDF_GetFormType(self._handle)

    def __enter__(self) -> File:
        return self

    def __exit__(self, *exc_info: object) -> None:
        with _lock:
            if self._form:
                api.FPDFDOC_ExitFormFillEnvironment(self._form)
            api.FPDF_CloseDocument(self._handle)

    @property
    def is_only_xfa(self) -> bool:
        """Whether it is a form whose fields only Adobe's XFA describes. Ask once all pages have been opened."""
        if self._form_type == api.FORMTYPE_XFA_FOREGROUND:
            return self._form is None
        return bool(self._form_type == api.FORMTYPE_XFA_FULL)

    @contextmanager
    def page(self, index: int) -> Iterator[tuple[Handle, Handle]]:
        """A page, and the file's form if the page has annotations. PDFium may only be called inside this block."""
        with _lock, ExitStack() as stack:
            page = api.FPDF_LoadPage(self._handle, index)
            if not page:
                raise PdfiumError(f"page {index + 1} is damaged")
            stack.callback(api.FPDF_ClosePage, page)
            if not api.FPDFPage_GetAnnotCount(page):
                yield page, None
                return
            self._form = self._form or api.FPDFDOC_InitFormFillEnvironment(self._handle, self._form_settings)
            api.FORM_OnAfterLoadPage(page, self._form)
            stack.callback(api.FORM_OnBeforeClosePage, page, self._form)
            yield page, self._form


@contextmanager
def closing(handle: Handle, close: Callable[[Handle], None]) -> Iterator[Handle]:
    if not handle:
        raise PdfiumError("a part of a page is damaged")
    try:
        yield handle
    finally:
        close(handle)


def string(function: Callable[..., int], *arguments: Any) -> str:
    """The result of a function that first tells the size of its string, and then fills a buffer."""
    size = function(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    function(*arguments, buffer, size)
    return bytes(buffer).decode("utf-16-le", "replace").replace("\0", "")


def ask_each(name: str, handle: Handle, indexes: Iterable[int]) -> list[int]:
    """The results of `name(handle, index)`."""
    return list(map(_unchecked(name), repeat(ctypes.byref(handle.contents)), indexes))


def floats_of_each(name: str, handle: Handle, indexes: range | list[int], size: int) -> list[float]:
    """What `name(handle, index, out)` writes for each index, which is `size` floats, all in one list."""
    floats = array("f", bytes(4 * size * len(indexes)))
    buffer = (ctypes.c_float * len(floats)).from_buffer(floats)
    outs = map(ctypes.byref, repeat(buffer), range(0, 4 * len(floats), 4 * size))
    list(map(_unchecked(name), repeat(ctypes.byref(handle.contents)), indexes, outs))
    return floats.tolist()


def fonts_of_each(text_page: Handle, indexes: list[int]) -> list[int | None]:
    """The address of each character's font."""
    piece_at = _unchecked("FPDFText_GetTextObject", ctypes.c_void_p)
    pieces = map(piece_at, repeat(ctypes.byref(text_page.contents)), indexes)
    return list(map(_unchecked("FPDFTextObj_GetFont", ctypes.c_void_p), map(ctypes.c_void_p, pieces)))


def part_types(page: Handle) -> list[int]:
    """The type of each of a page's objects."""
    count = api.FPDFPage_CountObjects(page)
    part_at = _unchecked("FPDFPage_GetObject", ctypes.c_void_p)
    addresses = map(part_at, repeat(ctypes.byref(page.contents)), range(count))
    return list(map(_unchecked("FPDFPageObj_GetType"), map(ctypes.c_void_p, addresses)))


@cache
def _unchecked(name: str, result: Any = ctypes.c_int) -> Any:
    """A function that neither converts its arguments nor gives up the GIL, which makes a call three times as quick."""
    address = ctypes.cast(getattr(api, name), ctypes.c_void_p).value
    function = ctypes.PYFUNCTYPE(result)(address or 0)
    function.argtypes = None  # type: ignore[assignment]
    return function
