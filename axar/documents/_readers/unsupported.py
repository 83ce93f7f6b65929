"""Office formats and archives that are not read."""

import re
from typing import NoReturn

from axar.documents._source import Source
from axar.errors import InputError

_SAVE_AS = {
    ".doc": ".docx, PDF or text",
    ".odt": ".docx, PDF or text",
    ".rtf": ".docx, PDF or text",
    ".xls": ".xlsx",
    ".xlsb": ".xlsx",
    ".ods": ".xlsx",
    ".ppt": ".pptx or PDF",
    ".odp": ".pptx or PDF",
    ".msg": ".eml or PDF",
}
SUFFIXES = tuple(_SAVE_AS)
# The container of .doc, .xls, .ppt and .msg files, and of the newer formats when they have a password.
SIGNATURE = re.compile(b"\xd0\xcf\x11\xe0")
ZIP = b"PK\x03\x04"


def refuse(source: Source) -> NoReturn:
    suffix = source.path.suffix.lower()
    if suffix in _SAVE_AS:
        raise InputError(f"{source.path}: the {suffix} format is not supported. Save it as {_SAVE_AS[suffix]}.")
    raise InputError(
        f"{source.path}: is encrypted, or an old .doc, .xls, .ppt or Outlook .msg file. "
        "Save it as .docx, .xlsx, .pptx or .eml, without a password."
    )


def refuse_zip(source: Source) -> NoReturn:
    raise InputError(
        f"{source.path}: is a zip archive, or an Office file under another extension. "
        "Unpack it, or save it as .docx, .xlsx or .pptx."
    )
