"""Word's .docx."""

import io
from collections.abc import Iterator
from typing import Any

from axar._extras import require
from axar.documents._limits import check_zip
from axar.documents._source import Source
from axar.errors import InputError

# The container of .doc files, and of .docx files that have a password.
_OLE = b"\xd0\xcf\x11\xe0"
# A paragraph's properties, text that tracked changes have removed, and the second copy of a text box.
_NOT_SHOWN = ("pPr", "del", "moveFrom", "Fallback")
_TEXT_AFTER = {"p": "\n", "br": "\n", "cr": "\n", "tab": "\t", "noBreakHyphen": "-"}


def read(source: Source) -> str:
    docx = require("docx", package="python-docx", extra="docx")
    if source.data.startswith(_OLE):
        raise InputError(f"{source.path}: is encrypted, or an old .doc file. Save it as .docx without a password.")
    check_zip(source.path, io.BytesIO(source.data))
    document = docx.Document(io.BytesIO(source.data))

    def parts(*kinds: str) -> Iterator[Any]:
        for relation in document.part.rels.values():
            if relation.reltype.rpartition("/")[2] in kinds:
                yield docx.oxml.parse_xml(relation.target_part.blob)

    roots = [*parts("header"), document.element, *parts("footnotes", "endnotes", "footer")]
    return "".join(piece for root in roots for piece in _pieces(root)).strip()


def _pieces(element: Any) -> Iterator[str]:
    # python-docx's own `.text` leaves out text boxes, content controls and tracked insertions.
    for child in element:
        tag = str(child.tag).rpartition("}")[2]
        if tag == "t":
            yield child.text or ""
        elif tag == "tr":
            yield _table_row(child)
        elif tag not in _NOT_SHOWN:
            yield from _pieces(child)
            yield _TEXT_AFTER.get(tag, "")


def _table_row(row: Any) -> str:
    cells = [child for child in row if not str(child.tag).endswith("Pr")]
    return "\t".join("".join(_pieces([cell])).strip() for cell in cells) + "\n"
