"""From bytes to a message whose headers and texts are decoded."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable
from contextlib import suppress
from email import message_from_bytes
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.policy import Compat32
from typing import Any

from axar.documents._encoding import decode
from axar.documents._readers.common.characters import well_formed
from axar.errors import InputError

_ENCODED_WORDS = re.compile(r"(?:=\?[^?\s]++\?[bq]\?[^?]*+\?=(?:\s*+(?==\?))?)++", re.IGNORECASE)
# The standard library takes quadratic time for some headers. This is longer than a list of 500 recipients.
_MAX_HEADER_LENGTH = 50_000
_MAX_PARAMETERS = 100
_PARAMETER_IN_PARTS = re.compile(r";\s*+(\w++)\*[0-9]")
# Mail programs name these charsets and send the larger ones.
_SUPERSETS = {"iso8859-1": "cp1252", "gb2312": "gb18030", "gbk": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949"}


class _Policy(Compat32):
    """The older policy takes any malformed header, where the newer one raises on some."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        if name.lower().startswith("content-"):
            value = _with_safe_parameters(value)
        raw = value[:_MAX_HEADER_LENGTH].encode("utf-8", "surrogateescape")
        return re.sub(r"\r?\n", "", text_of(raw, None)).strip()


def _with_safe_parameters(header: str) -> str:
    pieces = header.split(";", _MAX_PARAMETERS)[:_MAX_PARAMETERS]
    # The standard library fails on a parameter that is given both whole, as `name*=`, and in parts, as `name*0=`.
    in_parts = {f"{name}*" for name in _PARAMETER_IN_PARTS.findall(";".join(pieces)[:_MAX_HEADER_LENGTH])}
    return ";".join(piece for piece in pieces if piece.partition("=")[0].strip() not in in_parts)


def parse(data: bytes, count_part: Callable[[], None]) -> Message:
    """`count_part` is called for each part as it is found, and can stop the parser by raising."""

    def new_part(policy: Any) -> Message:
        count_part()
        return Message(policy)

    # Windows' editors and shells save a mail with a byte-order mark.
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", "replace").encode()
    data = data.removeprefix(codecs.BOM_UTF8).lstrip()
    return message_from_bytes(data, policy=_Policy(message_factory=new_part))


def text_of(data: bytes, charset: str | None) -> str:
    """Text in the charset that the mail names, unless its bytes show that to be wrong."""
    # Text in an older charset is almost never valid UTF-8 by chance.
    candidates = [charset] if data.isascii() else ["utf-8-sig", charset]
    for candidate in filter(None, candidates):
        with suppress(LookupError, ValueError):
            name = codecs.lookup(candidate).name
            return well_formed(data.decode(_SUPERSETS.get(name, name)))
    if data.isascii():
        return well_formed(data.decode())
    try:
        return well_formed(decode(data, "mail"))
    except InputError:
        return well_formed(data.decode(errors="replace"))


def readable(header: str) -> str:
    """A header or a file name as it is shown: decoded, and on one line."""
    return " ".join(_ENCODED_WORDS.sub(_decoded, header).split())


def _decoded(words: re.Match[str]) -> str:
    try:
        pieces = decode_header(words[0])
    except HeaderParseError:
        return words[0]
    return "".join(piece if isinstance(piece, str) else text_of(piece, charset) for piece, charset in pieces)


def content_of(part: Message) -> bytes:
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def children_of(part: Message) -> list[Message]:
    children = part.get_payload() if part.is_multipart() else []
    return [child for child in children if isinstance(child, Message)]


def name_of(part: Message) -> str:
    """The part's file name without its folders, or nothing."""
    name = well_formed(readable(part.get_filename() or ""))
    return re.split(r"[/\\]", name)[-1]
