"""Plain text and Markdown."""

from axar.documents._encoding import decode
from axar.documents._source import Source


def read(source: Source) -> str:
    text = decode(source.data, source.path.name, source.encoding, source.warn)
    return text.replace("\r\n", "\n").replace("\r", "\n")
