"""Keeping keys out of the text of errors, when a server echoes what it was sent."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterable
from urllib.parse import quote, unquote, urlsplit

MASK = "***"


def scrubbed(text: str, secrets: Iterable[str], *, shortest: int = 8) -> str:
    """`text` with each of `secrets` masked, also where it is escaped as in JSON or in a URL.

    A secret of fewer than `shortest` characters is left, since it is more likely an ordinary word.
    """
    forms = {form for secret in secrets if len(secret) >= shortest for form in _written_forms(secret)}
    for form in sorted(forms, key=len, reverse=True):  # One secret may be a part of another.
        text = text.replace(form, MASK)
    return text


def url_credentials(url: str) -> list[str]:
    """The user name and password in a URL, and the Basic authorization that they are sent as.

    The name is a secret too: a token is often given alone, as in `https://TOKEN@host`.
    """
    try:
        parts = urlsplit(url)
    except ValueError:
        return []
    if parts.username is None:
        return []

    written = [parts.username, parts.password or ""]
    meant = [unquote(part) for part in written]
    found = written + meant
    for encoding in ("utf-8", "latin-1"):  # HTTP clients differ in this.
        basic = base64.b64encode(":".join(meant).encode(encoding, "replace")).decode()
        found += [basic, basic.rstrip("=")]
    return found


def _written_forms(secret: str) -> set[str]:
    in_json = json.dumps(secret)[1:-1]
    in_url = quote(secret, safe="", errors="replace")
    return {secret, repr(secret)[1:-1], in_json, in_json.replace("/", "\\/"), in_url}
