"""A URL and its headers, either of which may hold a secret."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from urllib.parse import unquote, urlsplit

from axar.errors import DefinitionError

_HEADER = re.compile(r"[\w.-]+\n(?! )[ -~]*(?<! )", re.ASCII)


class Endpoint:
    """Checked without being quoted.

    Attributes:
        shown: The scheme and host. Webhooks keep their tokens in the path, so that is left out too.
    """

    def __init__(self, where: str, url: str, headers: Mapping[str, str] | None) -> None:
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except (ValueError, AttributeError):
            valid = False
        if not valid:
            raise DefinitionError(f"{where}: the URL is invalid. Give one that starts with http:// or https://.")
        self.url, self.headers = url, dict(headers or {})
        for name, value in self.headers.items():
            if not (isinstance(value, str) and _HEADER.fullmatch(f"{name}\n{value}")):
                raise DefinitionError(f"{where}: the header {name!r} is invalid. Give ASCII text on one line, trimmed.")
            if name.lower() == "authorization" and "@" in parts.netloc:
                raise DefinitionError(f"{where}: both the URL and a header have credentials. Keep one of them.")
        self.shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        in_url = re.split("[/&=]", f"{parts.path}/{parts.query}/{parts.password or ''}")
        self.secrets = [*in_url, *map(unquote, in_url), *(w for value in self.headers.values() for w in value.split())]


def scrubbed(text: str, secrets: Iterable[str]) -> str:
    """An error's text without the secrets that a server echoed in it. Short words are taken to be none."""
    for secret in sorted((secret for secret in secrets if len(secret) >= 8), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text
