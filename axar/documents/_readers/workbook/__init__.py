"""Excel's .xlsx and .xlsm."""

from __future__ import annotations

import warnings
from contextlib import closing

from axar._extras import require
from axar.documents._limits import check_unpacked_size
from axar.documents._source import Source


def read(source: Source) -> str:
    openpyxl = require("openpyxl", extra="xlsx")
    from axar.documents._readers.common import archive, omissions
    from axar.documents._readers.common.characters import well_formed
    from axar.documents._readers.workbook import internals
    from axar.documents._readers.workbook.sheets import sheet_text

    warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles and the like.
    file = archive.checked(source, ".xlsx")
    texts = []
    hidden = []
    size = 0
    with closing(openpyxl.load_workbook(file, read_only=True, rich_text=True, keep_links=False)) as book:
        is_uncalculated = internals.is_uncalculated(book)
        for sheet in book.worksheets:
            if sheet.sheet_state != "visible":
                hidden.append(repr(sheet.title))
            elif text := sheet_text(source, sheet, is_uncalculated):
                texts.append(f"Sheet: {sheet.title}\n{text}")
                size += len(text)
                check_unpacked_size(source.path, size)
    omissions.warn_of_hidden(source, "sheets", hidden)
    return well_formed("\n\n".join(texts))
