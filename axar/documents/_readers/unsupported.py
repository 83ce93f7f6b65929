"""Office formats that are not read."""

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
SIGNATURE = b"\xd0\xcf\x11\xe0"


def refuse(source: Source) -> NoReturn:
    suffix = source.path.suffix.lower()
    if suffix in _SAVE_AS:
        raise InputError(f"{source.path}: the {suffix} format is not supported. Save it as {_SAVE_AS[suffix]}.")
    raise InputError(
        f"{source.path}: is encrypted, or an old .doc, .xls, .ppt or Outlook .msg file. "
        "Save it as .docx, .xlsx, .pptx or .eml, without a password."
    )
