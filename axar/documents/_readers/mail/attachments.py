"""What an attachment is, where its name does not say."""

from __future__ import annotations

from email.message import Message
from pathlib import Path

from axar.documents._readers import image
from axar.documents._readers.mail.parsing import content_of, name_of, text_of

_OFFICE = "application/vnd.openxmlformats-officedocument"
# The `mimetypes` module would answer from the machine's own tables, which differ from one to the next.
_SUFFIXES = {
    "application/pdf": ".pdf",
    f"{_OFFICE}.wordprocessingml.document": ".docx",
    f"{_OFFICE}.spreadsheetml.sheet": ".xlsx",
    f"{_OFFICE}.presentationml.presentation": ".pptx",
    "application/vnd.ms-excel.sheet.macroenabled.12": ".xlsm",
    "application/msword": ".doc",
    "application/vnd.ms-excel": ".xls",
    "application/vnd.ms-powerpoint": ".ppt",
    "application/vnd.ms-outlook": ".msg",
    "application/rtf": ".rtf",
    "application/zip": ".zip",
    "application/xhtml+xml": ".xhtml",
    "image/jpeg": ".jpg",
    "image/png": ".png",
    "image/tiff": ".tiff",
    "image/gif": ".gif",
    "image/webp": ".webp",
    "message/rfc822": ".eml",
    "text/html": ".html",
    "text/rtf": ".rtf",
}
_TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".md", ".json", ".xml", ".ics", ".vcf", ".log")
_KNOWN_SUFFIXES = {*_SUFFIXES.values(), *_TEXT_SUFFIXES, ".jpeg", ".tif", ".htm"}
_UNSUPPORTED_SUFFIXES = (".zip", ".rar", ".7z", ".gz", ".tar", ".exe", ".svg", ".p7m", ".pgp", ".gpg", ".asc")
_UNSUPPORTED_TYPES = ("audio/", "video/", "font/", "image/svg", "application/ms-tnef", "application/vnd.ms-tnef")
_MAX_NAME_LENGTH = 200


def shown_name(part: Message) -> str:
    return name_of(part)[-_MAX_NAME_LENGTH:] or f"unnamed{_SUFFIXES.get(part.get_content_type(), '')}"


def path_of(part: Message) -> Path:
    """A name whose extension gives the format. What follows the dot of "Invoice 12.03" does not."""
    name = shown_name(part)
    if Path(name).suffix.lower() in _KNOWN_SUFFIXES:
        return Path(name)
    return Path(name + _SUFFIXES.get(part.get_content_type(), ""))


def is_picture(part: Message) -> bool:
    return part.get_content_maintype() == "image" or path_of(part).suffix.lower() in image.SUFFIXES


def is_unsupported(part: Message) -> bool:
    suffix = path_of(part).suffix.lower()
    return suffix in _UNSUPPORTED_SUFFIXES or part.get_content_type().startswith(_UNSUPPORTED_TYPES)


def data_of(part: Message) -> bytes:
    """The file. Text whose charset the mail names is given in UTF-8, so that its reader need not guess."""
    data = content_of(part)
    charset = part.get_content_charset()
    is_text = part.get_content_maintype() == "text" and b"\0" not in data and not data.startswith(b"%PDF")
    return text_of(data, charset).encode() if charset and is_text else data
