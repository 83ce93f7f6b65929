"""A mail in an .eml file, with its attachments."""

from __future__ import annotations

from axar.documents._page import Content
from axar.documents._source import Source


def read(source: Source) -> str | Content:
    from axar.documents._readers.mail.reading import read_mail

    return read_mail(source)
