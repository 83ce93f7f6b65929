"""The zip archive that a Word, Excel or PowerPoint file is."""

from __future__ import annotations

import io
from typing import IO
from zipfile import ZipFile, is_zipfile

from axar.documents._limits import check_elements, check_zip
from axar.documents._source import Source
from axar.errors import InputError

_RTF = b"{\\rtf"
_FOLDERS = {".docx": "word/", ".xlsx": "xl/", ".pptx": "ppt/"}
_ENTITY = b"<!ENTITY"
_ENCRYPTED_FLAG = 1
_CHUNK_BYTES = 2**20


def checked(source: Source, suffix: str) -> io.BytesIO:
    """The file, once it is known to be of the format that `suffix` names, and safe to parse."""
    if source.data.startswith(_RTF):
        raise InputError(f"{source.path}: is an RTF file, which is not supported. Save it as .docx, PDF or text.")
    file = io.BytesIO(source.data)
    # Banks and web shops export CSV or HTML under an Office extension, since Excel and Word open it all the same.
    if not source.data.startswith(b"PK") and not is_zipfile(file):
        raise InputError(f"{source.path}: is broken (it is not a {suffix} file). If it is CSV or HTML, rename it.")
    check_zip(source.path, file)
    with ZipFile(file) as archive:
        _check_format(source, archive, suffix)
        _check_parts(source, archive)
    return file


def _check_format(source: Source, archive: ZipFile, suffix: str) -> None:
    if any(entry.flag_bits & _ENCRYPTED_FLAG for entry in archive.infolist()):
        raise InputError(f"{source.path}: is encrypted. Save it as {suffix} without a password.")
    names = archive.namelist()
    if "content.xml" in names and "mimetype" in names:
        raise InputError(f"{source.path}: is an OpenDocument file, which is not supported. Save it as {suffix}.")
    found = [other for other, folder in _FOLDERS.items() if any(name.startswith(folder) for name in names)]
    if found and suffix not in found:
        raise InputError(f"{source.path}: is a {found[0]} file under another extension. Rename it.")


def _check_parts(source: Source, archive: ZipFile) -> None:
    elements = 0
    for entry in archive.infolist():
        if entry.filename.lower().endswith((".xml", ".rels")):
            with archive.open(entry) as part:
                elements = _count_elements(source, part, elements)


def _count_elements(source: Source, part: IO[bytes], elements: int) -> int:
    """Add a part's elements to the count. A parser takes many times the room for one that the file does."""
    overlap = b""
    while chunk := part.read(_CHUNK_BYTES):
        # Without its NULs, markup in UTF-16 looks the same as in UTF-8.
        markup = chunk.replace(b"\0", b"")
        if _ENTITY in overlap + markup:
            raise InputError(f"{source.path}: declares XML entities, which can expand without end. Save it again.")
        overlap = markup[-len(_ENTITY) :]
        elements += markup.count(b"<") - markup.count(b"</")
        check_elements(source.path, elements)
    return elements
