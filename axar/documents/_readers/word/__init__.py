"""Word's .docx."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from axar._extras import require
from axar.documents._source import Source

# More empty lines than fill a few pages.
_ENDLESS_GAP = re.compile(r"\n{200,}")


def read(source: Source) -> str:
    docx = require("docx", extra="docx")
    from axar.documents._readers.common import archive, omissions
    from axar.documents._readers.word.embedded import count_embedded
    from axar.documents._readers.word.styles import Styles
    from axar.documents._readers.word.walk import Walk

    document = docx.Document(archive.checked(source, ".docx"))

    def parts(*kinds: str) -> Iterator[Any]:
        for relation in document.part.rels.values():
            if relation.reltype.rpartition("/")[2] in kinds:
                yield docx.oxml.parse_xml(relation.target_part.blob)

    walk = Walk(source.path, Styles(parts("styles")))
    roots = [*parts("header"), document.element, *parts("footnotes", "endnotes", "footer")]
    text = "".join(walk.text(root) for root in roots).strip()

    omissions.warn_of_embedded(source, count_embedded(document.element))
    if walk.has_hidden_text:
        source.warn(f"{source.path.name}: hidden text was left out. Unhide it to have it read.")
    return _ENDLESS_GAP.sub("\n\n", text)
