"""A URL and its headers, either of which may hold a secret."""

from __future__ import annotations

import re
from collections.abc import Mapping
from urllib.parse import SplitResult, unquote, urlsplit

from axar._secrets import url_credentials
from axar.errors import DefinitionError

_HEADER_NAME = re.compile(r"[\w.-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"(?! )[ -~]*(?<! )")


class Endpoint:
    """A checked URL and its headers. The errors quote neither.

    Attributes:
        shown: The scheme and host. Webhooks keep their tokens in the path, so that is left out too.
        secrets: What to give `scrubbed`, for text that comes from this endpoint.
    """

    def __init__(self, where: str, url: str, headers: Mapping[str, str] | None) -> None:
        parts = _split(url)
        if parts is None:
            raise DefinitionError(f"{where}: the URL is invalid. Give one that starts with http:// or https://.")
        self.url = url
        self.headers = dict(headers or {})

        for name, value in self.headers.items():
            if not _is_valid_header(name, value):
                raise DefinitionError(f"{where}: the header {name!r} is invalid. Give ASCII text on one line, trimmed.")
            if name.lower() == "authorization" and "@" in parts.netloc:
                raise DefinitionError(f"{where}: both the URL and a header have credentials. Keep one of them.")

        host = parts.netloc.rpartition("@")[2]
        self.shown = f"{parts.scheme}://{host}"

        in_url = re.split("[/&=]", f"{parts.path}/{parts.query}/{parts.password or ''}")
        in_headers = [word for value in self.headers.values() for word in value.split()]
        self.secrets = [*in_url, *map(unquote, in_url), *url_credentials(url), *in_headers]


def _split(url: str) -> SplitResult | None:
    """The parts of an HTTP URL, or `None` if it is not one."""
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except (ValueError, AttributeError):
        return None
    return parts if is_valid else None


def _is_valid_header(name: object, value: object) -> bool:
    if not isinstance(name, str) or not isinstance(value, str):
        return False
    return bool(_HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(value))
