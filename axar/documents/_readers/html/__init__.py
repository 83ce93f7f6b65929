"""HTML, as a browser would lay it out.

inscriptis does the layout. It is given a tree from which what it would get wrong has been taken out, and nothing else
has changed: stored results are found by a document's exact text.
"""

from __future__ import annotations

from axar.documents._readers import text
from axar.documents._source import Source

# Most pages hide a menu or two. More than that may be content which a script would show.
_FEW_CHARACTERS = 200
_MAX_HIDDEN_SHARE = 0.25


def read(source: Source) -> str:
    from axar.documents._readers.common.omissions import warn_of_embedded
    from axar.documents._readers.html.charset import declared_encoding
    from axar.documents._readers.html.embedded import count_embedded
    from axar.documents._readers.html.layout import lay_out

    encoding = source.encoding or declared_encoding(source.data)
    page = lay_out(source.path, text.read(source._replace(encoding=encoding)))
    warn_of_embedded(source, count_embedded(page.embedded))
    if page.hidden_length > max(_FEW_CHARACTERS, _MAX_HIDDEN_SHARE * len(page.text)):
        source.warn(
            f"{source.path.name}: {page.hidden_length:,} characters of hidden text were left out. "
            "If a browser shows them, print the page to PDF and read that."
        )
    return page.text
