"""HTML, as a browser would lay it out.

inscriptis does the layout. It is given a tree from which what it would get wrong has been taken out, and nothing else
has changed: stored results are found by a document's exact text.
"""

from __future__ import annotations

from axar.documents._readers import text
from axar.documents._source import Source


def read(source: Source) -> str:
    from axar.documents._readers.common.omissions import warn_of_embedded
    from axar.documents._readers.html.embedded import count_embedded
    from axar.documents._readers.html.layout import lay_out

    page = lay_out(source.path, text.read(source))
    warn_of_embedded(source, count_embedded(page.embedded))
    return page.text
