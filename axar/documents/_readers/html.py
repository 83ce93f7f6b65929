"""HTML, as a browser would lay it out."""

from axar.documents._readers import text
from axar.documents._source import Source


def read(source: Source) -> str:
    from inscriptis import get_text  # type: ignore[import-untyped]

    return str(get_text(text.read(source)))
